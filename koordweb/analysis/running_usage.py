"""Every workload's tally over all nodes, which follows the nodes that change instead of being summed anew."""

from collections.abc import Iterable
from datetime import datetime
from operator import add, sub

import msgspec

from koordweb.engine.ledger.bound_pods import Workload
from koordweb.engine.reports.usage import NOTHING, NodeTallies, Tally, unmeasured

_decode = msgspec.json.Decoder(list[tuple[Workload, tuple[int, ...]]]).decode


class RunningUsage:
    def __init__(self) -> None:
        self._counted: dict[str, tuple[NodeTallies, bool]] = {}
        """By node: what was added for it, and whether its metric was fresh then."""
        self.namespaces: dict[str, dict[Workload, Tally]] = {}

    def follow(self, nodes: Iterable[NodeTallies], now: datetime) -> None:
        wanted = {own.node: (own, own.expires_at is not None and now <= own.expires_at) for own in nodes}
        for name in self._counted.keys() | wanted.keys():
            if (old := self._counted.get(name)) != (new := wanted.get(name)):
                if old:
                    self._count(*old, sign=-1)
                if new:
                    self._count(*new, sign=1)
        self._counted = wanted

    @property
    def nodes(self) -> dict[str, Tally]:
        return {name: own.total if fresh else unmeasured(own.total) for name, (own, fresh) in self._counted.items()}

    def _count(self, node: NodeTallies, is_fresh: bool, sign: int) -> None:
        operation = add if sign > 0 else sub
        for workload, tally in _decode(node.workloads):
            own = self.namespaces.setdefault(workload.namespace, {})
            own[workload] = tuple(map(operation, own.get(workload, NOTHING), tally if is_fresh else unmeasured(tally)))
            if not own[workload][0]:
                del own[workload]
                if not own:
                    del self.namespaces[workload.namespace]
