"""A plan in the terminal."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import Console, RenderableType

from koordweb.cli.terminal import Line
from koordweb.engine.plans.plan import Obstacle, Plan
from koordweb.kube.messages import Message
from koordweb.kube.units import printable
from koordweb.language import gettext as _
from koordweb.language import gettext_noop
from koordweb.wording import say

_MOST_OBSTACLES, _MOST_NODES = 10, 3
_BOUNDS = {
    "start": gettext_noop("No plan has fewer moves than {bound}."),
    "remove": gettext_noop("No plan empties more nodes than {bound}."),
    "add": gettext_noop("No plan adds fewer nodes than {bound}."),
}


def print_plan(
    plan: Plan, assumptions: Sequence[Message | str], cautions: Sequence[Message], scripts: Mapping[str, str | None]
) -> None:
    """`scripts` are by title. They are neither wrapped nor indented, so that they can be copied."""
    console = Console(markup=False, emoji=False, highlight=False)
    for line in (*_lines(plan, assumptions), *_section(_("What can go wrong"), cautions)):
        console.print(line, crop=False)
    for title, text in scripts.items():
        if text:
            console.print()
            console.print(Line(_("{title}, save this to a file and run it with sh:").format(title=title), "bold"))
            print(*map(printable, text.split("\n")), sep="\n", end="")


def _lines(plan: Plan, assumptions: Sequence[Message | str]) -> Iterator[RenderableType]:
    yield Line(plan.headline, "bold green" if plan.found else "bold red")
    if plan.bound:
        yield Line(
            _("No plan does better.") if plan.bound == plan.count else _(_BOUNDS[plan.goal]).format(bound=plan.bound)
        )
    if plan.stopped_early and plan.found:
        yield Line(_("The search was stopped, and this is its best so far."), "yellow")
    yield from _section(
        _("Add"), [_("{node}, like {like}").format(node=node.name, like=node.like) for node in plan.add]
    )
    yield from _section(
        _("Move"),
        [
            _("{pod}: from {source} to {to}").format(pod=f"{m.namespace}/{m.name}", source=m.source, to=m.to)
            for m in plan.moves
        ],
    )
    yield from _section(
        _("Place"),
        [_("{pod}: on {node}").format(pod=f"{p.namespace or p.kind}/{p.name}", node=p.to) for p in plan.placements],
    )
    yield from _section(_("Remove"), plan.remove)
    yield from _section(_("In the way"), list(map(_obstacle, plan.obstacles)), _MOST_OBSTACLES)
    yield from _section(_("Not checked"), plan.unchecked)
    yield from _section(_("Assumed"), assumptions)


def _obstacle(obstacle: Obstacle) -> str:
    more = len(obstacle.nodes[_MOST_NODES:])
    listed = ", ".join(obstacle.nodes[:_MOST_NODES])
    nodes = _("{listed} and {more} more").format(listed=listed, more=more) if more else listed
    return f"{nodes}: {say(obstacle.reason)}" if nodes else say(obstacle.reason)


def _section(title: str, rows: Sequence[Message | str], most: int | None = None) -> Iterator[RenderableType]:
    if rows:
        yield from ("", Line(_("{subject}: {text}").format(subject=title, text=len(rows)), "bold"))
        yield from (Line(row, indent=2) for row in rows[:most])
    if most and len(rows) > most:
        yield Line(_("and {count} more, which -o json lists").format(count=len(rows) - most), "dim", indent=2)
