"""The report that `koordweb analyze` prints for people."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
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
from koordweb.language import gettext as _
from koordweb.language import gettext_noop, ngettext
from koordweb.wording import say
from koordweb.wording.digest import distinct_blockers, plan_command

_MOST_NAMES, MOST_NODES, _MOST_FINDINGS = 4, 3, 10
_SEVERITY_STYLES = {
    gettext_noop("error"): "bold red",
    gettext_noop("warning"): "bold yellow",
    gettext_noop("info"): "bold cyan",
}
_STYLES = {"blocked": "bold red", "unknown": "bold yellow", "fits": "bold green"}


def print_report(
    cluster: ClusterState,
    pending: list[Explanation],
    assumptions: Sequence[Message | str],
    findings: list[Finding],
    missing: Sequence[str],
    namespace: str,
    source: Sequence[str],
) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    now, count, tally = cluster.now, len(cluster.ledgers), _tally(cluster, pending, namespace)
    scoped = _("in {namespace}, {tally}").format(namespace=namespace, tally=tally) if namespace else tally
    heading = ngettext("{count} node at {now}; {tally}", "{count} nodes at {now}; {tally}", count)
    console.print(Line(heading.format(count=count, now=f"{now:%Y-%m-%d %H:%M:%S %Z}", tally=scoped), "bold"))
    for gap in missing:
        console.print(Line(_("Incomplete: {gap}").format(gap=say(gap)), "yellow"))
    for down in (finding for finding in findings if finding.code == "component-down"):
        console.print(Line(down.evidence, _SEVERITY_STYLES[down.severity]))
    for assumption in dict.fromkeys(map(say, (*assumptions, *(text for e in pending for text in e.assumptions)))):
        console.print(Line(_("Assumed: {assumption}").format(assumption=assumption), "dim"))
    if (share := agreement(pending)).compared:
        console.print(
            Line(
                _("{agreeing} of {compared} recorded scheduler messages agree with koordweb.").format(
                    agreeing=share.agreeing, compared=share.compared
                )
            )
        )

    by_cause: dict[tuple[str, str | None], list[Explanation]] = defaultdict(list)
    for explanation in pending:
        by_cause[explanation.verdict, explanation.cause].append(explanation)
    ranked = sorted(by_cause.items(), key=lambda item: (list(_STYLES).index(item[0][0]), -len(item[1])))
    for (verdict, cause), group in ranked:
        title = _titled(verdict, CAUSES[cause], cause) if cause else _("Fits now")
        console.print()
        console.print(Line(_("{title}, {count} pending").format(title=title, count=len(group)), _STYLES[verdict]))
        for line in entries(group, now, source):
            console.print(line, crop=False)
    for line in _findings(findings, unchecked(cluster)):
        console.print(line, crop=False)


def _titled(level: str, title: Message | str, code: str) -> str:
    return _("{level}: {title} ({code})").format(level=_(level).capitalize(), title=say(title), code=code)


def _tally(cluster: ClusterState, pending: list[Explanation], namespace: str) -> str:
    counts = _counts({verdict: sum(e.verdict == verdict for e in pending) for verdict in _STYLES})
    parts = [_("{count} pending: {counts}").format(count=len(pending), counts=counts)] if pending else []
    if unreadable := sum(namespace in ("", bad.namespace) for bad in unreadable_waiting(cluster)):
        parts.append(
            _("{unreadable} more that may be pending could not be read").format(unreadable=unreadable)
            if pending
            else _("{unreadable} that may be pending could not be read").format(unreadable=unreadable)
        )
    if "Pod" in cluster.installation.unread:
        parts.append(_("more may be pending") if parts else _("what is pending is unknown"))
    return _("; ").join(parts) or _("nothing pending")


def _findings(findings: list[Finding], gaps: Sequence[Message | str]) -> Iterator[RenderableType]:
    """`findings` come worst first, with those of one code together."""
    tally = _counts(Counter(finding.severity for finding in findings))
    heading = ngettext("{count} finding: {tally}", "{count} findings: {tally}", len(findings))
    yield ""
    yield Line(heading.format(count=len(findings), tally=tally) if findings else _("No findings"), "bold")
    yield from (Line(note, "dim") for note in gaps)
    for code, run in groupby(findings, lambda finding: finding.code):
        group = list(run)
        severity = group[0].severity
        title = _titled(severity, group[0].title, code)
        yield ""
        yield Line(_("{title}, {count} found").format(title=title, count=len(group)), _SEVERITY_STYLES[severity])
        for finding in group[:_MOST_FINDINGS]:
            name = f"{finding.namespace}/{finding.name}" if finding.namespace else finding.name
            yield Line(f"{finding.kind} {name}", "bold", indent=2)
            yield Line(finding.evidence, indent=4)
            yield Line(_("Fix: {advice}").format(advice=say(finding.advice)), indent=4)
            yield from map(Command, finding.commands)
        if len(group) > _MOST_FINDINGS:
            yield Line(
                _("and {count} more, which -o json lists").format(count=len(group) - _MOST_FINDINGS), "dim", indent=2
            )


def entry_of(explanation: Explanation) -> Hashable:
    """Pods with the same answer, such as a gang's, share one entry."""
    message = None if explanation.gang else explanation.message
    return explanation.verdict, explanation.cause, say(explanation.headline), message


