"""When koordlet last reported on a node, and how long koord-manager goes on believing it."""

from datetime import datetime

import msgspec

from koordweb.engine.installation import Installation
from koordweb.engine.ledger.strategy import InvalidConfig, Schema, node_strategy
from koordweb.kube.nodes import Node, NodeMetric


class Reporting(msgspec.Struct, frozen=True, array_like=True, gc=False):
    joined_at: datetime | None
    has_metric: bool
    """koord-manager creates the NodeMetric, so it can exist without a report in it."""
    reported_at: datetime | None
    degrade_minutes: int


def reporting(node: Node, metric: NodeMetric | None, installation: Installation) -> Reporting | None:
    """None for a node that is down or going, and for those that run no Linux DaemonSet."""
    labels = node.metadata.labels
    is_down = bool(node.status.conditions) and not node.ready
    is_foreign = labels.get("kubernetes.io/os") == "windows" or labels.get("type") == "virtual-kubelet"
    if is_down or is_foreign or node.metadata.deletion_timestamp:
        return None
    try:
        minutes = node_strategy(node, installation)["degradeTimeMinutes"]
    except InvalidConfig:
        minutes = Schema.of(installation.manager.release).fields["degradeTimeMinutes"].default
    reported_at = metric.status.update_time if metric else None
    return Reporting(node.metadata.creation_timestamp, metric is not None, reported_at, minutes)
