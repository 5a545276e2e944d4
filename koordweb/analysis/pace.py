"""Explaining every pod and summing up every node cost as much for one change as for thousands.

While changes keep coming, a large cluster therefore has that work spread over some seconds, and its verdicts go first.
"""

import math
from collections.abc import Callable
from datetime import datetime, timedelta
from time import monotonic

_SHARE, _LONGEST_CYCLE_SECONDS = 0.08, 5.0
"""Of a core, which that work may take, unless the results would then be older than this."""
_ROUTINE_SHARE, _LONGEST_ROUTINE_SECONDS = 0.02, 15.0
"""The same while only routine reports arrive."""
_CHEAP_SECONDS = 0.04
"""Where it takes less CPU time than this, nothing waits."""
_TURNS = 16
_JUST_NOW = timedelta(seconds=5)
_PASS_SECONDS = 0.45
"""A change waits for the pass under way, and then for its own."""
_FEWEST_NODES, _MOST_NODES = 40, 300


class Pace:
    """What one process has learnt from its passes on one cluster."""

    def __init__(self) -> None:
        self.revision = -1
        """That its last pass saw."""
        self.finished_at: datetime | None = None
        """The cluster's time in that pass, if it left nothing undone."""
        self.nodes = _FEWEST_NODES
        """How many are rebuilt whole in one pass."""
        self._explained_at = self._summed_at = -math.inf
        self._whole_seconds = 0.0

    @property
    def cycle_seconds(self) -> float:
        """Within which every explanation, and the sums, are worked out anew."""
        return min(self._whole_seconds / _SHARE, _LONGEST_CYCLE_SECONDS)

    def seconds_of_rest(self, pressing_revision: int) -> float:
        """For which routine reports are yet to reach only their own nodes."""
        if self.finished_at is None or pressing_revision > self.revision:
            return 0
        rest = min(self._whole_seconds / _ROUTINE_SHARE, _LONGEST_ROUTINE_SECONDS)
        return max(0, self._summed_at + rest - monotonic())

    def has_just_finished(self, revision: int, now: datetime) -> bool:
        """A change that joins a pass under way has asked for another, which has nothing to do."""
        return revision == self.revision and bool(self.finished_at and abs(now - self.finished_at) < _JUST_NOW)

    def explanations_due(self, revision: int) -> Callable[[bytes], bool] | None:
        """Tells whose turn it is, by equivalence key. None if it is everyone's, as it is once the changes stop."""
        before, now, is_quiet = self._explained_at, monotonic(), revision == self.revision
        self._explained_at, self.revision = now, revision
        if is_quiet or now - before >= self.cycle_seconds:
            return None
        first, last = (int(time * _TURNS / self.cycle_seconds) for time in (before, now))
        turns = {turn % _TURNS for turn in range(first, last)}
        return lambda key: hash(key) % _TURNS in turns

    @property
    def are_sums_due(self) -> bool:
        return monotonic() - self._summed_at >= self.cycle_seconds

    def summed(self, whole_seconds: float | None) -> None:
        """Give the CPU time of explaining and summing, if every pod was explained."""
        self._summed_at = monotonic()
        if whole_seconds is not None:
            self._whole_seconds = whole_seconds if whole_seconds > _CHEAP_SECONDS else 0

    def rebuilt(self, nodes: int, seconds: float, other_seconds: float) -> None:
        """A pass took so long over these nodes, and so long over its verdicts. A busy machine gets fewer."""
        if nodes >= _FEWEST_NODES:
            fitting = int(nodes * (_PASS_SECONDS - other_seconds) / max(seconds, 0.001))
            self.nodes = max(_FEWEST_NODES, min((self.nodes + max(0, fitting)) // 2, _MOST_NODES))
