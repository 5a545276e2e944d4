"""What koord-manager would publish for a node, or why it would publish nothing."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import msgspec

from koordweb.engine.config.installation import SETTINGS_KINDS, Installation
from koordweb.engine.ledger.colocation.batch import batch_working
from koordweb.engine.ledger.colocation.budgets import ManagerInputs
from koordweb.engine.ledger.colocation.mid import mid_working
from koordweb.engine.ledger.colocation.normalization import normalization_ratio
from koordweb.engine.ledger.colocation.strategy import InvalidConfig, Strategy, strategy_for
from koordweb.engine.ledger.colocation.usage import Contributor, budgets_of, contributors_of
from koordweb.engine.ledger.colocation.working import Working
from koordweb.engine.ledger.colocation.zone_batch import ZoneBatch, zone_batch
from koordweb.engine.ledger.node import NodeObjects
from koordweb.kube import keys
from koordweb.kube.classes import PRIORITY_BANDS
from koordweb.kube.messages import Message, verbatim
from koordweb.kube.nodes import NodeMetricStatus

_LONGEST_DEGRADE_MINUTES = 100 * 365 * 24 * 60
_LONGEST_DEGRADE = timedelta(minutes=_LONGEST_DEGRADE_MINUTES)


class Absence(msgspec.Struct, frozen=True, gc=False):
    """Why a batch or mid resource has no figure."""

    state: str
    """`disabled`, `plugin-off`, `no-metric`, `stale`, `no-prediction` or `unknown`."""
    detail: Message


Outcomes = dict[str, Working | Absence]
"""For each batch and mid resource."""
_NO_PREDICTION = Absence("no-prediction", Message("ledger.no-prediction"))


class Colocation:
    def __init__(self, source: NodeObjects, now: datetime) -> None:
        self._topology = source.topology
        self.contributors, self.inputs = manager_inputs(source)
        labels = source.node.metadata.labels
        self.outcomes, self.strategy, self.stale_at = decide(self.inputs, labels, source.installation, now)

    @cached_property
    def zones(self) -> dict[str, list[ZoneBatch]]:
        """Dearer than all the rest, and not always wanted."""
        return {
            name: zone_batch(resource, self._topology, self.contributors, self.inputs, self.strategy)
            for resource, name in keys.BATCH.items()
            if self.strategy and isinstance(self.outcomes[name], Working)
        }


def manager_inputs(source: NodeObjects) -> tuple[list[Contributor], ManagerInputs]:
    node, status = source.node, source.metric.status if source.metric else NodeMetricStatus()
    usage, release = status.node_metric, source.installation.manager.release
    contributors = contributors_of(source, status) if usage else []
    return contributors, ManagerInputs(
        gap=next((source.gaps[kind] for kind in (*SETTINGS_KINDS, "NodeMetric", "Pod") if kind in source.gaps), ""),
        own_strategy=node.metadata.annotations.get(keys.COLOCATION_STRATEGY),
        reported_at=status.update_time,
        budgets=budgets_of(node, status, usage, contributors, release) if usage else {},
        ratio=normalization_ratio(source, source.installation),
        has_unclassed_applications=any(
            app.priority not in PRIORITY_BANDS.values() for app in status.host_application_metric
        ),
    )


class Decision(NamedTuple):
    outcomes: Outcomes
    strategy: Strategy | None = None
    stale_at: datetime | None = None
    """When the outcomes change by the passing of time alone."""


def decide(inputs: ManagerInputs, labels: dict[str, str], installation: Installation, now: datetime) -> Decision:
    def absent(state: str, detail: Message) -> Outcomes:
        return {**dict.fromkeys(keys.RECLAIMED, Absence(state, detail)), **_switched_off(installation)}

    if inputs.gap:
        return Decision(absent("unknown", verbatim(inputs.gap)))
    try:
        strategy = strategy_for(labels, inputs.own_strategy, installation)
    except InvalidConfig as error:
        return Decision(absent("unknown", Message("ledger.invalid-config", problem=error.problem)))
    if not strategy.enabled:
        return Decision(absent("disabled", Message("ledger.colocation-off")), strategy)
    if inputs.reported_at is None:
        return Decision(absent("no-metric", Message("ledger.no-metric")), strategy)
    minutes = max(-_LONGEST_DEGRADE_MINUTES, min(strategy["degradeTimeMinutes"], _LONGEST_DEGRADE_MINUTES))
    left = timedelta(minutes=minutes) - (now - inputs.reported_at)
    if left < timedelta(0):
        return Decision(absent("stale", Message("ledger.stale-metric", minutes=minutes)), strategy)
    stale_at = now + min(left, _LONGEST_DEGRADE)
    if not inputs.budgets:
        return Decision(absent("unknown", Message("ledger.no-usage")), strategy, stale_at)

    outcomes: Outcomes = {}
    for resource, name in keys.BATCH.items():
        outcomes[name] = batch_working(resource, inputs.budgets[resource], strategy, inputs.ratio)
    for resource, name in keys.MID.items():
        mid = mid_working(resource, inputs.budgets[resource], strategy, installation.manager.release)
        outcomes[name] = mid or _NO_PREDICTION
    return Decision(outcomes | _switched_off(installation), strategy, stale_at)


def figures_of(outcomes: Outcomes) -> dict[str, int | None]:
    return {name: outcome.result if isinstance(outcome, Working) else None for name, outcome in outcomes.items()}


def _switched_off(installation: Installation) -> dict[str, Absence]:
    if installation.manager_plugins is None:
        return {}
    return {
        name: Absence("plugin-off", Message("ledger.plugin-off", plugin=plugin))
        for plugin, names in (("BatchResource", keys.BATCH), ("MidResource", keys.MID))
        if not installation.manager_runs(plugin)
        for name in names.values()
    }
