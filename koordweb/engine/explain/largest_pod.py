"""The largest plain pod that a node takes, where a rule about a single pod keeps that below what is free."""

from bisect import bisect_left
from datetime import datetime

import msgspec

from koordweb.engine.config.installation import Installation
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.ledger.cpus import FULL_CORES
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.scheduling.cycle import Cycle, run_cycle
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import keys
from koordweb.kube.meta import ObjectMeta
from koordweb.kube.objects import Objects
from koordweb.kube.pods import Container, Pod, PodSpec, Resources
from koordweb.kube.quantity import canonical
from koordweb.kube.selectors import Toleration


class LargestPod(msgspec.Struct):
    """It asks for one resource, tolerates every taint and owns no Reservation."""

    amount: int
    reason: str
    """What the scheduler says to the next size up."""


def largest_pod(
    ledger: Ledger, resource: str, free: int, installation: Installation, now: datetime
) -> LargestPod | None:
    """None where one pod can have all that is free, or where that cannot be judged."""
    profile = next((profile for profile in installation.profiles.values() if profile.is_koordinator), None)
    if profile is None or free <= 0:
        return None
    unowned = [msgspec.structs.replace(reservation, owners=[]) for reservation in ledger.reservations]
    cluster = ClusterState.of(Objects(), installation, now, [msgspec.structs.replace(ledger, reservations=unowned)])

    def cycle(amount: int) -> Cycle:
        container = Container(resources=Resources(requests={resource: canonical(resource, amount)}))
        spec = PodSpec(containers=[container], tolerations=[Toleration(operator="Exists")])
        return run_cycle(CycleState(Pod(ObjectMeta(name="plain"), spec), cluster, profile))

    if (whole := cycle(free)).passed or whole.doubted:
        return None
    step = 1
    if resource == keys.CPU and ledger.bind_policy and ledger.cpus:
        step = 1000 * (ledger.cpus.machine.threads_per_core if ledger.bind_policy == FULL_CORES else 1)
    amount = step * bisect_left(range(step, free + 1, step), True, key=lambda size: not cycle(size).passed)
    refused = cycle(min(free, amount + step))
    return LargestPod(amount, next((by.outcome.reason for by, _ in refused.first_failures), ""))
