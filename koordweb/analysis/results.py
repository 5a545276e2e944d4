"""Reading a cluster's results: what pages and the API both ask."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone

from koordweb.accounts.access import Access
from koordweb.analysis import turns
from koordweb.analysis.history.pods import ended_waits
from koordweb.analysis.memory import memory_of
from koordweb.analysis.models import (
    Analysis,
    FindingResult,
    GangResult,
    NodeResult,
    PendingResult,
    PodRecord,
    QuotaResult,
    ReservationResult,
    TotalsSample,
)
from koordweb.analysis.rows import FORMAT
from koordweb.analysis.tasks import RECALCULATE
from koordweb.analysis.teams.scope import Scope
from koordweb.analysis.totals import NodeFigures
from koordweb.engine.calculation import account_for
from koordweb.engine.config.installation import Installation, read_installation
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.explain.matches import Match
from koordweb.engine.explain.node_choice import Choice
from koordweb.engine.explain.node_comparison import compare_nodes
from koordweb.engine.explain.pending import explain
from koordweb.engine.explain.why_not import why_not
from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.remedies import advise
from koordweb.engine.reports.nodes import NodeDetail
from koordweb.engine.reports.pods import PodReport, pod_report
from koordweb.engine.reports.reservations import ReservationReport
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import never
from koordweb.inventory import mirror, staleness
from koordweb.inventory.bulk_sql import one_moment, wait_for_short_log
from koordweb.inventory.clusters import SYNC, visible_clusters
from koordweb.inventory.dumps.uploads import IMPORT
from koordweb.inventory.models import Cluster, DumpImport, FeedState, MirroredObject
from koordweb.jobs.models import Job
from koordweb.kube.kinds import KINDS
from koordweb.kube.messages import Message
from koordweb.kube.meta import KubeObject, Unreadable
from koordweb.kube.objects import Objects
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation
from koordweb.language import gettext, gettext_noop
from koordweb.language import gettext as _

K = TypeVar("K", bound=KubeObject)

STALE_AFTER = timedelta(seconds=30)
_REMEDY_SECONDS = 3
_SUGGESTED = 100
_NODES_AT_A_TIME = 20
NOT_READY = gettext_noop("The first sync has not finished, so nothing is known yet.")


class Missing(Http404):
    """Its text is fit to show."""


class Results:
    """Until a first pass has finished, every list is empty and `gap` says why."""

    scope: Scope | None = None
    """Set in the subclass that a viewer of some namespaces gets."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.analysis = Analysis.objects.filter(cluster=cluster, format=FORMAT).first()

    @classmethod
    def for_viewer(cls, access: Access, name: str) -> "Results":
        """For someone who sees the whole cluster."""
        if cluster := visible_clusters(access).filter(name=name).first():
            return cls(cluster)
        raise Missing(_("There is no cluster named {name} that you may see.").format(name=name))

    @cached_property
    def installation(self) -> Installation:
        if self.analysis:
            return self.analysis.installation
        return read_installation(Objects(), unread=dict.fromkeys(KINDS, self.why_not_imported or gettext(NOT_READY)))

    @cached_property
    def dump(self) -> DumpImport | None:
        return self.cluster.dump if self.cluster.origin == Cluster.Origin.DUMP else None

    @property
    def why_not_imported(self) -> str:
        """While this is set, the mirror may hold part of a dump."""
        if self.dump is None or self.dump.state == DumpImport.State.DONE:
            return ""
        return (
            _("The dump was not imported. {error}").format(error=self.dump.error)
            if self.dump.error
            else _("The dump is being imported.")
        )

    @property
    def is_final(self) -> bool:
        """Whether nothing can change any more, so that a page need not refresh."""
        return self.dump is not None and (self.analysis is not None or self.dump.state == DumpImport.State.FAILED)

    def gap(self, *kinds: str) -> str:
        """Why a list of these kinds would be incomplete. Empty when it is whole."""
        return next((self.installation.unread[kind] for kind in kinds if kind in self.installation.unread), "")

    @property
    def as_of(self) -> datetime | None:
        """The time up to which the cluster's changes are in the results."""
        if self.analysis is None:
            return None
        return self.cluster.synced_at if self.analysis.revision == self.cluster.revision else self.analysis.as_of

    @property
    def stale(self) -> bool:
        return not self.dump and self.as_of is not None and timezone.now() - self.as_of > STALE_AFTER

    @cached_property
    def feeds(self) -> list[FeedState]:
        return list(self.cluster.feeds.order_by("name"))

    @property
    def shown_feeds(self) -> list[FeedState]:
        return [feed for feed in self.feeds if not feed.optional]

    @property
    def missing_feeds(self) -> list[FeedState]:
        return [feed for feed in self.feeds if feed.state == FeedState.State.MISSING]

    @property
    def troubled_feeds(self) -> list[FeedState]:
        """When the whole API server fails, one feed speaks for the rest."""
        troubled = [feed for feed in self.shown_feeds if feed.detail and not self.dump]
        failing = [feed for feed in troubled if feed.state == FeedState.State.FAILING]
        return [feed for feed in troubled if feed not in failing[1:]]

    @property
    def why_stale(self) -> str:
        synced_at = self.cluster.synced_at
        followed = synced_at is not None and timezone.now() - synced_at < STALE_AFTER
        return staleness.why_stale(self.feeds, followed=followed)

    @property
    def assumptions(self) -> list[Message | str]:
        found = self.installation
        of_releases = (found.scheduler.assumption, found.manager.assumption, found.profiles_assumption)
        return [*(self.dump.report.assumptions if self.dump else ()), *filter(None, of_releases)]

    @property
    def nodes_done(self) -> int:
        """Progress of a first pass."""
        return NodeResult.objects.filter(cluster=self.cluster).count()

    @cached_property
    def job_errors(self) -> list[str]:
        jobs = Job.objects.filter(task__in=(SYNC, IMPORT, RECALCULATE), subject=str(self.cluster.pk)).exclude(error="")
        return [
            _("{task} failed, and is being retried: {error}").format(task=task, error=error)
            for task, error in jobs.values_list("task", "error")
        ]

    def unreadable(self, limit: int | None = 20) -> list[str]:
        """What is wrong with each object that could not be read. Past the limit, a last line counts the rest."""
        rows = mirror.rows_of(self.cluster).filter(unreadable=True)
        lines = list(map(str, self.dump.report.bad_objects[:limit] if self.dump else mirror.restored(rows[:limit])))
        if len(lines) == limit and (more := (len(self.dump.report.bad_objects) if self.dump else rows.count()) - limit):
            lines.append(_("And {more:,} more that could not be read.").format(more=more))
        return lines

    def nodes(self) -> QuerySet[NodeResult]:
        return self._when_ready(NodeResult.objects.filter(cluster=self.cluster))

    def reservations(self) -> QuerySet[ReservationResult]:
        return self._when_ready(ReservationResult.objects.filter(cluster=self.cluster))

    def pending(self) -> QuerySet[PendingResult]:
        return self._when_ready(PendingResult.objects.filter(cluster=self.cluster).select_related("equivalence"))

    def pods(self) -> QuerySet[MirroredObject]:
        return self._when_ready(mirror.rows_of(self.cluster).filter(kind="Pod"))

    def findings(self) -> QuerySet[FindingResult]:
        return self._when_ready(FindingResult.objects.filter(cluster=self.cluster)).order_by(
            "rank", "code", "name", "key"
        )

    def quotas(self) -> QuerySet[QuotaResult]:
        return self._when_ready(QuotaResult.objects.filter(cluster=self.cluster)).order_by("position")

    def gangs(self) -> QuerySet[GangResult]:
        return self._when_ready(GangResult.objects.filter(cluster=self.cluster)).order_by("-waiting", "key")

    def samples(self) -> QuerySet[TotalsSample]:
        return self._permitted(TotalsSample.objects.filter(cluster=self.cluster)).order_by("-at")

    def past_waits(self) -> QuerySet[PodRecord]:
        return self._permitted(ended_waits(self.cluster, self.cluster.now()))

    def figures(self) -> list[NodeFigures]:
        return memory_of(self.cluster).figures(self.cluster, self.analysis.generation) if self.analysis else []

    def suggestions(self) -> dict[str, list[str]]:
        """Some names to offer in a form."""
        pods = self.pending().filter(kind="Pod").values_list("namespace", "name")[:_SUGGESTED]
        return {
            "pods": ["/".join(pod) for pod in pods],
            "reservations": list(self.reservations().values_list("key", flat=True)[:_SUGGESTED]),
        }

    def get(self, struct: type[K], name: str, namespace: str = "") -> K:
        found = None if self.why_not_imported else mirror.find(self.cluster, struct.__name__, name, namespace)
        if not isinstance(found, struct):
            raise self._missing(struct.__name__, name, namespace, found)
        return found

    def node(self, name: str) -> NodeDetail:
        """Worked out on request, since the pods behind each term are too many to store."""
        objects = dict(mirror.on_nodes(self.cluster, [name])).get(name, Objects())
        account = account_for(name, objects, self.installation, self.cluster.now())
        if account is None or self.analysis is None:
            raise self._missing("Node", name)
        return account.detail()

    def reservation(self, name: str) -> ReservationReport:
        if row := self.reservations().filter(key=name).first():
            return row.report
        raise self._missing("Reservation", name, found=mirror.find(self.cluster, "Reservation", name))

    def pod_report(self, pod: Pod) -> PodReport:
        return pod_report(pod, self.installation)

    def state(self) -> ClusterState:
        if self.analysis is None:
            return ClusterState.of(Objects(), self.installation, self.cluster.now())
        return memory_of(self.cluster).state(self.cluster, self.analysis)

    @contextmanager
    def steady_state(self, give_way: Callable[[], object] = never) -> Iterator[ClusterState]:
        """For comparing before and after: objects that it fetches inside are as old as its ledgers. Write nothing.

        `give_way` is called often while the nodes whose stored ledgers are behind are taken in.
        """
        if self.analysis is None:
            yield self.state()
            return
        wait_for_short_log()
        with one_moment():
            state = memory_of(self.cluster).as_stored(self.cluster, self.installation, self.cluster.now())
            marks = mirror.outdated_ledgers(self.cluster, by_reports_too=True)
            for names in mirror.chunked(marks.values_list("node", flat=True), _NODES_AT_A_TIME):
                state.reread(names)
                give_way()
            yield state

    def lasting_state(self, give_way: Callable[[], None]) -> ClusterState:
        """Steady for as long as it is kept, as a long search needs, at the price of reading every node."""
        with self.steady_state(give_way) as state:
            return state.fetching_from(mirror.copy_of_nodes(self.cluster, state.positions, give_way))

    def explain(self, subject: Subject, every_node: bool = False) -> Explanation:
        """With its node table, preemption and remedies. `every_node` gives the whole table instead of remedies."""
        state = self.state()
        if every_node:
            return explain(subject, state, sys.maxsize)
        explanation = explain(subject, state)
        with turns.search(_REMEDY_SECONDS) as out_of_time:
            return explanation.advised(advise(subject, state, out_of_time))

    def choice(self, pod: Pod, rival: str) -> Choice:
        if gap := self.gap("Node", "Pod"):
            raise Missing(gap)
        return compare_nodes(pod, self.state(), rival)

    def why_not(self, namespace: str, pod: str, reservation: str) -> Match:
        found = self.get(Pod, pod, namespace), self.get(Reservation, reservation)
        if gap := self.gap("Node"):
            raise Missing(gap)
        return why_not(*found, self.state())

    def _when_ready(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        return self._permitted(rows.order_by("key")) if self.analysis else rows.none()

    def _permitted(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Every list passes through here, where `TeamResults` cuts it down."""
        return rows

    def _missing(self, kind: str, name: str, namespace: str = "", found: KubeObject | None = None) -> Missing:
        if isinstance(found, Unreadable):
            return Missing(f"{found}.")
        named = f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"
        guess = "" if self.dump else _(" It may have been deleted.")
        return Missing(
            self.gap(kind)
            or _("{cluster} has no {named}.{guess}").format(cluster=self.cluster, named=named, guess=guess)
        )
