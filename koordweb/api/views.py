from collections.abc import Sequence
from functools import cached_property
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict
from django_filters import CharFilter, ChoiceFilter, FilterSet
from django_filters.utils import translate_validation
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework.exceptions import NotFound
from rest_framework.generics import GenericAPIView, ListAPIView
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.reverse import reverse
from rest_framework.views import APIView

from koordweb import wording
from koordweb.accounts.access import access_of
from koordweb.analysis import filters
from koordweb.analysis.models import PendingResult
from koordweb.analysis.results import Results
from koordweb.analysis.teams.routes import reachable_clusters, results_for, results_of
from koordweb.analysis.whatif import NotReady, Question, ask
from koordweb.api import responses
from koordweb.api.dumps import UPLOAD_BODY, WholeBody, receive_upload
from koordweb.api.errors import Error, outside_error
from koordweb.api.pagination import ResultPages
from koordweb.api.parsers import StrictJSONParser
from koordweb.api.schema.components import typed
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.explain.matches import Match
from koordweb.engine.explain.node_choice import Choice
from koordweb.engine.reports import nodes as node_reports
from koordweb.engine.reports.pods import PodReport
from koordweb.engine.reports.reservations import ReservationReport
from koordweb.engine.whatif.answers import Simulation
from koordweb.inventory import mirror, routing  # noqa: F401  (routing registers the `name` converter)
from koordweb.inventory.dumps import uploads
from koordweb.inventory.models import Cluster, MirroredObject
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation
from koordweb.sources.dumps import DumpReport


class Root(APIView):
    """Where to start."""

    response_type = responses.Links

    def get(self, request: Request) -> Response:
        return Response(
            {name: reverse(f"api:{name}", request=request) for name in self.response_type.__struct_fields__}
        )


class NoSuchRoute(APIView):
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        raise NotFound(outside_error(404)["detail"])


class ClusterFilter(FilterSet):  # type: ignore[misc]
    name = CharFilter(lookup_expr="icontains")
    origin = ChoiceFilter(choices=Cluster.Origin.choices)
    ordering = filters.Ordering("name", "origin")


def _report(results: Results, request: Request) -> Any:
    url = reverse("api:cluster", [results.cluster.name], request=request)
    return wording.to_builtins(responses.cluster_report(results, url))


class ClusterList(ListAPIView[Cluster]):
    """The clusters that the caller may see."""

    parser_classes = (MultiPartParser, WholeBody)
    response_type = responses.ClusterReport
    filterset_class = ClusterFilter
    queryset = Cluster.objects.none()

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        access = access_of(request.user)
        page = self.paginate_queryset(self.filter_queryset(reachable_clusters(access))) or []
        each = (results_of(access, cluster, request.build_absolute_uri) for cluster in page)
        return self.get_paginated_response([_report(results, request) for results in each])

    @extend_schema(
        description="Uploads a dump, as a form or as the whole body. A job makes it a read-only cluster.",
        parameters=[
            OpenApiParameter("name", str, description="The cluster's name, for a dump sent as the whole body.")
        ],
        request=UPLOAD_BODY,
        responses={
            202: OpenApiResponse(
                typed(response_type), "The new cluster. Ask its `url` until it is `ready`, or `dump` has an `error`."
            ),
            409: OpenApiResponse(typed(Error), "The name is taken."),
        },
    )
    def post(self, request: Request) -> Response:
        report = _report(Results(receive_upload(request)), request)
        return Response(report, 202, headers={"Location": report["url"]})


class ClusterView(GenericAPIView[Any]):
    queryset = Cluster.objects.none()
    """No view reads this. drf-spectacular describes the filters only of a view that names some model."""

    @cached_property
    def results(self) -> Results:
        return results_for(self.request, access_of(self.request.user), self.kwargs["cluster"])


class ClusterDetail(ClusterView):
    """A cluster's totals, releases and state of sync."""

    response_type = responses.ClusterReport

    def get(self, request: Request, cluster: str) -> Response:
        return Response(_report(self.results, request))

    @extend_schema(
        description="Deletes a cluster that came from a dump.", responses={204: OpenApiResponse(None, "It is gone.")}
    )
    def delete(self, request: Request, cluster: str) -> Response:
        uploads.delete(access_of(request.user), self.results.cluster)
        return Response(status=204)


class DumpDetail(ClusterView):
    """What a dump cannot answer for, what was assumed, and every file and object that was left out."""

    response_type = DumpReport
    errors = (409,)

    def get(self, request: Request, cluster: str) -> Response:
        if self.results.dump is None:
            raise NotFound(f"{cluster} is not a dump.")
        if self.results.why_not_imported:
            raise NotReady(self.results.why_not_imported)
        return Response(wording.to_builtins(self.results.dump.report))


