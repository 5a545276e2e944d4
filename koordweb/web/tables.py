"""The list pages' columns. Their cells are written in templates/rows/, one template for a whole row."""

import django_tables2 as tables


class _Column(tables.Column):  # type: ignore[misc]
    def __init__(self, title: str, ordering: str = "", *, figure: bool = False, term: str = "") -> None:
        """`ordering` is a name that the API takes, or a column of the rows. It sorts by what the cells show."""
        super().__init__(title, orderable=bool(ordering), order_by=ordering or None)
        self.figure, self.term = figure, term


class NodeTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/node.html", "nodes"

    name = _Column("Node", "name")
    reserved = _Column("Reserved CPUs", "reserved_cpus", term="Reserved CPUs")
    system_qos = _Column("System QoS CPUs", "system_qos_cpus", term="System QoS")
    policy = _Column("Apply policy", "apply_policy", term="Apply policy")
    cpu = _Column("Schedulable CPU", "allocatable_cpu", figure=True, term="Schedulable")
    free_cpu = _Column("Free CPU", "free_cpu", figure=True)
    memory = _Column("Schedulable memory", "allocatable_memory", figure=True)
    free_memory = _Column("Free memory", "free_memory", figure=True)
    free_gpus = _Column("Free GPUs", "free_gpus", figure=True)
    batch_cpu = _Column("Batch CPU", "batch_cpu", figure=True, term="Batch")
    batch_memory = _Column("Batch memory", "batch_memory", figure=True)


class GpuTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/gpu.html", "gpu-cards"

    name = _Column("Node", "name")
    cards = _Column("Cards", "gpus")
    free = _Column("Free", "free_gpus", figure=True)
    free_cpu = _Column("Free CPU", "free_cpu", figure=True)
    free_memory = _Column("Free memory", "free_memory", figure=True)


class ReservationTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/reservation.html", "reservations"

    name = _Column("Reservation", "name")
    phase = _Column("Phase", "phase")
    node = _Column("Node", "node")
    policy = _Column("Policy", "policy", term="Allocate policy")
    owners = _Column("Owners")
    reserved = _Column("Reserved")
    allocated = _Column("Allocated")
    idle = _Column("Idle", "waste", term="Reservation")
    pods = _Column("Pods", figure=True)
    expires = _Column("Expires")

    class Meta:
        order_by = "-idle"


class PendingTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/pending.html", "pending"

    name = _Column("Name", "name")
    namespace = _Column("Namespace", "namespace")
    verdict = _Column("Verdict", "verdict")
    why = _Column("Why", "equivalence__headline")
    waiting = _Column("Waiting", "-created_at", figure=True)


class BatchTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/batch.html", "batch"

    name = _Column("Node", "name")
    batch_cpu_published = _Column("Batch CPU published", figure=True, term="Published")
    batch_cpu = _Column("Batch CPU recomputed", "batch_cpu", figure=True, term="Batch")
    batch_cpu_requested = _Column("Batch CPU requested", "batch_cpu_requested", figure=True)
    batch_memory_published = _Column("Batch memory published", figure=True)
    batch_memory = _Column("Batch memory recomputed", "batch_memory", figure=True)
    mid_cpu_published = _Column("Mid CPU published", figure=True, term="Mid")
    mid_cpu = _Column("Mid CPU recomputed", "mid_cpu", figure=True)
    mid_memory_published = _Column("Mid memory published", figure=True)
    mid_memory = _Column("Mid memory recomputed", "mid_memory", figure=True)
    gap = _Column("Gap", "out_of_step")


class FindingTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/finding.html", "findings"

    severity = _Column("Severity", "severity")
    finding = _Column("Finding", "title")
    name = _Column("Object", "full_name")
    evidence = _Column("Evidence")
    fix = _Column("Fix")

    class Meta:
        order_by = "severity"


class QuotaTable(tables.Table):  # type: ignore[misc]
    """In the order of the tree, so nothing sorts it. Its headings are in templates/parts/quota_headings.html."""

    sheet_name = "quotas"


class GangTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/gang.html", "gangs"

    name = _Column("Gang", "name", term="Gang")
    state = _Column("State", "state")
    present = _Column("Present", figure=True)
    needed = _Column("Needed", figure=True)
    waiting = _Column("Waiting", "waiting", figure=True)
    why = _Column("Why")

    class Meta:
        order_by = "-waiting"


class PastWaitTable(tables.Table):  # type: ignore[misc]
    row_template, sheet_name = "rows/past_wait.html", "past-waits"

    name = _Column("Pod", "name")
    ended = _Column("Until", "ended_at")
    waited = _Column("Waited", figure=True)
    outcome = _Column("Then", "node")
    why = _Column("Why it waited", "headline")

    class Meta:
        order_by = "-ended"
