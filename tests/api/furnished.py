"""The committed schema, and a cluster in which each route has something to answer with."""

import re

import yaml

from koordweb.inventory.clusters import source_of
from koordweb.inventory.readers import Page
from koordweb.sources.base import Batch
from koordweb.sources.feeds import feeds_for
from tests.support import scene
from tests.support.mirrored import Mirrored
from tests.support.programs import ROOT

COMMITTED = (ROOT / "docs/openapi.yaml").read_text()
DOCUMENT = yaml.load(COMMITTED, yaml.CSafeLoader)


class Furnished:
    """The demo, which takes edits without an API server. It needs a database."""

    def __init__(self):
        mirrored = Mirrored("demo", origin="demo", demo_nodes=12, allow_writes=True)
        source = source_of(mirrored.cluster)
        for feed in feeds_for():
            changes = [change for batch in source.list(feed) for change in batch.changes]
            mirrored.writer.write([Page(feed, Batch(changes, "1"), first=True)])
        gone = scene.pod("gone", "999")
        mirrored.change(scene.reservation("too-big", "999", None, "web")).change(gone).settle()
        self.results = results = mirrored.change(gone, exists=False).settle().results
        pod = results.pending().filter(kind="Pod").first()
        self.node = results.nodes().first()
        self.names = {
            "cluster": "demo",
            "nodes": self.node.key,
            "reservations": "too-big",
            "reservation": results.reservations().filter(phase="Available").first().key,
            "namespace": pod.namespace,
            "pods": pod.name,
        }

    def path_parameters(self, path):
        """A `{name}` or `{number}` is of the kind that comes before it."""
        kind = re.search(r"([\w-]+)/({namespace}/)?{(name|number)}", path)
        return {p: self.names[kind[1] if p in ("name", "number") else p] for p in re.findall(r"{(\w+)}", path)}

    def example(self, operation):
        """What a request needs, besides its path, to succeed."""
        examples = {
            "get_search": {"query": {"q": "a"}},
            "get_totals": {"query": {"by": "kubernetes.io/hostname"}},
            "post_simulate": {"body": {"manifest": scene.pod("tried", "2"), "drain": [self.node.key]}},
        }
        return examples.get(operation["operationId"], {})
