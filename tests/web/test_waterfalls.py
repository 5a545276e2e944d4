"""A node's waterfall adds up, and ends at what the scheduler really takes."""

import gzip
import json
from datetime import datetime

import pytest

from koordweb.analysis.rows import node_columns
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.scheduling.cycle import run_cycle
from koordweb.kube import keys
from koordweb.kube.quantity import canonical
from koordweb.web import waterfalls
from tests.engine.builders import Cluster, node, owner, pod, read, reservation, topology
from tests.engine.test_recordings import RECORDINGS

ADDING = {"amplification", "overflow"}
SHORT = {"insufficient-resource", "insufficient-amplified-cpu", "not-enough-cpus"}
PER_POD = {"fractional-cpus", "partial-core", "no-cpu-topology"}


def recorded(path):
    recording = json.loads(gzip.decompress(path.read_bytes()))
    return Cluster(*recording["cluster"]["items"], release="", now=datetime.fromisoformat(recording["at"]))


def named(name):
    (path,) = (path for path in RECORDINGS if str(path).endswith(f"/{name}.json.gz"))
    return recorded(path)


def terms(cluster, resource, name="node-1"):
    return {step.code: step.amount for step in waterfalls.to_free(cluster.detail(name), resource) if step.amount}


def refusals(cluster, name, resource, amount):
    """Of a pod that asks for nothing else, in a namespace without a quota."""
    asks = {resource: canonical(resource, amount)}
    (subject,) = read([pod("plain", asks=asks, namespace="elsewhere", tolerations=[{"operator": "Exists"}])])
    state = cluster.state
    own = 1 << state.positions[name]
    cycle = run_cycle(CycleState(subject, state, state.installation.profiles["koord-scheduler"], own))
    return {by.outcome.code for by in cycle.refusals if by.outcome.nodes & own}


def check_sums(steps, totals):
    level = steps[0].amount
    for step in steps[1:]:
        if step.code in totals:
            assert step.amount == level, step
        elif not step.is_total:
            level += step.amount
        if step.members:
            assert sum(member[3] for member in step.members) == abs(step.amount), step


def check_node(cluster, name):
    node = cluster.detail(name)
    for resource in (keys.CPU, keys.MEMORY):
        steps, free = waterfalls.to_free(node, resource), node.resources[resource].free
        check_sums(steps, ("schedulable", "free"))
        for step in (step for step in steps if step.amount and not step.is_total):
            # Only a node reservation that is itself negative adds.
            adds = step.code in ADDING or (step.code == "annotation" and node.reservation.amount[resource] < 0)
            assert (step.amount > 0) == adds, step
            assert step.members or step.code in ("kubelet", "amplification", "annotation", "unpinnable"), step
        idle = sum(reservation.idle.get(resource, 0) for reservation in node.reservations if reservation.idle)
        assert idle == node.resources[resource].reservations

        largest = max(0, steps[-1].amount)
        assert not largest or not refusals(cluster, name, resource, largest)
        unit = 1000 if resource == keys.CPU else 1 << 20
        for larger in {largest + 1, *range(largest // unit * unit + unit, free + 1, unit)[:16]}:
            assert refusals(cluster, name, resource, larger), (name, resource, larger)
        assert refusals(cluster, name, resource, max(0, free) + 1) & (SHORT | PER_POD)
    for resource, line in node.resources.items():
        if resource in (keys.PODS, *keys.RECLAIMED):
            assert line.free == cluster.state.ledgers[cluster.state.positions[name]].free(resource)
    for resource in (resource for resource in keys.RECLAIMED if node.computed[resource] is not None):
        if (steps := waterfalls.reclaimed(node, resource))[0].code == "capacity":
            check_sums(steps, ("recomputed",))


@pytest.mark.parametrize("release", sorted({path.parent.name for path in RECORDINGS}))
def test_every_recorded_node_adds_up_to_the_largest_plain_pod_that_fits(release):
    for path in (path for path in RECORDINGS if path.parent.name == release):
        cluster = recorded(path)
        for name in cluster.nodes:
            check_node(cluster, name)


def test_amplification_is_no_reserve_and_makes_pinned_cpus_dearer():
    found = terms(named("v1.8/amplified"), "cpu")
    assert ("kubelet" in found, found["amplification"], found["pinned"], found["free"]) == (False, 16_000, -4000, 8000)


@pytest.mark.parametrize(("release", "overflow", "free"), [("v1.8", 1000, 6000), ("v1.6", None, 5000)])
def test_what_overflows_a_reservation_is_not_idle_capacity(release, overflow, free):
    found = terms(
        Cluster(node(), reservation("r", "2"), owner("x", "3", on="a", inside="r"), release=release), "cpu", "a"
    )
    assert (found.get("idle"), found.get("overflow"), found["free"]) == (None, overflow, free)


def test_a_pod_is_shown_as_counted_twice_where_the_scheduler_does_so():
    def twice(cluster, resource):
        (step,) = (s for s in waterfalls.to_free(cluster.detail(), resource) if s.code == "counted_twice")
        return step.amount, step.members[0][4], terms(cluster, resource, "a")["idle"]

    inside = owner("x", "1", "2Gi", on="a", inside="r")
    once = Cluster(node(), reservation("r", "4", "8Gi", allocateOnce=True), inside)
    assert twice(once, "cpu") == (-1000, "it is allocateOnce, and already used", -3000)

    options = {keys.RESTRICTED_OPTIONS: {"resources": ["cpu"]}}
    restricted = Cluster(node(), reservation("r", "4", "8Gi", policy="Restricted", annotations=options), inside)
    assert twice(restricted, "memory") == (-2 << 30, "it keeps no account of memory", -6 << 30)
    assert "counted_twice" not in terms(restricted, "cpu", "a")


def test_a_node_that_pins_every_pod_has_no_more_free_than_it_can_pin():
    reserved = {keys.NODE_RESERVATION: {"reservedCPUs": "0-1", "applyPolicy": "ReservedCPUsOnly"}}
    pinning = node(cpu="16", labels={keys.CPU_BIND_POLICY: "FullPCPUsOnly"}, annotations=reserved)
    cluster = Cluster(pinning, topology(annotations=reserved), pod("small", "1", on="a"))
    assert node_columns(cluster.detail())["cpu_share"] == 1 / 16
    found = terms(Cluster(pinning, topology(annotations=reserved)), "cpu", "a")
    assert (found["unpinnable"], found["free"], found.get("largest_plain_pod")) == (-4000, 12_000, None)
