"""Change a node's apply policy, or reserve fewer of its CPUs."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.ledger.shared_pool import Pool, pools
from koordweb.engine.remedies.node_annotations import annotating
from koordweb.engine.remedies.requests import SHORTAGES
from koordweb.engine.remedies.steps import Step
from koordweb.engine.remedies.trial import Trial
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet
from koordweb.kube import cpulist, keys
from koordweb.kube.annotations import RESERVED_CPUS_ONLY, NodeReservation, node_reservation
from koordweb.kube.gojson import with_fields
from koordweb.kube.messages import Amount, Message, Reference
from koordweb.kube.quantity import NANO, amounts

CODES = (SHORTAGES - {"insufficient-devices"}) | {"load-over-threshold"}
"""Load is a percentage of what the reservation leaves."""


def worth_changing(trial: Trial) -> NodeSet:
    """The nodes that would have room if they reserved nothing."""
    state = trial.cycle.state
    nodes = state.cluster.where(_reserves) if trial.profile.is_koordinator else 0
    for resource in (keys.CPU, keys.MEMORY) if nodes else ():
        short = state.cluster.levels(_free_untrimmed, resource).below(state.requests.get(resource, 0))
        nodes &= ~short | state.matching.nodes
    return nodes


def change_apply_policy(trial: Trial, position: int | None) -> Iterator[Step]:
    if position is None or not (source := _reserving(trial, position)):
        return
    written, node = node_reservation(source.node.metadata.annotations), Reference("Node", source.node.name)
    returned = [Amount(r, amount) for r, amount in amounts(written.amount()).items() if amount > 0]
    if written.trims_allocatable and returned:
        text = Message("remedy.change-apply-policy", node=node)
        cost = Message("cost.apply-policy", node=node, amounts=returned)
        yield _rewriting(trial, source, {"applyPolicy": RESERVED_CPUS_ONLY}, "change-apply-policy", text, cost)


def shrink_reserved_cpus(trial: Trial, position: int | None) -> Iterator[Step]:
    """By the fewest CPUs that do."""
    if position is None or not (source := _reserving(trial, position)):
        return
    written, ledger = node_reservation(source.node.metadata.annotations), trial.ledger(position)
    counts = range(1, -(-written.amount().get(keys.CPU, 0) // NANO) + 1)

    def step(count: int) -> Step:
        return _releasing(trial, source, written, _order_of_release(written, ledger), count)

    def is_enough(count: int) -> bool:
        return trial.lifts(step(count), position, CODES)

    if 0 < counts.stop - 1 <= cpulist.HIGHEST_RANGE_END and is_enough(counts[-1]):
        yield step(counts[bisect_left(counts, True, hi=len(counts) - 1, key=is_enough)])


def _releasing(trial: Trial, source: NodeObjects, written: NodeReservation, order: list[int], count: int) -> Step:
    node, total = Reference("Node", source.node.name), -(-written.amount()[keys.CPU] // NANO)
    resources = {r: amount for r, amount in written.resources.items() if r != keys.CPU}
    fields: dict[str, object]
    if written.reserved_cpus:
        kept = cpulist.render(order[count:])
        # Once the list is gone, a cpu amount that it overrode would come into force.
        fields = {"reservedCPUs": kept} if kept else {"reservedCPUs": None, "resources": resources or None}
        freed, before = cpulist.render(order[:count]), cpulist.render(order)
        text = Message("remedy.give-up-cpus", node=node, count=count, freed=freed, before=before)
    else:
        fields = {"resources": resources | ({keys.CPU: str(total - count)} if count < total else {})}
        code = "remedy.reserve-fewer" if count < total else "remedy.reserve-none"
        text = Message(code, node=node, before=str(written.resources[keys.CPU]), after=total - count)
    cost = Message("cost.fewer-cpus" if count < total else "cost.no-cpus", node=node, before=total, after=total - count)
    return _rewriting(trial, source, fields, "shrink-reserved-cpus", text, cost)


def _rewriting(
    trial: Trial, source: NodeObjects, fields: dict[str, object], code: str, text: Message, cost: Message
) -> Step:
    value = with_fields(source.node.metadata.annotations[keys.NODE_RESERVATION], fields)
    step = annotating(source, keys.NODE_RESERVATION, value, code=code, text=text, cost=cost)
    return replace(step, harms=partial(_squeezes, step.node, pools(source, trial.cluster.ledger(step.node))))


def _squeezes(node: str, before: dict[Message, Pool], cluster: ClusterState) -> bool:
    """The scheduler does not count a shared pool's CPUs, so it may admit more than they serve, or pin the last."""
    for name, pool in pools(next(cluster.nodes([node])), cluster.ledger(node)).items():
        old = before.get(name)
        if pool.shortfall_millicores > (old.shortfall_millicores if old else 0) or (old and old.cpus and not pool.cpus):
            return True
    return False


def _order_of_release(written: NodeReservation, ledger: Ledger) -> list[int]:
    """Core by core from the top, and last those that something else holds as well."""
    listed_cpus = cpulist.parse_or_empty(written.reserved_cpus)
    if ledger.cpus is None:
        return sorted(listed_cpus, reverse=True)
    sources = ledger.cpus.sources
    others = (sources.kubelet, sources.kubelet_pods, sources.system_qos, ledger.cpus.pinned)
    held = frozenset[int]().union(*map(cpulist.parse_or_empty, others))
    core_of = {cpu: min(core.cpus) for core in ledger.cpus.machine.cores for cpu in core.cpus}
    return sorted(listed_cpus, key=lambda cpu: (cpu in held, -core_of.get(cpu, -1), -cpu))


def _reserving(trial: Trial, position: int) -> NodeObjects | None:
    matters = trial.profile.is_koordinator and _reserves(trial.ledger(position))
    return trial.objects_on(position) if matters else None


def _reserves(ledger: Ledger) -> bool:
    is_trimmed = any(ledger.allocatable.get(resource, amount) < amount for resource, amount in ledger.published.items())
    return is_trimmed or bool(ledger.cpus and ledger.cpus.sources.reservation)


def _free_untrimmed(ledger: Ledger, resource: str) -> int:
    return ledger.published.get(resource, 0) - ledger.requested.get(resource, 0)
