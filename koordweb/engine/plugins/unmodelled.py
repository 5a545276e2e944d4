"""Plugins whose rules koordweb does not evaluate. Each says so for the pods that it could affect."""

from collections.abc import Callable, Iterator

from koordweb.engine.attempt import Attempt
from koordweb.engine.outcomes import Outcome, Unchecked
from koordweb.kube.policies import ElasticQuota


def _mentions(attempt: Attempt, *words: str) -> bool:
    metadata = attempt.pod.metadata
    return any(word in key for key in (*metadata.labels, *metadata.annotations, *attempt.requests) for word in words)


_AFFECTS: dict[str, Callable[[Attempt], object]] = {
    "NodeName": lambda attempt: attempt.pod.spec.node_name,
    "DefaultPreBind": lambda attempt: False,
    "DynamicResources": lambda attempt: attempt.pod.spec.resource_claims,
    "SchedulingHint": lambda attempt: _mentions(attempt, "scheduling-hint"),
    "PodTopologySpread": lambda attempt: attempt.pod.spec.topology_spread_constraints,
    "InterPodAffinity": lambda attempt: (
        attempt.pod.spec.affinity_terms
        or attempt.pod.spec.anti_affinity_terms
        or any(pod.anti_affinity for ledger in attempt.snapshot.ledgers for pod in ledger.residents)
    ),
    "ElasticQuota": lambda attempt: any(
        not quota.name.startswith("koordinator-") for quota in attempt.snapshot.objects.of(ElasticQuota)
    ),
    "Coscheduling": lambda attempt: _mentions(attempt, "pod-group.scheduling", "gang.scheduling"),
    "DeviceShare": lambda attempt: _mentions(attempt, "gpu", "rdma", "fpga"),
    **dict.fromkeys(
        ("VolumeRestrictions", "NodeVolumeLimits", "VolumeBinding", "VolumeZone"),
        lambda attempt: attempt.pod.spec.volumes,
    ),
}


def _judge(plugin: str) -> Callable[[Attempt], Iterator[Outcome]]:
    def judge(attempt: Attempt) -> Iterator[Outcome]:
        if _AFFECTS[plugin](attempt):
            yield Unchecked(f"Plugin {plugin} applies to this pod, and koordweb does not evaluate it.")

    return judge


JUDGES = {plugin: _judge(plugin) for plugin in _AFFECTS}
