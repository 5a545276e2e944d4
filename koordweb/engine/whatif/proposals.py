"""A proposed change to the cluster, and whether it can be asked about."""

from dataclasses import dataclass, field
from typing import Any

from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.config import releases
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import keys
from koordweb.kube.messages import Message, verbatim
from koordweb.kube.selector_text import parse_selector
from koordweb.kube.selectors import LabelSelector
from koordweb.kube.spelling import meant

MOST_COPIES = MOST_DELETIONS = 1000
_ANNOTATIONS = (keys.NODE_RESERVATION, keys.SYSTEM_QOS, keys.COLOCATION_STRATEGY, keys.USAGE_THRESHOLDS)


@dataclass(frozen=True)
class Proposal:
    annotations: dict[str, dict[str, str | None]] = field(default_factory=dict)
    """By node. None removes an annotation."""
    colocation: dict[str, Any] = field(default_factory=dict)
    """Laid over the cluster's colocation-config. None takes a setting out."""
    pool: str = ""
    """A label selector for the only nodes that `colocation` is meant for."""
    drain: list[str] = field(default_factory=list)
    drain_selector: str = ""
    delete: list[str] = field(default_factory=list)
    """Each is `Kind/name` or `Kind/namespace/name`."""
    add_nodes: dict[str, int] = field(default_factory=dict)
    """How many copies of each of these nodes."""
    koordinator: str = ""

    def __bool__(self) -> bool:
        return any(vars(self).values())


def check(proposal: Proposal, cluster: ClusterState) -> None:
    for part in ("annotations", "drain", "add_nodes"):
        if missing := [name for name in getattr(proposal, part) if name not in cluster.positions]:
            raise BadQuestion(part, Message("whatif.no-such-nodes", names=missing))
    for name, annotations in proposal.annotations.items():
        for key, text in annotations.items():
            if text is not None and (guess := meant(key, _ANNOTATIONS)):
                raise BadQuestion(f"annotations.{name}", Message("whatif.misspelt-annotation", key=key, guess=guess))
            if "koordinator.sh/" not in key:
                raise BadQuestion(f"annotations.{name}", Message("whatif.foreign-annotation", key=key))
    if min(copies := proposal.add_nodes.values(), default=1) < 1 or sum(copies) > MOST_COPIES:
        raise BadQuestion("add_nodes", Message("whatif.copies", most=MOST_COPIES))
    if len(proposal.delete) > MOST_DELETIONS:
        raise BadQuestion("delete", Message("whatif.deletions", most=MOST_DELETIONS))
    if proposal.pool and not proposal.colocation:
        raise BadQuestion("pool", Message("whatif.pool-alone"))
    version = releases.parse_version(proposal.koordinator)
    if proposal.koordinator and (version is None or version[:2] not in releases.RELEASES):
        modelled = [release.name for release in releases.RELEASES.values()]
        cause = Message("whatif.unknown-release", release=proposal.koordinator, modelled=modelled)
        raise BadQuestion("koordinator", cause)


def selector_in(part: str, text: str, cluster: ClusterState) -> LabelSelector | None:
    if not text:
        return None
    try:
        selector = parse_selector(text)
    except ValueError as error:
        raise BadQuestion(part, verbatim(str(error))) from error
    if not selector.match_expressions or not cluster.matching(selector):
        raise BadQuestion(part, Message("whatif.selects-nothing", selector=text))
    return selector
