"""When koordlet last reported on a node, and how long koord-manager goes on believing it."""

from datetime import datetime

import msgspec

from koordweb.engine.config.installation import Installation
from koordweb.engine.ledger.colocation.strategy import InvalidConfig, Schema, strategy_for
from koordweb.kube import keys
from koordweb.kube.nodes import Node, NodeMetric


class Reporting(msgspec.Struct, frozen=True, array_like=True, gc=False):
    joined_at: datetime | None
    has_metric: bool
    """koord-manager creates the NodeMetric, so it can exist without a report in it."""
    reported_at: datetime | None
    own_strategy: str | None

    def degrade_minutes(self, labels: dict[str, str], installation: Installation) -> int:
        try:
            return int(strategy_for(labels, self.own_strategy, installation)["degradeTimeMinutes"])
        except InvalidConfig:
            return int(Schema.of(installation.manager.release).fields["degradeTimeMinutes"].default)


def reporting(node: Node, metric: NodeMetric | None) -> Reporting | None:
    """None for a node that is down or going, and for those that run no Linux DaemonSet."""
    meta = node.metadata
    is_down = bool(node.status.conditions) and not node.ready
    is_foreign = meta.labels.get("kubernetes.io/os") == "windows" or meta.labels.get("type") == "virtual-kubelet"
    if is_down or is_foreign or meta.deletion_timestamp:
        return None
    reported_at, own = metric.status.update_time if metric else None, meta.annotations.get(keys.COLOCATION_STRATEGY)
    return Reporting(meta.creation_timestamp, metric is not None, reported_at, own)
