"""A dump's cluster as a source, so that edits can be previewed on it."""

from collections.abc import Mapping
from typing import Any, NoReturn

from koordweb.inventory import mirror
from koordweb.inventory.models import Cluster
from koordweb.sources.base import Forbidden, LiveNode, NotFound


class DumpSource:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def read_node(self, name: str) -> LiveNode:
        if node := mirror.find(self._cluster, "Node", name):
            return LiveNode(node.metadata.annotations, "")
        raise NotFound(f"{self._cluster} has no Node {name}.")

    def rehearse(self, name: str, annotations: Mapping[str, str | None]) -> bool:
        return False

    def close(self) -> None:
        pass

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise Forbidden(f"{self._cluster} is a dump, and has no API server.")

    identify = list = watch = annotate_node = _refuse
