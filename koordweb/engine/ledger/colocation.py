"""What koord-manager would publish for a node, or why it would publish nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property, partial

import msgspec

from koordweb.engine.installation import SETTINGS_KINDS, Installation
from koordweb.engine.ledger.batch import batch_working
from koordweb.engine.ledger.mid import mid_working
from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.ledger.normalization import normalization_ratio
from koordweb.engine.ledger.strategy import InvalidConfig, Strategy, node_strategy
from koordweb.engine.ledger.usage import NodeUse, node_use
from koordweb.engine.ledger.working import Working
from koordweb.engine.ledger.zone_batch import ZoneBatch, zone_batch
from koordweb.kube import keys

_LONGEST_DEGRADE_MINUTES = 100 * 365 * 24 * 60


class Absence(msgspec.Struct, frozen=True, gc=False):
    state: str
    """`disabled`, `plugin-off`, `no-metric`, `stale`, `no-prediction` or `unknown`."""
    detail: str


@dataclass(frozen=True)
class Colocation:
    outcomes: dict[str, Working | Absence]
    """For each batch and mid resource."""
    strategy: Strategy | None = None
    use: NodeUse | None = field(default=None, repr=False)
    stale_at: datetime | None = None
    """When the outcomes change by the passing of time alone."""
    per_zone: Callable[[str], list[ZoneBatch]] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def zones(self) -> dict[str, list[ZoneBatch]]:
        """Dearer than all the rest, and not always wanted."""
        return {name: self.per_zone(resource) for resource, name in keys.BATCH.items()} if self.per_zone else {}


def colocation(
    source: NodeObjects, installation: Installation, now: datetime, use: NodeUse | None = None
) -> Colocation:
    """`use` may be given from an earlier answer for the same objects and release."""
    needed = (*SETTINGS_KINDS, "NodeMetric", "Pod")
    if gap := next((source.gaps[kind] for kind in needed if kind in source.gaps), None):
        return _absent(Absence("unknown", gap), installation)
    try:
        strategy = node_strategy(source.node, installation)
    except InvalidConfig as error:
        detail = f"colocation-config is invalid ({error}). koord-manager keeps its last good one, which cannot be read."
        return _absent(Absence("unknown", detail), installation)
    if not strategy.enabled:
        return _absent(Absence("disabled", "Colocation is switched off for this node."), installation, strategy)

    status = source.metric.status if source.metric else None
    if status is None or status.update_time is None:
        return _absent(Absence("no-metric", "koordlet has reported no NodeMetric."), installation, strategy)
    minutes = max(-_LONGEST_DEGRADE_MINUTES, min(strategy["degradeTimeMinutes"], _LONGEST_DEGRADE_MINUTES))
    left = timedelta(minutes=minutes) - (now - status.update_time)
    if left < timedelta(0):
        detail = f"The NodeMetric is more than {minutes} minutes old. Check koordlet on this node."
        return _absent(Absence("stale", detail), installation, strategy)
    stale_at = now + min(left, timedelta(minutes=_LONGEST_DEGRADE_MINUTES))
    if status.node_metric is None:
        absence = Absence("unknown", "The NodeMetric has no usage, so koord-manager leaves the node as it was.")
        return _absent(absence, installation, strategy, stale_at)

    release = installation.manager.release
    use = use or node_use(source, status, status.node_metric, release)
    ratio = normalization_ratio(source, installation)
    no_prediction = Absence("no-prediction", "The NodeMetric predicts nothing reclaimable from prod pods.")
    outcomes: dict[str, Working | Absence] = {
        **{name: batch_working(r, source.node, use, strategy, ratio, release) for r, name in keys.BATCH.items()},
        **{name: mid_working(r, use, strategy, release) or no_prediction for r, name in keys.MID.items()},
    }
    zones = partial(zone_batch, topology=source.topology, use=use, strategy=strategy, ratio=ratio, release=release)
    return Colocation(outcomes | _switched_off(installation), strategy, use, stale_at, zones)


def _absent(
    absence: Absence, installation: Installation, strategy: Strategy | None = None, stale_at: datetime | None = None
) -> Colocation:
    outcomes: dict[str, Working | Absence] = dict.fromkeys(keys.RECLAIMED, absence)
    return Colocation(outcomes | _switched_off(installation), strategy, stale_at=stale_at)


def _switched_off(installation: Installation) -> dict[str, Absence]:
    return {
        name: Absence("plugin-off", f"koord-manager's --noderesource-plugins leaves out {plugin}.")
        for plugin, names in (("BatchResource", keys.BATCH), ("MidResource", keys.MID))
        if not installation.manager_runs(plugin)
        for name in names.values()
    }
