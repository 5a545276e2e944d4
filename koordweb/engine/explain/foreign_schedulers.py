"""Profiles for schedulers that no configuration in the cluster describes."""

from msgspec.structs import replace

from koordweb.engine.config.profiles import Profile
from koordweb.engine.explain.causes import offered_on
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.arguments import Arguments, FitArguments, ScoringStrategy
from koordweb.kube.messages import Message
from koordweb.kube.quantity import Amounts

_PACKING = "gke.io/optimize-utilization-scheduler"
_KUBELETS_CHECKS = ("NodeAffinity", "NodePorts", "NodeResourcesFit")


def renamed(stock: Profile, name: str) -> Profile:
    scoring = ScoringStrategy("MostAllocated") if name == _PACKING else ScoringStrategy()
    return replace(
        stock,
        name=name,
        arguments=Arguments(fit=FitArguments(scoring_strategy=scoring)),
        assumption=Message("verdict.kube-scheduler-renamed", scheduler=name),
    )


def under_any_scheduler(stock: Profile, requests: Amounts, cluster: ClusterState) -> Profile:
    """Only what kubelet checks again when a pod arrives. A resource that no node offers may be a scheduler's own."""
    own = [resource for resource in requests if not cluster.where(offered_on, resource, False)]
    arguments = Arguments(fit=FitArguments(ignored_resources=own))
    return replace(stock, prefilters=_KUBELETS_CHECKS, filters=_KUBELETS_CHECKS, arguments=arguments)
