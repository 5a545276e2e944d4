"""The list pages' columns. Their cells are written in templates/rows/, one template for a whole row."""

from typing import Any

import django_tables2 as tables
from django.db.models import F, QuerySet


class _Column(tables.Column):  # type: ignore[misc]
    def __init__(self, title: str, field: str = "", *, figure: bool = False) -> None:
        attrs = {"th": {"class": "figure"}} if figure else {}
        super().__init__(title, orderable=bool(field), order_by=field or None, attrs=attrs)
        self._field = field

    def order(self, queryset: QuerySet[Any], is_descending: bool) -> tuple[QuerySet[Any], bool]:
        """Unknown values sort last either way, and the name breaks ties so that pages never overlap."""
        field = F(self._field)
        return queryset.order_by((field.desc if is_descending else field.asc)(nulls_last=True), "key"), True


class NodeTable(tables.Table):  # type: ignore[misc]
    row_template = "rows/node.html"

    name = _Column("Node", "key")
    reserved = _Column("Reserved CPUs", "reserved_cpus")
    system_qos = _Column("System QoS CPUs", "system_qos_cpus")
    policy = _Column("Apply policy", "apply_policy")
    cpu = _Column("Schedulable CPU", "allocatable_cpu", figure=True)
    free_cpu = _Column("Free CPU", "free_cpu", figure=True)
    memory = _Column("Schedulable memory", "allocatable_memory", figure=True)
    free_memory = _Column("Free memory", "free_memory", figure=True)
    batch_cpu = _Column("Batch CPU", "batch_cpu", figure=True)
    batch_memory = _Column("Batch memory", "batch_memory", figure=True)


class ReservationTable(tables.Table):  # type: ignore[misc]
    row_template = "rows/reservation.html"

    name = _Column("Reservation", "key")
    phase = _Column("Phase", "phase")
    node = _Column("Node", "node")
    policy = _Column("Policy", "policy")
    reserved = _Column("Reserved")
    allocated = _Column("Allocated")
    idle = _Column("Idle", "idle_cpu")
    pods = _Column("Pods", figure=True)
    expires = _Column("Expires")

    class Meta:
        order_by = "-idle"


class PendingTable(tables.Table):  # type: ignore[misc]
    row_template = "rows/pending.html"

    name = _Column("Name", "name")
    namespace = _Column("Namespace", "namespace")
    verdict = _Column("Verdict", "shape__verdict")
    why = _Column("Why", "shape__cause")
    waiting = _Column("Waiting", "created_at", figure=True)
