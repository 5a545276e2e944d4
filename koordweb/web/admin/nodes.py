"""The admin's form on each node. It patches the cluster; the mirror then follows by itself."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy, pgettext_lazy

from koordweb.accounts.access import access_of
from koordweb.analysis.models import NodeResult
from koordweb.analysis.results import Results
from koordweb.analysis.rows import FORMAT
from koordweb.edits.apply import NodeEdit, apply_node_edit, require_editor
from koordweb.edits.errors import EditError, NotWritten, Refused, Unconfirmed
from koordweb.edits.impact import mirrored_node
from koordweb.edits.log import annotation_reports
from koordweb.edits.preview import current_texts, preview_node_edit
from koordweb.edits.texts import texts_of, versions_of
from koordweb.edits.values import POLICIES
from koordweb.engine.reports.cpu_map import cpu_map
from koordweb.inventory.clusters import visible_clusters
from koordweb.language import gettext as _
from koordweb.web.admin.base import ViewOnly, is_fragment, status_of
from koordweb.web.admin.forms import BulkForm, NodeAnnotationsForm

_READ_FIRST = gettext_lazy("Nothing has been written yet. Read the preview, then press Save.")
_CONFIRM_FIRST = gettext_lazy("Nothing has been written yet. Tick each warning that you accept, then press Save.")


class PolicyFilter(admin.SimpleListFilter):
    """Django's own filter would offer a nameless choice for nodes without a reservation."""

    title = gettext_lazy("apply policy")
    parameter_name = "apply_policy"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(policy, policy) for policy in POLICIES]

    def queryset(self, request: HttpRequest, queryset: QuerySet[NodeResult]) -> QuerySet[NodeResult]:
        return queryset.filter(apply_policy=self.value()) if self.value() in POLICIES else queryset


class NodeAdmin(ViewOnly[NodeResult]):
    list_display = ["name", "cluster", "reservation", "system_qos"]
    list_filter = [("cluster", admin.RelatedOnlyFieldListFilter), PolicyFilter]
    search_fields = ["key"]
    ordering = ["cluster", "key"]
    actions = ["edit_together"]

    @admin.display(ordering="key", description=gettext_lazy("Name"))
    def name(self, row: NodeResult) -> str:
        return row.key

    @admin.display(description=pgettext_lazy("of a node, for its host", "Reservation"))
    def reservation(self, row: NodeResult) -> str | None:
        return row.report.reservation.text if row.report.reservation else None

    @admin.display(description="System QoS")
    def system_qos(self, row: NodeResult) -> str | None:
        return row.report.system_qos.text if row.report.system_qos else None

    def get_queryset(self, request: HttpRequest) -> QuerySet[NodeResult]:
        clusters = visible_clusters(access_of(request.user)).filter(analysis__format=FORMAT)
        return super().get_queryset(request).filter(cluster__in=clusters).select_related("cluster")

    @admin.action(description=gettext_lazy("Edit the reservation or System QoS of the selected nodes"))
    def edit_together(self, request: HttpRequest, rows: QuerySet[NodeResult]) -> HttpResponse | None:
        clusters, names = zip(*rows.values_list("cluster__name", "key"), strict=True) if rows.exists() else ((), ())
        if len(set(clusters)) != 1:
            messages.error(request, _("Select nodes of one cluster: a bulk edit does not span several."))
            return None
        results = Results.for_viewer(access_of(request.user), clusters[0])
        return self.page(
            request, "bulk_form", results, title=_("Edit many nodes"), form=BulkForm(initial={"nodes": " ".join(names)})
        )

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        row = self.visible(request, object_id)
        query = urlencode({"cluster": row.cluster.name, "node": row.key})
        return redirect(f"{reverse('admin:edits_change_changelist')}?{query}")

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        row = self.visible(request, object_id)
        results, access, shown = Results(row.cluster), access_of(request.user), dict[str, Any]()
        if request.method != "POST":
            return self._form_page(request, results, row, self._opened(request, results, row.key), shown)
        form = NodeAnnotationsForm.submitted(request.POST)
        try:
            if pressed_save := "_preview" not in request.POST and not is_fragment(request):
                require_editor(results.cluster, access)
            if form.is_valid():
                edit = NodeEdit(
                    row.key, form.wanted, versions_of(form.texts), form.cleaned_data["reason"], form.confirmed
                )
                prompt = _READ_FIRST if pressed_save else ""
                if pressed_save and (not edit.wanted or form.saves(form.version)):
                    with suppress(Unconfirmed):
                        return self._save(request, results, edit)
                    prompt = _CONFIRM_FIRST
                preview, after = preview_node_edit(results, edit, access)
                shown = {"preview": preview, "map": cpu_map(after), "prompt": prompt}
        except Refused as refusal:
            form.refuse(refusal)
        except EditError as error:
            shown["error"] = error
        return self._form_page(request, results, row, form, shown)

    def _opened(self, request: HttpRequest, results: Results, node: str) -> NodeAnnotationsForm:
        try:
            texts = current_texts(results, node)
        except NotWritten as error:
            messages.warning(request, _("{error} These are the values that were last seen.").format(error=error))
            texts = texts_of(mirrored_node(results, node).node.metadata.annotations)
        return NodeAnnotationsForm(None, texts)

    def _save(self, request: HttpRequest, results: Results, edit: NodeEdit) -> HttpResponse:
        if edit.wanted and apply_node_edit(results, edit, access_of(request.user)).change:
            messages.success(
                request,
                _("{node} was patched. Its CPU sets change once koordlet has reported them.").format(node=edit.node),
            )
        else:
            messages.info(request, _("Nothing was changed on {node}.").format(node=edit.node))
        return redirect("node", results.cluster.name, edit.node)

    def _form_page(
        self, request: HttpRequest, results: Results, row: NodeResult, form: NodeAnnotationsForm, shown: dict[str, Any]
    ) -> HttpResponse:
        shown |= {"form": form, "node": row.report}
        if "preview" not in shown:
            shown["map"] = cpu_map(mirrored_node(results, row.key))
        if is_fragment(request):
            # htmx swaps in no error response, and a conflict is worth showing at once.
            return self.page(request, "edits/result", results, live=True, **shown)
        shown["reservation"], shown["system_qos"] = annotation_reports(row.key, form.texts)
        title = _("Reservation and System QoS of {key}").format(key=row.key)
        return self.page(request, "node_form", results, status_of(shown.get("error")), title=title, **shown)
