"""Pre-allocation: a new Reservation may adopt running pods, and then needs only the room that they do not take."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Narrowing, Outcome, Refusal, Rejection, Shortfall, Stage, Unchecked
from koordweb.engine.framework.per_node import Failure, refusals
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.ledger.reservations import RESTRICTED, ReservationInfo
from koordweb.engine.plugins.reservation import room
from koordweb.engine.state.nodesets import NodeSet, members, node_set, union
from koordweb.kube import keys
from koordweb.kube.messages import Message
from koordweb.kube.quantity import Amounts, total
from koordweb.kube.reservations import Reservation

_Judge = Callable[[CycleState], Iterator[Outcome]]
_UNSUPPORTED = partial(Rejection, "pre-allocation-unsupported", stage=Stage.BEFORE_PRE_FILTER)


def judge(state: CycleState, reservation: Reservation, info: ReservationInfo, nodes: NodeSet) -> Iterator[Outcome]:
    adoptable, policy, required = state.matching.adoptable, reservation.spec.pre_allocation_policy, _is_required(state)
    modern, config = (
        state.release.knows_pre_allocation_policy,
        state.profile.arguments.reservation.pre_allocation_config,
    )
    by_label, several = modern and policy.mode == "Cluster", modern and policy.enable_multiple
    if info.policy != RESTRICTED:
        yield _UNSUPPORTED("node(s) reservation pre allocation is unsupported with current attributes")
        return
    if by_label and not config.enable_cluster_mode:
        yield _UNSUPPORTED("reservation requires cluster mode pre-allocation which is disabled")
        return
    if required and not adoptable:
        yield Rejection("no-pod-to-adopt", "node(s) no pod match reservation with pre allocation required")
    elif required:
        yield Narrowing(node_set(adoptable), "no-pod-to-adopt", Message("reservation.no-pod-on-node"))
    if by_label and several:
        is_kept = config.cluster_priority_annotation_key in ("", keys.ADOPTION_PRIORITY)
        unordered = (at for at, pods in adoptable.items() if _order_is_open(state, info, pods, is_kept))
        yield Unchecked(Message("reservation.adoption-order"), node_set(unordered), voids=True)

    def failures(position: int, ledger: Ledger) -> tuple[NodeSet, list[Failure]]:
        pods = sorted(
            adoptable[position], key=lambda p: -(_priority(p) if by_label else room.fullness(info, p.requests))
        )
        return 1 << position, _failures(state, ledger, info, pods, several)

    if required or modern:
        yield from refusals(state, (failures(*node) for node in state.cluster.each(nodes & node_set(adoptable))))


def with_adopted_cpus(plugin: _Judge) -> _Judge:
    return partial(_with_adopted, plugin, lambda pod: pod.pin, lambda resource: resource == keys.CPU, True)


def with_adopted_devices(plugin: _Judge) -> _Judge:
    return partial(_with_adopted, plugin, lambda pod: pod.devices, lambda resource: "/" in resource, False)


def _with_adopted(
    plugin: _Judge, held: Callable[[PodInfo], object], counts: Callable[[str], bool], binds: bool, state: CycleState
) -> Iterator[Outcome]:
    """A plugin first tries to give the Reservation exactly what one pod holds, and failing that what is free.

    `counts` names the resources that are held so. With `binds`, required pre-allocation rules out the second try.
    """
    adoptable = state.matching.adoptable if state.reservation and state.release.adopts_cpus_and_devices else {}
    holding = node_set(at for at, pods in adoptable.items() if any(map(held, pods)))
    if not holding:
        return plugin(state)

    def refused(outcomes: list[Outcome]) -> NodeSet:
        return union(outcome.nodes for outcome in outcomes if isinstance(outcome, Refusal))

    def takes_over(position: int, pod: PodInfo) -> bool:
        names = filter(counts, {*pod.requests, *state.requests})
        if not held(pod) or any(pod.requests.get(name) != state.requests.get(name) for name in names):
            return False
        alone = state.on(state.cluster.without_victims(position, [pod]), 1 << position)
        return not refused(list(plugin(alone))) >> position & 1

    outcomes = list(plugin(state))
    in_question = holding & state.scope & (-1 if binds and _is_required(state) else refused(outcomes))
    settled = node_set(at for at in members(in_question) if any(takes_over(at, pod) for pod in adoptable[at]))
    kept = (replace(found, nodes=found.nodes & ~settled) if isinstance(found, Refusal) else found for found in outcomes)
    return iter([*kept, Unchecked(Message("reservation.adopting-unlike"), in_question & ~settled, voids=True)])


def _is_required(state: CycleState) -> bool:
    return state.pod.metadata.labels.get(keys.SCHEDULING + "pre-allocation-required") == "true"


def _priority(pod: PodInfo) -> int:
    text = (pod.wishes or {}).get(keys.ADOPTION_PRIORITY, "")
    return int(text) if re.fullmatch(r"[+-]?[0-9]{1,18}", text) else 0


def _order_is_open(state: CycleState, info: ReservationInfo, pods: list[PodInfo], is_kept: bool) -> bool:
    """Whether some of the pods have to be left out, and their priorities do not say which."""
    by_rank = {_priority(pod) * is_kept: pod.requests for pod in pods}
    ties = any(pod.requests != by_rank[_priority(pod) * is_kept] for pod in pods)
    return ties and bool(room.reservation_test(state, info, total(pod.requests for pod in pods)))


def _failures(
    state: CycleState, ledger: Ledger, info: ReservationInfo, pods: list[PodInfo], several: bool
) -> list[Failure]:
    by_node: list[Shortfall] = []
    by_reservation: list[Shortfall] = []
    adopted: Amounts = {}
    for pod in (pod for pod in pods if not info.allocated.keys().isdisjoint(pod.requests)):
        together = total((adopted, pod.requests))
        on_node, inside = room.room_test(state, ledger, together), room.reservation_test(state, info, together)
        if not on_node and not inside:
            return []
        by_node, by_reservation = on_node if several else by_node + on_node, by_reservation + inside
        if several and not inside:
            adopted = together
    if not _is_required(state):
        return room.node_failures(by_node or room.room_test(state, ledger, {}))
    failures = room.node_failures(by_node) + [room.reservation_failure(shortfall) for shortfall in by_reservation]
    reason = "node(s) no pod(s) to meet the pre-allocation requirements"
    return failures or [Failure("no-pod-to-adopt", reason, preemption_helps=True)]
