"""The engine's input: slim objects, sorted by kind."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar, cast

from koordweb.kube.meta import KubeObject, Unreadable
from koordweb.kube.sums import Sums

K = TypeVar("K", bound=KubeObject)
H = TypeVar("H", bound=Hashable)
T = TypeVar("T")
Name = tuple[str, str]
"""A namespace and a name."""
Edits = Mapping[tuple[type[KubeObject], Name], KubeObject | None]
"""What is to stand under each identity. None deletes."""
_ORDER = attrgetter("metadata.namespace", "metadata.name")


class _Index(NamedTuple):
    value: Any
    update: Callable[[Any, list[Any], list[Any]], Any] | None
    """From its value, and the objects that go and come. Without it, a change of the kind drops the index."""


class _OfKind:
    def __init__(self, members: dict[Name, KubeObject]) -> None:
        self.members = members
        self.indexes: dict[Hashable, _Index] = {}

    @cached_property
    def ordered(self) -> list[KubeObject]:
        return [self.members[name] for name in sorted(self.members)]

    def edited(self, edits: dict[Name, KubeObject | None]) -> "_OfKind":
        result, come = _OfKind(self.members.copy()), {name: found for name, found in edits.items() if found}
        gone = [result.members.pop(name) for name in edits if name in self.members]
        result.members.update(come)
        # Another thread may be adding to them.
        for key, (value, update) in self.indexes.copy().items():
            if update:
                result.indexes[key] = _Index(update(value, gone, list(come.values())), update)
        return result


class Objects:
    """An unchanging set of objects. Each kind is ordered by namespace and name, whatever the order of input."""

    def __init__(self, objects: Iterable[KubeObject] = ()) -> None:
        grouped: dict[type[KubeObject], dict[Name, KubeObject]] = defaultdict(dict)
        for found in objects:
            struct = type(found)
            grouped[struct][identity(found)[1] if struct is Unreadable else _ORDER(found)] = found
        self._kinds = {struct: _OfKind(members) for struct, members in grouped.items()}

    def of(self, struct: type[K]) -> list[K]:
        return cast("list[K]", list(self._kinds[struct].ordered)) if struct in self._kinds else []

    def get(self, struct: type[K], name: str, namespace: str = "") -> K | None:
        return cast("K | None", self._kinds[struct].members.get((namespace, name))) if struct in self._kinds else None

    def index(self, struct: type[K], build: Callable[..., T], *arguments: Hashable) -> T:
        """`build(objects of that kind, *arguments)`, worked out once and shared by copies that keep the kind."""
        return self._indexed(struct, (build, arguments), lambda objects: build(objects, *arguments), None)

    def totals(
        self, struct: type[K], terms_of: Callable[..., Iterable[tuple[H, int]]], *arguments: Hashable
    ) -> Sums[H]:
        """By key, the sum over that kind of the (key, amount) pairs in `terms_of(object, *arguments)`."""

        def update(sums: Sums[H], gone: list[K], come: list[K]) -> Sums[H]:
            return sums.updated(gone, come, lambda found: terms_of(found, *arguments))

        return self._indexed(struct, (terms_of, arguments), lambda objects: update(Sums(), [], objects), update)

    def grouped(
        self, struct: type[K], entry_of: Callable[..., tuple[H, T] | None], *arguments: Hashable
    ) -> dict[H, dict[Name, T]]:
        """By key and then by object, the (key, value) pairs that `entry_of(object, *arguments)` gives."""

        def update(groups: dict[H, dict[Name, T]], gone: list[K], come: list[K]) -> dict[H, dict[Name, T]]:
            touched: dict[H, dict[Name, T]] = {}
            for objects in (gone, come):
                for found in objects:
                    if entry := entry_of(found, *arguments):
                        key, value = entry
                        group = touched[key] if key in touched else touched.setdefault(key, dict(groups.get(key, ())))
                        if objects is gone:
                            del group[_ORDER(found)]
                        else:
                            group[_ORDER(found)] = value
            return {key: group for key, group in (groups | touched).items() if group} if touched else groups

        return self._indexed(struct, (entry_of, arguments), lambda objects: update({}, [], objects), update)

    def _indexed(self, struct: type[K], key: Hashable, build: Callable[[list[K]], T], update: Any) -> T:
        known = (self._kinds.get(struct) or self._kinds.setdefault(struct, _OfKind({}))).indexes
        if key not in known:
            known[key] = _Index(build(self.of(struct)), update)
        return cast(T, known[key].value)

    def edited(self, edits: Edits) -> "Objects":
        """A copy that shares every kind that does not change."""
        by_kind: dict[type[KubeObject], dict[Name, KubeObject | None]] = defaultdict(dict)
        for (struct, name), found in edits.items():
            if found or (struct in self._kinds and name in self._kinds[struct].members):
                by_kind[struct][name] = found
        if not by_kind:
            return self
        result = Objects()
        result._kinds = self._kinds.copy()
        result._kinds |= {s: (self._kinds.get(s) or _OfKind({})).edited(changes) for s, changes in by_kind.items()}
        return result

    @cached_property
    def by_node(self) -> dict[str, "Objects"]:
        grouped: dict[str, list[KubeObject]] = defaultdict(list)
        for found in self:
            if node := found.node:
                grouped[node].append(found)
        return {node: Objects(grouped[node]) for node in sorted(grouped)}

    def __iter__(self) -> Iterator[KubeObject]:
        for kind in list(self._kinds.values()):
            yield from kind.members.values()


def identity(found: KubeObject) -> tuple[type[KubeObject], Name]:
    # Only `Unreadable` has a kind of its own, and two of them may share a name.
    meta = found.metadata
    return type(found), (meta.namespace, found.kind + meta.name if isinstance(found, Unreadable) else meta.name)
