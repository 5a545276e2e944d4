"""Registering clusters, finding the ones that someone may see, and reaching them."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import asdict, dataclass

from django.db import transaction
from django.db.models import F, Max, QuerySet

from koordweb.accounts.access import EVERY_CLUSTER, Access
from koordweb.inventory.dumps.importing import request_reviews, store
from koordweb.inventory.dumps.names import unused
from koordweb.inventory.dumps.source import DumpSource
from koordweb.inventory.dumps.uploads import retire
from koordweb.inventory.models import Cluster, DemoEdit, DumpImport
from koordweb.inventory.signals import mirror_changed
from koordweb.jobs.models import Queue
from koordweb.jobs.scheduling import request
from koordweb.kube.units import printable
from koordweb.sources.base import Conflict, Source
from koordweb.sources.demo.source import DemoSource, EditedNode
from koordweb.sources.dumps import Dump
from koordweb.sources.live import LiveSource

SYNC = "koordweb.sync"
DEMO = "demo"
MOST_SLASHES = 3
"""In a cluster's name. EKS contexts have one and OpenShift's two."""


@dataclass(frozen=True)
class Registration:
    name: str
    origin: Cluster.Origin
    kubeconfig: str = ""
    demo_nodes: int = 0
    allow_writes: bool = False
    koordinator: str = ""


@dataclass(frozen=True)
class NamedDump:
    """One that the command line names. It gets another name if its own is taken."""

    name: str
    paths: list[str]
    dump: Dump
    koordinator: str = ""


@transaction.atomic
def register(registrations: Iterable[Registration | NamedDump]) -> list[str]:
    """Clusters that are left out keep their data, but are neither followed nor shown. Uploads stay as they are.

    Returns what to tell the operator.
    """
    notes, wanted = [], list(registrations)
    followed = [entry for entry in wanted if isinstance(entry, Registration)]
    for earlier in Cluster.objects.filter(dump__is_upload=False).exclude(dump__state=DumpImport.State.DELETED):
        # Its files are its data.
        retire(earlier)
    Cluster.objects.exclude(origin=Cluster.Origin.DUMP).update(active=False)
    for registration in followed:
        if upload := Cluster.objects.filter(name=registration.name, origin=Cluster.Origin.DUMP).first():
            name = unused(upload.name, {*_names(), *(entry.name for entry in followed)})
            Cluster.objects.filter(pk=upload.pk).update(name=name)
            notes.append(f"The uploaded dump {upload} is now called {name}, since another cluster needs its name.")
        fields = asdict(registration) | {"active": True}
        cluster, _ = Cluster.objects.update_or_create(name=registration.name, defaults=fields)
        request(SYNC, cluster.pk, Queue.SYNC)
    notes += [_add_dump(entry) for entry in wanted if isinstance(entry, NamedDump)]
    for cluster in Cluster.objects.filter(active=True):
        # Its results may be in the format of an earlier version.
        mirror_changed.send(Cluster, cluster=cluster)
    request_reviews()
    return notes


def _names() -> set[str]:
    return set(Cluster.objects.values_list("name", flat=True))


def _add_dump(named: NamedDump) -> str:
    name, paths = unused(named.name, _names()), list(map(printable, named.paths))
    cluster = Cluster.objects.create(name=name, origin=Cluster.Origin.DUMP, koordinator=named.koordinator)
    DumpImport.objects.create(cluster=cluster, is_upload=False, files=paths)
    store(cluster, named.dump, nullcontext)
    return f"Showing {', '.join(paths)} as {name}, captured at {named.dump.captured_at:%Y-%m-%d %H:%M:%S} UTC."


def visible_clusters(access: Access) -> QuerySet[Cluster]:
    """Every page and API view starts from here."""
    clusters = Cluster.objects.filter(active=True).order_by("name")
    return clusters if EVERY_CLUSTER in access.roles else clusters.filter(name__in=access.roles)


def home_cluster(access: Access) -> Cluster | None:
    """One that the server was started with, so that no upload takes the front page. Never a failed import."""
    clusters = visible_clusters(access).exclude(dump__state=DumpImport.State.FAILED)
    return clusters.order_by(F("dump__is_upload").asc(nulls_first=True), "name").first()


def source_of(cluster: Cluster) -> Source:
    if cluster.origin == Cluster.Origin.DEMO:
        return DemoSource(cluster.demo_nodes, cluster.created_at, _DemoEdits(cluster))
    if cluster.origin == Cluster.Origin.DUMP:
        return DumpSource(cluster)
    return LiveSource(cluster.kubeconfig, cluster.name)


class _DemoEdits:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def read(self) -> dict[str, EditedNode]:
        edits = DemoEdit.objects.filter(cluster=self._cluster)
        return {edit.node: EditedNode(edit.annotations, edit.version) for edit in edits}

    @transaction.atomic
    def write(self, node: str, annotations: dict[str, str], version: int) -> None:
        # Locks the cluster's row, so that versions are given out one at a time.
        Cluster.objects.filter(pk=self._cluster.pk).update(active=F("active"))
        edits = DemoEdit.objects.filter(cluster=self._cluster)
        if (edits.filter(node=node).values_list("version", flat=True).first() or 0) != version:
            raise Conflict(f"Node {node} has been edited meanwhile.")
        fields = {"annotations": annotations, "version": edits.aggregate(last=Max("version", default=0))["last"] + 1}
        DemoEdit.objects.update_or_create(cluster=self._cluster, node=node, defaults=fields)
