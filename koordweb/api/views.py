from collections.abc import Callable
from functools import cached_property
from typing import Any

import msgspec
from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet
from django.http import QueryDict
from rest_framework.exceptions import NotFound, ParseError
from rest_framework.generics import GenericAPIView, ListAPIView
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.reverse import reverse
from rest_framework.views import APIView

from koordweb.accounts.access import access_of
from koordweb.analysis import filters
from koordweb.analysis.results import Results
from koordweb.analysis.whatif import ask
from koordweb.api import serializers
from koordweb.inventory.clusters import visible_clusters
from koordweb.inventory.models import Cluster
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation


class Root(APIView):
    def get(self, request: Request) -> Response:
        return Response({"clusters": reverse("api:clusters", request=request)})


class NoSuchRoute(APIView):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        raise NotFound("There is no such route. Start from /api/v1/clusters/.")


class ClusterList(ListAPIView[Cluster]):
    serializer_class = serializers.ClusterSerializer

    def get_queryset(self) -> QuerySet[Cluster]:
        return visible_clusters(access_of(self.request.user))


class ClusterView(GenericAPIView[Any]):
    @cached_property
    def results(self) -> Results:
        return Results.for_viewer(access_of(self.request.user), self.kwargs["cluster"])


class ClusterDetail(ClusterView):
    serializer_class = serializers.ClusterSerializer

    def get(self, request: Request, cluster: str) -> Response:
        return Response(self.get_serializer(self.results.cluster).data)


class ResultList(ClusterView, ListAPIView[Any]):
    rows: Callable[[Results], QuerySet[Any]]
    needs: tuple[str, ...]
    """The kinds without which the list is incomplete."""

    def get_queryset(self) -> QuerySet[Any]:
        return self.rows(self.results)

    def get_paginated_response(self, data: Any) -> Response:
        response = super().get_paginated_response(data)
        response.data |= {"as_of": self.results.as_of, "incomplete": self.results.gap(*self.needs) or None}
        return response


class NodeList(ResultList):
    rows = staticmethod(Results.nodes)
    needs = ("Node",)
    serializer_class = serializers.StoredSerializer
    filterset_class = filters.NodeFilter


class ReservationList(ResultList):
    rows = staticmethod(Results.reservations)
    needs = ("Reservation",)
    serializer_class = serializers.StoredSerializer
    filterset_class = filters.ReservationFilter


class PodList(ResultList):
    rows = staticmethod(Results.pods)
    needs = ("Pod",)
    serializer_class = serializers.PodSerializer
    filterset_class = filters.PodFilter


class PendingList(ResultList):
    rows = staticmethod(Results.pending)
    needs = ("Pod", "Reservation")
    serializer_class = serializers.PendingSerializer
    filterset_class = filters.PendingFilter


class NodeDetail(ClusterView):
    def get(self, request: Request, cluster: str, name: str) -> Response:
        return Response(msgspec.to_builtins(self.results.node(name)))


class ReservationDetail(ClusterView):
    def get(self, request: Request, cluster: str, name: str) -> Response:
        return Response(msgspec.to_builtins(self.results.reservation(name)))


class PodDetail(ClusterView):
    def get(self, request: Request, cluster: str, namespace: str, name: str) -> Response:
        return Response(msgspec.to_builtins(self.results.pod_report(self.results.get(Pod, name, namespace))))


class ExplanationDetail(ClusterView):
    def get(self, request: Request, cluster: str, name: str, namespace: str = "") -> Response:
        subject = self.results.get(Pod, name, namespace) if namespace else self.results.get(Reservation, name)
        if not subject.awaits_node:
            state = f"it is on node {subject.node}" if subject.node else "it has finished, or is being deleted"
            raise NotFound(f"{type(subject).__name__} {name} is not waiting for a node: {state}.", "not_pending")
        return Response(msgspec.to_builtins(self.results.explain(subject)))


class MatchDetail(ClusterView):
    def get(self, request: Request, cluster: str, namespace: str, name: str, reservation: str) -> Response:
        return Response(msgspec.to_builtins(self.results.why_not(namespace, name, reservation)))


class Simulate(ClusterView):
    """Writes nothing, so a viewer may ask."""

    parser_classes = (JSONParser, MultiPartParser)

    def post(self, request: Request, cluster: str) -> Response:
        results = self.results
        try:
            question = request.data
        except RecursionError as error:
            raise ParseError("The request nests too deeply.") from error
        if isinstance(question, QueryDict):
            question = {
                name: part.read() if isinstance(part, UploadedFile) else part for name, part in question.items()
            }
        return Response(msgspec.to_builtins(ask(results, question)))
