"""The answer to "what if", which `koordweb analyze` prints ahead of its report."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.console import Console, RenderableType

from koordweb.cli.terminal import Command, Line, entries
from koordweb.engine.whatif.answers import Drain, Simulation, Trial
from koordweb.kube.units import humanize
from koordweb.wording import say

_MOST_ROWS = 20


def print_answer(answer: Simulation, now: datetime, *, has_changes: bool) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    parts = [_trial(trial, now) for trial in answer.workloads]
    for part in (*parts, _changes(answer, has_changes)):
        lines = list(part)
        for line in lines + [""] * bool(lines):
            console.print(line, crop=False)


def _trial(trial: Trial, now: datetime) -> Iterator[RenderableType]:
    replicas, explanation = trial.replicas, trial.explanation
    fit = "an unknown number" if replicas.fit is None else f"{'' if replicas.exact else 'at least '}{replicas.fit}"
    colour = "green" if replicas.fit == replicas.wanted else "red" if replicas.fit == 0 else "yellow"
    yield Line(f"Tried {trial.kind} {trial.name}: {fit} of {replicas.wanted} would fit", f"bold {colour}")
    if trial.rollout:
        yield Line(trial.rollout.detail, indent=2)
    if replicas.limit:
        yield Line(f"What stops the next one: {say(replicas.limit)}", indent=2)
    yield from (Line(warning, "yellow", indent=2) for warning in trial.warnings)
    yield from entries([explanation], now)
    yield from (Line(f"Assumed: {say(text)}", "dim", indent=4) for text in explanation.assumptions)
    for rewrite in trial.rewrites:
        outcome = "is removed" if rewrite.after is None else f"becomes {rewrite.after}"
        yield Line(f"{rewrite.field} {outcome} ({say(rewrite.by)})", "dim", indent=2)


def _changes(answer: Simulation, has_changes: bool) -> Iterator[RenderableType]:
    refused = [f"{own.kind} {own.name}: {say(own.message)}" for own in answer.refused]
    yield from _rows("Refused, and so left out", refused, "bold red")
    if answer.drain:
        yield from _drain(answer.drain)
    if answer.recreated is not None:
        rows = [
            f"{p.namespace}/{p.name}{f' and {p.pods - 1} like it' * (p.pods > 1)}: {say(p.reason)}"
            for p in answer.recreated
        ]
        yield from _rows("Running pods that the other release would refuse if they were made again", rows, "bold red")
        yield from [] if rows else [Line("The other release would refuse no running pod that is made again.")]
    losers = [
        f"{own.kind} {own.name}: {humanize(own.resource, own.after)} of {own.resource} is left, "
        f"and its pods hold {humanize(own.resource, own.held)}"
        for own in answer.losers
    ]
    yield from _rows("Who loses", losers, "bold red")
    if answer.nodes or has_changes:
        gains = [f"{name} {'+' * (gain > 0)}{humanize(name, gain)}" for name, gain in answer.gained.items() if gain]
        yield Line(f"Nodes that change: {len(answer.nodes)}" + f" ({', '.join(gains)})" * bool(gains), "bold")
    verdicts = [
        f"{own.namespace or own.kind}/{own.name}: {own.before}, then {own.after}"
        + (f"; starts on {own.node}" if own.node else "; others take the room" if own.after == "fits" else "")
        for own in answer.pending or ()
    ]
    yield from _rows("Pending pods whose verdict changes", verdicts)
    if answer.starting:
        yield Line(f"{answer.starting.start} of the {answer.starting.fit} that come to fit would start.", indent=2)
    if answer.config_patch:
        yield Line("To make the colocation change:", "bold")
        yield Command(answer.config_patch.command)
    yield from (Line(note, "dim") for note in answer.notes)


def _drain(drain: Drain) -> Iterator[RenderableType]:
    yield Line(f"{drain.placed} of {drain.evicted} evicted pods find a new place", "bold")
    for title, pods in (("Not evicted", drain.held), ("Left without a place", drain.stranded)):
        yield from _rows(title, [f"{p.namespace}/{p.name} on {p.node}: {say(p.reason)}" for p in pods], "bold red")
    yield from _rows("Moved", [f"{pod.namespace}/{pod.name}: from {pod.node} to {pod.to}" for pod in drain.moves])


def _rows(title: str, rows: Sequence[str], style: str = "bold") -> Iterator[RenderableType]:
    if rows:
        yield Line(f"{title}: {len(rows)}", style)
        yield from (Line(row, indent=2) for row in rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        yield Line(f"and {len(rows) - _MOST_ROWS} more, which -o json lists", "dim", indent=2)
