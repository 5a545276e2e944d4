"""One edit on many nodes."""

from typing import Annotated, Any

import msgspec
from django.db.models import QuerySet
from django.urls import URLPattern, path
from msgspec import UNSET, Meta, UnsetType
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.reverse import reverse

from koordweb import wording
from koordweb.api.edit_views import EditView, PreconditionFailed, answer, converted
from koordweb.edits import bulk, planning, progress
from koordweb.edits.models import BulkEdit
from koordweb.edits.planning import Plan, plan_edit, plan_undo, preview_plan
from koordweb.edits.reports import BulkDetail, BulkPreview, BulkReport
from koordweb.kube import keys


class BulkBody(msgspec.Struct, forbid_unknown_fields=True):
    """Give `nodes` or `selector`. Only the annotations and fields that are given change, and null removes one."""

    nodes: list[str] = []
    selector: str = ""
    reservation: dict[str, Any] | UnsetType | None = UNSET
    system_qos: dict[str, Any] | UnsetType | None = UNSET
    wave_size: Annotated[int, Meta(ge=1, le=planning.LARGEST_WAVE)] = planning.WAVE_SIZE
    pause_seconds: Annotated[int, Meta(ge=0, le=planning.LONGEST_PAUSE_SECONDS)] = planning.PAUSE_SECONDS


class StartsBulkEdit(EditView):
    """A POST answers 202. If-Match is optional: given the preview's ETag, it starts exactly that or nothing."""

    response_type = BulkDetail
    preview_type = BulkPreview
    success = 202
    precondition = "The preview's `ETag`, to start exactly what was previewed or nothing."
    precondition_errors = (412,)
    answer_headers = {"ETag": "A preview's version.", "Location": "Where to follow what was started."}

    def plan(self) -> Plan:
        raise NotImplementedError

    def post(self, request: Request, cluster: str, **_: int) -> Response:
        results, options, seen = self.results, self.write_options(), self.if_match()
        plan = self.plan()
        if options.dry_run:
            return answer(preview_plan(results, plan, self.editor), headers={"ETag": f'"{plan.version}"'})
        if seen is not None and plan.version not in seen:
            raise PreconditionFailed("The nodes have changed since that preview. Nothing was started: preview again.")
        starter: Any = self.request.auth or self.request.user
        started = bulk.start(results.cluster, plan, starter, options.reason, options.confirmed)
        address = reverse("api:bulk-edit", [results.cluster.name, started.pk], request=self.request)
        return answer(progress.detail_of(started), 202, {"Location": address})


class BulkEditList(StartsBulkEdit, ListAPIView[BulkEdit]):
    """A GET lists bulk edits, newest first. A POST starts one."""

    body = BulkBody
    item_type = BulkReport
    filterset_class = progress.BulkFilter

    def get_queryset(self) -> QuerySet[BulkEdit]:
        return progress.bulk_edits_of(self.results.cluster)

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        page = self.paginate_queryset(self.filter_queryset(self.get_queryset())) or []
        return self.get_paginated_response(wording.to_builtins(progress.summaries_of(page)))

    def plan(self) -> Plan:
        body = converted(self.json_object(), BulkBody, "body")
        given = {keys.NODE_RESERVATION: body.reservation, keys.SYSTEM_QOS: body.system_qos}
        wanted = {key: value for key, value in given.items() if value is not UNSET}
        return plan_edit(self.results, wanted, body.nodes, body.selector, body.wave_size, body.pause_seconds)


class BulkEditDetail(EditView):
    """A bulk edit's progress, and each node's result."""

    response_type = BulkDetail

    def get(self, request: Request, cluster: str, number: int) -> Response:
        return answer(progress.detail_of(progress.find_bulk_edit(self.results.cluster, number)))


class BulkEditCancel(EditView):
    """Stops a bulk edit. It takes no body."""

    response_type = BulkDetail

    def post(self, request: Request, cluster: str, number: int) -> Response:
        found = self.results.cluster
        bulk.cancel(found, progress.find_bulk_edit(found, number), self.editor)
        return answer(progress.detail_of(progress.find_bulk_edit(found, number)))


class BulkEditUndo(StartsBulkEdit):
    """Takes no body, and starts a bulk edit of its own at the same pace."""

    def plan(self) -> Plan:
        return plan_undo(self.results, progress.find_bulk_edit(self.results.cluster, self.kwargs["number"]))


in_cluster: list[URLPattern] = [
    path("bulk-edits/", BulkEditList.as_view(), name="bulk-edits"),
    path("bulk-edits/<int:number>/", BulkEditDetail.as_view(), name="bulk-edit"),
    path("bulk-edits/<int:number>/cancel/", BulkEditCancel.as_view(), name="bulk-edit-cancel"),
    path("bulk-edits/<int:number>/undo/", BulkEditUndo.as_view(), name="bulk-edit-undo"),
]
