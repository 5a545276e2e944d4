"""The admin's form on each node. It patches the cluster; the mirror then follows by itself."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from koordweb.accounts.access import access_of
from koordweb.analysis.models import NodeResult
from koordweb.analysis.rows import FORMAT
from koordweb.edits.apply import (
    EditError,
    NotAllowed,
    StaleEdit,
    apply_node_edit,
    current_annotations,
    why_read_only,
)
from koordweb.edits.values import Limits
from koordweb.inventory.clusters import visible_clusters
from koordweb.kube import keys
from koordweb.sources.base import SourceError
from koordweb.web.admin.forms import NodeAnnotationsForm


class NodeAdmin(admin.ModelAdmin[NodeResult]):
    list_display = ["name", "cluster", "reservation", "system_qos"]
    list_filter = ["apply_policy"]
    search_fields = ["key"]
    ordering = ["cluster", "key"]
    actions = None

    @admin.display(ordering="key")
    def name(self, row: NodeResult) -> str:
        return row.key

    def reservation(self, row: NodeResult) -> str | None:
        return row.report.reservation.text if row.report.reservation else None

    @admin.display(description="System QoS")
    def system_qos(self, row: NodeResult) -> str | None:
        return row.report.system_qos.text if row.report.system_qos else None

    def get_queryset(self, request: HttpRequest) -> QuerySet[NodeResult]:
        clusters = visible_clusters(access_of(request.user)).filter(analysis__format=FORMAT)
        return super().get_queryset(request).filter(cluster__in=clusters).select_related("cluster")

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active

    def has_view_permission(self, request: HttpRequest, obj: NodeResult | None = None) -> bool:
        return request.user.is_active

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: NodeResult | None = None) -> bool:
        return False

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        row = self.get_object(request, object_id)
        if row is None:
            raise Http404("There is no such node.")
        if request.method != "POST":
            return self._page(request, row, self._opened(request, row))
        form = NodeAnnotationsForm(
            request.POST, original=NodeAnnotationsForm.original_in(request.POST), limits=Limits.of(row.report)
        )
        if why_read_only(row.cluster, access_of(request.user)):
            return self._page(request, row, form, status=403)
        return self._save(request, row, form) if form.is_valid() else self._page(request, row, form)

    def _opened(self, request: HttpRequest, row: NodeResult) -> NodeAnnotationsForm:
        report = row.report
        mirrored = {keys.NODE_RESERVATION: report.reservation, keys.SYSTEM_QOS: report.system_qos}
        original = {key: annotation.text for key, annotation in mirrored.items() if annotation}
        if not why_read_only(row.cluster, access_of(request.user)):
            try:
                original = current_annotations(row.cluster, row.key)
            except SourceError as error:
                messages.warning(request, f"{error} These are the values that were last seen.")
        return NodeAnnotationsForm(None, original=original, limits=Limits.of(report))

    def _save(self, request: HttpRequest, row: NodeResult, form: NodeAnnotationsForm) -> HttpResponse:
        edit = form.to_edit(row.key)
        if not edit.annotations:
            messages.info(request, f"Nothing was changed on {row.key}.")
            return redirect("node", row.cluster.name, row.key)
        try:
            apply_node_edit(row.cluster, edit, access_of(request.user))
        except StaleEdit as conflict:
            form.add_error(None, str(conflict))
            versions = [(key, conflict.current.get(key), text) for key, text in edit.annotations.items()]
            return self._page(request, row, form, status=409, versions=versions)
        except EditError as error:
            form.add_error(None, str(error))
            return self._page(request, row, form, status=403 if isinstance(error, NotAllowed) else 502)
        self.log_change(
            request, row, "; ".join(f"{key}: {text or 'removed'}" for key, text in edit.annotations.items())
        )
        messages.success(request, f"{row.key} was patched. Its CPU sets change once koordlet has reported them.")
        return redirect("node", row.cluster.name, row.key)

    def _page(
        self, request: HttpRequest, row: NodeResult, form: NodeAnnotationsForm, status: int = 200, **more: Any
    ) -> HttpResponse:
        context = self.admin_site.each_context(request) | {
            "title": f"Reservation and System QoS of {row.key}",
            "opts": self.opts,
            "cluster": row.cluster,
            "node": row.report,
            "form": form,
            "read_only": why_read_only(row.cluster, access_of(request.user)),
        }
        return TemplateResponse(request, "admin/node_form.html", context | more, status=status)
