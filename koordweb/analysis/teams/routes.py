"""The routes that are open to a viewer of some namespaces, and the one way by which they reach a cluster."""

from collections.abc import Callable

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest

from koordweb.accounts.access import EVERY_CLUSTER, Access
from koordweb.analysis.results import Results
from koordweb.analysis.teams.results import TeamResults
from koordweb.inventory.models import Cluster
from koordweb.language import gettext as _

_OWN_ROWS = "Rows of their own, as `TeamResults` selects and hides them."
_OWN_POD = "A pod of their own, which `TeamResults` fetches, explains and hides."
_WHAT_IF = "`ask` checks the question, and hides the answer."
_OWN_NAMESPACES = "`Namespaces` keeps to theirs, and the page offers them no pools."
_SUMS = "Sums over the cluster, which name nobody."

SCOPED = {
    **dict.fromkeys(("pending", "findings", "quotas", "gangs", "search", "history"), _OWN_ROWS),
    **dict.fromkeys(("api:pods", "api:pending", "api:pending-groups", "api:past-waits"), _OWN_ROWS),
    **dict.fromkeys(("api:findings", "api:quotas", "api:gangs", "api:search"), _OWN_ROWS),
    **dict.fromkeys(("pod", "api:pod", "api:pod-explanation", "api:pod-choice", "api:pod-eviction"), _OWN_POD),
    **dict.fromkeys(("namespaces", "namespace", "api:namespaces", "api:namespace", "api:workloads"), _OWN_NAMESPACES),
    **dict.fromkeys(("what-if", "api:simulate"), _WHAT_IF),
    **dict.fromkeys(("api:cluster", "api:history"), _SUMS),
}
"""By its name, how each route of a cluster is scoped. One that is not here is refused."""


class Closed(PermissionDenied):
    def __init__(self, results: TeamResults) -> None:
        self.results, names = results, ", ".join(results.scope.in_order)
        super().__init__(
            _("This is about the whole cluster, and your role is limited to {names}. Ask its operator.").format(
                names=names
            )
        )


def reachable_clusters(access: Access) -> QuerySet[Cluster]:
    """Those of `visible_clusters`, and those of which only some namespaces may be seen."""
    clusters, names = Cluster.objects.filter(active=True).order_by("name"), {*access.roles, *access.namespaces}
    return clusters if EVERY_CLUSTER in names else clusters.filter(name__in=names)


def results_of(access: Access, cluster: Cluster, absolute: Callable[[str], str]) -> Results:
    """For one of `reachable_clusters`. `absolute` makes a whole address of a path."""
    namespaces = access.limited_to(cluster.name)
    return TeamResults(cluster, namespaces, absolute) if namespaces else Results(cluster)


def results_for(request: HttpRequest, access: Access, name: str) -> Results:
    """Raises `Missing`, or `Closed` before anything is looked up, so that a refusal says nothing of what exists."""
    if not access.limited_to(name) or not (cluster := reachable_clusters(access).filter(name=name).first()):
        return Results.for_viewer(access, name)
    results = TeamResults(cluster, access.limited_to(name), request.build_absolute_uri)
    if request.resolver_match is None or request.resolver_match.view_name not in SCOPED:
        raise Closed(results)
    return results
