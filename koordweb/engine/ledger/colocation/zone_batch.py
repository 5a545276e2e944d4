"""Batch resources per NUMA zone, which koord-manager writes into the NodeResourceTopology."""

import math

import msgspec

from koordweb.engine.ledger.colocation.batch import CAP_SETTINGS, batch_policy
from koordweb.engine.ledger.colocation.budgets import ManagerInputs
from koordweb.engine.ledger.colocation.strategy import Strategy
from koordweb.engine.ledger.colocation.usage import POLICIES, Contributor
from koordweb.engine.ledger.colocation.working import percent_of
from koordweb.kube import keys
from koordweb.kube.nodes import NodeResourceTopology
from koordweb.kube.quantity import NANO, NANOS_PER_MILLI, exact, nanos_per_unit, round_up


class ZoneBatch(msgspec.Struct, frozen=True, gc=False):
    """In millicores or bytes. koord-manager does not round these to whole ones."""

    name: str
    published: float | None
    computed: float
    gap_is_normal: bool


def is_normal_gap(published: float | None, computed: float, strategy: Strategy) -> bool:
    """Whether koord-manager would see no need to publish the new figure."""
    return published is not None and abs(computed - published) <= published * strategy["resourceDiffThreshold"]


def zone_batch(
    resource: str,
    topology: NodeResourceTopology | None,
    contributors: list[Contributor],
    inputs: ManagerInputs,
    strategy: Strategy,
) -> list[ZoneBatch]:
    zones = [
        (z.name, exact({r.name: r.allocatable for r in z.resources})) for z in (topology.zones if topology else ())
    ]
    if not any(keys.CPU in offered or keys.MEMORY in offered for _, offered in zones):
        return []
    policy, budget, figures = batch_policy(resource, strategy), inputs.budgets[resource], []
    overhead = _share(max(0 if policy == "request" else budget.system, budget.reserved), len(zones))
    charges = _charges(contributors, resource, policy, len(zones))
    for (name, offered), pods in zip(zones, charges, strict=True):
        capacity = offered.get(resource, 0)
        margin = percent_of(resource, capacity, 100 - strategy[f"{resource}ReclaimThresholdPercent"])
        nanos = max(0, capacity - margin - overhead - pods)
        if (cap := strategy[CAP_SETTINGS[resource]]) is not None:
            nanos = min(nanos, percent_of(resource, capacity, cap))
        computed = nanos / nanos_per_unit(resource)
        if resource == keys.CPU:
            computed = int(round_up(resource, nanos) * 1000 * max(inputs.ratio, 1)) / 1000
        published = offered[keys.BATCH[resource]] / NANO if keys.BATCH[resource] in offered else None
        figures.append(ZoneBatch(name, published, computed, is_normal_gap(published, computed, strategy)))
    return figures


def _share(nanos: int, parts: int) -> int:
    """Rounded up to a thousandth of a core, or of a byte."""
    return math.ceil(float(-(-nanos // NANOS_PER_MILLI)) / parts) * NANOS_PER_MILLI


def _charges(pods: list[Contributor], resource: str, policy: str, count: int) -> list[int]:
    """For each zone. A pod that was not given zones is spread over all of them."""
    charges, everywhere, picked = [0] * count, 0, POLICIES.index(policy)
    for pod in pods:
        # Unlike the node's figure, a zone's counts a pod without a metric under every policy.
        # A share grows with the whole, so only the amount that the policy picks need be divided.
        whole = pod.charges(resource)[-1 if pod.usage is None else picked]
        if pod.zones and (own := [zone for zone in pod.zones if 0 <= zone < count]):
            for zone in set(own):
                charges[zone] += _share(whole, len(own))
        else:
            everywhere += _share(whole, count)
    return [charge + everywhere for charge in charges]
