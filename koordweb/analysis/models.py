"""Results are a cache: deleting a cluster's Analysis row has them all rebuilt from the mirror. Each keeps its report
as JSON, and repeats in columns what lists filter and sort by. The last three models, the history, are the user's data.
"""

from datetime import datetime
from functools import cached_property
from typing import TypeVar

import msgspec
from django.db import models

from koordweb.analysis.history.sentences import recalled
from koordweb.analysis.totals import Totals
from koordweb.engine.config.installation import Installation
from koordweb.engine.explain.explanations import Explanation, Recorded
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.gangs import GangEntry
from koordweb.engine.reports.nodes import NodeReport
from koordweb.engine.reports.quota_tree import QuotaEntry
from koordweb.engine.reports.reservations import ReservationReport
from koordweb.inventory.models import Cluster
from koordweb.kube.messages import Message, restored

T = TypeVar("T")


def _decoded(column: str, struct: type[T]) -> cached_property[T]:
    return cached_property(lambda row: restored(getattr(row, column), struct))


class Analysis(models.Model):
    """The last pass that finished."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True)
    format = models.CharField(max_length=50, help_text="Results in another format are rebuilt, never read.")
    generation = models.CharField(max_length=32, help_text="Different after every pass.")
    revision = models.BigIntegerField(help_text="The mirror's revision that the results include.")
    as_of = models.DateTimeField(null=True, help_text="When that revision was last known to be current.")
    installation_json = models.BinaryField()
    totals_json = models.BinaryField()
    occurring = models.JSONField(null=True, help_text="By filter, the values that some row has.")

    def __str__(self) -> str:
        return f"analysis of cluster {self.pk}"

    installation = _decoded("installation_json", Installation)
    totals = _decoded("totals_json", Totals)


class Result(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, related_name="+")
    key = models.CharField(max_length=330)
    digest = models.BigIntegerField(help_text="Of everything else in the row, so that only changes are written.")

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["cluster", "key"], name="one_%(class)s_per_key")]

    def __str__(self) -> str:
        return self.key


class StoredLedger(Result):
    stale_at = models.DateTimeField(null=True, help_text="When time alone changes the node's figures.")
    body = models.BinaryField()

    class Meta(Result.Meta):
        indexes = [
            models.Index(fields=["cluster", "stale_at"], name="ledgers_by_staleness"),
            models.Index(fields=["cluster", "digest"], name="ledger_digests"),
        ]


class NodeResult(Result):
    apply_policy = models.CharField(max_length=20, blank=True)
    reserved_cpus = models.IntegerField(null=True)
    system_qos_cpus = models.IntegerField(null=True)
    allocatable_cpu = models.FloatField()
    allocatable_memory = models.FloatField()
    free_cpu = models.FloatField(null=True)
    free_memory = models.FloatField(null=True)
    batch_cpu = models.FloatField(null=True)
    batch_memory = models.FloatField(null=True)
    mid_cpu = models.FloatField(null=True)
    mid_memory = models.FloatField(null=True)
    out_of_step = models.BooleanField(help_text="Whether a published figure is abnormally far from the recomputed one.")
    cpu_share = models.FloatField(null=True, help_text="Of allocatable, taken by pods and Reservations.")
    memory_share = models.FloatField(null=True)
    batch_cpu_share = models.FloatField(null=True)
    batch_cpu_requested = models.FloatField(null=True)
    gpus = models.IntegerField(null=True, help_text="Healthy cards. Null for a node that has none of any health.")
    free_gpus = models.FloatField(null=True)
    free_cards = models.IntegerField(null=True)
    gpu_share = models.FloatField(null=True)
    gpu_model = models.TextField(blank=True, default="")
    tallies = models.BinaryField(db_default=b"", help_text="Its pods' requests and use, by workload.")
    body = models.BinaryField()

    class Meta(Result.Meta):
        verbose_name = "node"
        indexes = [models.Index(fields=["cluster", "digest"], name="node_digests")]

    report = _decoded("body", NodeReport)


class ReservationResult(Result):
    node = models.TextField(blank=True)
    phase = models.TextField()
    policy = models.TextField()
    idle_cpu = models.FloatField(null=True)
    waste = models.FloatField(null=True)
    body = models.BinaryField()

    class Meta(Result.Meta):
        indexes = [models.Index(fields=["cluster", "node"], name="reservations_by_node")]

    report = _decoded("body", ReservationReport)


class EquivalenceClass(Result):
    """One explanation, without its node table, for all the pods that share it."""

    verdict = models.CharField(max_length=10)
    cause = models.CharField(max_length=100, blank=True)
    headline = models.TextField(db_default="")
    body = models.BinaryField()

    explanation = _decoded("body", Explanation)


class PendingResult(Result):
    """A pod or Reservation that waits for a node."""

    kind = models.CharField(max_length=20)
    namespace = models.CharField(max_length=63, blank=True)
    name = models.CharField(max_length=253)
    created_at = models.DateTimeField(null=True)
    workload = models.TextField(blank=True)
    gang = models.TextField(blank=True)
    quota = models.TextField(blank=True)
    recorded_json = models.BinaryField()
    equivalence_key = models.CharField(max_length=330)
    equivalence = models.ForeignObject(
        EquivalenceClass, models.DO_NOTHING, ["cluster", "equivalence_key"], ["cluster", "key"], related_name="members"
    )

    @cached_property
    def explanation(self) -> Explanation:
        recorded: Recorded | None = restored(self.recorded_json, Recorded | None)
        return msgspec.structs.replace(
            self.equivalence.explanation, name=self.name, created_at=self.created_at, recorded=recorded
        )


class FindingResult(Result):
    scope = models.TextField(blank=True, help_text="The node whose rebuilding replaces it. Empty for every pass.")
    code = models.CharField(max_length=100)
    severity = models.CharField(max_length=10)
    rank = models.PositiveSmallIntegerField(help_text="0 is the most severe.")
    kind = models.TextField()
    name = models.TextField()
    full_name = models.TextField(db_default="", help_text="With the namespace, if it has one.")
    node = models.TextField(blank=True)
    body = models.BinaryField()

    class Meta(Result.Meta):
        indexes = [models.Index(fields=["cluster", "scope"], name="findings_by_scope")]

    report = _decoded("body", Finding)


class QuotaResult(Result):
    position = models.PositiveIntegerField(help_text="In the tree, depth first.")
    body = models.BinaryField()

    report = _decoded("body", QuotaEntry)


class GangResult(Result):
    state = models.CharField(max_length=20)
    waiting = models.PositiveIntegerField()
    body = models.BinaryField()

    report = _decoded("body", GangEntry)


class TotalsSample(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, related_name="+")
    at = models.DateTimeField()
    figures = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "at"], name="one_sample_per_period")]

    def __str__(self) -> str:
        return self.at.isoformat()


class BatchHistory(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, related_name="+")
    node = models.CharField(max_length=253)
    baseline = models.JSONField()
    changes = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "node"], name="one_batch_history_per_node")]

    def __str__(self) -> str:
        return self.node


class PastWait(msgspec.Struct):
    namespace: str
    name: str
    created_at: datetime | None
    ended_at: datetime
    waited_seconds: int | None
    node: str | None
    """Null for a pod that went without getting one."""
    verdict: str
    cause: str | None
    headline: Message
    summary: str | None


class PodRecord(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False, related_name="+")
    key = models.CharField(max_length=317)
    created_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True, help_text="Null while the pod still waits.")
    node = models.CharField(max_length=253, blank=True)
    verdict = models.CharField(max_length=10)
    cause = models.CharField(max_length=100, blank=True)
    headline = models.TextField()
    headline_json = models.TextField(blank=True)
    summary = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "key"], name="one_record_per_pod")]
        indexes = [models.Index(fields=["cluster", "ended_at"], name="records_by_end")]

    def __str__(self) -> str:
        return self.key

    @cached_property
    def report(self) -> PastWait:
        assert self.ended_at is not None, "only ended waits are shown"
        (namespace, _, name), start, end = self.key.partition("/"), self.created_at, self.ended_at
        waited = max(0, int((end - start).total_seconds())) if start else None
        why = self.verdict, self.cause or None, recalled(self.headline, self.headline_json), self.summary or None
        return PastWait(namespace, name, start, end, waited, self.node or None, *why)
