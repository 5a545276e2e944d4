"""The audit log, and undoing one of its entries."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils.translation import gettext_lazy

from koordweb.accounts.access import access_of
from koordweb.analysis.results import Missing, Results
from koordweb.analysis.whatif import NotReady
from koordweb.edits.apply import apply_node_edit, reversal
from koordweb.edits.errors import EditError
from koordweb.edits.log import reports_of
from koordweb.edits.models import Change
from koordweb.edits.preview import preview_node_edit
from koordweb.inventory.clusters import visible_clusters
from koordweb.language import gettext as _
from koordweb.web.admin.base import ViewOnly, is_fragment, status_of
from koordweb.web.admin.forms import ReasonForm


class ChangeAdmin(ViewOnly[Change]):
    list_display = ["when", "cluster", "node", "who", "what", "state", "reason"]
    list_filter = ["cluster", "outcome", "origin"]
    search_fields = ["node", "actor", "reason"]
    actions = None

    @admin.display(ordering="at", description=gettext_lazy("When"))
    def when(self, change: Change) -> str:
        return f"{change.at:%Y-%m-%d %H:%M:%S} UTC"

    @admin.display(ordering="actor", description=gettext_lazy("Who"))
    def who(self, change: Change) -> str:
        return change.actor or _("outside koordweb")

    @admin.display(description=gettext_lazy("What"))
    def what(self, change: Any) -> str:
        return render_to_string("admin/edits/diff.html", {"diff": change.report.diff})

    @admin.display(ordering="outcome", description=gettext_lazy("Outcome"))
    def state(self, change: Any) -> str:
        return render_to_string("admin/edits/outcome.html", {"change": change.report})

    def get_queryset(self, request: HttpRequest) -> QuerySet[Change]:
        clusters = visible_clusters(access_of(request.user)).values("name")
        return super().get_queryset(request).filter(cluster__in=clusters).select_related("target")

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        """The page's reports are worked out together, not row by row."""
        listing = super().get_changelist_instance(request)
        rows = list(listing.result_list)
        for cluster in visible_clusters(access_of(request.user)).filter(name__in={row.cluster for row in rows}):
            own = [row for row in rows if row.cluster == cluster.name]
            for row, report in zip(own, reports_of(cluster, own), strict=True):
                row.report = report
        return listing

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        change, access = self.visible(request, object_id), access_of(request.user)
        results = Results.for_viewer(access, change.cluster)
        form, failure = ReasonForm(request.POST if request.method == "POST" else None), None
        if form.is_valid():
            try:
                undo = apply_node_edit(results, reversal(change, form.cleaned_data["reason"], form.confirmed), access)
            except (EditError, Missing, NotReady) as error:
                failure = error
            else:
                messages.success(request, _("{change} was undone.").format(change=change))
                return redirect("admin:edits_change_change", (undo.change or change).pk)
        shown: dict[str, Any] = {"change": reports_of(results.cluster, [change])[0], "form": form, "error": failure}
        if is_fragment(request):
            return self.page(request, "edits/entry", results, **shown)
        shown["undone_by"] = change.undone_by.filter(outcome=Change.Outcome.APPLIED).first()
        if change.outcome == Change.Outcome.APPLIED:
            try:
                shown["preview"] = preview_node_edit(results, reversal(change), access)[0]
            except (EditError, Missing, NotReady) as error:
                shown["obstacle"] = error
        return self.page(request, "audit_entry", results, status_of(failure), title=str(change), **shown)
