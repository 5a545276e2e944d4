"""A pod's class labels and annotations that do not do what they seem to."""

from collections.abc import Iterator
from functools import lru_cache

from koordweb.engine.config.installation import Installation
from koordweb.engine.findings import ignored
from koordweb.engine.findings.catalogue import Problem, Target, combined, finding
from koordweb.engine.ledger.pod_info import scheduler_requests
from koordweb.engine.reports.findings import Finding
from koordweb.kube import classes, gojson, keys
from koordweb.kube.annotations import NumaTopologySpec, ResourceSpec
from koordweb.kube.phrases import each_amount, quoted
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import ReservationAffinity
from koordweb.kube.spelling import meant

_PRIORITY_CLASSES = tuple(classes.PRIORITY_BANDS.values())
_CLASS_LABELS = (keys.QOS_CLASS, keys.PRIORITY_CLASS)
_OTHER_LABELS = (keys.QUOTA_NAME, keys.PREEMPTIBLE)
_BIND_POLICIES = ("Default", "FullPCPUs", "SpreadByPCPUs", "ConstrainedBurst")
_DOCUMENTS = {
    keys.RESOURCE_SPEC: (ResourceSpec, '{"preferredCPUBindPolicy":"FullPCPUs"}'),
    keys.NUMA_TOPOLOGY_SPEC: (NumaTopologySpec, '{"numaTopologyPolicy":"SingleNUMANode"}'),
    keys.RESERVATION_AFFINITY: (ReservationAffinity, '{"reservationSelector":{"tier":"web"}}'),
}
_PLAIN_QOS = {None, *classes.QOS_CLASSES} - {"BE"}
_IN_TEMPLATE = "Make the change in its template, and recreate the pod."


def check_pod(pod: Pod, installation: Installation) -> Iterator[Finding]:
    metadata = pod.metadata
    labels, has_keys_to_check = metadata.labels, _has_keys_to_check(tuple(metadata.labels), tuple(metadata.annotations))
    if not has_keys_to_check and labels.get(keys.QOS_CLASS) in _PLAIN_QOS and keys.PRIORITY_CLASS not in labels:
        return
    of_classes, of_others = list(_class_values(pod)), []
    if has_keys_to_check:
        of_classes += ignored.misnamed(Target.of(pod), metadata, _CLASS_LABELS)
        of_others = [*_annotations(pod), *ignored.misnamed(Target.of(pod), metadata, _OTHER_LABELS, (*_DOCUMENTS,))]
    for code, problems in (("class-label-mistyped", of_classes), ("annotation-ignored", of_others)):
        if problems:
            last = problems.pop()
            yield from combined(
                code, Target.of(pod), [*problems, last._replace(advice=f"{last.advice} {_IN_TEMPLATE}")]
            )
    if metadata.labels.get(keys.QOS_CLASS) == "BE":
        requests = scheduler_requests(pod, installation.scheduler.release.upstream)
        if asked := each_amount({resource: requests.get(resource, 0) for resource in keys.BATCH}):
            yield finding(
                "be-pod-ordinary-resources",
                Target.of(pod),
                f"It is labelled BE, so it is the first to be throttled, yet it takes {asked} from ordinary capacity.",
                f"Ask for {keys.BATCH_CPU} and {keys.BATCH_MEMORY} instead, or match it with a "
                f"ClusterColocationProfile that sets {classes.BATCH}, which rewrites new pods' requests.",
            )


@lru_cache(maxsize=4096)
def _has_keys_to_check(labels: tuple[str, ...], annotations: tuple[str, ...]) -> bool:
    """Most pods have none, and a workload's pods all have the same keys."""
    known = (*_CLASS_LABELS, *_OTHER_LABELS, *_DOCUMENTS)
    return any(key in known for key in annotations) or any(meant(key, known) for key in (*labels, *annotations))


def _class_values(pod: Pod) -> Iterator[Problem]:
    labels = pod.metadata.labels
    if (written := labels.get(keys.QOS_CLASS)) and written not in classes.QOS_CLASSES:
        outcome = f"it is treated like any unlabelled {classes.classify(pod).kubernetes_qos} pod"
        yield _no_class(keys.QOS_CLASS, written, classes.QOS_CLASSES, outcome, written.upper())
    if (written := labels.get(keys.PRIORITY_CLASS)) and written not in _PRIORITY_CLASSES:
        outcome = f"it counts as {classes.classify(pod).priority_class}, whatever its spec.priority"
        yield _no_class(keys.PRIORITY_CLASS, written, _PRIORITY_CLASSES, outcome, f"koord-{written.lower()}")


def _no_class(key: str, written: str, known: tuple[str, ...], outcome: str, respelt: str) -> Problem:
    guess = respelt if respelt in known else meant(written, known)
    advice = f"Write {guess}." if guess else f"Use one of {', '.join(known)}."
    return Problem(f"The label {key} is {quoted(written)}, which is no class, so {outcome}.", advice)


def _annotations(pod: Pod) -> Iterator[Problem]:
    """A malformed one is not ignored: it blocks the pod, whose explanation says so."""
    annotations = pod.metadata.annotations
    for key, (shape, example) in _DOCUMENTS.items():
        yield from ignored.dropped_fields(annotations, key, shape, example)
    spec = gojson.decode_or_none(annotations.get(keys.RESOURCE_SPEC), ResourceSpec) or ResourceSpec()
    policy = spec.required_bind_policy or spec.preferred_bind_policy
    if policy and policy not in _BIND_POLICIES:
        evidence = f"In {keys.RESOURCE_SPEC}, {quoted(policy)} is no bind policy, so it pins nothing."
        yield Problem(evidence, f"Write {meant(policy, _BIND_POLICIES) or 'FullPCPUs or SpreadByPCPUs'}.")
    # Where the node's own policy pinned a pod, the scheduler wrote this annotation itself.
    elif policy and keys.RESOURCE_STATUS not in annotations and not _may_be_pinned(pod):
        yield Problem(
            f"{keys.RESOURCE_SPEC} asks for {policy}, but only {classes.PROD} pods labelled LSE or LSR are pinned.",
            f"Label it {keys.QOS_CLASS}=LSR and give it the priority class {classes.PROD}, or remove the annotation.",
        )


def _may_be_pinned(pod: Pod) -> bool:
    is_labelled = pod.metadata.labels.get(keys.QOS_CLASS) in ("LSE", "LSR")
    return is_labelled and classes.classify(pod).priority_class == classes.PROD