def entries(explanations: list[Explanation], now: datetime, source: Sequence[str]) -> Iterator[RenderableType]:
    """`source` is as for `plan_command`."""
    alike: dict[Hashable, list[Explanation]] = defaultdict(list)
    for explanation in explanations:
        alike[entry_of(explanation)].append(explanation)
    for same in alike.values():
        names = [f"{e.namespace}/{e.name}" if e.namespace else f"{e.kind} {e.name}" for e in same[:_MOST_NAMES]]
        listed, more = ", ".join(names), len(same) - len(names)
        yield Line(_("{listed} and {more} more").format(listed=listed, more=more) if more else listed, "bold", indent=2)
        yield Line(same[0].headline, indent=4)
        yield from (Line(text, "dim", indent=4) for text in _details(same[0], now))
        if command := plan_command(same[0], source):
            yield from (Line(Message("why.plan"), indent=4), Command(command))
        yield from _remedies(same[0])


def _remedies(explanation: Explanation) -> Iterator[RenderableType]:
    for remedy in explanation.remedies:
        opens = ngettext("It then fits on {count} node.", "It then fits on {count} nodes.", remedy.opens)
        parts = remedy.text, opens.format(count=remedy.opens), remedy.cost, remedy.note
        advice = " ".join(say(part) for part in parts if part)
        yield Line(_("Fix: {advice}").format(advice=advice), indent=4)
        yield from (Command(command) for command in remedy.commands)
    for at, text in enumerate(map(say, explanation.suggestions)):
        yield Line(_("Or: {text}").format(text=text) if at or explanation.remedies else text, indent=4)
    if explanation.remedies_stopped_early:
        yield Line(_("The search for remedies ran out of time."), "dim", indent=4)


def _details(explanation: Explanation, now: datetime) -> Iterator[str]:
    if explanation.verdict == "blocked":
        yield from (text for text in map(_blocker, explanation.rejections) if text != say(explanation.headline))
        yield from (_node(node) for node in explanation.nodes[:MOST_NODES] if node.blockers)
        if explanation.quota and explanation.cause in ("quota-exceeded", "quota-min-exceeded"):
            yield from _quota(explanation.quota)
    if explanation.choice:
        yield " ".join(map(say, explanation.choice.summary))
    yield from (_("Not checked: {text}").format(text=say(text)) for text in explanation.unchecked)
    if explanation.preemption:
        yield _("Preemption: {detail}").format(detail=say(explanation.preemption.detail))
    if explanation.message:
        yield _("The scheduler would say: {message}").format(message=explanation.message)
    if found := explanation.recorded:
        outcome = {True: _("agrees"), False: _("differs"), None: _("not comparable")}[found.agrees]
        if found.at:
            age = humanize_span(now - found.at)
            yield _("The scheduler said {age} ago ({outcome}): {message}").format(
                age=age, outcome=outcome, message=found.message
            )
        else:
            yield _("The scheduler said ({outcome}): {message}").format(outcome=outcome, message=found.message)


def _node(node: NodeVerdict) -> str:
    return f"{node.name}: {'; '.join(map(_blocker, distinct_blockers(node)))}"


def _blocker(blocker: Blocker) -> str:
    particulars = [*dict.fromkeys(map(_amount, blocker.amounts)), *map(say, blocker.facts)]
    reason = CAUSES[blocker.code] if blocker.amounts and blocker.stage != "Filter" else blocker.reason
    return say(reason) + (f" ({'; '.join(particulars)})" if particulars else "")


def _amount(amount: Shortfall) -> str:
    asked, free, short = (humanize(amount.resource, value) for value in (amount.asked, amount.free, amount.short))
    return _("{resource}: asked {asked}, free {free}, short {short}").format(
        resource=plain_name(amount.resource), asked=asked, free=free, short=short
    )


def _quota(report: QuotaReport) -> Iterator[str]:
    for level in report.levels:
        for resource, line in level.resources.items():
            names = ("pool", "min", "guaranteed", "max", "demand", "runtime", "used")
            figures = {name: humanize(resource, getattr(line, name)) for name in names}
            text = _(
                "Quota {name}, {resource}: pool {pool}, min {min}, guaranteed {guaranteed}, max {max}, "
                "demand {demand}, runtime {runtime}, used {used}"
            )
            yield text.format(name=level.name, resource=resource, **figures)


def _counts(by_word: Mapping[str, int]) -> str:
    return _(", ").join(_("{count} {word}").format(count=count, word=_(word)) for word, count in by_word.items())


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
