"""Uploading and deleting dumps, and what each could not tell."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.decorators import method_decorator
from django.views import View
from django.views.decorators.cache import never_cache

from koordweb.accounts.access import access_of
from koordweb.analysis.results import Missing, Results
from koordweb.inventory.clusters import visible_clusters
from koordweb.inventory.dumps import uploads
from koordweb.inventory.dumps.names import LONGEST_NAME, name_rule
from koordweb.inventory.models import Cluster
from koordweb.language import gettext as _
from koordweb.sources.dumps.limits import LARGEST_FILE_BYTES
from koordweb.web import drafts, sheets
from koordweb.web.downloads import fields, sheet
from koordweb.web.views.base import ClusterPage


# Back then fetches a new form. The old one would count as a repeat, even of a dump that has been deleted since.
@method_decorator(never_cache, "dispatch")
class Dumps(View):
    def get(self, request: HttpRequest, problem: str = "", status: int = 200) -> HttpResponse:
        access = access_of(request.user)
        clusters = visible_clusters(access).filter(origin=Cluster.Origin.DUMP).select_related("dump")
        context = {
            "dumps": [(found, uploads.may_delete(access, found)) for found in clusters.defer("dump__report_json")],
            "may_upload": uploads.may_upload(access),
            "problem": problem,
            "name": (request.POST or drafts.typed()).get("name", ""),
            "name_rule": name_rule(),
            "longest_name": LONGEST_NAME,
            "largest_bytes": LARGEST_FILE_BYTES,
        }
        return render(request, "dumps.html", context, status=status)

    def post(self, request: HttpRequest) -> HttpResponse:
        files: list[Any] = [(file.name, file) for file in request.FILES.getlist("file")]
        try:
            cluster = uploads.receive(access_of(request.user), request.POST.get("name", ""), files)
        except PermissionDenied as error:
            return self.get(request, str(error), 403)
        except uploads.Refused as error:
            return self.get(request, str(error), 409 if isinstance(error, uploads.NameTaken) else 400)
        return redirect("overview", cluster.name)


@method_decorator(never_cache, "dispatch")
class DeleteDump(View):
    def get(self, request: HttpRequest, cluster: str) -> HttpResponse:
        found = Results.for_viewer(access_of(request.user), cluster).cluster
        uploads.require_deleter(access_of(request.user), found)
        return render(request, "delete_dump.html", {"doomed": found})

    def post(self, request: HttpRequest, cluster: str) -> HttpResponse:
        uploads.delete(access_of(request.user), Results.for_viewer(access_of(request.user), cluster).cluster)
        messages.success(request, _("{cluster} is deleted.").format(cluster=cluster))
        return redirect("dumps")


class AboutDump(ClusterPage):
    template_name = "dump.html"
    section = "overview"

    def content(self, **kwargs: str) -> dict[str, Any]:
        dump = self.results.dump
        if dump is None:
            raise Missing(_("{cluster} is not a dump.").format(cluster=self.results.cluster))
        report = dump.report
        left_out = [*report.bad_objects, *report.skipped_files]
        return {
            "csv": {
                "left-out": lambda: sheet(left_out, fields("file", problem="What, and why")),
                "sync": lambda: sheet(self.results.shown_feeds, sheets.FEEDS),
            },
            "report": report,
            "page": self.page_of(left_out),
            "may_delete": uploads.may_delete(self.access, self.results.cluster),
        }
