"""Thresholds by which one component evicts pods from a node that another goes on filling."""

from collections.abc import Iterator

from koordweb.engine.config.installation import enabled_gates
from koordweb.engine.findings import commands
from koordweb.engine.findings.catalogue import Problem, Target, finding, problem
from koordweb.engine.findings.colocation_config import manager_config
from koordweb.engine.findings.components import installed
from koordweb.engine.findings.coverage import knows_schedulers, knows_settings
from koordweb.engine.ledger.colocation.strategy import InvalidConfig, Schema, colocation_document
from koordweb.engine.reports.findings import Finding
from koordweb.engine.reports.health import KOORDLET
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import gojson
from koordweb.kube.arguments import LoadArguments
from koordweb.kube.components import ConfigMap
from koordweb.kube.configs import THRESHOLDS_CONFIG, DeschedulerConfig, NodePool, ResourceThresholds, read_yaml
from koordweb.kube.messages import Message

_DESCHEDULER, _DESCHEDULER_CONFIG = "koord-descheduler", "koord-descheduler-config"


def check(cluster: ClusterState) -> Iterator[Finding]:
    installation, workloads = cluster.installation, installed(cluster)
    if knows_settings(installation) and KOORDLET in workloads and "BEMemoryEvict" in enabled_gates(workloads[KOORDLET]):
        target = manager_config(installation)
        yield from finding("thresholds-conflict", target, *_memory_eviction(cluster, target))
    is_stopped = _DESCHEDULER in workloads and not workloads[_DESCHEDULER].spec.replicas
    if is_stopped or not knows_schedulers(installation):
        return
    loads = {n: p.arguments.load for n, p in installation.profiles.items() if "LoadAwareScheduling" in p.filters}
    for target, pools in cluster.objects.index(ConfigMap, _rebalanced_pools).items():
        problems = (p for pool in pools for name, load in loads.items() for p in _against(pool, name, load, target))
        yield from finding("thresholds-conflict", target, *problems)


def _rebalanced_pools(configs: list[ConfigMap]) -> dict[Target, list[NodePool]]:
    return {Target.of(c): _pools(c.data[_DESCHEDULER_CONFIG]) for c in configs if _DESCHEDULER_CONFIG in c.data}


def _pools(text: str) -> list[NodePool]:
    """Those with fixed thresholds that really evict."""
    try:
        written = read_yaml(text, DeschedulerConfig)
        settings = [found for profile in written.profiles if not written.dry_run for found in profile.rebalancers]
    except gojson.Malformed:
        return []
    active = (found for found in settings if not found.paused and not found.dry_run)
    return [pool for found in active for pool in (found, *found.node_pools) if not pool.use_deviation_thresholds]


def _against(pool: NodePool, scheduler: str, load: LoadArguments, target: Target) -> Iterator[Problem]:
    aggregated = load.aggregated.usage_thresholds if load.aggregated.usage_aggregation_type else {}
    for resource, high in sorted(pool.high_thresholds.items()):
        if 0 < high < (limit := (aggregated or load.usage_thresholds).get(resource, 0)):
            yield problem(
                "pool-rebalanced" if pool.name else "rebalanced",
                commands.on("edit", target),
                Message("finding.raise-threshold", resource=resource, limit=limit),
                pool=pool.name,
                high=high,
                resource=resource,
                scheduler=scheduler,
                limit=limit,
            )


def _memory_eviction(cluster: ClusterState, target: Target) -> Iterator[Problem]:
    """The cluster-wide values of both."""
    installation, name = cluster.installation, "memoryReclaimThresholdPercent"
    thresholds = gojson.decode_or_none(installation.manager_config.get(THRESHOLDS_CONFIG), ResourceThresholds)
    try:
        document = colocation_document(installation)
    except InvalidConfig:
        return
    if not (thresholds and thresholds.cluster_strategy.enable and document.enable):
        return
    schema, evict = Schema.of(installation.manager.release), thresholds.cluster_wide.memory_evict_threshold_percent or 0
    if 0 < evict < (reclaim := schema.values(document).get(name, schema.fields[name].default)):
        yield problem("memory-evicted", commands.on("edit", target), reclaim=reclaim, evict=evict)