class ResultList(ClusterView, ListAPIView[Any]):
    filterset_class: type[filters.Listing]
    pagination_class = ResultPages
    cut_short: str | None = None
    """Set by a list that stopped at a limit of its own."""

    @cached_property
    def asked(self) -> dict[str, Any]:
        """The checked parameters, for a list that needs them before it can be made."""
        form = self.filterset_class(self.request.query_params, self.queryset).form
        if not form.is_valid():
            raise translate_validation(form.errors)
        return dict(form.cleaned_data)

    def get_queryset(self) -> Any:
        return self.filterset_class.rows(self.results)

    def item(self, row: Any) -> Any:
        return row.report

    def items(self, page: Sequence[Any]) -> Sequence[Any]:
        return [self.item(row) for row in page]

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        page = self.paginate_queryset(self.filter_queryset(self.get_queryset())) or []
        response = self.get_paginated_response(wording.to_builtins(self.items(page)))
        incomplete = self.results.gap(*self.filterset_class.needs) or self.cut_short
        response.data |= {"as_of": self.results.as_of, "incomplete": incomplete}
        return response


class NodeList(ResultList):
    """Nodes, with what is reserved, allocatable and free."""

    response_type = node_reports.NodeReport
    filterset_class = filters.NodeFilter


class ReservationList(ResultList):
    """Reservations, with what they hold and leave idle."""

    response_type = ReservationReport
    filterset_class = filters.ReservationFilter


class PodList(ResultList):
    """Pods, with their requests and classes. They sort by `name` within their namespace."""

    response_type = PodReport | responses.UnreadablePod
    filterset_class = filters.PodFilter

    def item(self, row: MirroredObject) -> Any:
        pod = mirror.restore(row.kind, row.body, row.unreadable)
        if isinstance(pod, Pod):
            return self.results.pod_report(pod)
        return responses.UnreadablePod(pod.namespace, pod.name, str(pod))


class PendingList(ResultList):
    """Short explanations of the pods and Reservations that have no node."""

    response_type = responses.PendingEntry
    filterset_class = filters.PendingFilter

    def item(self, row: PendingResult) -> Any:
        names = [self.results.cluster.name, *([row.namespace] if row.kind == "Pod" else []), row.name]
        url = reverse(f"api:{row.kind.lower()}-explanation", names, request=self.request)
        return wording.to_builtins(row.explanation) | {"url": url}


class NodeDetail(ClusterView):
    """A node, with the pods, Reservations and settings behind its figures."""

    response_type = node_reports.NodeDetail

    def get(self, request: Request, cluster: str, name: str) -> Response:
        return Response(wording.to_builtins(self.results.node(name)))


class ReservationDetail(ClusterView):
    """One Reservation."""

    response_type = ReservationReport

    def get(self, request: Request, cluster: str, name: str) -> Response:
        return Response(wording.to_builtins(self.results.reservation(name)))


class PodDetail(ClusterView):
    """One pod."""

    response_type = PodReport

    def get(self, request: Request, cluster: str, namespace: str, name: str) -> Response:
        return Response(wording.to_builtins(self.results.pod_report(self.results.get(Pod, name, namespace))))


class ExplanationDetail(ClusterView):
    """Why it has no node, and what would help. For something that is not waiting, the code is `not_pending`."""

    response_type = Explanation

    def get(self, request: Request, cluster: str, name: str, namespace: str = "") -> Response:
        subject = self.results.get(Pod, name, namespace) if namespace else self.results.get(Reservation, name)
        if not subject.awaits_node:
            state = f"it is on node {subject.node}" if subject.node else "it has finished, or is being deleted"
            raise NotFound(f"{type(subject).__name__} {name} is not waiting for a node: {state}.", "not_pending")
        return Response(wording.to_builtins(self.results.explain(subject)))


class ChoiceDetail(ClusterView):
    """How the scheduler scores the nodes for a pod. One that runs is scored as if it were made again now."""

    response_type = Choice

    @extend_schema(parameters=[OpenApiParameter("node", str, description="A node to set against the best.")])
    def get(self, request: Request, cluster: str, namespace: str, name: str) -> Response:
        pod = self.results.get(Pod, name, namespace)
        return Response(wording.to_builtins(self.results.choice(pod, request.query_params.get("node", ""))))


class MatchDetail(ClusterView):
    """Whether the pod can use the Reservation, check by check."""

    response_type = Match

    def get(self, request: Request, cluster: str, namespace: str, name: str, reservation: str) -> Response:
        return Response(wording.to_builtins(self.results.why_not(namespace, name, reservation)))


class Simulate(ClusterView):
    """What would happen if a manifest were applied, or the cluster changed. It writes nothing, so a viewer may ask."""

    response_type = Simulation
    body = Question
    errors = (409,)
    parser_classes = (StrictJSONParser, MultiPartParser)

    def post(self, request: Request, cluster: str) -> Response:
        results, question = self.results, request.data
        if isinstance(question, QueryDict):
            question = {
                name: part.read() if isinstance(part, UploadedFile) else part for name, part in question.items()
            }
        return Response(wording.to_builtins(ask(results, question)))
