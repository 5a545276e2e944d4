"""Slips in a manifest that would otherwise change the answer silently."""

from collections.abc import Iterator, Mapping
from typing import Any

from koordweb.engine.admission.errors import BadQuestion
from koordweb.kube import keys, quantity
from koordweb.kube.spelling import meant, with_guess

_POD = """
    activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy enableServiceLinks
    ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride imagePullSecrets
    initContainers nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName readinessGates
    resourceClaims resources restartPolicy runtimeClassName schedulerName schedulingGates securityContext
    serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds
    tolerations topologySpreadConstraints volumes"""
_CONTAINER = """
    args command env envFrom image imagePullPolicy lifecycle livenessProbe name ports readinessProbe resizePolicy
    resources restartPolicy restartPolicyRules securityContext startupProbe stdin stdinOnce terminationMessagePath
    terminationMessagePolicy tty volumeDevices volumeMounts workingDir"""
_CONTROLLER = """
    activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode completions managedBy manualSelector
    maxFailedIndexes minReadySeconds ordinals parallelism paused persistentVolumeClaimRetentionPolicy podFailurePolicy
    podManagementPolicy podReplacementPolicy progressDeadlineSeconds replicas revisionHistoryLimit selector serviceName
    strategy successPolicy suspend template ttlSecondsAfterFinished updateStrategy volumeClaimTemplates"""
_FIELDS = {
    "controller": tuple(_CONTROLLER.split()),
    "template": ("metadata", "spec"),
    "pod": tuple(_POD.split()),
    "affinity": ("nodeAffinity", "podAffinity", "podAntiAffinity"),
    "container": tuple(_CONTAINER.split()),
    "resources": ("requests", "limits", "claims"),
}
_ANYWHERE = {name for names in _FIELDS.values() for name in names} | {"labels", "annotations"}
_PLAIN_RESOURCES = (keys.CPU, keys.MEMORY, keys.EPHEMERAL_STORAGE)
_LEAST_MEMORY = 1024**2 * quantity.NANO


def check_controller(spec: Mapping[str, Any], document: str) -> Iterator[str]:
    """Raises `BadQuestion` for what is surely a mistake, and yields a warning for what may be one."""
    yield from _known(spec, "controller", "spec", document)
    yield from _known(spec["template"], "template", "spec.template", document)


def check_pod_spec(spec: Mapping[str, Any], at: str, document: str) -> Iterator[str]:
    yield from _known(spec, "pod", at, document)
    if not spec.get("containers"):
        raise BadQuestion(f"{at}.containers", "a pod needs at least one", document)
    yield from _known(spec.get("affinity", {}), "affinity", f"{at}.affinity", document)
    for group in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(group, ())):
            yield from _known(container, "container", f"{at}.{group}[{index}]", document)
            yield from _resources(container.get("resources", {}), f"{at}.{group}[{index}].resources", document)


def _known(written: Mapping[str, Any], place: str, at: str, document: str) -> Iterator[str]:
    """A field that resembles none may belong to a newer Kubernetes, so it is not refused."""
    for name in (name for name in written if name not in _FIELDS[place]):
        if name in _ANYWHERE:
            raise BadQuestion(f"{at}.{name}", "no such field here. Check its indentation", document)
        if guess := meant(name, _FIELDS[place]):
            raise BadQuestion(f"{at}.{name}", f"no such field. Write {guess}", document)
        if place == "resources":
            raise BadQuestion(f"{at}.{name}", "no such field. It may have requests and limits", document)
        yield f"{at}.{name} is no field that koordweb knows, and was left out."


def _resources(resources: Mapping[str, Any], at: str, document: str) -> Iterator[str]:
    yield from _known(resources, "resources", at, document)
    requests, limits = (quantity.exact(resources.get(side, {})) for side in ("requests", "limits"))
    for side, values in (("requests", requests), ("limits", limits)):
        for name, value in values.items():
            if value < 0 or value > limits.get(name, value):
                cause = "may not be negative" if value < 0 else "may not be more than its limit"
                raise BadQuestion(f"{at}.{side}.{name}", cause, document)
            if "/" not in name and name not in _PLAIN_RESOURCES and not name.startswith("hugepages-"):
                yield f"{at}.{side} names {with_guess(name, _PLAIN_RESOURCES)}, which the API server would refuse."
            elif name in (keys.MEMORY, keys.BATCH_MEMORY, keys.MID_MEMORY) and 0 < value < _LEAST_MEMORY:
                yield f"{at}.{side}.{name} is {resources[side][name]}, which is less than 1 MiB. Was Mi or Gi meant?"
