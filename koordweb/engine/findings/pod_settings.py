"""A pod's class labels and annotations that do not do what they seem to."""

from collections.abc import Iterator
from functools import lru_cache

from koordweb.engine.config.installation import Installation
from koordweb.engine.findings import ignored
from koordweb.engine.findings.catalogue import Problem, Target, finding, problem
from koordweb.engine.ledger.pod_info import scheduler_requests
from koordweb.engine.reports.findings import Finding
from koordweb.kube import classes, gojson, keys
from koordweb.kube.annotations import NumaTopologySpec, ResourceSpec
from koordweb.kube.messages import Amount, Message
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
_IN_TEMPLATE = Message("finding.in-template")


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
            yield from finding(code, Target.of(pod), *problems[:-1], problems[-1].adding(advice=_IN_TEMPLATE))
    if metadata.labels.get(keys.QOS_CLASS) == "BE":
        requests = scheduler_requests(pod, installation.scheduler.release.upstream)
        if asked := [Amount(resource, requests[resource]) for resource in sorted(keys.BATCH) if requests.get(resource)]:
            yield from finding("be-pod-ordinary-resources", Target.of(pod), problem("be-ordinary", asked=asked))


@lru_cache(maxsize=4096)
def _has_keys_to_check(labels: tuple[str, ...], annotations: tuple[str, ...]) -> bool:
    """Most pods have none, and a workload's pods all have the same keys."""
    known = (*_CLASS_LABELS, *_OTHER_LABELS, *_DOCUMENTS)
    return any(key in known for key in annotations) or any(meant(key, known) for key in (*labels, *annotations))


def _class_values(pod: Pod) -> Iterator[Problem]:
    labels = pod.metadata.labels
    if (written := labels.get(keys.QOS_CLASS)) and written not in classes.QOS_CLASSES:
        advice = _respell(written, classes.QOS_CLASSES, written.upper())
        yield problem("no-qos-class", advice=advice, text=written, qos=classes.classify(pod).kubernetes_qos)
    if (written := labels.get(keys.PRIORITY_CLASS)) and written not in _PRIORITY_CLASSES:
        advice = _respell(written, _PRIORITY_CLASSES, f"koord-{written.lower()}")
        yield problem("no-priority-class", advice=advice, text=written, counts_as=classes.classify(pod).priority_class)


def _respell(written: str, known: tuple[str, ...], respelt: str) -> Message:
    guess = respelt if respelt in known else meant(written, known)
    return Message("finding.write", options=[guess]) if guess else Message("finding.use-one-of", known=known)


def _annotations(pod: Pod) -> Iterator[Problem]:
    """A malformed one is not ignored: it blocks the pod, whose explanation says so."""
    annotations = pod.metadata.annotations
    for key, (struct, example) in _DOCUMENTS.items():
        yield from ignored.dropped_fields(annotations, key, struct, example)
    spec = gojson.decode_or_none(annotations.get(keys.RESOURCE_SPEC), ResourceSpec) or ResourceSpec()
    policy = spec.required_bind_policy or spec.preferred_bind_policy
    if policy and policy not in _BIND_POLICIES:
        options = [guess] if (guess := meant(policy, _BIND_POLICIES)) else ["FullPCPUs", "SpreadByPCPUs"]
        yield problem("pod-bind-policy", advice=Message("finding.write", options=options), policy=policy)
    # Where the node's own policy pinned a pod, the scheduler wrote this annotation itself.
    elif policy and keys.RESOURCE_STATUS not in annotations and not _may_be_pinned(pod):
        yield problem("unpinnable", policy=policy)


def _may_be_pinned(pod: Pod) -> bool:
    is_labelled = pod.metadata.labels.get(keys.QOS_CLASS) in ("LSE", "LSR")
    return is_labelled and classes.classify(pod).priority_class == classes.PROD
