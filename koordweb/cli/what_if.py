"""The answer to "what if", which `koordweb analyze` prints ahead of its report."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.console import Console, RenderableType

from koordweb.cli.terminal import Command, Line, entries
from koordweb.engine.whatif.answers import Drain, Simulation, Trial
from koordweb.kube.units import humanize
from koordweb.language import gettext as _
from koordweb.wording import say

_MOST_ROWS = 20


def print_answer(answer: Simulation, now: datetime, source: Sequence[str], *, has_changes: bool) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    parts = [_trial(trial, now, source) for trial in answer.workloads]
    for part in (*parts, _changes(answer, has_changes)):
        lines = list(part)
        for line in lines + [""] * bool(lines):
            console.print(line, crop=False)


def _trial(trial: Trial, now: datetime, source: Sequence[str]) -> Iterator[RenderableType]:
    replicas, explanation = trial.replicas, trial.explanation
    if replicas.fit is None:
        text = _("Tried {kind} {name}: an unknown number of {wanted} would fit")
    elif replicas.exact:
        text = _("Tried {kind} {name}: {fit} of {wanted} would fit")
    else:
        text = _("Tried {kind} {name}: at least {fit} of {wanted} would fit")
    colour = "green" if replicas.fit == replicas.wanted else "red" if replicas.fit == 0 else "yellow"
    yield Line(
        text.format(kind=trial.kind, name=trial.name, fit=replicas.fit, wanted=replicas.wanted), f"bold {colour}"
    )
    if trial.rollout:
        yield Line(trial.rollout.detail, indent=2)
    if replicas.limit:
        yield Line(_("What stops the next one: {limit}").format(limit=say(replicas.limit)), indent=2)
    yield from (Line(warning, "yellow", indent=2) for warning in trial.warnings)
    yield from entries([explanation], now, source)
    yield from (Line(_("Assumed: {text}").format(text=say(text)), "dim", indent=4) for text in explanation.assumptions)
    for rewrite in trial.rewrites:
        text = _("{field} is removed ({by})") if rewrite.after is None else _("{field} becomes {after} ({by})")
        yield Line(text.format(field=rewrite.field, after=rewrite.after, by=say(rewrite.by)), "dim", indent=2)


def _changes(answer: Simulation, has_changes: bool) -> Iterator[RenderableType]:
    refused = [f"{own.kind} {own.name}: {say(own.message)}" for own in answer.refused]
    yield from _rows(_("Refused, and so left out"), refused, "bold red")
    if answer.drain:
        yield from _drain(answer.drain)
    if answer.recreated is not None:
        rows = [
            (_("{pod} and {count} like it: {reason}") if p.pods > 1 else _("{pod}: {reason}")).format(
                pod=f"{p.namespace}/{p.name}", count=p.pods - 1, reason=say(p.reason)
            )
            for p in answer.recreated
        ]
        yield from _rows(
            _("Running pods that the other release would refuse if they were made again"), rows, "bold red"
        )
        yield from [] if rows else [Line(_("The other release would refuse no running pod that is made again."))]
    losers = [
        _("{kind} {own}: {after} of {resource} is left, and its pods hold {held}").format(
            kind=own.kind,
            own=own.name,
            after=humanize(own.resource, own.after),
            resource=own.resource,
            held=humanize(own.resource, own.held),
        )
        for own in answer.losers
    ]
    yield from _rows(_("Who loses"), losers, "bold red")
    if answer.nodes or has_changes:
        gains = [f"{name} {'+' * (gain > 0)}{humanize(name, gain)}" for name, gain in answer.gained.items() if gain]
        yield Line(
            _("Nodes that change: {count}").format(count=len(answer.nodes)) + f" ({', '.join(gains)})" * bool(gains),
            "bold",
        )
    verdicts = []
    for own in answer.pending or ():
        if own.node:
            text = _("{pod}: {before}, then {after}; starts on {node}")
        elif own.after == "fits":
            text = _("{pod}: {before}, then {after}; others take the room")
        else:
            text = _("{pod}: {before}, then {after}")
        pod = f"{own.namespace or own.kind}/{own.name}"
        verdicts.append(text.format(pod=pod, before=_(own.before), after=_(own.after), node=own.node))
    yield from _rows(_("Pending pods whose verdict changes"), verdicts)
    if answer.starting:
        yield Line(
            _("{start} of the {fit} that come to fit would start.").format(
                start=answer.starting.start, fit=answer.starting.fit
            ),
            indent=2,
        )
    if answer.config_patch:
        yield Line(_("To make the colocation change:"), "bold")
        yield Command(answer.config_patch.command)
    yield from (Line(note, "dim") for note in answer.notes)


def _drain(drain: Drain) -> Iterator[RenderableType]:
    yield Line(
        _("{placed} of {evicted} evicted pods find a new place").format(placed=drain.placed, evicted=drain.evicted),
        "bold",
    )
    for title, pods in ((_("Not evicted"), drain.held), (_("Left without a place"), drain.stranded)):
        yield from _rows(
            title,
            [
                _("{namespace}/{p} on {node}: {reason}").format(
                    namespace=p.namespace, p=p.name, node=p.node, reason=say(p.reason)
                )
                for p in pods
            ],
            "bold red",
        )
    yield from _rows(
        _("Moved"),
        [
            _("{pod}: from {source} to {to}").format(pod=f"{pod.namespace}/{pod.name}", source=pod.node, to=pod.to)
            for pod in drain.moves
        ],
    )


def _rows(title: str, rows: Sequence[str], style: str = "bold") -> Iterator[RenderableType]:
    if rows:
        yield Line(_("{subject}: {text}").format(subject=title, text=len(rows)), style)
        yield from (Line(row, indent=2) for row in rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        yield Line(_("and {count} more, which -o json lists").format(count=len(rows) - _MOST_ROWS), "dim", indent=2)
