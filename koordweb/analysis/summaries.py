"""Results gathered for a glance: pending pods in groups, findings by code, search hits and the heat map."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec
from django.db.models import Case, Count, F, Min, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Concat

from koordweb.analysis.models import PendingResult
from koordweb.analysis.results import Missing, Results
from koordweb.engine.explain.causes import CAUSES
from koordweb.engine.explain.matches import Match
from koordweb.engine.explain.pending import waiting
from koordweb.engine.explain.why_not import why_not
from koordweb.engine.state.gangs import gang_named
from koordweb.inventory.mirror import chunked
from koordweb.kube.kinds import KINDS
from koordweb.kube.messages import Message, Reference, verbatim
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation
from koordweb.language import gettext as _

_KINDS = (*KINDS, "Gang", "Quota", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob")
_LEADING_KIND = re.compile(rf"(?:[a-z]+ +|(?:{'|'.join(_KINDS)})s?(?:\.[a-z0-9.]+)?/)(?=.)", re.IGNORECASE)
SEARCHED = ("Node", "Pod", "Reservation", "ElasticQuota")
MOST_HITS = 25
MOST_MATCHES = 20
_MOST_NAMED = 5
_OWN_NAME = Concat("kind", Value(" "), "name", output_field=TextField())
GROUPINGS = {
    "cause": F("equivalence__cause"),
    # A gang is one entry, whatever workloads its members come from.
    "workload": Case(
        When(gang__gt="", then=Concat(Value("Gang "), "gang", output_field=TextField())),
        When(workload__gt="", then=F("workload")),
        default=_OWN_NAME,
    ),
    "gang": F("gang"),
}


class PendingGroup(msgspec.Struct):
    key: str
    title: Message
    namespace: str | None
    """Null for a cause, which spans namespaces."""
    verdict: str
    cause: str | None
    count: int
    oldest: datetime | None
    example: Reference
    headline: Message
    """The example's."""


class Hit(msgspec.Struct):
    kind: str
    namespace: str
    name: str
    detail: str


def pending_groups(pending: QuerySet[PendingResult], by: str) -> QuerySet[Any]:
    """Pods before Reservations, and largest first. Members of one group have one kind, verdict and cause."""
    columns = ("group", "kind", "verdict", "cause", *(() if by == "cause" else ("namespace",)))
    rows = pending.exclude(gang="") if by == "gang" else pending
    counted = rows.annotate(group=GROUPINGS[by], verdict=F("equivalence__verdict"), cause=F("equivalence__cause"))
    figures = {"count": Count("pk"), "oldest": Min("created_at"), "example": Min("key")}
    return counted.values(*columns).annotate(**figures).order_by("kind", "-count", "example")


def describe_groups(results: Results, groups: Iterable[dict[str, Any]], by: str) -> list[PendingGroup]:
    chunks = chunked(group["example"] for group in groups)
    examples = {row.key: row for keys in chunks for row in results.pending().filter(key__in=keys)}
    return [
        PendingGroup(
            key=group["group"],
            title=CAUSES.get(group["group"], Message("headline.fits-now"))
            if by == "cause"
            else verbatim(group["group"]),
            namespace=group.get("namespace"),
            verdict=group["verdict"],
            cause=group["cause"] or None,
            count=group["count"],
            oldest=group["oldest"],
            example=Reference(example.kind, example.name, example.namespace),
            headline=example.equivalence.explanation.headline,
        )
        for group in groups
        if (example := examples.get(group["example"]))
    ]


def held_by_quotas(results: Results) -> dict[str, list[Any]]:
    """By quota, each `cause` by which it holds pods back, with its `count`."""
    held = results.pending().filter(equivalence__cause__startswith="quota-").order_by()
    counted = held.values("quota", cause=F("equivalence__cause")).annotate(count=Count("pk"))
    found = defaultdict(list)
    for row in counted.order_by("quota", "cause"):
        found[row["quota"]].append(row)
    return dict(found)


def finding_groups(results: Results) -> list[Any]:
    """Each `code` and `severity`, with its `count`."""
    counted = results.findings().order_by("rank", "code").values("code", "severity").annotate(count=Count("pk"))
    return list(counted.values_list("code", "severity", "count", named=True))


