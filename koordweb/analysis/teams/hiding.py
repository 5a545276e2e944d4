"""Takes other teams out of a report, before any page, file or reply is made of it.

A Reference that the team may not see becomes an amount, wherever it is. Plain text in a message is hidden unless
`plain_text.toml` declares it. The rest of this module is about the few fields that have other teams' words as text.
"""

import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import asdict, replace

from koordweb.analysis.models import PastWait
from koordweb.analysis.teams.scope import Scope
from koordweb.engine.explain.advice import Remedy
from koordweb.engine.explain.causes import CAUSES
from koordweb.engine.explain.explanations import Explanation, GangReport
from koordweb.engine.explain.quota_report import QuotaLevel, QuotaReport
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.gangs import GangEntry
from koordweb.engine.reports.quota_tree import QuotaEntry
from koordweb.engine.whatif.answers import Drain, Loser, Simulation, Trial, VerdictChange
from koordweb.kube.changes import Change
from koordweb.kube.messages import Amount, Message, Reference
from koordweb.wording import say

T = TypeVar("T")

_HIDDEN, _GANG_BLOCKED, _UNKNOWN = Message("team.hidden"), Message("team.gang-blocked"), Message("team.unknown")
_COUNTED = {"Pod": "pods", "ElasticQuota": "quotas", "Reservation": "reservations"}
_REWORDED = {
    "plugins.avoided-by-pods": ("team.avoided-by-pods", "key"),
    "spelling.probably": ("spelling.name", "written"),
}
"""Messages that quote another pod's selector, or guess at a name: what is said instead, and the value that stays."""
PLAIN_TEXT = {
    f"{area}.{name}": frozenset(values.split())
    for area, entries in tomllib.loads((files(__package__) / "plain_text.toml").read_text(encoding="utf-8")).items()
    for name, values in entries.items()
}
"""By a message's code, the values whose text a team may read."""
_IMPERSONAL = frozenset(("kind", "node", "key", "layer", "resource", "resources"))
"""Of those, the ones that stay in a message that is about another team's object."""
_QUOTAS = re.compile(r"(?<=quotaName: )[^,]+|(?<=quotaNameTopo: \[)[^\]]+")
_GANGS = re.compile(r"(?<=gangGroup \[)[^\]]+|(?<=memberGangs \[)[^\]]+|(?<=needs gang )\S+|(?<=gangName: )[^\s,]+")
_RESERVATION_TAINT = re.compile(r"(?<=Reservation\(s\) had untolerated taint )\{[^}]*\}")
_UNREADABLE = re.compile(r"\b([A-Z]\w+) (?:([^\s/]+)/)?(\S+|without a name) could not be read: .*", re.DOTALL)


def shown(value: T, scope: Scope) -> T:
    """A copy of any report, message or text. Verdicts and amounts stay as they are."""
    result: T = _shown(value, scope)
    return result


def _shown(value: Any, scope: Scope) -> Any:
    match value:
        case str():
            return _text(value, scope)
        case Message():
            return _message(value, scope)
        case Reference():
            return _reference(value, scope) if scope.sees(value) else _as_reference(_one(value))
        case Amount():
            return value
        case list() | tuple():
            own, others = _parted(value, scope)
            return [*(_shown(item, scope) for item in own), *map(_as_reference, others)]
        case dict():
            return {key: _shown(item, scope) for key, item in value.items()}
        case Struct():
            value = _struct(value, scope)
            return replace(value, **{name: _shown(part, scope) for name, part in asdict(value).items()})
    return value


def _reference(found: Reference, scope: Scope) -> Reference:
    """A team's quota may stand in somebody else's namespace."""
    return found if found.namespace in scope.namespaces else replace(found, namespace="")


def _as_reference(amount: Message) -> Reference:
    """Where a report has room only for an object, an amount goes as one without a kind."""
    return Reference("", say(amount))


def _one(hidden: Reference) -> Message:
    return Message("team.pods", count=1) if hidden.kind == "Pod" else _HIDDEN


def _parted(items: Sequence[Any], scope: Scope) -> tuple[list[Any], list[Message]]:
    """The items that stay, and how many objects of each kind do not."""
    own, others = [], Counter[str]()
    for item in items:
        if isinstance(item, Reference) and not scope.sees(item):
            others[_COUNTED.get(item.kind, "objects")] += 1
        else:
            own.append(item)
    return own, [Message(f"team.{kind}", count=count) for kind, count in others.items()]


