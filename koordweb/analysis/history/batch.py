"""Each node's last few changes of batch resources, with the term that moved and the pod behind it."""

from datetime import datetime
from typing import Any

import msgspec
from django.db.models import TextField
from django.db.models.functions import Cast

from koordweb.analysis.history.sentences import kept, recalled
from koordweb.analysis.models import BatchHistory
from koordweb.engine.ledger.colocation.decision import Absence
from koordweb.engine.reports.nodes import NodeAccount
from koordweb.inventory.bulk_sql import upsert
from koordweb.inventory.models import Cluster
from koordweb.kube import keys
from koordweb.kube.messages import Amount, Message, Reference
from koordweb.kube.quantity import round_up

MOST_CHANGES = 10
_NOTABLE_SHARE = 0.05
_NOTABLE_AMOUNTS = {keys.CPU: 250, keys.MEMORY: 256 * 1024**2}
_TERMS = ("capacity", "safety_margin", "reserved", "pods", "cap", "normalization", "third_party")
Baseline = dict[str, Any]
"""One resource when a change was last recorded: its `result`, and its `terms` and `pods` if it had one."""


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
    text: Message

    def for_keeping(self) -> dict[str, Any]:
        text, data = kept(self.text)
        return {**msgspec.to_builtins(self, enc_hook=lambda _: text), "text_json": data}


def changes_of(cluster: Cluster, node: str) -> list[BatchChange]:
    """Newest first."""
    stored = BatchHistory.objects.filter(cluster=cluster, node=node).values_list("changes", flat=True).first()
    changes = [change | {"text": recalled(change["text"], change.get("text_json", ""))} for change in stored or ()]
    return msgspec.convert(changes, list[BatchChange])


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
                changes.insert(0, describe(resource, before, account, self._now).for_keeping())
        self._changed.append((self._cluster.pk, name, baselines, changes[:MOST_CHANGES]))

    def write(self, nodes_known: bool) -> None:
        """Call inside a transaction. The nodes that were not noted have gone, unless nodes cannot be read at all."""
        if self._stored and nodes_known:
            self._rows.filter(node__in=list(self._stored)).delete()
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
        return {"result": None}
    pods = {
        f"{pod.namespace}/{pod.name}": [round_up(resource, pod.charge(resource, outcome.policy)), pod.usage is not None]
        for pod in account.colocation.contributors
    }
    return {"result": outcome.result, "terms": {term.code: term.amount for term in outcome.terms}, "pods": pods}


def describe(resource: str, before: Baseline, account: NodeAccount, at: datetime) -> BatchChange:
    name, after = keys.BATCH[resource], baseline_of(account, resource)
    old, new, short_name = before["result"], after["result"], name.rpartition("/")[2]
    term = pod = None
    if isinstance(outcome := account.colocation.outcomes[name], Absence):
        text = Message("history.withdrawn", resource=short_name, why=outcome.detail)
    elif old is None:
        text = Message("history.appeared", resource=short_name, amount=Amount(resource, new))
    else:
        term = max(_TERMS, key=lambda code: abs(after["terms"].get(code, 0) - before["terms"].get(code, 0)))
        pod, cause = _pod_behind(before["pods"], after["pods"], old - new) if term == "pods" else (None, term)
        namespace, _, pod_name = (pod or "").partition("/")
        text = Message(
            f"history.{'rose' if new > old else 'fell'}-{cause}",
            resource=short_name,
            amount=Amount(resource, abs(new - old)),
            pod=Reference("Pod", pod_name, namespace),
        )
    return BatchChange(at, name, old, new, term, pod, text)


def _pod_behind(before: dict[str, Any], after: dict[str, Any], loss: int) -> tuple[str | None, str]:
    """The pod that accounts for most of the loss or gain, if one does, and what it did."""

    def growth(pod: str) -> int:
        return int(after.get(pod, [0])[0] - before.get(pod, [0])[0])

    pod = max(sorted({*before, *after}), key=lambda name: growth(name) * loss, default=None)
    if pod is None or 2 * growth(pod) * loss < loss * loss:
        return None, "pods"
    # A negative metric would turn the direction round.
    if pod not in after and loss < 0:
        return pod, "left"
    if pod not in before and loss > 0:
        return pod, "arrived" if after[pod][1] else "unmetered"
    return pod, "metered" if pod in before and pod in after and after[pod][1] and not before[pod][1] else "use"
