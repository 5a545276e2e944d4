"""Writing only the result rows that differ."""

from typing import Any, Generic, TypeVar

import msgspec
from django.db.models import QuerySet

from koordweb.analysis.models import Result
from koordweb.inventory.mirror import chunked, digest_of
from koordweb.inventory.upserts import upsert
from koordweb.jobs.leases import Lease

R = TypeVar("R", bound=Result)
Columns = dict[str, Any]


class Replacement(Generic[R]):
    """Makes the rows in `scope` equal to `wanted`, which is by key."""

    def __init__(self, scope: QuerySet[R], cluster_id: int, wanted: dict[str, Columns]) -> None:
        self._scope = scope
        stored = dict(scope.values_list("key", "digest"))
        digests = {key: digest_of(msgspec.msgpack.encode(columns)) for key, columns in wanted.items()}
        self._gone = [key for key in stored if key not in wanted]
        self._fields = list(next(iter(wanted.values()), ()))
        self._changed = [
            (cluster_id, key, digest, *map(wanted[key].__getitem__, self._fields))
            for key, digest in digests.items()
            if stored.get(key) != digest
        ]

    def write(self, lease: Lease) -> None:
        for rows in chunked(self._changed):
            with lease.writing():
                upsert(self._scope.model, ("cluster", "key"), ("digest", *self._fields), rows)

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