def _message(message: Message, scope: Scope) -> Message:
    code, values = message.code, message.values
    if code in _REWORDED:
        code, kept = _REWORDED[code]
        values = {kept: values[kept]}
    elif code.startswith("report.owner"):
        return Message("team.its-owners")
    elif isinstance(guess := values.get("guess"), Reference) and not scope.sees(guess):
        return Message("finding.create-quota")
    elif code == "shortage.held-by-namespace" and not _parted(cast("list[Any]", values["objects"]), scope)[0]:
        return Message("team.held-by-namespace", amount=values["amount"])
    elif code == "report.quota-adrift":
        values = {"parent": Reference("ElasticQuota", str(values["parent"]))}
    elif isinstance(member := _member(message), Reference) and not scope.sees(member):
        # The rest of the sentence, and the root cause after it, are about that member's own requirements.
        return _GANG_BLOCKED
    plain = PLAIN_TEXT.get(code, frozenset())
    if any(_parted(value if isinstance(value, list | tuple) else [value], scope)[1] for value in values.values()):
        plain &= _IMPERSONAL
    return Message(code, **{name: _value(value, scope, name in plain) for name, value in values.items()})


def _member(headline: Message) -> object:
    """The member of a gang whose reasons a headline gives."""
    if headline.code == "common.paragraph" and (parts := cast("list[Any]", headline.values["parts"])):
        return _member(parts[0]) if isinstance(parts[0], Message) else None
    return headline.values.get("member")


def _value(value: Any, scope: Scope, is_plain: bool) -> Any:
    if isinstance(value, str) and value and not is_plain:
        return say(_HIDDEN)
    if isinstance(value, Reference) and not scope.sees(value):
        return _one(value)
    if isinstance(value, list | tuple) and not isinstance(value, Amount):
        own, others = _parted(value, scope)
        items = [*(_value(item, scope, is_plain) for item in own), *others]
        return items[:1] if items and all(item == Message("team.its-owners") for item in items) else items
    return _shown(value, scope)


def _text(text: str, scope: Scope) -> str:
    """For the scheduler's reasons as koordweb words them, and for what could not be read.

    A name is hidden by its place in the text, never by whether it exists, which would answer a guess.
    """
    if " " not in text:
        return text
    for kind, why in scope.gaps.items():
        text = text.replace(why, say(Message("team.unread", kind=kind))) if why and why in text else text
    if (bad := _UNREADABLE.search(text)) and bad[2] not in scope.namespaces:
        text = text[: bad.start()] + say(Message("team.unreadable", kind=bad[1]))
    text = _RESERVATION_TAINT.sub(lambda _: say(_HIDDEN), text)
    text = _QUOTAS.sub(lambda found: " ".join(_quota(name, scope) for name in found[0].split()), text)
    return _GANGS.sub(lambda found: " ".join(_gang(name, scope) for name in found[0].split()), text)


def _quota(name: str, scope: Scope) -> str:
    return name if name in scope.quotas else say(_HIDDEN)


def _gang(key: str, scope: Scope) -> str:
    return key if scope.owns(key) else say(_HIDDEN)


def _struct(report: Any, scope: Scope) -> Any:
    """The fields that have a name as plain text, or that are wholly about another team's object."""
    match report:
        case Explanation():
            return _explanation(report, scope)
        case GangReport():
            return replace(report, group=[_gang(key, scope) for key in report.group])
        case GangEntry() if report.member and not scope.sees(report.member):
            return replace(report, headline=_GANG_BLOCKED)
        case GangEntry(state="unknown") | VerdictChange(after="unknown") if report.headline:
            # What went unchecked may be that of another team's member, and these do not say whose.
            return replace(report, headline=_UNKNOWN)
        case QuotaReport():
            return replace(report, name=_quota(report.name, scope))
        case QuotaLevel() | QuotaEntry() | Loser(kind="ElasticQuota"):
            home = report.namespace if report.namespace in scope.namespaces else ""
            parent = {"parent": _quota(above, scope)} if (above := getattr(report, "parent", "")) else {}
            return replace(report, name=_quota(report.name, scope), namespace=home, **parent)
        case Finding() if say(shown(report.advice, scope)) != say(report.advice):
            return replace(report, commands=[], fix=report.advice)
        case PastWait():
            # Words that were stored as such cannot be told from names.
            headline = report.headline
            is_text = headline.code in ("common.verbatim", "headline.unknown") or _names_member_as_text(headline)
            title = CAUSES.get(report.cause or "", Message("team.no-headline"))
            return replace(report, headline=title if is_text else headline, summary=None)
        case VerdictChange() if _names_member_as_text(report.headline):
            return replace(report, headline=_GANG_BLOCKED)
        case Trial() if _waits_for_another(report.explanation, scope):
            return replace(report, replicas=replace(report.replicas, limit=None))
        case Drain():
            # A gang that starts again takes the pending members of its whole group along.
            lists = {part: getattr(report, part) for part in ("stranded", "moves", "held")}
            return replace(report, **{part: _own(rows, scope) for part, rows in lists.items()})
        case Simulation():
            return _simulation(report, scope)
    return report


