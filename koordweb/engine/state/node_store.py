"""The objects behind the ledgers. Too many to hold, they are fetched when needed, with changes laid on top."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from copy import copy
from typing import TypeVar

from msgspec.structs import replace

from koordweb.kube.meta import KubeObject
from koordweb.kube.nodes import Node
from koordweb.kube.objects import Edits, Name, Objects, identity
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation

V = TypeVar("V")
NodeLookup = Callable[[Collection[str]], Mapping[str, Objects]]
"""The objects of each named node. In the server this reads the database, so ask for many at once."""
PodLookup = Callable[[Collection[Name]], Iterable[KubeObject]]
"""Those of the named pods that exist, without all else that is on their nodes."""
Figures = Mapping[str, int | None]
"""A node's batch and mid resources. None withdraws one."""
_NODES_REMEMBERED = 100


class NodeStore:
    def __init__(self, lookup: NodeLookup, spanning: Objects, pod_lookup: PodLookup | None) -> None:
        self._lookup, self._spanning, self._pod_lookup = lookup, spanning, pod_lookup
        self._remembered: dict[str, Objects] = {}
        """Shared by all copies, since a search for remedies comes back to the same few nodes."""
        self._edits: dict[str, Edits] = {}
        self._figures: dict[str, Figures] = {}

    def objects_on(self, names: list[str]) -> Iterator[tuple[str, Objects]]:
        for name, loaded in self._loaded(names).items():
            objects = loaded.edited(self._edits.get(name, {}))
            if (figures := self._figures.get(name)) and (node := objects.get(Node, name)):
                capacity, offered = (with_figures(s, figures) for s in (node.status.capacity, node.status.allocatable))
                node = replace(node, status=replace(node.status, capacity=capacity, allocatable=offered))
                objects = objects.edited({identity(node): node})
            yield name, objects

    def pods(self, homes: Mapping[Name, str]) -> dict[Name, Pod]:
        """Those of the named pods that are on the nodes given for them."""
        if self._pod_lookup and self._edits.keys().isdisjoint(homes.values()):
            found = self._pod_lookup(homes)
        else:
            found = (pod for _, objects in self.objects_on(sorted(set(homes.values()))) for pod in objects.of(Pod))
        named = (((pod.namespace, pod.name), pod) for pod in found if isinstance(pod, Pod))
        return {name: pod for name, pod in named if homes.get(name) == pod.node}

    def _loaded(self, names: list[str]) -> dict[str, Objects]:
        known = self._remembered.copy()
        if missing := [name for name in names if name not in known]:
            found = self._lookup(missing)
            fresh = {name: self._as_loaded(found.get(name, Objects())) for name in missing}
            if len(known) > _NODES_REMEMBERED:
                self._remembered.clear()
            self._remembered.update(fresh)
            known |= fresh
        return {name: known[name] for name in names}

    def _as_loaded(self, objects: Objects) -> Objects:
        """What was bound after the state was loaded still waits in it, and must not count twice."""
        placed = (*objects.of(Pod), *objects.of(Reservation))
        return objects.edited({identity(p): None for p in placed if self._spanning.get(type(p), p.name, p.namespace)})

    def edited(self, edits: Mapping[str, Edits]) -> "NodeStore":
        """`edits` are by node."""
        result = copy(self)
        result._edits = self._edits | {name: {**self._edits.get(name, {}), **own} for name, own in edits.items()}
        if replaced := [name for name, own in edits.items() if name in self._figures and (Node, ("", name)) in own]:
            result._figures = {name: own for name, own in self._figures.items() if name not in replaced}
        return result

    def published(self, figures: Mapping[str, Figures]) -> "NodeStore":
        result = copy(self)
        result._figures = self._figures | {
            name: {**self._figures.get(name, {}), **own} for name, own in figures.items()
        }
        return result


def with_figures(resources: Mapping[str, V], figures: Figures) -> dict[str, V | int]:
    return {name: value for name, value in {**resources, **figures}.items() if value is not None}
