"""A dump's cluster as a source, so that edits can be previewed on it."""

from collections.abc import Iterator, Mapping

from koordweb.inventory import mirror
from koordweb.inventory.models import Cluster
from koordweb.sources.base import Batch, Forbidden, Identity, LiveNode, NotFound
from koordweb.sources.feeds import Feed


class DumpSource:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def identify(self) -> Identity:
        raise self._no_server()

    def list(self, feed: Feed) -> Iterator[Batch]:
        raise self._no_server()

    def watch(self, feed: Feed, cursor: str) -> Iterator[Batch]:
        raise self._no_server()

    def read_node(self, name: str) -> LiveNode:
        if node := mirror.find(self._cluster, "Node", name):
            return LiveNode(node.metadata.annotations, "")
        raise NotFound(f"{self._cluster} has no Node {name}.")

    def annotate_node(self, name: str, annotations: Mapping[str, str | None], resource_version: str) -> None:
        raise self._no_server()

    def rehearse(self, name: str, annotations: Mapping[str, str | None]) -> bool:
        return False

    def close(self) -> None:
        pass

    def _no_server(self) -> Forbidden:
        return Forbidden(f"{self._cluster} is a dump, and has no API server.")
