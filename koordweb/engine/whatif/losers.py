"""Who loses by a change: quotas and nodes that are left with less than their pods already hold."""

from collections.abc import Iterator

from koordweb.engine.config.profiles import Profile
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.quotas import BUILT_IN, quota_tree
from koordweb.engine.whatif.answers import Loser, NodeChange
from koordweb.kube.policies import ElasticQuota


def losers(before: ClusterState, after: ClusterState, nodes: list[NodeChange]) -> Iterator[Loser]:
    profiles = (profile for profile in after.installation.profiles.values() if "ElasticQuota" in profile.prefilters)
    if (profile := next(profiles, None)) and after.objects.of(ElasticQuota):
        yield from _quotas(before, after, profile)
    for node in (node for node in nodes if not node.drained):
        for resource, shift in node.computed.items():
            held = after.ledger(node.name).pod_requests.get(resource, 0)
            if shift.before and (left := shift.after or 0) < min(shift.before, held):
                yield Loser("Node", "", node.name, resource, shift.before, left, held)


def _quotas(before: ClusterState, after: ClusterState, profile: Profile) -> Iterator[Loser]:
    tree = quota_tree(after, profile)
    for quota in tree.directory.quotas.values():
        used = tree.used(quota.name) if quota.name not in BUILT_IN else {}
        for resource in sorted(quota.max.keys() & used.keys()):
            runtime = _runtime(after, profile, quota.name, resource)
            if runtime is not None and runtime < used[resource]:
                earlier = _runtime(before, profile, quota.name, resource)
                if earlier is None or runtime < earlier:
                    yield Loser("ElasticQuota", quota.namespace, quota.name, resource, earlier, runtime, used[resource])


def _runtime(cluster: ClusterState, profile: Profile, name: str, resource: str) -> int | None:
    tree = quota_tree(cluster, profile)
    if not (lineage := tree.directory.lineage(name)) or resource not in lineage[-1].max:
        return None
    is_shared = profile.arguments.quota.enable_runtime_quota
    return tree.grant(name, resource).runtime if is_shared else lineage[-1].max[resource]
