"""Plans. They write nothing to a cluster, so a viewer may ask for one."""

from typing import Any

from django.db.models import QuerySet
from django.urls import URLPattern, path
from django_filters import CharFilter, ChoiceFilter, FilterSet
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.reverse import reverse

from koordweb import wording
from koordweb.analysis.filters import Ordering
from koordweb.api.schema.components import typed
from koordweb.api.views import ClusterView
from koordweb.plans import asking
from koordweb.plans.models import SavedPlan
from koordweb.plans.reports import PlanDetail, PlanSummary, detail_of, summary_of

_QUEUED = {202: OpenApiResponse(typed(PlanDetail), "Ask its `url` while `state` is `waiting` or `searching`.")}


class PlanFilter(FilterSet):  # type: ignore[misc]
    owner = CharFilter()
    state = ChoiceFilter(choices=SavedPlan.State.choices)
    ordering = Ordering("id", "owner", "state")


class PlanView(ClusterView):
    response_type: Any = PlanDetail

    @property
    def caller(self) -> Any:
        return self.request.auth or self.request.user

    def saved(self) -> SavedPlan:
        return asking.find_plan(self.results.cluster, self.kwargs["number"])

    def address(self, saved: SavedPlan) -> str:
        return reverse("api:plan", [self.results.cluster.name, saved.pk], request=self.request)

    def answer(self, saved: SavedPlan, status: int = 200) -> Response:
        url = self.address(saved)
        return Response(
            wording.to_builtins(detail_of(saved, url)), status, headers={"Location": url} if status == 202 else {}
        )


class PlanList(PlanView, ListAPIView[SavedPlan]):
    """A GET lists saved plans, newest first. A POST asks for one: to start something, or to remove or add nodes."""

    response_type = PlanSummary
    body = asking.PlanRequest
    errors = (409,)
    filterset_class = PlanFilter

    def get_queryset(self) -> QuerySet[SavedPlan]:
        return asking.plans_of(self.results.cluster)

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        page = self.paginate_queryset(self.filter_queryset(self.get_queryset())) or []
        return self.get_paginated_response(wording.to_builtins([summary_of(own, self.address(own)) for own in page]))

    @extend_schema(responses=_QUEUED)
    def post(self, request: Request, cluster: str) -> Response:
        return self.answer(asking.ask(self.results, request.data, self.caller), 202)


class OnePlan(PlanView):
    """A plan, its commands, and how each step stands."""

    def get(self, request: Request, cluster: str, number: int) -> Response:
        return self.answer(self.saved())

    @extend_schema(description="Deletes a plan.", responses={204: OpenApiResponse(None, "It is gone.")})
    def delete(self, request: Request, cluster: str, number: int) -> Response:
        asking.delete(self.saved(), self.caller)
        return Response(status=204)


class PlanCancel(PlanView):
    """Stops a search, which then leaves its best so far. It takes no body."""

    def post(self, request: Request, cluster: str, number: int) -> Response:
        asking.cancel(self.saved(), self.caller)
        return self.answer(self.saved())


class PlanFollow(PlanView):
    """Has a plan that is no longer followed checked for another day. It takes no body."""

    def post(self, request: Request, cluster: str, number: int) -> Response:
        asking.follow(self.saved())
        return self.answer(self.saved())


class PlanAgain(PlanView):
    """Asks a plan's question again, as a new plan. It takes no body."""

    errors = (409,)

    @extend_schema(responses=_QUEUED)
    def post(self, request: Request, cluster: str, number: int) -> Response:
        return self.answer(asking.ask_again(self.results, self.saved(), self.caller), 202)


in_cluster: list[URLPattern] = [
    path("plans/", PlanList.as_view(), name="plans"),
    path("plans/<int:number>/", OnePlan.as_view(), name="plan"),
    path("plans/<int:number>/cancel/", PlanCancel.as_view(), name="plan-cancel"),
    path("plans/<int:number>/follow/", PlanFollow.as_view(), name="plan-follow"),
    path("plans/<int:number>/again/", PlanAgain.as_view(), name="plan-again"),
]
