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
from koordweb.kube.messages import Message


def relax_bind_policy(trial: Trial, position: int | None) -> Iterator[Step]:
    spec = gojson.decode_or_none(trial.pod.metadata.annotations.get(keys.RESOURCE_SPEC), ResourceSpec)
    if spec is None or not (policy := spec.required_bind_policy):
        return

    def operations(member: Subject) -> Iterator[Operation]:
        written = pod_of(member).metadata.annotations.get(keys.RESOURCE_SPEC)
        relaxed = with_fields(written, {"requiredCPUBindPolicy": None, "preferredCPUBindPolicy": policy})
        return rewrite(member, "annotations", keys.RESOURCE_SPEC, relaxed)

    text = Message("remedy.relax-bind-policy", policy=policy)
    yield Step("relax-bind-policy", text, trial.on_members(operations), drawback=Message("drawback.layout"))


def drop_numa_policy(trial: Trial, position: int | None) -> Iterator[Step]:
    spec = gojson.decode_or_none(trial.pod.metadata.annotations.get(keys.NUMA_TOPOLOGY_SPEC), NumaTopologySpec)
    if spec is not None and spec != NumaTopologySpec():
        policy = spec.numa_topology_policy
        text = Message("remedy.drop-numa-policy" if policy else "remedy.drop-numa-exclusivity", policy=policy)
        changes = trial.on_members(lambda member: rewrite(member, "annotations", keys.NUMA_TOPOLOGY_SPEC, None))
        yield Step("drop-numa-policy", text, changes, drawback=Message("drawback.unaligned"))


def unpin(trial: Trial, position: int | None) -> Iterator[Step]:
    qos = trial.pod.metadata.labels.get(keys.QOS_CLASS)
    if qos not in ("LSE", "LSR"):
        return

    def operations(member: Subject) -> Iterator[Operation]:
        if pod_of(member).metadata.labels.get(keys.QOS_CLASS) == qos:
            yield from rewrite(member, "labels", keys.QOS_CLASS, "LS")

    text = Message("remedy.unpin", qos=qos)
    yield Step("unpin-cpus", text, trial.on_members(operations), drawback=Message("drawback.unpinned"))
