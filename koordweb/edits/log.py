"""Reading the audit log."""

from collections.abc import Sequence

import django_filters as filters
import msgspec
from django.db.models import Exists, OuterRef, QuerySet

from koordweb.analysis.filters import Ordering, TimeFilter
from koordweb.analysis.results import Missing
from koordweb.edits.models import Change
from koordweb.edits.reports import ChangeReport, Koordlet
from koordweb.edits.texts import Texts, differences
from koordweb.engine.config.installation import read_installation
from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.reports.annotations import (
    ReservationAnnotation,
    SystemQosAnnotation,
    reservation_annotation,
    system_qos_annotation,
)
from koordweb.inventory import mirror
from koordweb.inventory.models import Cluster
from koordweb.kube import keys
from koordweb.kube.meta import ObjectMeta
from koordweb.kube.nodes import Node, NodeResourceTopology
from koordweb.kube.objects import Objects
from koordweb.language import gettext

_ANY_INSTALLATION = read_installation(Objects())
_COLUMNS = {keys.NODE_RESERVATION: "touches_reservation", keys.SYSTEM_QOS: "touches_system_qos"}


class ChangeFilter(filters.FilterSet):  # type: ignore[misc]
    node = filters.CharFilter()
    actor = filters.CharFilter()
    origin = filters.ChoiceFilter(choices=Change.Origin.choices)
    outcome = filters.ChoiceFilter(choices=Change.Outcome.choices)
    annotation = filters.ChoiceFilter(choices=[(n, n) for n in ("reservation", "system-qos")], method="touching")
    bulk = filters.NumberFilter("target__bulk_id", min_value=1, max_value=2**31, decimal_places=0)
    since = TimeFilter("at", "gte")
    until = TimeFilter("at", "lte")
    ordering = Ordering("id", "at", "node", "actor", "outcome")

    def touching(self, rows: QuerySet[Change], _: str, name: str) -> QuerySet[Change]:
        return rows.filter(**{f"touches_{name.replace('-', '_')}": True})


def changes_of(cluster: Cluster) -> QuerySet[Change]:
    return Change.objects.filter(cluster=cluster.name).select_related("target")


def find_change(cluster: Cluster, number: int) -> Change:
    if change := changes_of(cluster).filter(pk=number).first():
        return change
    raise Missing(gettext("The audit log of {cluster} has no change {number}.").format(cluster=cluster, number=number))


def reports_of(cluster: Cluster, changes: Sequence[Change]) -> list[ChangeReport]:
    """In the same few queries, however many there are."""
    rows = mirror.rows_of(cluster).filter(kind="NodeResourceTopology", node__in={change.node for change in changes})
    topologies = Objects(mirror.restored(rows))
    later = Change.objects.filter(
        cluster=cluster.name, node=OuterRef("node"), outcome=Change.Outcome.APPLIED, at__gt=OuterRef("at")
    )
    shown = Change.objects.filter(pk__in=[change.pk for change in changes])
    replaced = {
        (number, key)
        for key, column in _COLUMNS.items()
        for number in shown.filter(Exists(later.filter(**{column: True}))).values_list("pk", flat=True)
    }
    return [_report(change, _koordlet(change, topologies, replaced)) for change in changes]


def annotation_reports(
    node: str, texts: Texts, topologies: Objects | None = None
) -> tuple[ReservationAnnotation | None, SystemQosAnnotation | None]:
    """How Koordinator reads these texts, whatever the mirror has."""
    present = {key: text for key, text in texts.items() if text is not None}
    source = NodeObjects(
        Node(ObjectMeta(name=node, annotations=present)), topologies or Objects(), {}, _ANY_INSTALLATION
    )
    return reservation_annotation(source), system_qos_annotation(source)


def _koordlet(change: Change, topologies: Objects, replaced: set[tuple[int, str]]) -> Koordlet | None:
    if change.outcome != Change.Outcome.APPLIED:
        return None
    # koordlet reports an absent annotation as an empty one.
    standing = {key: text or "{}" for key, text in change.after.items() if (change.pk, key) not in replaced}
    if not standing:
        return "superseded"
    if topologies.get(NodeResourceTopology, change.node) is None:
        return "no-topology"
    reports = filter(None, annotation_reports(change.node, standing, topologies))
    return "reported" if all(report.reported for report in reports) else "waiting"


def _report(change: Change, koordlet: Koordlet | None) -> ChangeReport:
    fields = {
        "actor": change.actor or None,
        "diff": differences(change.before, change.after),
        "koordlet": koordlet,
        "bulk": change.target.bulk_id if change.target else None,
        "undoes": change.undoes_id,
    }
    return msgspec.convert(vars(change) | fields, ChangeReport)