def without_kind(text: str) -> str:
    """A name without the kind that kubectl or a page puts before it, as in `node/a` and `Gang ml/train`."""
    return text[kind.end() :] if (kind := _LEADING_KIND.match(text)) else text


def named(rows: QuerySet[Any], kind: str, text: str) -> str:
    """The key that a text stands for: a whole name or else, as in Search, a part of only one. Failing that, itself."""
    keys, name = rows.values_list("key", flat=True), without_kind(text)
    whole = Q(key__in=(text, name, f"default/{name}"))
    for test in (whole, Q(key__iexact=name) | Q(key__iendswith=f"/{name}"), Q(key__icontains=name)):
        found = list(keys.filter(test)[: _MOST_NAMED + 1])
        if len(found) > 1:
            names = _(" or ").join(found[:_MOST_NAMED])
            if len(found) > _MOST_NAMED:
                raise Missing(
                    _("{text} may be the {kind} {names}, and more. Give the whole name.").format(
                        text=text, kind=kind, names=names
                    )
                )
            raise Missing(
                _("{text} may be the {kind} {names}. Give the whole name.").format(text=text, kind=kind, names=names)
            )
        if found:
            return str(found[0])
    return name


def gang_members(results: Results, key: str) -> list[tuple[str, str | None]]:
    """Each member's `namespace/name` and node."""
    state = results.state()
    placed = ((pod, ledger.name) for ledger in state.ledgers for pod in ledger.pods)
    bound = [(f"{pod.namespace}/{pod.name}", node) for pod, node in placed if pod.gang and pod.gang.gang == key]
    return sorted([*bound, *((f"{pod.namespace}/{pod.name}", None) for pod in gang_named(state, key).unbound)])


def search(results: Results, text: str, most: int | None) -> list[Hit]:
    """Up to about `most` of each kind, with exact names first."""
    if not text:
        return []
    # A namespace may be named like a kind.
    if (name := without_kind(text)) != text and not results.pods().filter(key__startswith=text).exists():
        text = name

    def found(rows: QuerySet[Any], *columns: str) -> list[Any]:
        # Keys alone can be searched in their index.
        similar = rows.filter(key__icontains=text).values_list("key", flat=True)[:most]
        return list(rows.filter(key__in=[text, *similar] if most else similar).values_list("key", *columns))

    pods = {
        key: _("was pending until {ended:%Y-%m-%d %H:%M} UTC").format(ended=ended)
        for key, ended in found(results.past_waits(), "ended_at")
    }
    waits = results.pods().filter(phase="Pending", node="")
    for key, phase, node in (*found(waits, "phase", "node"), *found(results.pods(), "phase", "node")):
        pods[key] = _("{phase} on {node}").format(phase=phase, node=node) if node else phase
    hits = [
        *(Hit("Node", "", name, "") for (name,) in found(results.nodes())),
        *(Hit("Reservation", "", name, phase) for name, phase in found(results.reservations(), "phase")),
        *(Hit("ElasticQuota", "", name, "") for (name,) in found(results.quotas())),
        *(Hit("Pod", *key.split("/", 1), detail) for key, detail in pods.items()),  # type: ignore[call-arg]
    ]
    return sorted(hits, key=lambda hit: text not in (hit.name, f"{hit.namespace}/{hit.name}"))


def is_cut(hits: list[Hit]) -> bool:
    """Whether a search stopped at its limit."""
    return any(count >= MOST_HITS for count in Counter(hit.kind for hit in hits).values())


def pending_owners(results: Results, name: str, most: int | None) -> tuple[list[Match], int]:
    """Why some of the pending pods that a Reservation names as owners do not use it, and how many there are."""
    reservation, state = results.get(Reservation, name), results.state()
    owners = [
        pod
        for pod in waiting(state)
        if isinstance(pod, Pod) and any(owner.accepts(pod.metadata) for owner in reservation.spec.owners)
    ]
    return [why_not(pod, reservation, state) for pod in owners[:most]], len(owners)
