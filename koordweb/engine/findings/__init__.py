"""What is silently broken or wasted, with evidence and a fix. A healthy cluster has no findings."""

from koordweb.engine.findings import components, reserved_cpus
from koordweb.engine.findings.catalogue import TITLES, worst_first
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.engine.snapshot import Snapshot

__all__ = ["TITLES", "cluster_findings", "node_findings", "worst_first"]

_OF_A_NODE = (reserved_cpus.check,)
_OF_THE_CLUSTER = (components.check,)


def node_findings(account: NodeAccount) -> list[Finding]:
    """What follows from one node's objects and the installation, whatever the time."""
    return worst_first([found for check in _OF_A_NODE for found in check(account)])


def cluster_findings(snapshot: Snapshot) -> list[Finding]:
    """The rest: whatever spans nodes, is on no node, or depends on the time."""
    return worst_first([found for check in _OF_THE_CLUSTER for found in check(snapshot)])
