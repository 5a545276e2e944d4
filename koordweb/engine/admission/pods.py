"""A new pod's way through admission, in the API server's order."""

from copy import deepcopy

from koordweb.engine.admission import defaults, limit_ranges, resource_quotas, validation
from koordweb.engine.admission.record import Admission, Json, unread, unreadable
from koordweb.engine.admission.webhook import Webhook
from koordweb.engine.admission.workloads import Workload
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.messages import Message
from koordweb.kube.policies import Namespace

_NOT_SLIM = ("hostNetwork", "runtimeClassName", "activeDeadlineSeconds")
"""What admission reads and a slim pod lacks."""


def admitted_as(workload: Workload, pod: Json, cluster: ClusterState) -> Admission:
    """One of the workload's pods, which may have been made slim. How many a quota admits is asked apart."""
    admission, template = Admission(deepcopy(pod)), workload.written.get("spec", {})
    admission.spec.update({name: template[name] for name in _NOT_SLIM if name in template})
    if workload.kind == "DaemonSet":
        defaults.tolerate_as_daemon(admission.spec)
    for kind in ("LimitRange", "ResourceQuota"):
        admission.doubt(*unreadable(kind, cluster, admission.namespace))
        admission.assumptions += [Message("admission.kind-unread", kind=kind, why=why) for why in unread(kind, cluster)]
    if cluster.objects.of(Namespace) and not cluster.objects.get(Namespace, admission.namespace):
        admission.assumptions.append(Message("admission.no-namespace", name=admission.namespace))
    webhook = Webhook(admission, cluster)

    def fill_in_again() -> None:
        if admission.written != before:
            defaults.fill_in(admission, cluster, again=True)

    def validate() -> None:
        admission.refuse(*validation.stored_faults(admission.written))
        admission.refuse(*limit_ranges.breaches(admission.pod(), cluster))

    defaults.fill_in(admission, cluster)
    before = deepcopy(admission.written)
    for stage in (webhook.mutate, fill_in_again, validate, webhook.validate):
        if not admission.refusals:
            stage()
    if not admission.refusals:
        admission.refuse(*resource_quotas.omissions(admission, cluster))
    return admission
