"""Node annotations and their audit log."""

from typing import Any, ClassVar, Literal

import msgspec
from django.db.models import QuerySet
from django.urls import URLPattern, path
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from koordweb import wording
from koordweb.api import bulk_edits
from koordweb.api.edit_views import EditView, PreconditionFailed, PreconditionRequired, answer
from koordweb.edits import log
from koordweb.edits.apply import NodeEdit, apply_node_edit, reversal
from koordweb.edits.models import Change
from koordweb.edits.preview import current_texts, preview_node_edit
from koordweb.edits.reports import ChangeReport, Preview
from koordweb.edits.texts import versions_of, written_object
from koordweb.kube import keys

CHANGE_HEADER = "Koordweb-Change"
AnnotationValue = dict[str, Any] | str
"""The annotation's own JSON, `{}` when it is absent, and its text as a string when that is no JSON object."""


class ReservationBody(msgspec.Struct, rename={"reserved_cpus": "reservedCPUs", "apply_policy": "applyPolicy"}):
    """`node.koordinator.sh/reservation`. Other keys are kept."""

    resources: dict[str, str | float | None] | None = None
    reserved_cpus: str | None = None
    apply_policy: Literal["", "Default", "ReservedCPUsOnly"] | None = None


class SystemQosBody(msgspec.Struct, rename="camel"):
    """`node.koordinator.sh/system-qos-resource`. Other keys are kept."""

    cpuset: str | None = None
    cpuset_exclusive: bool | None = None


class AnnotationView(EditView):
    """Answers carry an ETag. A write needs If-Match, and names its audit entry in `Koordweb-Change`."""

    annotation: ClassVar[str]
    response_type = AnnotationValue
    preview_type = Preview
    precondition = "The `ETag` of a GET. Only a dry run can do without."
    precondition_errors = (412, 428)
    answer_headers = {"ETag": "The annotation's version.", CHANGE_HEADER: "The audit entry's number, after a write."}
    stale_answer = (PreconditionFailed.status_code, PreconditionFailed.default_code)

    def get(self, request: Request, cluster: str, name: str) -> Response:
        return self._value(current_texts(self.results, name)[self.annotation])

    def put(self, request: Request, cluster: str, name: str) -> Response:
        return self._write(name, remove=False)

    def delete(self, request: Request, cluster: str, name: str) -> Response:
        return self._write(name, remove=True)

    def _write(self, node: str, remove: bool) -> Response:
        results, options, seen = self.results, self.write_options(), self.if_match()
        if seen is None and not options.dry_run:
            raise PreconditionRequired
        wanted = {self.annotation: None if remove else self.json_object()}
        edit = NodeEdit(node, wanted, seen, options.reason, options.confirmed)
        if options.dry_run:
            return answer(preview_node_edit(results, edit, self.editor)[0])
        written = apply_node_edit(results, edit, self.editor)
        response = self._value(written.texts[self.annotation])
        if written.change:
            response[CHANGE_HEADER] = written.change.pk
        return response

    def _value(self, text: str | None) -> Response:
        (version,), written = versions_of({self.annotation: text}), written_object(text)
        headers = {"ETag": f'"{version}"', "Cache-Control": "no-store"}
        return Response(text if written is None else written, headers=headers)


class NodeReservation(AnnotationView):
    """The JSON of `node.koordinator.sh/reservation`: `{}` when absent, and a string when it is no JSON object."""

    annotation = keys.NODE_RESERVATION
    body = ReservationBody


class NodeSystemQos(AnnotationView):
    """The JSON of `node.koordinator.sh/system-qos-resource`: `{}` when absent, and a string when it is no object."""

    annotation = keys.SYSTEM_QOS
    body = SystemQosBody


class ChangeList(EditView, ListAPIView[Change]):
    """The audit log, newest first."""

    response_type = ChangeReport
    filterset_class = log.ChangeFilter

    def get_queryset(self) -> QuerySet[Change]:
        return log.changes_of(self.results.cluster)

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        page = self.paginate_queryset(self.filter_queryset(self.get_queryset())) or []
        return self.get_paginated_response(wording.to_builtins(log.reports_of(self.results.cluster, page)))


class ChangeDetail(EditView):
    """One entry of the audit log."""

    response_type = ChangeReport

    def get(self, request: Request, cluster: str, number: int) -> Response:
        found = self.results.cluster
        return answer(log.reports_of(found, [log.find_change(found, number)])[0])


class ChangeUndo(EditView):
    """Takes no body, and returns the new audit entry. 409 if the node no longer has what the change wrote."""

    response_type = ChangeReport
    preview_type = Preview

    def post(self, request: Request, cluster: str, number: int) -> Response:
        results, options = self.results, self.write_options()
        edit = reversal(log.find_change(results.cluster, number), options.reason, options.confirmed)
        if options.dry_run:
            return answer(preview_node_edit(results, edit, self.editor)[0])
        change = apply_node_edit(results, edit, self.editor).change
        assert change is not None, "an applied change has two different sides"
        return answer(log.reports_of(results.cluster, [change])[0])


in_cluster: list[URLPattern] = [
    path("nodes/<name:name>/reservation/", NodeReservation.as_view(), name="node-reservation"),
    path("nodes/<name:name>/system-qos/", NodeSystemQos.as_view(), name="node-system-qos"),
    path("changes/", ChangeList.as_view(), name="changes"),
    path("changes/<int:number>/", ChangeDetail.as_view(), name="change"),
    path("changes/<int:number>/undo/", ChangeUndo.as_view(), name="change-undo"),
    *bulk_edits.in_cluster,
]
