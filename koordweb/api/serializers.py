"""The engine's reports are already the public JSON; these only pick them out of rows."""

from typing import Any

import msgspec
from django.urls import reverse
from rest_framework.serializers import BaseSerializer

from koordweb.analysis.models import NodeResult, PendingResult, ReservationResult
from koordweb.analysis.results import Results
from koordweb.inventory import mirror
from koordweb.inventory.models import Cluster, MirroredObject
from koordweb.kube.pods import Pod


class ClusterSerializer(BaseSerializer[Cluster]):
    def to_representation(self, instance: Cluster) -> Any:
        results = Results(instance)
        known = results.analysis and not results.gap("Node")
        installation = results.installation
        components = {"scheduler": installation.scheduler, "manager": installation.manager} if results.analysis else {}
        fields = {
            "name": instance.name,
            "url": self.context["request"].build_absolute_uri(reverse("api:cluster", args=[instance.name])),
            "origin": instance.origin,
            "writable": instance.allow_writes,
            "ready": results.analysis is not None,
            "as_of": results.as_of,
            "stale": results.stale,
            "kubernetes": instance.api_version or None,
            "koordinator": {
                name: {
                    "release": running.release.name,
                    "tag": running.tag or None,
                    "assumption": running.assumption or None,
                }
                for name, running in components.items()
            },
            "totals": results.analysis.totals if results.analysis and known else None,
            "kinds": [
                {"kind": feed.kind, "feed": feed.name, "state": feed.state, "detail": feed.detail or None}
                for feed in results.shown_feeds
            ],
            "problems": results.job_errors + results.unreadable(),
        }
        return msgspec.to_builtins(fields, enc_hook=str)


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
            return {"namespace": pod.namespace, "name": pod.name, "problem": str(pod)}
        return msgspec.to_builtins(self.context["view"].results.pod_report(pod))
