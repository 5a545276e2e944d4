"""A snapshot with a way back to the objects behind its ledgers, so that changes to them can be tried."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from koordweb.engine.ledger.build import build_ledger
from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.objects import Objects
from koordweb.engine.snapshot import Snapshot
from koordweb.kube.meta import KubeObject

NodeLookup = Callable[[Collection[str]], Mapping[str, Objects]]
"""The objects of each named node. In the server this reads the database, so ask for many at once."""
OutOfTime = Callable[[], bool]
"""The engine has no clock, so long work asks its caller whether to stop."""


def never() -> bool:
    return False


@dataclass(frozen=True)
class World:
    snapshot: Snapshot
    lookup: NodeLookup
    edited: Mapping[str, Objects] = field(default_factory=dict)

    @classmethod
    def of(cls, snapshot: Snapshot, objects: Objects) -> "World":
        """For objects that are all at hand."""
        return cls(snapshot, lambda names: {name: objects.by_node[name] for name in names if name in objects.by_node})

    def nodes(self, names: Collection[str]) -> dict[str, NodeObjects]:
        """A node that has gone since the snapshot was taken is left out."""
        stored = self.lookup([name for name in names if name not in self.edited])
        own = {name: self.edited.get(name) or stored.get(name) for name in names if name in self.snapshot.positions}
        gathered = (
            NodeObjects.gather(name, objects, self.snapshot.installation) for name, objects in own.items() if objects
        )
        return {source.node.name: source for source in gathered if source}

    def changed(self, changed: Iterable[KubeObject] = (), removed: Iterable[KubeObject] = ()) -> "World":
        """With these objects added or replaced, and those gone. Nodes may change, but not come or go."""
        edits: dict[str, tuple[list[KubeObject], list[KubeObject]]] = defaultdict(lambda: ([], []))
        for side, objects in enumerate((changed, removed)):
            for found in objects:
                edits[found.node][side].append(found)
        snapshot, spanning = self.snapshot, edits.pop("", None)
        edited = {name: source.objects.replaced(*edits[name]) for name, source in self.nodes(edits).items()}
        sources = (NodeObjects.gather(name, objects, snapshot.installation) for name, objects in edited.items())
        overlay = snapshot.overlay(
            (build_ledger(source, snapshot.installation) for source in sources if source),
            snapshot.objects.replaced(*spanning) if spanning else None,
        )
        return World(overlay, self.lookup, {**self.edited, **edited})
