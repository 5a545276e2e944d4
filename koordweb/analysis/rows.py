"""The engine's results as rows."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import msgspec

from koordweb.analysis.models import (
    EquivalenceClass,
    FindingResult,
    GangResult,
    NodeResult,
    PendingResult,
    QuotaResult,
    ReservationResult,
    StoredLedger,
)
from koordweb.analysis.replacing import Columns, Replacement
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.plugins.device_share.demands import WHOLE_CARDS
from koordweb.engine.reports.findings import SEVERITIES, Finding
from koordweb.engine.reports.gangs import GangEntry
from koordweb.engine.reports.nodes import NodeReport
from koordweb.engine.reports.quota_tree import QuotaEntry
from koordweb.engine.reports.reservations import ReservationReport
from koordweb.fingerprints import code_fingerprint
from koordweb.inventory.mirror import column_text, digest_of
from koordweb.kube import cpulist, keys
from koordweb.kube.messages import Message, restored, stored
from koordweb.kube.owners import workload_of
from koordweb.wording import say

FORMAT = code_fingerprint("kube", "engine", "analysis")
"""Results that other code calculated or stored are rebuilt, never read."""
HEAT_RESOURCES = {"cpu": keys.CPU, "memory": keys.MEMORY, "batch_cpu": keys.BATCH_CPU, "gpu": keys.GPU}
_CORES_PER_UNIT = {keys.CPU: 1 / 1000, keys.MEMORY: 1 / (4 * 1024**3)}
_CORES_PER_GPU_UNIT = dict.fromkeys(WHOLE_CARDS, 8.0) | dict.fromkeys(
    (keys.GPU, keys.GPU_CORE, keys.GPU_MEMORY_RATIO), 8 / 100
)
"""For ranking Reservations by what they leave idle. Batch and mid count as what they are made from."""


def node_rows(
    model: type[StoredLedger | NodeResult], cluster_id: int, names: list[str], wanted: dict[str, Columns]
) -> Replacement[Any]:
    """The named nodes that are not `wanted` have gone."""
    return Replacement(model.objects.filter(cluster=cluster_id, key__in=names), cluster_id, wanted)


def reservation_rows(cluster_id: int, nodes: list[str], reports: Iterable[ReservationReport]) -> Replacement[Any]:
    wanted = {
        report.name: {
            "node": column_text(report.node or ""),
            "phase": column_text(report.phase),
            "policy": column_text(report.policy),
            "idle_cpu": None if report.idle is None else float(report.idle.get(keys.CPU, 0)),
            "waste": None if report.idle is None else _waste(report.idle),
            "body": stored(report),
        }
        for report in reports
    }
    return Replacement(ReservationResult.objects.filter(cluster=cluster_id, node__in=nodes), cluster_id, wanted)


def pending_key(explanation: Explanation) -> str:
    return f"{explanation.kind}/{explanation.namespace}/{explanation.name}"


def pending_rows(cluster_id: int, explained: list[tuple[Subject, Explanation]]) -> list[Replacement[Any]]:
    """Of the equivalence classes, and of their members."""
    equivalence_keys: dict[bytes, str] = {}
    bodies: dict[tuple[int, ...], bytes] = {}
    classes, members = {}, {}
    for subject, explanation in explained:
        key = pending_key(explanation)
        shared = msgspec.structs.replace(explanation, name="", created_at=None, recorded=None)
        # Pods that were judged together share the very same parts.
        parts = tuple(map(id, msgspec.structs.astuple(shared)))
        body = bodies.get(parts) or bodies.setdefault(parts, stored(shared))
        # Named after its first member, a class keeps its key when its figures move, so its members are not rewritten.
        if equivalence_keys.setdefault(body, key) == key:
            classes[key] = {
                "verdict": explanation.verdict,
                "cause": explanation.cause or "",
                "headline": _headline(stored(explanation.headline)),
                "body": body,
            }
        members[key] = {
            "kind": explanation.kind,
            "namespace": explanation.namespace,
            "name": explanation.name,
            "created_at": explanation.created_at,
            "workload": column_text(" ".join(workload_of(subject.metadata)).strip()),
            "gang": column_text(explanation.gang.name if explanation.gang else ""),
            "quota": explanation.quota.name if explanation.quota else "",
            "recorded_json": stored(explanation.recorded),
            "equivalence_key": equivalence_keys[body],
        }
    return [
        Replacement(EquivalenceClass.objects.filter(cluster=cluster_id), cluster_id, classes),
        Replacement(PendingResult.objects.filter(cluster=cluster_id), cluster_id, members),
    ]


@lru_cache(maxsize=2048)
def _headline(message: bytes) -> str:
    return column_text(say(restored(message, Message)))


def finding_rows(cluster_id: int, by_scope: dict[str, list[Finding]]) -> Replacement[Any]:
    """A key begins with the namespace, as a pod's does."""
    wanted = {
        f"{column_text(finding.namespace)[:63]}/{finding.code} "
        f"{digest_of(stored((finding.kind, finding.namespace, finding.name, scope))):x}": {
            "scope": scope,
            "code": finding.code,
            "severity": finding.severity,
            "rank": SEVERITIES[::-1].index(finding.severity),
            "kind": finding.kind,
            "name": column_text(finding.name),
            "full_name": column_text("/".join(filter(None, (finding.namespace, finding.name)))),
            "node": column_text(finding.node),
            "body": stored(finding),
        }
        for scope, findings in by_scope.items()
        for finding in findings
    }
    return Replacement(FindingResult.objects.filter(cluster=cluster_id, scope__in=by_scope), cluster_id, wanted)


