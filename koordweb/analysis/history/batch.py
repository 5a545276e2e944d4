"""Each node's last few changes of batch resources, with the term that moved and the pod behind it."""

from datetime import datetime
from typing import Any

import msgspec
from django.db.models import TextField
from django.db.models.functions import Cast

from koordweb.analysis.models import BatchHistory
from koordweb.engine.ledger.colocation.decision import Absence
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.inventory.bulk_sql import upsert
from koordweb.inventory.models import Cluster
from koordweb.jobs.leases import Lease
from koordweb.kube import keys
from koordweb.kube.quantity import round_up
from koordweb.kube.units import humanize
from koordweb.wording import say

MOST_CHANGES = 10
_NOTABLE_SHARE = 0.05
_NOTABLE_AMOUNTS = {keys.CPU: 250, keys.MEMORY: 256 * 1024**2}
_TERMS = {
    "capacity": "the node's capacity changed",
    "safety_margin": "the safety margin changed",
    "reserved": "the system's share changed",
    "pods": "prod and mid pods' use changed",
    "cap": "the batch threshold changed",
    "normalization": "CPU normalization changed",
    "third_party": "third-party allocations changed",
}
Baseline = dict[str, Any]
"""One resource when a change was last recorded: its `result`, and its `terms` and `pods` or why it was `absent`."""


class _Result(msgspec.Struct):
    result: int | None


_RESULTS = msgspec.json.Decoder(dict[str, _Result])
"""All that is needed of baselines that stay."""


class BatchChange(msgspec.Struct):
    at: datetime
    resource: str
    before: int | None
    after: int | None
    term: str | None
    pod: str | None
    """`namespace/name`, where one pod accounts for most of it."""
    text: str


def changes_of(cluster: Cluster, node: str) -> list[BatchChange]:
    """Newest first."""
    stored = BatchHistory.objects.filter(cluster=cluster, node=node).values_list("changes", flat=True).first()
    return msgspec.convert(stored or [], list[BatchChange])


class BatchRecorder:
    """For some nodes. Small drifts add up against the baseline until together they are notable."""

    def __init__(self, cluster: Cluster, names: list[str], now: datetime) -> None:
        self._cluster, self._now, self._rows = cluster, now, BatchHistory.objects.filter(cluster=cluster)
        texts = (Cast(column, TextField()) for column in ("baseline", "changes"))
        self._stored = {node: rest for node, *rest in self._rows.filter(node__in=names).values_list("node", *texts)}
        self._changed: list[tuple[Any, ...]] = []

    def note(self, account: NodeAccount) -> None:
        name = account.ledger.name
        baselines_json, changes_json = self._stored.pop(name, ("{}", "[]"))
        if not (moved := _moved(_RESULTS.decode(baselines_json), account)):
            return
        baselines, changes = msgspec.json.decode(baselines_json), msgspec.json.decode(changes_json)
        for resource in moved:
            before, baselines[resource] = baselines.get(resource), baseline_of(account, resource)
            if before is not None:
                changes.insert(0, msgspec.to_builtins(describe(resource, before, baselines[resource], self._now)))
        self._changed.append((self._cluster.pk, name, baselines, changes[:MOST_CHANGES]))

    def write(self, lease: Lease, nodes_known: bool) -> None:
        """The nodes that were not noted have gone, unless nodes cannot be read at all."""
        gone = list(self._stored) if nodes_known else []
        if self._changed or gone:
            with lease.writing():
                self._rows.filter(node__in=gone).delete()
                upsert(BatchHistory, ("cluster", "node"), ("baseline", "changes"), self._changed)


def _moved(baselines: dict[str, _Result], account: NodeAccount) -> list[str]:
    """The resources that need a new baseline."""
    moved = []
    for resource, name in keys.BATCH.items():
        outcome, before = account.colocation.outcomes[name], baselines.get(resource)
        if isinstance(outcome, Absence) and outcome.state == "unknown":
            continue
        result = None if isinstance(outcome, Absence) else outcome.result
        if before is None or _is_notable(resource, before.result, result):
            moved.append(resource)
    return moved


def _is_notable(resource: str, before: int | None, after: int | None) -> bool:
    if before is None or after is None:
        return before != after
    return abs(after - before) >= max(before * _NOTABLE_SHARE, _NOTABLE_AMOUNTS[resource])


def baseline_of(account: NodeAccount, resource: str) -> Baseline:
    outcome = account.colocation.outcomes[keys.BATCH[resource]]
    if isinstance(outcome, Absence):
        return {"result": None, "absent": say(outcome.detail)}
    pods = {
        f"{pod.namespace}/{pod.name}": [round_up(resource, pod.charge(resource, outcome.policy)), pod.usage is not None]
        for pod in account.colocation.contributors
    }
    return {"result": outcome.result, "terms": {term.code: term.amount for term in outcome.terms}, "pods": pods}


def describe(resource: str, before: Baseline, after: Baseline, at: datetime) -> BatchChange:
    name, old, new = keys.BATCH[resource], before["result"], after["result"]
    short_name = name.rpartition("/")[2]
    if old is None or new is None:
        text = f"was withdrawn. {after['absent']}" if new is None else f"appeared, at {humanize(resource, new)}."
        return BatchChange(at, name, old, new, None, None, f"{short_name} {text}")
    term = max(_TERMS, key=lambda code: abs(after["terms"].get(code, 0) - before["terms"].get(code, 0)))
    pod, cause = _pod_behind(before["pods"], after["pods"], old - new) if term == "pods" else (None, "")
    moved = f"{'rose' if new > old else 'fell'} by {humanize(resource, abs(new - old))}"
    return BatchChange(at, name, old, new, term, pod, f"{short_name} {moved}, because {cause or _TERMS[term]}.")


def _pod_behind(before: dict[str, Any], after: dict[str, Any], loss: int) -> tuple[str | None, str]:
    def growth(pod: str) -> int:
        return int(after.get(pod, [0])[0] - before.get(pod, [0])[0])

    pod = max(sorted({*before, *after}), key=lambda name: growth(name) * loss, default=None)
    if pod is None or 2 * growth(pod) * loss < loss * loss:
        return None, ""
    if pod not in after:
        return pod, f"{pod} left"
    if pod not in before:
        return pod, f"{pod} arrived" + ("" if after[pod][1] else " without a metric, so its whole request counts")
    if after[pod][1] and not before[pod][1]:
        return pod, f"{pod} got its first metric"
    return pod, f"{pod} uses {'more' if loss > 0 else 'less'}"
