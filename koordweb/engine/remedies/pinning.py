"""Relax what a pod demands of its CPUs: a bind policy, a NUMA policy, or being pinned at all."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import Subject, pod_of
from koordweb.engine.remedies.steps import Step
from koordweb.engine.remedies.templates import rewrite
from koordweb.engine.remedies.trial import Trial
from koordweb.kube import gojson, keys
from koordweb.kube.annotations import NumaTopologySpec, ResourceSpec
from koordweb.kube.changes import Operation
from koordweb.kube.gojson import with_fields


def relax_bind_policy(trial: Trial, position: int | None) -> Iterator[Step]:
    spec = gojson.decode_or_none(trial.pod.metadata.annotations.get(keys.RESOURCE_SPEC), ResourceSpec)
    if spec is None or not (policy := spec.required_bind_policy):
        return

    def operations(member: Subject) -> Iterator[Operation]:
        written = pod_of(member).metadata.annotations.get(keys.RESOURCE_SPEC)
        relaxed = with_fields(written, {"requiredCPUBindPolicy": None, "preferredCPUBindPolicy": policy})
        return rewrite(member, "annotations", keys.RESOURCE_SPEC, relaxed)

    yield Step(
        "relax-bind-policy",
        f"make its required CPU bind policy ({policy}) a preference",
        trial.on_members(operations),
        drawback="Its CPUs may be laid out over the cores in another way.",
    )


def drop_numa_policy(trial: Trial, position: int | None) -> Iterator[Step]:
    spec = gojson.decode_or_none(trial.pod.metadata.annotations.get(keys.NUMA_TOPOLOGY_SPEC), NumaTopologySpec)
    if spec is not None and spec != NumaTopologySpec():
        yield Step(
            "drop-numa-policy",
            f"drop its own NUMA policy ({spec.numa_topology_policy or 'zone exclusivity'})",
            trial.on_members(lambda member: rewrite(member, "annotations", keys.NUMA_TOPOLOGY_SPEC, None)),
            drawback="Its CPUs and memory may lie in different NUMA zones.",
        )


def unpin(trial: Trial, position: int | None) -> Iterator[Step]:
    qos = trial.pod.metadata.labels.get(keys.QOS_CLASS)
    if qos not in ("LSE", "LSR"):
        return

    def operations(member: Subject) -> Iterator[Operation]:
        if pod_of(member).metadata.labels.get(keys.QOS_CLASS) == qos:
            yield from rewrite(member, "labels", keys.QOS_CLASS, "LS")

    yield Step(
        "unpin-cpus",
        f"change its QoS class from {qos} to LS",
        trial.on_members(operations),
        drawback="The pod gets no CPUs of its own, and shares the pool with other pods.",
    )
