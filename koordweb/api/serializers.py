"""The engine's reports are already the public JSON; these only pick them out of rows."""

from typing import Any

import msgspec
from django.urls import reverse
from rest_framework.serializers import BaseSerializer

from koordweb.analysis.models import NodeResult, PendingResult, ReservationResult
from koordweb.analysis.results import Results
from koordweb.api.shapes import UnreadablePod, cluster_report
from koordweb.inventory import mirror
from koordweb.inventory.models import Cluster, MirroredObject
from koordweb.kube.pods import Pod


class ClusterSerializer(BaseSerializer[Cluster]):
    def to_representation(self, instance: Cluster) -> Any:
        url = self.context["request"].build_absolute_uri(reverse("api:cluster", args=[instance.name]))
        return msgspec.to_builtins(cluster_report(Results(instance), url), enc_hook=str)


class StoredSerializer(BaseSerializer[NodeResult | ReservationResult]):
    def to_representation(self, instance: NodeResult | ReservationResult) -> Any:
        return msgspec.json.decode(instance.body)


class PendingSerializer(BaseSerializer[PendingResult]):
    def to_representation(self, instance: PendingResult) -> Any:
        cluster = self.context["view"].results.cluster.name
        names = [instance.namespace, instance.name] if instance.kind == "Pod" else [instance.name]
        path = reverse(f"api:{instance.kind.lower()}-explanation", args=[cluster, *names])
        return msgspec.to_builtins(instance.explanation) | {"url": self.context["request"].build_absolute_uri(path)}


class PodSerializer(BaseSerializer[MirroredObject]):
    def to_representation(self, instance: MirroredObject) -> Any:
        pod = mirror.restore(instance.kind, instance.body, instance.unreadable)
        if not isinstance(pod, Pod):
            return msgspec.to_builtins(UnreadablePod(pod.namespace, pod.name, str(pod)))
        return msgspec.to_builtins(self.context["view"].results.pod_report(pod))
