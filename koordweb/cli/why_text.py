"""The answer of `koordweb why` for people: on one screen, or as the text of a ticket."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from rich.console import Console, RenderableType

from koordweb.cli.terminal import Command, Line
from koordweb.cli.why_answer import Answer, Group, is_single
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.explain.quota_report import QuotaReport
from koordweb.kube.messages import Amount, Message
from koordweb.wording import say
from koordweb.wording.digest import SOME_DUMP, about_nodes, is_held_by_quota, node_groups, plan_command
from koordweb.wording.markdown import as_markdown, blocker_text, escaped, in_the_way

_MOST_NODES, _MOST_REMEDIES, _MOST_GROUPS = 3, 3, 4
_STYLES = {"blocked": "bold red", "unknown": "bold yellow", "fits": "bold green"}
_OLD = timedelta(minutes=2)


def print_text(answer: Answer, source: Sequence[str]) -> None:
    """`source` are the words that name the dump or the cluster. A server has none."""
    console = Console(markup=False, emoji=False, highlight=False)
    for line in _lines(answer, source or SOME_DUMP):
        console.print(line, crop=False)


def print_markdown(answer: Answer) -> None:
    """For each group, what its example's page gives."""
    parts = [] if answer.groups and is_single(answer.object) else [escaped(answer.summary)]
    parts += (as_markdown(own.explanation, answer.cluster, own.url, answer.as_of) for own in answer.groups)
    parts += (escaped(Message("why.incomplete", text=text)) for text in answer.incomplete)
    print("\n\n".join(parts))


def _lines(answer: Answer, source: Sequence[str]) -> Iterator[RenderableType]:
    yield Line(answer.summary, "bold")
    assumptions = list(answer.assumptions)
    if answer.groups:
        first, *others = answer.groups
        assumptions += first.explanation.assumptions
        if not is_single(answer.object):
            yield from ("", _example(first))
        yield from _cause(first.explanation)
        yield from _nodes(first.explanation)
        yield from _remedies(first.explanation, source)
        if others:
            yield from ("", Line(Message("why.others"), "bold"))
        for group in others[: _MOST_GROUPS - 1]:
            yield from (_example(group, indent=2), Line(group.explanation.headline, indent=4))
        if more := answer.waiting - sum(group.count for group in answer.groups[:_MOST_GROUPS]):
            yield Line(Message("why.more-pods", count=more), "dim", indent=2)
        yield ""
    yield from (Line(Message("why.incomplete", text=text), "yellow") for text in answer.incomplete)
    yield from (Line(Message("why.assumed", text=text), "dim") for text in dict.fromkeys(map(say, assumptions)))
    yield Line(_origin(answer), "dim")


def _example(group: Group, indent: int = 0) -> Line:
    code = "why.example" if group.count > 1 else "why.only-example"
    return Line(Message(code, count=group.count, name=group.explanation.name), "bold", indent)


def _cause(explanation: Explanation) -> Iterator[RenderableType]:
    verdict = explanation.verdict
    yield Line(Message(f"why.{verdict}", headline=explanation.headline), _STYLES[verdict])
    details: list[Message | str] = [
        Message("why.next", text=blocker_text(blocker)) for blocker in explanation.rejections[1:]
    ]
    details += _quotas(explanation.quota) if explanation.quota and is_held_by_quota(explanation) else ()
    details += explanation.choice.summary if explanation.choice else ()
    details += (Message("why.unchecked", text=text) for text in explanation.unchecked)
    details += [Message("why.preemption", text=explanation.preemption.detail)] if explanation.preemption else []
    if (recorded := explanation.recorded) and not recorded.agrees:
        details.append(Message("why.last-wrote", text=recorded.message))
    yield from (Line(text, indent=2) for text in details)


def _quotas(report: QuotaReport) -> Iterator[Message]:
    for level in report.levels:
        used = [Amount(name, line.used) for name, line in level.resources.items()]
        limit = [Amount(name, getattr(line, report.limited_by)) for name, line in level.resources.items()]
        if report.limited_by == "runtime":
            yield Message("why.quota", name=level.name, used=used, runtime=limit)
        else:
            yield Message("why.quota-max", name=level.name, used=used, max=limit)


def _nodes(explanation: Explanation) -> Iterator[RenderableType]:
    if explanation.verdict == "fits":
        return
    if not (groups := [group for group in node_groups(explanation) if group.nearest.blockers]):
        yield from [Line(sentence, indent=2)] if (sentence := about_nodes(explanation)) else []
        return
    yield from ("", Line(Message("why.nearest", total=explanation.total_nodes), "bold"))
    for group in groups[:_MOST_NODES]:
        blockers = in_the_way(group.nearest)
        code = "why.node-and-alike" if group.count > 1 else "why.node"
        yield Line(Message(code, name=group.nearest.name, count=group.count - 1, blockers=blockers), indent=2)


def _remedies(explanation: Explanation, source: Sequence[str]) -> Iterator[RenderableType]:
    if (plan := plan_command(explanation, source)) or explanation.remedies or explanation.suggestions:
        yield from ("", Line(Message("why.fixes"), "bold"))
    yield from (Line(Message("why.plan"), indent=2), Command(plan)) if plan else ()
    remedies = explanation.remedies[:_MOST_REMEDIES]
    for number, remedy in enumerate(remedies, 1):
        remarks = [remark for remark in (remedy.cost, remedy.note) if say(remark)]
        yield Line(
            Message("why.remedy", number=number, text=remedy.text, opens=remedy.opens, remarks=remarks), indent=2
        )
        yield from map(Command, remedy.commands)
    suggestions = explanation.suggestions[: _MOST_REMEDIES - len(remedies)]
    yield from (Line(Message("why.or", text=text) if remedies else text, indent=2) for text in suggestions)
    if more := len(explanation.remedies) + len(explanation.suggestions) - len(remedies) - len(suggestions):
        yield Line(Message("why.more-remedies", count=more), "dim", indent=2)
    if explanation.remedies_stopped_early:
        yield Line(Message("why.out-of-time"), "dim", indent=2)


def _origin(answer: Answer) -> Message:
    if answer.as_of is None:
        return Message("why.from", cluster=answer.cluster)
    age = datetime.now(UTC) - answer.as_of
    code = "why.as-of-long-ago" if age > _OLD else "why.as-of"
    return Message(code, cluster=answer.cluster, time=answer.as_of, age=age)
