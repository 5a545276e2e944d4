"""The report that `koordweb analyze` prints for people."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.text import Text

from koordweb.engine.explain.causes import CAUSES
from koordweb.engine.explain.explanations import Blocker, Explanation, NodeVerdict
from koordweb.engine.explain.pending import agreement, unreadable_waiting
from koordweb.engine.explain.quota_report import QuotaReport
from koordweb.engine.findings import unchecked
from koordweb.engine.framework.outcomes import Shortfall
from koordweb.engine.reports.findings import Finding
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.messages import Message
from koordweb.kube.units import humanize, humanize_span, plain_name, printable
from koordweb.wording import say

_MOST_NAMES, MOST_NODES, _MOST_FINDINGS = 4, 3, 10
_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold cyan"}
_STYLES = {"blocked": "bold red", "unknown": "bold yellow", "fits": "bold green"}


def print_report(
    cluster: ClusterState,
    pending: list[Explanation],
    assumptions: Sequence[Message | str],
    findings: list[Finding],
    missing: Sequence[str],
    namespace: str = "",
) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    now, nodes = cluster.now, _counted(len(cluster.ledgers), "node")
    scope = f"in {namespace}, " if namespace else ""
    console.print(Line(f"{nodes} at {now:%Y-%m-%d %H:%M:%S %Z}; {scope}{_tally(cluster, pending, namespace)}", "bold"))
    for gap in missing:
        console.print(Line(f"Incomplete: {say(gap)}", "yellow"))
    for down in (finding for finding in findings if finding.code == "component-down"):
        console.print(Line(down.evidence, _SEVERITY_STYLES[down.severity]))
    for assumption in dict.fromkeys(map(say, (*assumptions, *(text for e in pending for text in e.assumptions)))):
        console.print(Line(f"Assumed: {assumption}", "dim"))
    if (share := agreement(pending)).compared:
        console.print(Line(f"{share.agreeing} of {share.compared} recorded scheduler messages agree with koordweb."))

    by_cause: dict[tuple[str, str | None], list[Explanation]] = defaultdict(list)
    for explanation in pending:
        by_cause[explanation.verdict, explanation.cause].append(explanation)
    ranked = sorted(by_cause.items(), key=lambda item: (list(_STYLES).index(item[0][0]), -len(item[1])))
    for (verdict, cause), group in ranked:
        title = f"{verdict.capitalize()}: {say(CAUSES[cause])} ({cause})" if cause else "Fits now"
        console.print()
        console.print(Line(f"{title}, {len(group)} pending", _STYLES[verdict]))
        for line in entries(group, now):
            console.print(line, crop=False)
    for line in _findings(findings, unchecked(cluster)):
        console.print(line, crop=False)


def _tally(cluster: ClusterState, pending: list[Explanation], namespace: str) -> str:
    counts = (f"{sum(e.verdict == verdict for e in pending)} {verdict}" for verdict in _STYLES)
    parts = [f"{len(pending)} pending: {', '.join(counts)}"] if pending else []
    if unreadable := sum(namespace in ("", bad.namespace) for bad in unreadable_waiting(cluster)):
        parts.append(f"{unreadable}{' more' * bool(pending)} that may be pending could not be read")
    if "Pod" in cluster.installation.unread:
        parts.append("more may be pending" if parts else "what is pending is unknown")
    return "; ".join(parts) or "nothing pending"


def _findings(findings: list[Finding], gaps: Sequence[Message | str]) -> Iterator[RenderableType]:
    """`findings` come worst first, with those of one code together."""
    counts = Counter(finding.severity for finding in findings)
    tally = ", ".join(f"{count} {severity}" for severity, count in counts.items())
    yield ""
    yield Line(f"{_counted(len(findings), 'finding')}: {tally}" if findings else "No findings", "bold")
    yield from (Line(note, "dim") for note in gaps)
    for code, run in groupby(findings, lambda finding: finding.code):
        first, *_ = group = list(run)
        yield ""
        yield Line(
            f"{first.severity.capitalize()}: {say(first.title)} ({code}), {len(group)} found",
            _SEVERITY_STYLES[first.severity],
        )
        for finding in group[:_MOST_FINDINGS]:
            name = f"{finding.namespace}/{finding.name}" if finding.namespace else finding.name
            yield Line(f"{finding.kind} {name}", "bold", indent=2)
            yield Line(finding.evidence, indent=4)
            yield Line(f"Fix: {say(finding.advice)}", indent=4)
            yield from map(Command, finding.commands)
        if len(group) > _MOST_FINDINGS:
            yield Line(f"and {len(group) - _MOST_FINDINGS} more, which -o json lists", "dim", indent=2)


def entry_of(explanation: Explanation) -> Hashable:
    """Pods with the same answer, such as a gang's, share one entry."""
    message = None if explanation.gang else explanation.message
    return explanation.verdict, explanation.cause, say(explanation.headline), message


