"""Turning the engine's results into rows, and writing only the rows that differ."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

import msgspec
from django.db.models import QuerySet

from koordweb import __version__
from koordweb.analysis.models import NodeResult, PendingResult, PendingShape, ReservationResult, Result, StoredLedger
from koordweb.analysis.totals import NodeFigures, Totals
from koordweb.engine.installation import Installation
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.reports.explanations import Explanation
from koordweb.engine.reports.nodes import NodeAccount, NodeReport
from koordweb.engine.reports.reservations import ReservationReport
from koordweb.inventory.mirror import chunked, column_text, digest_of
from koordweb.jobs.leases import Lease
from koordweb.kube import cpulist, keys
from koordweb.kube.kinds import fingerprint

R = TypeVar("R", bound=Result)
Columns = dict[str, Any]


class Entry(msgspec.Struct, gc=False):
    """What is kept in memory for each node."""

    ledger: Ledger
    figures: NodeFigures


FORMAT = f"{__version__} {fingerprint(Entry, Installation, Totals, NodeReport, ReservationReport, Explanation)}"


class Replacement(Generic[R]):
    """Makes the rows in `scope` equal to `wanted`, which is by key."""

    def __init__(self, scope: QuerySet[R], cluster_id: int, wanted: dict[str, Columns]) -> None:
        self._scope = scope
        stored = dict(scope.values_list("key", "digest"))
        digests = {key: digest_of(msgspec.msgpack.encode(columns)) for key, columns in wanted.items()}
        self._gone = [key for key in stored if key not in wanted]
        self._changed = [
            scope.model(cluster_id=cluster_id, key=key, digest=digest, **wanted[key])
            for key, digest in digests.items()
            if stored.get(key) != digest
        ]
        self._fields = ["digest", *next(iter(wanted.values()), ())]

    def write(self, lease: Lease) -> None:
        for rows in chunked(self._changed):
            with lease.writing():
                self._scope.bulk_create(
                    rows, update_conflicts=True, unique_fields=["cluster", "key"], update_fields=self._fields
                )

    def prune(self, lease: Lease) -> None:
        for gone in chunked(self._gone):
            with lease.writing():
                self._scope.filter(key__in=gone).delete()


def replace(lease: Lease, *replacements: Replacement[Any]) -> None:
    """Later replacements may refer to earlier ones' rows, so they are written after them and pruned before them."""
    for replacement in replacements:
        replacement.write(lease)
    for replacement in reversed(replacements):
        replacement.prune(lease)


def node_rows(cluster_id: int, names: list[str], accounts: Iterable[NodeAccount]) -> list[Replacement[Any]]:
    ledgers, nodes = {}, {}
    for account in accounts:
        report = account.report()
        entry = Entry(account.ledger, NodeFigures.of(report))
        ledgers[report.name] = {"stale_at": account.colocation.stale_at, "body": _encode(entry)}
        nodes[report.name] = _node_columns(report)
    return [
        Replacement(StoredLedger.objects.filter(cluster=cluster_id, key__in=names), cluster_id, ledgers),
        Replacement(NodeResult.objects.filter(cluster=cluster_id, key__in=names), cluster_id, nodes),
    ]


def reservation_rows(cluster_id: int, nodes: list[str], reports: Iterable[ReservationReport]) -> Replacement[Any]:
    wanted = {
        report.name: {
            "node": column_text(report.node or ""),
            "phase": column_text(report.phase),
            "policy": column_text(report.policy),
            "idle_cpu": None if report.idle is None else float(report.idle.get(keys.CPU, 0)),
            "body": _encode(report),
        }
        for report in reports
    }
    return Replacement(ReservationResult.objects.filter(cluster=cluster_id, node__in=nodes), cluster_id, wanted)


def pending_rows(cluster_id: int, explanations: Iterable[Explanation]) -> list[Replacement[Any]]:
    shape_keys: dict[bytes, str] = {}
    shapes, members = {}, {}
    for explanation in explanations:
        key = f"{explanation.kind}/{explanation.namespace}/{explanation.name}"
        body = _encode(msgspec.structs.replace(explanation, name="", created_at=None, recorded=None))
        # Named after its first member, a shape keeps its key when its figures move, so its members are not rewritten.
        if shape_keys.setdefault(body, key) == key:
            shapes[key] = {"verdict": explanation.verdict, "cause": explanation.cause or "", "body": body}
        members[key] = {
            "kind": explanation.kind,
            "namespace": explanation.namespace,
            "name": explanation.name,
            "created_at": explanation.created_at,
            "recorded_json": _encode(explanation.recorded),
            "shape_key": shape_keys[body],
        }
    return [
        Replacement(PendingShape.objects.filter(cluster=cluster_id), cluster_id, shapes),
        Replacement(PendingResult.objects.filter(cluster=cluster_id), cluster_id, members),
    ]


def _encode(value: Any) -> bytes:
    return msgspec.json.encode(value)


def _node_columns(report: NodeReport) -> Columns:
    amounts = {
        **{f"allocatable_{name}": report.allocatable[name] for name in (keys.CPU, keys.MEMORY)},
        **{f"free_{name}": report.resources[name].free for name in (keys.CPU, keys.MEMORY)},
        **{f"batch_{name}": report.computed[batch] for name, batch in keys.BATCH.items()},
    }
    return {
        "apply_policy": report.reservation.apply_policy if report.reservation else "",
        "reserved_cpus": len(cpulist.parse_or_empty(report.cpus.reserved)) if report.cpus else None,
        "system_qos_cpus": len(cpulist.parse_or_empty(report.system_qos.cpus)) if report.system_qos else 0,
        # Floats only sort, and cannot overflow.
        **{column: None if amount is None else float(amount) for column, amount in amounts.items()},
        "body": _encode(report),
    }
