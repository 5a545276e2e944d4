"""NodePorts: host ports that are already taken."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo, pod_info
from koordweb.engine.state.nodesets import node_set, union
from koordweb.kube.messages import Message
from koordweb.kube.pods import Port

_ANY_ADDRESS = ("", "0.0.0.0")


def judge(state: CycleState) -> Iterator[Outcome]:
    if not any(container.ports for container in (*state.pod.spec.containers, *state.pod.spec.init_containers)):
        return
    wanted, cluster = pod_info(state.pod, state.upstream).host_ports(state.upstream), state.cluster
    if not wanted:
        return

    frees_used = state.profile.is_koordinator and state.release.frees_used_reserved_ports

    def rivals(ledger: Ledger) -> Iterator[tuple[PodInfo, Port]]:
        hidden = state.hidden.get(cluster.positions[ledger.name], set())
        reserved = [port for pod in ledger.pods if pod.reservation_uid in hidden for port in pod.ports]
        for pod in ledger.pods:
            if pod.reservation_uid in hidden:
                continue
            # Taking the reserve pod away releases its ports, even one that an assigned pod has taken up.
            ports = (p for p in pod.host_ports(state.upstream) if p not in reserved or not frees_used)
            yield from ((pod, port) for port in ports if any(_clash(port, own) for own in wanted))

    def evidence(ledger: Ledger) -> Evidence:
        found = list(rivals(ledger))
        return Evidence(
            objects=[pod.reference for pod, _ in found],
            facts=[Message("plugins.port-taken", port=p.host_port, protocol=p.protocol) for _, p in found],
        )

    suspects = union(cluster.groups(_ports).get(port.host_port, 0) for port in wanted)
    taken = node_set(position for position, ledger in cluster.each(suspects) if any(rivals(ledger)))
    reason = "node(s) didn't have free ports for the requested pod ports"
    yield Refusal(taken, "host-port-taken", reason, preemption_helps=True, evidence=evidence)


def _clash(one: Port, other: Port) -> bool:
    same_address = one.host_ip == other.host_ip or one.host_ip in _ANY_ADDRESS or other.host_ip in _ANY_ADDRESS
    return one.host_port == other.host_port and (one.protocol or "TCP") == (other.protocol or "TCP") and same_address


def _ports(ledger: Ledger) -> set[int]:
    return {port.host_port for pod in ledger.pods for port in (*pod.ports, *pod.sidecar_ports)}
