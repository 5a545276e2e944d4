"""Sums over nodes."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from sys import intern
from typing import Any, TypeVar

import msgspec
from msgspec.structs import fields

from koordweb.engine.explain.explanations import Agreement
from koordweb.engine.explain.pending import unreadable_waiting
from koordweb.engine.findings import unchecked
from koordweb.engine.ledger.sharing import one_of
from koordweb.engine.reports.gpus import NodeGpus, together
from koordweb.engine.reports.health import Health, health
from koordweb.engine.reports.resources import ResourceLine
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import keys
from koordweb.kube.messages import Message
from koordweb.kube.quantity import Amounts, total

T = TypeVar("T")

_STARTING_NAMED = 50
_NOTHING_ELSE: Amounts = {}
_SUMMED = [field.name for field in fields(ResourceLine) if field.name != "others"]


class _Reclaimed(msgspec.Struct, gc=False):
    state: str
    computed: int | None


class NodeFigures(msgspec.Struct, gc=False):
    """The fields of a stored NodeReport that sums, selectors and groupings read."""

    name: str
    labels: dict[str, str]
    resources: dict[str, ResourceLine]
    requested_by_class: dict[str, Amounts] | None
    reclaimed: dict[str, _Reclaimed]
    starting: tuple[str, ...]
    gpus: NodeGpus | None = None

    def __post_init__(self) -> None:
        """Every process keeps them for all nodes, which are much alike."""
        self.labels = {key: intern(value) for key, value in self.labels.items()}
        self.resources = {intern(name): line for name, line in self.resources.items()}
        for line in self.resources.values():
            line.others = line.others or _NOTHING_ELSE
            line.capacity, line.allocatable = one_of(line.capacity), one_of(line.allocatable)


class Recomputed(msgspec.Struct):
    amount: int | None
    nodes: int
    """How many nodes have a figure."""


class Sums(msgspec.Struct):
    """A sum with an unknown part is itself unknown."""

    nodes: int
    resources: dict[str, ResourceLine]
    requested_by_class: dict[str, Amounts] | None
    computed: dict[str, Recomputed]
    gpus: NodeGpus | None
    """Null where no node has any."""


class Group(Sums):
    value: str | None
    """Of the label that was grouped by. Null for the nodes that lack it."""


class Totals(Sums):
    gpu_models: list[NodeGpus]
    health: Health
    agreement: Agreement
    """Of pending pods' recorded messages with koordweb's."""
    findings_unchecked: list[Message]
    """What no finding can speak of, so that having none is no all-clear for it."""
    pods: int | None
    """Those on nodes, and those that wait for one."""
    pending: int | None
    pending_unreadable: int
    """Pods and Reservations with no node that could not be read. They may be pending too."""
    pending_unreadable_pods: int
    """The pods among those."""
    pending_requests: Amounts | None
    starting: int | None
    """Pods that have a node and are still Pending."""
    some_starting: list[str]

    @property
    def without_node(self) -> int | None:
        """The pending pods, with those that could not be read."""
        return None if self.pending is None else self.pending + self.pending_unreadable_pods


def add_up(nodes: list[NodeFigures]) -> Sums:
    lines, reclaimed = _gathered(node.resources for node in nodes), _gathered(node.reclaimed for node in nodes)
    asked = _gathered(node.requested_by_class or {} for node in nodes)
    is_known = all(node.requested_by_class is not None for node in nodes)
    return Sums(
        nodes=len(nodes),
        resources={name: _line_of(lines[name]) for name in sorted(lines, key=_main_first)},
        requested_by_class={name: total(asked[name]) for name in sorted(asked)} if is_known else None,
        computed={name: _recomputed(parts) for name, parts in reclaimed.items()},
        gpus=together(gpus) if (gpus := [node.gpus for node in nodes if node.gpus]) else None,
    )


def _gathered(mappings: Iterable[dict[str, T]]) -> dict[str, list[T]]:
    found = defaultdict(list)
    for mapping in mappings:
        for key, value in mapping.items():
            found[key].append(value)
    return found


def _line_of(lines: list[ResourceLine]) -> ResourceLine:
    if len(lines) == 1:
        # Grouping by host name makes thousands of these.
        return lines[0]
    sums: dict[str, Any] = dict.fromkeys(_SUMMED)
    for name in _SUMMED:
        # An unknown part leaves the sum unknown.
        with suppress(TypeError):
            sums[name] = sum(map(attrgetter(name), lines))
    return ResourceLine(**sums, others=total(line.others for line in lines if line.others))


def _recomputed(parts: list[_Reclaimed]) -> Recomputed:
    known = [part.computed for part in parts if part.computed is not None]
    return Recomputed(None if any(part.state == "unknown" for part in parts) else sum(known), len(known))


def grouped(nodes: Iterable[NodeFigures], label: str) -> list[Group]:
    members: dict[str | None, list[NodeFigures]] = defaultdict(list)
    for node in nodes:
        members[node.labels.get(label)].append(node)
    values = sorted(members, key=lambda value: (value is None, value))
    return [Group(**msgspec.structs.asdict(add_up(members[value])), value=value) for value in values]


def label_keys(nodes: Iterable[NodeFigures]) -> list[str]:
    return [key for key, _ in Counter(chain.from_iterable(node.labels for node in nodes)).most_common(200)]


def cluster_totals(
    nodes: list[NodeFigures], state: ClusterState, agreement: Agreement, waiting: list[Amounts] | None
) -> Totals:
    """`waiting` has the requests of each pod that waits for a node, and is None when pods could not be read."""
    sums, asked = add_up(nodes), total(waiting or ())
    starting = sorted(name for node in nodes for name in node.starting)
    placed = sum(requests.get(keys.PODS, 0) for requests in (sums.requested_by_class or {}).values())
    models = _gathered({node.gpus.model or "": node.gpus} for node in nodes if node.gpus)
    return Totals(
        **msgspec.structs.asdict(sums),
        gpu_models=[together(models[name]) for name in sorted(models)],
        health=health(state),
        findings_unchecked=unchecked(state),
        agreement=agreement,
        pods=None if waiting is None or sums.requested_by_class is None else placed + len(waiting),
        pending=None if waiting is None else len(waiting),
        pending_unreadable=len(unreadable := unreadable_waiting(state)),
        pending_unreadable_pods=sum(bad.kind == "Pod" for bad in unreadable),
        pending_requests=None if waiting is None else asked,
        starting=None if waiting is None else len(starting),
        some_starting=starting[:_STARTING_NAMED],
    )


def _main_first(resource: str) -> tuple[bool, str]:
    return resource not in (keys.CPU, keys.MEMORY), resource
