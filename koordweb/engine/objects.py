"""The engine's input: slim objects, sorted by kind."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar, cast

from koordweb.kube.meta import KubeObject

K = TypeVar("K", bound=KubeObject)


class Objects:
    """Each kind is ordered by namespace and name, so the order of input never reaches an answer."""

    def __init__(self, objects: Iterable[KubeObject] = ()) -> None:
        self._by_shape: dict[type[KubeObject], dict[tuple[str, str], KubeObject]] = defaultdict(dict)
        for found in sorted(objects, key=lambda o: (o.metadata.namespace, o.metadata.name)):
            # Only `Unreadable` has a kind of its own, and two of them may share a name.
            self._by_shape[type(found)][found.namespace, getattr(found, "kind", "") + found.name] = found

    def of(self, shape: type[K]) -> list[K]:
        return cast(list[K], list(self._by_shape.get(shape, {}).values()))

    def get(self, shape: type[K], name: str, namespace: str = "") -> K | None:
        return cast(K | None, self._by_shape.get(shape, {}).get((namespace, name)))

    def by_node(self) -> dict[str, "Objects"]:
        grouped: dict[str, list[KubeObject]] = defaultdict(list)
        for found in self:
            if found.node:
                grouped[found.node].append(found)
        return {node: Objects(members) for node, members in sorted(grouped.items())}

    def __iter__(self) -> Iterator[KubeObject]:
        for members in self._by_shape.values():
            yield from members.values()
