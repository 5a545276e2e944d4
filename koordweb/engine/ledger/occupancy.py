"""The figures of a ledger that follow from its pods."""

from bisect import insort
from collections.abc import Sequence

from msgspec.structs import replace

from koordweb.engine.config.installation import Installation
from koordweb.engine.config.releases import Release
from koordweb.engine.ledger.load.estimates import score_estimate
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo, bound_pod_info
from koordweb.kube import keys
from koordweb.kube.classes import PROD, classify
from koordweb.kube.pods import Pod
from koordweb.kube.quantity import add_into, total


def settled(ledger: Ledger, release: Release) -> Ledger:
    pods = [pod for pod in ledger.pods if not pod.is_reserve_pod]
    reservations = [reservation.serving(pods) for reservation in ledger.reservations]
    pod_requests = total(pod.requests for pod in pods) | {keys.PODS: len(pods)}
    requested = total((pod_requests, *(pod.requests for pod in ledger.pods if pod.is_reserve_pod)))
    for reservation in reservations:
        add_into(requested, reservation.counted_once(release), -1)
    requested[keys.PODS] = len(ledger.pods)
    return replace(
        ledger,
        pod_requests=pod_requests,
        requested=requested,
        reservations=reservations,
        has_variants=any(pod.variants for pod in pods),
        quota_labels=sorted({name for pod in pods if (name := pod.labels.get(keys.QUOTA_NAME))}),
        cpus=ledger.cpus and ledger.cpus.pinning(ledger.pins),
    )


def with_pods(ledger: Ledger, added: Sequence[PodInfo], release: Release) -> Ledger:
    return settled(replace(ledger, pods=[*ledger.pods, *added]), release)


def with_new_pod(ledger: Ledger, pod: Pod, installation: Installation) -> Ledger | None:
    """The ledger that building it again would give, but for `manager`. None where only building it can tell."""
    if (pod.namespace, pod.name) in ledger.departed:
        return None
    release, priority_class = installation.scheduler.release, classify(pod).priority_class
    pods = list(ledger.pods)
    insort(pods, bound_pod_info(pod, release.upstream), key=lambda r: (r.is_reserve_pod, r.namespace, r.name))
    load = {
        name: load.plus(
            score_estimate(pod, priority_class, installation.profiles[name].arguments.load, release),
            priority_class == PROD,
            release,
        )
        for name, load in ledger.load.items()
    }
    return settled(replace(ledger, pods=pods, load=load, manager=None), release)


def without_victims(ledger: Ledger, victims: Sequence[PodInfo], release: Release) -> Ledger:
    """As preemption sees the node: load figures stay as they were."""
    gone = set(map(id, victims))
    kept = [pod for pod in ledger.pods if id(pod) not in gone]
    pins = [*ledger.other_pins, *(pod.pin for pod in victims if pod.pin and not release.returns_held_cpus)]
    return settled(replace(ledger, pods=kept, victims=[*ledger.victims, *victims], other_pins=pins), release)
