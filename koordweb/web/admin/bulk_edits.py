"""Bulk edits: the form that starts one, and the page that follows, cancels and undoes it."""

from typing import Any, cast

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django_htmx.http import HttpResponseClientRefresh

from koordweb.accounts.access import access_of
from koordweb.analysis.results import Results
from koordweb.analysis.whatif import NotReady
from koordweb.edits import bulk
from koordweb.edits.apply import require_editor
from koordweb.edits.errors import EditError, Refused, Unconfirmed
from koordweb.edits.models import BulkEdit
from koordweb.edits.planning import Plan, plan_edit, plan_undo, preview_plan
from koordweb.edits.progress import detail_of
from koordweb.inventory.clusters import visible_clusters
from koordweb.web.admin.base import ViewOnly, is_fragment, status_of
from koordweb.web.admin.forms import BulkForm, ReasonForm


class BulkEditAdmin(ViewOnly[BulkEdit]):
    list_display = ["name", "cluster", "at", "actor", "state", "selector", "reason"]
    list_filter = ["cluster", "state"]
    actions = None

    @admin.display(ordering="id")
    def name(self, row: BulkEdit) -> str:
        return str(row)

    def get_queryset(self, request: HttpRequest) -> QuerySet[BulkEdit]:
        return (
            super().get_queryset(request).filter(cluster__in=visible_clusters(access_of(request.user)).values("name"))
        )

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return super().changelist_view(request, {"clusters": visible_clusters(access_of(request.user))})

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        """Anyone who sees the cluster may preview."""
        if not (name := request.GET.get("cluster", "").replace("\0", "")):
            return redirect("admin:edits_bulkedit_changelist")
        results = Results.for_viewer(access_of(request.user), name)
        form, shown = BulkForm(request.POST if request.method == "POST" else None), dict[str, Any]()
        try:
            if form.is_valid():
                typed = form.cleaned_data
                plan = plan_edit(results, form.wanted, typed["nodes"], typed["selector"])
                pace = bulk.Pace(typed["wave_size"], typed["pause_seconds"])
                if started := self._start_or_preview(request, results, form, plan, pace, shown):
                    return started
        except Refused as refusal:
            form.refuse(refusal)
        except (EditError, NotReady) as error:
            shown["error"] = error
        status = status_of(shown.get("error"))
        return self.page(request, "bulk_form", results, status, title="Edit many nodes", form=form, **shown)

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        row, access = self.visible(request, object_id), access_of(request.user)
        results = Results.for_viewer(access, row.cluster)
        if is_fragment(request):
            if row.state != BulkEdit.State.RUNNING:
                return HttpResponseClientRefresh()
            return self.page(request, "edits/progress", results, bulk=detail_of(row))
        form, shown = ReasonForm(request.POST if request.method == "POST" else None), dict[str, Any]()
        try:
            if "_cancel" in request.POST:
                bulk.cancel(results.cluster, row, access)
                return redirect(request.path)
            if form.is_valid():
                plan, pace = plan_undo(results, row), bulk.Pace(row.wave_size, row.pause_seconds)
                if started := self._start_or_preview(request, results, form, plan, pace, shown):
                    return started
        except (EditError, NotReady) as error:
            shown["error"] = error
        shown |= {"bulk": detail_of(row), "form": form, "undone_by": row.undone_by.all()}
        return self.page(request, "bulk_edit", results, status_of(shown.get("error")), title=str(row), **shown)

    def _start_or_preview(
        self,
        request: HttpRequest,
        results: Results,
        form: ReasonForm,
        plan: Plan,
        pace: bulk.Pace,
        shown: dict[str, Any],
    ) -> HttpResponse | None:
        """Starts only the very plan that was previewed. Otherwise it adds the preview to `shown`."""
        access = access_of(request.user)
        if "_preview" not in request.POST:
            require_editor(results.cluster, access)
            shown["prompt"] = "Nothing has been started. This is the preview as things stand now: read it first."
        if form.saves(plan.version):
            try:
                user, reason = cast(User, request.user), form.cleaned_data["reason"]
                started = bulk.start(results.cluster, plan, user, pace, reason, form.confirmed)
                return redirect("admin:edits_bulkedit_change", started.pk)
            except (Unconfirmed, Refused):
                shown["prompt"] = "Nothing has been started. See to the refusals and warnings first."
        shown["preview"] = preview_plan(results, plan, access)
        return None
