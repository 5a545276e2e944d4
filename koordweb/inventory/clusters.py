"""Registering clusters, finding the ones that someone may see, and reaching them."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from django.db import transaction
from django.db.models import F, Max, QuerySet

from koordweb.accounts.access import EVERY_CLUSTER, Access
from koordweb.inventory.models import Cluster, DemoEdit
from koordweb.inventory.signals import mirror_changed
from koordweb.jobs.models import Queue
from koordweb.jobs.scheduling import request
from koordweb.sources.base import Conflict, Source
from koordweb.sources.demo.source import DemoSource, EditedNode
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


@transaction.atomic
def register(registrations: Iterable[Registration]) -> None:
    """Clusters that are left out keep their data, but are neither followed nor shown."""
    Cluster.objects.update(active=False)
    for registration in registrations:
        fields = asdict(registration) | {"active": True}
        cluster, _ = Cluster.objects.update_or_create(name=registration.name, defaults=fields)
        request(SYNC, cluster.pk, Queue.SYNC)
        mirror_changed.send(Cluster, cluster=cluster)


def visible_clusters(access: Access) -> QuerySet[Cluster]:
    """Every page and API view starts from here."""
    clusters = Cluster.objects.filter(active=True).order_by("name")
    return clusters if EVERY_CLUSTER in access.roles else clusters.filter(name__in=access.roles)


def source_of(cluster: Cluster) -> Source:
    if cluster.origin == Cluster.Origin.DEMO:
        return DemoSource(cluster.demo_nodes, cluster.created_at, _DemoEdits(cluster))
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
