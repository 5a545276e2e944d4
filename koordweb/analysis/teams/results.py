"""A cluster's results, as a viewer of some namespaces may read them."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property, partial
from typing import Any, NoReturn

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.db.models.query import ModelIterable
from django.urls import reverse
from msgspec.structs import replace

from koordweb.analysis import models
from koordweb.analysis.results import K, Missing, Results
from koordweb.analysis.teams.hiding import shown
from koordweb.analysis.teams.scope import Scope
from koordweb.analysis.totals import NodeFigures
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.explain.node_choice import Choice
from koordweb.engine.framework.cycle_state import Subject
from koordweb.inventory import mirror
from koordweb.inventory import models as inventory
from koordweb.inventory.models import Cluster, DumpImport, FeedState
from koordweb.kube.messages import Message, Reference
from koordweb.kube.pods import Pod
from koordweb.wording import say


class TeamResults(Results):
    """Lists are cut down in the database, so that filters and counts see only the team's rows.

    `state()` and `installation` stay whole, since verdicts are worked out on them: pass what comes of them to `shown`.
    """

    scope: Scope

    def __init__(self, cluster: Cluster, namespaces: frozenset[str], absolute: Callable[[str], str]) -> None:
        super().__init__(cluster)

        def link_to(pod: Reference | None) -> str:
            names = [pod.namespace, pod.name] if pod else []
            return absolute(reverse("pod" if pod else "what-if", args=[cluster.name, *names]))

        find = partial(mirror.find, cluster, "Reservation")
        self.scope = Scope(namespaces, self.state, find, link_to, self.installation.unread)
        if self.analysis:
            totals = self.analysis.totals
            unreadable = totals.pending_unreadable and self.pods().filter(unreadable=True, node="").count()
            starting = sorted(key for node in self.figures() for key in node.starting) if totals.starting else []
            self.analysis.totals = replace(
                totals,
                findings_unchecked=shown(totals.findings_unchecked, self.scope),
                pending=totals.pending and self.pending().count(),
                pending_unreadable=unreadable,
                pending_unreadable_pods=unreadable,
                starting=totals.starting and len(starting),
                some_starting=starting[: len(totals.some_starting)],
            )

    def gap(self, *kinds: str) -> str:
        return shown(super().gap(*kinds), self.scope)

    @cached_property
    def dump(self) -> DumpImport | None:
        if (dump := copy(super().dump)) and dump.error:
            dump.error = say(Message("team.ask-why"))
        return dump

    @property
    def why_stale(self) -> str:
        return say(Message("team.ask-why"))

    @cached_property
    def feeds(self) -> list[FeedState]:
        """Without their details, which are the API server's words or a dump's."""
        feeds = list(map(copy, super().feeds))
        for feed in feeds:
            feed.detail = ""
        return feeds

    @property
    def assumptions(self) -> list[Message | str]:
        return [own for own in super().assumptions if isinstance(own, Message)]

    @cached_property
    def job_errors(self) -> list[str]:
        return [say(Message("team.job-failed"))] if super().job_errors else []

    def unreadable(self, limit: int | None = 20) -> list[str]:
        return list(map(str, mirror.restored(self.pods().filter(unreadable=True)[:limit])))

    def figures(self) -> list[NodeFigures]:
        owns = self.scope.owns
        return [replace(n, starting=tuple(filter(owns, n.starting))) if n.starting else n for n in super().figures()]

    def get(self, struct: type[K], name: str, namespace: str = "") -> K:
        if namespace not in self.scope.namespaces:
            raise Missing(say(Message("team.not-yours", namespaces=self.scope.in_order)))
        return super().get(struct, name, namespace)

    def node(self, name: str) -> NoReturn:
        raise PermissionDenied

    def explain(self, subject: Subject, every_node: bool = False) -> Explanation:
        return shown(super().explain(subject, every_node), self.scope)

    def choice(self, pod: Pod, rival: str) -> Choice:
        return shown(super().choice(pod, rival), self.scope)

    def _permitted(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """A kind of row that is not named here has none that a team may see."""
        namespaces = self.scope.namespaces
        by_key = Q(*(Q(key__startswith=f"{name}/") for name in namespaces), _connector=Q.OR)
        match rows.model:
            case models.TotalsSample:
                return rows
            case inventory.MirroredObject:
                return rows.filter(by_key)
            case models.FindingResult | models.GangResult | models.PodRecord:
                return self._hiding(rows.filter(by_key))
            case models.PendingResult:
                return self._hiding(rows.filter(kind="Pod", namespace__in=namespaces))
            case models.QuotaResult:
                return self._hiding(rows.filter(key__in=self.scope.quotas))
        return rows.none()

    def _hiding(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Whatever is made of these rows, by any filter, order or slice, comes with its report hidden."""
        scope = self.scope

        class Hidden(ModelIterable[Any]):
            def __iter__(self) -> Iterator[Any]:
                for row in super().__iter__():
                    if isinstance(row, models.PendingResult):
                        row.explanation = row.equivalence.explanation = shown(row.explanation, scope)
                    else:
                        row.report = shown(row.report, scope)
                    yield row

        rows._iterable_class = Hidden
        return rows
