"""The two editable node annotations: what the Node says, and what koordlet has passed on."""

from typing import TypeVar

import msgspec

from koordweb.engine.ledger.node import NodeObjects
from koordweb.kube import annotations, cpulist, gojson, keys
from koordweb.kube.annotations import NodeReservation, SystemQos
from koordweb.kube.messages import Message
from koordweb.kube.quantity import NANO, Amounts, amounts

T = TypeVar("T")


class AnnotationReport(msgspec.Struct, kw_only=True):
    text: str
    cpus: str
    """The CPU list on the Node, in canonical form."""
    problem: Message | None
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
    written, problem = _decode(text, NodeReservation, "report.annotation-ignored")
    problem = problem or _list_problem(written.reserved_cpus, "report.bad-reserved-cpus")
    if not problem and written.apply_policy not in ("", annotations.DEFAULT_POLICY, annotations.RESERVED_CPUS_ONLY):
        problem = Message("report.no-such-policy", policy=written.apply_policy)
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
    written, problem = _decode(text, SystemQos, "report.system-qos-ignored")
    cpus = cpulist.parse_or_empty(written.cpuset)
    reported = None
    if source.topology:
        copy = annotations.system_qos(source.topology.metadata.annotations)
        reported = (cpulist.parse_or_empty(copy.cpuset), copy.exclusive) == (cpus, written.exclusive)
    return SystemQosAnnotation(
        text=text,
        cpus=cpulist.render(cpus),
        problem=problem or _list_problem(written.cpuset, "report.bad-system-cpus"),
        reported=reported,
        exclusive=written.exclusive,
    )


def _decode(text: str, struct: type[T], code: str) -> tuple[T, Message | None]:
    try:
        return gojson.decode(text, struct), None
    except gojson.Malformed as error:
        return struct(), Message(code, error=str(error))


def _list_problem(text: str, code: str) -> Message | None:
    try:
        cpulist.parse(text)
    except ValueError as error:
        return Message(code, error=str(error))
    return None