def entries(explanations: list[Explanation], now: datetime) -> Iterator[RenderableType]:
    alike: dict[Hashable, list[Explanation]] = defaultdict(list)
    for explanation in explanations:
        alike[entry_of(explanation)].append(explanation)
    for same in alike.values():
        names = [f"{e.namespace}/{e.name}" if e.namespace else f"{e.kind} {e.name}" for e in same[:_MOST_NAMES]]
        more = f" and {len(same) - len(names)} more" if len(same) > len(names) else ""
        yield Line(", ".join(names) + more, "bold", indent=2)
        yield Line(same[0].headline, indent=4)
        yield from (Line(text, "dim", indent=4) for text in _details(same[0], now))
        yield from _remedies(same[0])


def _remedies(explanation: Explanation) -> Iterator[RenderableType]:
    for remedy in explanation.remedies:
        parts = remedy.text, f"It then fits on {_counted(remedy.opens, 'node')}.", remedy.cost, remedy.note
        yield Line(f"Fix: {' '.join(say(part) for part in parts if part)}", indent=4)
        yield from (Command(command) for command in remedy.commands)
    yield from (Line(f"Or: {say(text)}", indent=4) for text in explanation.suggestions)
    if explanation.remedies_stopped_early:
        yield Line("The search for remedies ran out of time.", "dim", indent=4)


def _details(explanation: Explanation, now: datetime) -> Iterator[str]:
    if explanation.verdict == "blocked":
        yield from (_blocker(rejection) for rejection in explanation.rejections)
        yield from (_node(node) for node in explanation.nodes[:MOST_NODES] if node.blockers)
        if explanation.quota and explanation.cause in ("quota-exceeded", "quota-min-exceeded"):
            yield from _quota(explanation.quota)
    if explanation.choice:
        yield " ".join(map(say, explanation.choice.summary))
    yield from (f"Not checked: {say(text)}" for text in explanation.unchecked)
    if explanation.preemption:
        yield f"Preemption: {say(explanation.preemption.detail)}"
    if explanation.message:
        yield f"The scheduler would say: {explanation.message}"
    if found := explanation.recorded:
        age = f" {humanize_span(now - found.at)} ago" if found.at else ""
        outcome = {True: "agrees", False: "differs", None: "not comparable"}[found.agrees]
        yield f"The scheduler said{age} ({outcome}): {found.message}"


def _node(node: NodeVerdict) -> str:
    return f"{node.name}: {'; '.join(map(_blocker, node.blockers))}"


def _blocker(blocker: Blocker) -> str:
    particulars = [*map(_amount, blocker.amounts), *map(say, blocker.facts)]
    reason = CAUSES[blocker.code] if blocker.amounts and blocker.stage != "Filter" else blocker.reason
    return say(reason) + (f" ({'; '.join(particulars)})" if particulars else "")


def _amount(amount: Shortfall) -> str:
    asked, free, short = (humanize(amount.resource, value) for value in (amount.asked, amount.free, amount.short))
    return f"{plain_name(amount.resource)}: asked {asked}, free {free}, short {short}"


def _quota(report: QuotaReport) -> Iterator[str]:
    for level in report.levels:
        for resource, line in level.resources.items():
            names = ("pool", "min", "guaranteed", "max", "demand", "runtime", "used")
            figures = ", ".join(f"{name} {humanize(resource, getattr(line, name))}" for name in names)
            yield f"Quota {level.name}, {resource}: {figures}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


@dataclass(frozen=True)
class Line:
    text: Message | str
    style: str = ""
    indent: int = 0

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        width = max(options.max_width - self.indent, 20)
        for row in Text(printable(say(self.text)), self.style).wrap(console, width, overflow="fold"):
            row.rstrip()
            row.pad_left(self.indent)
            yield row


@dataclass(frozen=True)
class Command:
    """Never wrapped, so that it can be copied."""

    text: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        yield Segment(f"      {printable(self.text)}\n")