def _own(rows: list[Any], scope: Scope) -> list[Any]:
    return [row for row in rows if row.namespace in scope.namespaces]


def _names_member_as_text(headline: Message) -> bool:
    return isinstance(_member(headline), str)


def _waits_for_another(explanation: Explanation, scope: Scope) -> bool:
    """Whether its reasons may be those of a member of its gang's group that is another team's."""
    if (gang := explanation.gang) is None:
        return False
    if isinstance(member := _member(explanation.headline), Reference):
        return not scope.sees(member)
    if (explanation.verdict == "unknown" or _is_unplanned(explanation)) and not all(map(scope.owns, gang.group)):
        return True
    return gang.blocking_member is not None and not scope.sees(gang.blocking_member)


def _is_unplanned(explanation: Explanation) -> bool:
    """Whether the network has no plan for its gang's group. The figures are then of a member that is not named."""
    gang, has_figures = explanation.gang, explanation.verdict == "blocked" and explanation.cause != "gang-incomplete"
    return has_figures and gang is not None and gang.placed is not None and gang.blocking_member is None


def _explanation(found: Explanation, scope: Scope) -> Explanation:
    if _waits_for_another(found, scope):
        kept = ("kind", "namespace", "name", "created_at", "scheduler", "verdict", "cause", "gang", "recorded")
        fields = {name: getattr(found, name) for name in (*kept, "total_nodes", "fitting_nodes")}
        headline = _GANG_BLOCKED if found.verdict == "blocked" else _UNKNOWN
        if _is_unplanned(found) and _member(found.headline) is None:
            found = type(found)(**fields, headline=found.headline)
        else:
            found = type(found)(**fields, headline=headline, suggestions=[Message("team.ask-their-team")])
    if recorded := found.recorded:
        # The scheduler may have written anything, at any time. What is known to be in it is what koordweb wrote too.
        ours = found.message or ""
        text = ours if recorded.message == ours else say(Message("team.recorded"))
        found = replace(found, recorded=replace(recorded, message=text))
    if not found.remedies and not found.suggestions:
        return found
    url = scope.link_to(Reference("Pod", found.name, found.namespace) if type(found) is Explanation else None)
    pass_on = Message("team.pass-on" if type(found) is Explanation else "team.pass-on-manifest", url=url)
    remedies = [_remedy(remedy, scope, url, pass_on) for remedy in found.remedies]
    suggestions = found.suggestions and [*found.suggestions, Message("team.suggestions", pass_on=pass_on)]
    return replace(found, remedies=remedies, suggestions=suggestions)


def _remedy(remedy: Remedy, scope: Scope, url: str, pass_on: Message) -> Remedy:
    """Changes to the team's own pods and workloads are theirs to make. Quotas and all else are the operator's."""
    if all(own.namespace in scope.namespaces and own.kind != "ElasticQuota" for own in remedy.changes):
        return remedy
    notes = [remedy.note, Message("team.operators", pass_on=pass_on)]
    if len(changes := [own for own in remedy.changes if _may_quote(own, scope)]) < len(remedy.changes):
        if any(own.kind == "Pod" and not _may_quote(own, scope) for own in remedy.changes):
            remedy = replace(remedy, text=Message("team.remedy-of-others"), cost=Message("common.paragraph", parts=[]))
        remedy, notes = replace(remedy, changes=changes, commands=[]), notes[1:]
    return replace(remedy, note=Message("common.paragraph", parts=[n for n in notes if say(n)]), operator_url=url)


def _may_quote(change: Change, scope: Scope) -> bool:
    return change.namespace in scope.namespaces or change.kind == "Node"


def _simulation(answer: Simulation, scope: Scope) -> Simulation:
    pending = answer.pending and _own(answer.pending, scope)
    losers = [own for own in answer.losers if scope.sees(Reference(own.kind, own.name, own.namespace))]
    others = {
        "team.verdicts-change": len(answer.pending or ()) - len(pending or ()),
        "team.quotas-lose": len({own.name for own in answer.losers} - {own.name for own in losers}),
    }
    notes = [*answer.notes, *(Message(code, count=count) for code, count in others.items() if count)]
    return replace(answer, pending=pending, losers=losers, notes=notes)
