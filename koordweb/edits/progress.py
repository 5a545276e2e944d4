"""Reading how bulk edits are getting on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import cast

import django_filters as filters
import msgspec
from django.db.models import Count, QuerySet

from koordweb.analysis.filters import Ordering
from koordweb.analysis.results import Missing
from koordweb.edits.bulk import RUN
from koordweb.edits.models import BulkEdit, Target
from koordweb.edits.reports import BulkDetail, BulkReport, TargetReport, TargetState
from koordweb.edits.texts import differences
from koordweb.inventory.models import Cluster
from koordweb.jobs.scheduling import error_of
from koordweb.language import gettext as _


class BulkFilter(filters.FilterSet):  # type: ignore[misc]
    actor = filters.CharFilter()
    state = filters.ChoiceFilter(choices=BulkEdit.State.choices)
    ordering = Ordering("id", "at", "actor", "state")


def bulk_edits_of(cluster: Cluster) -> QuerySet[BulkEdit]:
    return BulkEdit.objects.filter(cluster=cluster.name)


def find_bulk_edit(cluster: Cluster, number: int) -> BulkEdit:
    if bulk := bulk_edits_of(cluster).filter(pk=number).first():
        return bulk
    raise Missing(_("{cluster} has no bulk edit {number}.").format(cluster=cluster, number=number))


def summaries_of(bulks: Sequence[BulkEdit]) -> list[BulkReport]:
    by_id, progress = {bulk.pk: bulk for bulk in bulks}, defaultdict[int, Counter[str]](Counter)
    counted = Target.objects.filter(bulk__in=bulks).values_list("bulk", "wave", "change__outcome").annotate(Count("pk"))
    for number, wave, outcome, nodes in counted:
        progress[number][_state(by_id[number], wave, outcome)] += nodes
    return [_summary(bulk, progress[bulk.pk]) for bulk in bulks]


def detail_of(bulk: BulkEdit) -> BulkDetail:
    nodes = []
    for target in bulk.targets.select_related("change").order_by("pk"):
        change = getattr(target, "change", None)
        state = _state(bulk, target.wave, change and change.outcome)
        diff, detail = differences(target.before, target.after), change.detail if change else ""
        nodes.append(TargetReport(target.node, target.wave, state, detail, diff, change and change.pk))
    summary = _summary(bulk, Counter(node.state for node in nodes))
    if bulk.state == BulkEdit.State.RUNNING and (error := error_of(RUN, bulk.pk)):
        summary.detail = _("Its job failed, and is being retried: {error}").format(error=error)
    return BulkDetail(**msgspec.structs.asdict(summary), nodes=nodes)


def _state(bulk: BulkEdit, wave: int, outcome: str | None) -> TargetState:
    if outcome:
        return cast(TargetState, outcome)
    return "unchanged" if not wave else "waiting" if bulk.state == BulkEdit.State.RUNNING else "skipped"


def _summary(bulk: BulkEdit, progress: Counter[str]) -> BulkReport:
    counts = {"total": progress.total(), "progress": dict(sorted(progress.items()))}
    return msgspec.convert(vars(bulk) | counts | {"undoes": bulk.undoes_id}, BulkReport)
