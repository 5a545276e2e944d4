"""The list pages' columns. Their cells are written in templates/rows/, one template for a whole row."""

import django_tables2 as tables
from django.utils.translation import gettext_lazy, pgettext_lazy
from django_stubs_ext import StrOrPromise


class _Column(tables.Column):  # type: ignore[misc]
    def __init__(self, title: StrOrPromise, ordering: str = "", *, figure: bool = False, term: str = "") -> None:
        """`ordering` is a name that the API takes, or a column of the rows. It sorts by what the cells show."""
        super().__init__(title, orderable=bool(ordering), order_by=ordering or None)
        self.figure, self.term = figure, term


class NodeTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/node.html", "nodes"

    name = _Column(gettext_lazy("Node"), "name")
    reserved = _Column(gettext_lazy("Reserved CPUs"), "reserved_cpus", term="Reserved CPUs")
    system_qos = _Column(gettext_lazy("System QoS CPUs"), "system_qos_cpus", term="System QoS")
    policy = _Column(gettext_lazy("Apply policy"), "apply_policy", term="Apply policy")
    cpu = _Column(gettext_lazy("Schedulable CPU"), "allocatable_cpu", figure=True, term="Schedulable")
    free_cpu = _Column(gettext_lazy("Free CPU"), "free_cpu", figure=True)
    memory = _Column(gettext_lazy("Schedulable memory"), "allocatable_memory", figure=True)
    free_memory = _Column(gettext_lazy("Free memory"), "free_memory", figure=True)
    free_gpus = _Column(gettext_lazy("Free GPUs"), "free_gpus", figure=True)
    batch_cpu = _Column("Batch CPU", "batch_cpu", figure=True, term="Batch")
    batch_memory = _Column(gettext_lazy("Batch memory"), "batch_memory", figure=True)


class GpuTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/gpu.html", "gpu-cards"

    name = _Column(gettext_lazy("Node"), "name")
    cards = _Column(gettext_lazy("Cards"), "gpus")
    free = _Column(gettext_lazy("Free"), "free_gpus", figure=True)
    free_cpu = _Column(gettext_lazy("Free CPU"), "free_cpu", figure=True)
    free_memory = _Column(gettext_lazy("Free memory"), "free_memory", figure=True)


class ReservationTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/reservation.html", "reservations"

    name = _Column("Reservation", "name")
    phase = _Column(gettext_lazy("Phase"), "phase")
    node = _Column(gettext_lazy("Node"), "node")
    policy = _Column(gettext_lazy("Policy"), "policy", term="Allocate policy")
    owners = _Column(gettext_lazy("Owners"))
    reserved = _Column(gettext_lazy("Reserved"))
    allocated = _Column(gettext_lazy("Allocated"))
    idle = _Column(gettext_lazy("Idle"), "waste", term="Reservation")
    pods = _Column(gettext_lazy("Pods"), figure=True)
    expires = _Column(gettext_lazy("Expires"))

    class Meta:
        order_by = "-idle"


class PendingTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/pending.html", "pending"

    name = _Column(gettext_lazy("Name"), "name")
    namespace = _Column(gettext_lazy("Namespace"), "namespace")
    verdict = _Column(gettext_lazy("Verdict"), "verdict")
    why = _Column(gettext_lazy("Why"), "equivalence__headline")
    waiting = _Column(pgettext_lazy("how long", "Waiting"), "-created_at", figure=True)


class BatchTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/batch.html", "batch"

    name = _Column(gettext_lazy("Node"), "name")
    batch_cpu_published = _Column(gettext_lazy("Batch CPU published"), figure=True, term="Published")
    batch_cpu = _Column(gettext_lazy("Batch CPU recomputed"), "batch_cpu", figure=True, term="Batch")
    batch_cpu_requested = _Column(gettext_lazy("Batch CPU requested"), "batch_cpu_requested", figure=True)
    batch_memory_published = _Column(gettext_lazy("Batch memory published"), figure=True)
    batch_memory = _Column(gettext_lazy("Batch memory recomputed"), "batch_memory", figure=True)
    mid_cpu_published = _Column(gettext_lazy("Mid CPU published"), figure=True, term="Mid")
    mid_cpu = _Column(gettext_lazy("Mid CPU recomputed"), "mid_cpu", figure=True)
    mid_memory_published = _Column(gettext_lazy("Mid memory published"), figure=True)
    mid_memory = _Column(gettext_lazy("Mid memory recomputed"), "mid_memory", figure=True)
    gap = _Column(gettext_lazy("Gap"), "out_of_step")


class FindingTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/finding.html", "findings"

    severity = _Column(gettext_lazy("Severity"), "severity")
    finding = _Column(gettext_lazy("Finding"), "title")
    name = _Column(gettext_lazy("Object"), "full_name")
    evidence = _Column(gettext_lazy("Evidence"))
    fix = _Column(gettext_lazy("Fix"))

    class Meta:
        order_by = "severity"


class QuotaTable(tables.Table):  # type: ignore[misc]
    """In the order of the tree, so nothing sorts it. Its headings are in templates/parts/quota_headings.html."""

    sheet_name = "quotas"


class GangTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/gang.html", "gangs"

    name = _Column("Gang", "name", term="Gang")
    state = _Column(gettext_lazy("State"), "state")
    present = _Column(gettext_lazy("Present"), figure=True)
    needed = _Column(gettext_lazy("Needed"), figure=True)
    waiting = _Column(gettext_lazy("Waiting"), "waiting", figure=True)
    why = _Column(gettext_lazy("Why"))

    class Meta:
        order_by = "-waiting"


class PastWaitTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/past_wait.html", "past-waits"

    name = _Column("Pod", "name")
    ended = _Column(gettext_lazy("Until"), "ended_at")
    waited = _Column(gettext_lazy("Waited"), figure=True)
    outcome = _Column(pgettext_lazy("after a wait", "Then"), "node")
    why = _Column(gettext_lazy("Why it waited"), "headline")

    class Meta:
        order_by = "-ended"
