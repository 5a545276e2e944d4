"""The two editable node annotations: what the Node says, and what koordlet has passed on."""

from typing import TypeVar

import msgspec

from koordweb.engine.ledger.node import NodeObjects
from koordweb.kube import annotations, cpulist, gojson, keys
from koordweb.kube.annotations import NodeReservation, SystemQos
from koordweb.kube.quantity import NANO, Amounts, amounts

T = TypeVar("T")


class AnnotationReport(msgspec.Struct, kw_only=True):
    text: str
    cpus: str
    """The CPU list on the Node, in canonical form."""
    problem: str | None
    """Why Koordinator ignores the annotation, or part of it."""
    reported: bool | None
    """Whether koordlet's copy on the NodeResourceTopology says the same. Null without a topology."""


class ReservationAnnotation(AnnotationReport, kw_only=True):
    apply_policy: str
    """`Default` or `ReservedCPUsOnly`, whichever the written word behaves as."""
    amount: Amounts


class SystemQosAnnotation(AnnotationReport, kw_only=True):
    exclusive: bool


def reservation_annotation(source: NodeObjects) -> ReservationAnnotation | None:
    text = source.node.metadata.annotations.get(keys.NODE_RESERVATION)
    if not text:
        return None
    written, problem = _decode(text, NodeReservation)
    problem = problem or _list_problem(written.reserved_cpus, "reservedCPUs", "nothing is reserved, not even memory")
    if not problem and written.apply_policy not in ("", annotations.DEFAULT_POLICY, annotations.RESERVED_CPUS_ONLY):
        problem = f"applyPolicy {written.apply_policy!r} is no policy, and behaves as ReservedCPUsOnly."
    cpus, amount = cpulist.parse_or_empty(written.reserved_cpus), written.amount()
    reported = None
    if source.topology:
        copy = cpulist.parse_or_empty(annotations.node_reservation(source.topology.metadata.annotations).reserved_cpus)
        # Given only an amount, koordlet picks the ids.
        reported = copy == cpus if written.reserved_cpus else len(copy) == max(0, -(-amount.get(keys.CPU, 0) // NANO))
    return ReservationAnnotation(
        text=text,
        cpus=cpulist.render(cpus),
        problem=problem,
        reported=reported,
        apply_policy=annotations.DEFAULT_POLICY if written.trims_allocatable else annotations.RESERVED_CPUS_ONLY,
        amount=amounts(amount),
    )


def system_qos_annotation(source: NodeObjects) -> SystemQosAnnotation | None:
    text = source.node.metadata.annotations.get(keys.SYSTEM_QOS)
    if text is None:
        return None
    written, problem = _decode(text, SystemQos)
    if problem:
        problem += " It also stops koordlet from reporting this node's topology."
    cpus = cpulist.parse_or_empty(written.cpuset)
    reported = None
    if source.topology:
        copy = annotations.system_qos(source.topology.metadata.annotations)
        reported = (cpulist.parse_or_empty(copy.cpuset), copy.exclusive) == (cpus, written.exclusive)
    return SystemQosAnnotation(
        text=text,
        cpus=cpulist.render(cpus),
        problem=problem or _list_problem(written.cpuset, "cpuset", "no CPU is set aside"),
        reported=reported,
        exclusive=written.exclusive,
    )


def _decode(text: str, shape: type[T]) -> tuple[T, str | None]:
    try:
        return gojson.decode(text, shape), None
    except gojson.Malformed as error:
        return shape(), f"Koordinator ignores this annotation: {error}."


def _list_problem(text: str, field: str, outcome: str) -> str | None:
    try:
        cpulist.parse(text)
    except ValueError as error:
        return f"In {field}, {error}, so {outcome}."
    return None
