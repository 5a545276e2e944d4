"""The whole calculation in one go, for objects that are all at hand."""

from dataclasses import dataclass
from datetime import datetime

from koordweb.engine.config.installation import Installation
from koordweb.engine.findings import node_findings
from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.nodes import NodeAccount, NodeReport
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.objects import Objects


@dataclass(frozen=True)
class Calculation:
    nodes: list[NodeReport]
    state: ClusterState
    node_findings: list[Finding]


def account_for(name: str, objects: Objects, installation: Installation, now: datetime) -> NodeAccount | None:
    """`objects` are those that belong to the node. None if the Node itself is not among them."""
    source = NodeObjects.gather(name, objects, installation)
    return NodeAccount(source, now) if source else None


def calculate(objects: Objects, installation: Installation, now: datetime, *, reported: bool = True) -> Calculation:
    """Without `reported`, `nodes` is left empty, and no time goes on them."""
    reports, ledgers, findings = [], [], []
    for name, own in objects.by_node.items():
        if account := account_for(name, own, installation, now):
            reports += [account.report()] if reported else []
            ledgers.append(account.ledger)
            findings += node_findings(account)
    return Calculation(reports, ClusterState.of(objects, installation, now, ledgers), findings)
