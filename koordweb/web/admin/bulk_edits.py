"""Bulk edits: the form that starts one, and the page that follows, cancels and undoes it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy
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
from koordweb.language import gettext as _
from koordweb.web.admin.base import ViewOnly, is_fragment, status_of
from koordweb.web.admin.forms import BulkForm, ReasonForm


class BulkEditAdmin(ViewOnly[BulkEdit]):
    list_display = ["name", "cluster", "at", "actor", "state", "selector", "reason"]
    list_filter = ["cluster", "state"]
    actions = None

    @admin.display(ordering="id", description=gettext_lazy("Name"))
    def name(self, row: BulkEdit) -> str:
        return str(row)

    def get_queryset(self, request: HttpRequest) -> QuerySet[BulkEdit]:
        clusters = visible_clusters(access_of(request.user)).values("name")
        return super().get_queryset(request).filter(cluster__in=clusters)

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return super().changelist_view(request, {"clusters": visible_clusters(access_of(request.user))})

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        """Anyone who sees the cluster may preview."""
        if not (name := request.GET.get("cluster", "").replace("\0", "")):
            return redirect("admin:edits_bulkedit_changelist")
        results = Results.for_viewer(access_of(request.user), name)
        form = BulkForm(request.POST if request.method == "POST" else None)

        def plan() -> Plan:
            typed = (form.cleaned_data[name] for name in ("nodes", "selector", "wave_size", "pause_seconds"))
            planned = plan_edit(results, form.wanted, *typed)
            if problems := planned.refused_by_all:
                raise Refused(problems)
            return planned

        return self._submit(request, results, form, plan, "bulk_form", title=_("Edit many nodes"))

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
        if "_cancel" in request.POST:
            try:
                bulk.cancel(results.cluster, row, access)
                return redirect(request.path)
            except EditError as error:
                form, shown = ReasonForm(), {"error": error}
        shown |= {"bulk": detail_of(row), "undone_by": row.undone_by.all(), "title": str(row)}
        return self._submit(request, results, form, lambda: plan_undo(results, row), "bulk_edit", **shown)

    def _submit(
        self,
        request: HttpRequest,
        results: Results,
        form: ReasonForm,
        planner: Callable[[], Plan],
        page: str,
        **shown: Any,
    ) -> HttpResponse:
        """Starts only the very plan that was previewed. Otherwise it shows the page, with the preview."""
        user, access = cast(User, request.user), access_of(request.user)
        try:
            if form.is_valid():
                plan = planner()
                if "_preview" not in request.POST:
                    require_editor(results.cluster, access)
                    shown["prompt"] = _(
                        "Nothing has been started. This is the preview as things stand now: read it first."
                    )
                if form.saves(plan.version):
                    with suppress(Unconfirmed, Refused):
                        started = bulk.start(results.cluster, plan, user, form.cleaned_data["reason"], form.confirmed)
                        return redirect("admin:edits_bulkedit_change", started.pk)
                    shown["prompt"] = _("Nothing has been started. See to the refusals and warnings first.")
                shown["preview"] = preview_plan(results, plan, access)
        except Refused as refusal:
            form.refuse(refusal)
        except (EditError, NotReady) as error:
            shown["error"] = error
        return self.page(request, page, results, status_of(shown.get("error")), form=form, **shown)