def quota_rows(cluster_id: int, entries: list[QuotaEntry]) -> Replacement[Any]:
    wanted = {entry.name: {"position": position, "body": stored(entry)} for position, entry in enumerate(entries)}
    return Replacement(QuotaResult.objects.filter(cluster=cluster_id), cluster_id, wanted)


def gang_rows(cluster_id: int, entries: list[GangEntry]) -> Replacement[Any]:
    wanted = {
        column_text(f"{e.namespace}/{e.name}"): {"state": e.state, "waiting": e.present - e.bound, "body": stored(e)}
        for e in entries
    }
    return Replacement(GangResult.objects.filter(cluster=cluster_id), cluster_id, wanted)


def _waste(idle: dict[str, int]) -> float:
    plain = {name: name.rpartition("/")[2].removeprefix("batch-").removeprefix("mid-") for name in idle}
    gpus = max(idle.get(name, 0) * cores for name, cores in _CORES_PER_GPU_UNIT.items())
    return gpus + sum(amount * _CORES_PER_UNIT.get(plain[name], 0) for name, amount in idle.items())


def _share_taken(report: NodeReport, resource: str) -> float | None:
    if resource == keys.GPU:
        gpus = report.gpus
        return gpus.taken / gpus.cards if gpus and gpus.cards and gpus.taken is not None else None
    line = report.resources.get(resource)
    if line is None or line.taken is None:
        return None
    return line.taken / line.allocatable if line.allocatable > 0 else 1.0 + (line.taken > line.allocatable)


def node_columns(report: NodeReport) -> Columns:
    amounts = {
        **{f"allocatable_{name}": report.allocatable[name] for name in (keys.CPU, keys.MEMORY)},
        **{f"free_{name}": report.resources[name].free for name in (keys.CPU, keys.MEMORY)},
        **{f"batch_{name}": report.computed[batch] for name, batch in keys.BATCH.items()},
        **{f"mid_{name}": report.computed[mid] for name, mid in keys.MID.items()},
        **{f"{name}_share": _share_taken(report, r) for name, r in HEAT_RESOURCES.items()},
        "batch_cpu_requested": line.pods if (line := report.resources.get(keys.BATCH_CPU)) else None,
    }
    return {
        "apply_policy": report.reservation.apply_policy if report.reservation else "",
        "reserved_cpus": len(cpulist.parse_or_empty(report.cpus.reserved)) if report.cpus else None,
        "system_qos_cpus": len(cpulist.parse_or_empty(report.system_qos.cpus)) if report.system_qos else 0,
        "out_of_step": any(resource.gap_is_normal is False for resource in report.reclaimed.values()),
        "gpus": report.gpus and report.gpus.cards,
        "free_gpus": report.gpus and report.gpus.free,
        "free_cards": report.gpus and report.gpus.free_cards,
        "gpu_model": column_text((report.gpus and report.gpus.model) or ""),
        # Floats only sort, and cannot overflow.
        **{column: None if amount is None else float(amount) for column, amount in amounts.items()},
        "body": stored(report),
    }
