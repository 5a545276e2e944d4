"""Every gang: its members present and needed."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.gangs import gang_named, gang_names
from koordweb.kube.messages import Message, Reference

State = Literal["incomplete", "blocked", "fits", "unknown", "running", "empty"]


class GangEntry(msgspec.Struct):
    namespace: str
    name: str
    state: State
    needed: int | None
    present: int
    bound: int
    headline: Message | None
    member: Reference | None
    """A waiting member, whose page explains the gang."""


def gang_entries(cluster: ClusterState, explanations: Iterable[Explanation]) -> list[GangEntry]:
    if "Pod" in cluster.installation.unread:
        return []
    explained: dict[str, Explanation] = {}
    for explanation in explanations:
        if explanation.gang:
            explained.setdefault(explanation.gang.name, explanation)
    return [_entry(name, cluster, explained.get(name)) for name in gang_names(cluster)]


def _entry(full_name: str, cluster: ClusterState, explanation: Explanation | None) -> GangEntry:
    gang = gang_named(cluster, full_name)
    state: State = "unknown" if gang.unbound else "running" if gang.bound else "empty"
    member = None
    if explanation and explanation.gang:
        state = "incomplete" if (explanation.cause or "").startswith("gang-") else explanation.verdict
        member = explanation.gang.blocking_member or Reference("Pod", explanation.name, explanation.namespace)
    namespace, _, name = full_name.partition("/")
    needed = gang.settings.minimum if gang.settings else None
    return GangEntry(
        namespace, name, state, needed, gang.present, gang.bound, explanation.headline if explanation else None, member
    )
