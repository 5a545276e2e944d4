"""The engine's input: slim objects, sorted by kind."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar, cast

from koordweb.kube.kinds import KINDS
from koordweb.kube.meta import KubeObject, Unreadable

K = TypeVar("K", bound=KubeObject)
T = TypeVar("T")
_ORDER = attrgetter("metadata.namespace", "metadata.name")


class Objects:
    """Each kind is ordered by namespace and name, so the order of input never reaches an answer."""

    def __init__(self, objects: Iterable[KubeObject] = ()) -> None:
        self._by_shape: dict[type[KubeObject], dict[tuple[str, str], KubeObject]] = defaultdict(dict)
        self._indexes: dict[type[KubeObject], dict[Hashable, Any]] = {}
        for found in sorted(objects, key=_ORDER):
            shape = type(found)
            self._by_shape[shape][_key(found) if shape is Unreadable else _ORDER(found)] = found

    def of(self, shape: type[K]) -> list[K]:
        return cast(list[K], list(self._by_shape.get(shape, {}).values()))

    def get(self, shape: type[K], name: str, namespace: str = "") -> K | None:
        return cast(K | None, self._by_shape.get(shape, {}).get((namespace, name)))

    def index(self, shape: type[K], build: Callable[..., T], *arguments: Hashable) -> T:
        """`build(objects of that kind, *arguments)`, worked out once and shared by copies that keep the kind."""
        known, key = self._indexes.setdefault(shape, {}), (build, arguments)
        if key not in known:
            known[key] = build(self.of(shape), *arguments)
        return cast(T, known[key])

    def replaced(self, changed: Iterable[KubeObject] = (), removed: Iterable[KubeObject] = ()) -> "Objects":
        """A copy that shares every kind that does not change."""
        edits: dict[type[KubeObject], dict[tuple[str, str], KubeObject | None]] = defaultdict(dict)
        for found, outcome in (*((found, None) for found in removed), *((found, found) for found in changed)):
            edits[type(found)][_key(found)] = outcome
        result = Objects()
        result._by_shape.update(self._by_shape)
        result._indexes = {
            s: self._indexes.setdefault(s, {}) for s in (kind.shape for kind in KINDS.values()) if s not in edits
        }
        for shape, edited in edits.items():
            merged = {**self._by_shape.get(shape, {}), **edited}
            result._by_shape[shape] = {key: kept for key in sorted(merged) if (kept := merged[key]) is not None}
        return result

    @cached_property
    def by_node(self) -> dict[str, "Objects"]:
        grouped: dict[str, Objects] = defaultdict(Objects)
        for shape, members in self._by_shape.items():
            for key, found in members.items():
                if node := found.node:
                    grouped[node]._by_shape[shape][key] = found
        return dict(sorted(grouped.items()))

    def __iter__(self) -> Iterator[KubeObject]:
        for members in self._by_shape.values():
            yield from members.values()


def _key(found: KubeObject) -> tuple[str, str]:
    # Only `Unreadable` has a kind of its own, and two of them may share a name.
    meta = found.metadata
    return meta.namespace, found.kind + meta.name if isinstance(found, Unreadable) else meta.name
