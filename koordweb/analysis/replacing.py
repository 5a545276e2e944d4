"""Writing only the result rows that differ."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Generic, TypeVar

import msgspec
from django.db.models import QuerySet

from koordweb.analysis.models import Result
from koordweb.inventory.bulk_sql import upsert
from koordweb.inventory.mirror import ROWS_PER_TRANSACTION, chunked, digest_of
from koordweb.jobs.leases import Lease

R = TypeVar("R", bound=Result)
Columns = dict[str, Any]
_Step = tuple[int, Callable[[], object]]
"""How many rows it touches, and what does it."""


class Replacement(Generic[R]):
    """Makes the rows in `scope` equal to `wanted`, which is by key."""

    def __init__(self, scope: QuerySet[R], cluster_id: int, wanted: dict[str, Columns]) -> None:
        self._scope = scope
        stored = dict(scope.values_list("key", "digest"))
        self.digests = {key: digest_of(msgspec.msgpack.encode(columns)) for key, columns in wanted.items()}
        self._gone = [key for key in stored if key not in wanted]
        self._fields = list(next(iter(wanted.values()), ()))
        self._changed = [
            (cluster_id, key, digest, *map(wanted[key].__getitem__, self._fields))
            for key, digest in self.digests.items()
            if stored.get(key) != digest
        ]

    @property
    def differing(self) -> list[str]:
        """The keys of the rows that are to come, change or go."""
        return [str(row[1]) for row in self._changed] + self._gone

    def writes(self) -> Iterator[_Step]:
        for rows in chunked(self._changed):
            yield len(rows), partial(upsert, self._scope.model, ("cluster", "key"), ("digest", *self._fields), rows)

    def prunings(self) -> Iterator[_Step]:
        for gone in chunked(self._gone):
            yield len(gone), self._scope.filter(key__in=gone).delete


def replace(lease: Lease, *replacements: Replacement[Any], then: Iterable[Callable[[], object]] = ()) -> None:
    """Later replacements may refer to earlier ones' rows, so they are written after them and pruned before them.

    `then` are small writes that join the last transaction.
    """
    steps = deque(step for replacement in replacements for step in replacement.writes())
    steps += (step for replacement in reversed(replacements) for step in replacement.prunings())
    steps += ((0, write) for write in then)
    while steps:
        room = ROWS_PER_TRANSACTION
        with lease.writing():
            while steps and (room := room - steps[0][0]) >= 0:
                steps.popleft()[1]()
