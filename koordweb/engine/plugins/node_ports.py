"""NodePorts: host ports that are already taken."""

from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import Attempt
from koordweb.engine.framework.outcomes import Evidence, Outcome, Reference, Refusal
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import Resident, resident
from koordweb.engine.state.nodesets import node_set, union
from koordweb.kube.pods import Port

_ANY_ADDRESS = ("", "0.0.0.0")


def judge(attempt: Attempt) -> Iterator[Outcome]:
    if not any(container.ports for container in (*attempt.pod.spec.containers, *attempt.pod.spec.init_containers)):
        return
    wanted, snapshot = resident(attempt.pod, attempt.upstream).host_ports(attempt.upstream), attempt.snapshot
    if not wanted:
        return

    frees_used = attempt.profile.is_koordinator and attempt.release.frees_used_reserved_ports

    def rivals(ledger: Ledger) -> Iterator[tuple[Resident, Port]]:
        hidden = attempt.hidden.get(snapshot.positions[ledger.name], set())
        reserved = [port for pod in ledger.residents if pod.stands_for in hidden for port in pod.ports]
        for pod in ledger.residents:
            if pod.stands_for in hidden:
                continue
            # Taking the stand-in away releases its ports, even one that an assigned pod has taken up.
            ports = (p for p in pod.host_ports(attempt.upstream) if p not in reserved or not frees_used)
            yield from ((pod, port) for port in ports if any(_clash(port, own) for own in wanted))

    def evidence(ledger: Ledger) -> Evidence:
        found = list(rivals(ledger))
        return Evidence(
            objects=[Reference.to(pod) for pod, _ in found],
            facts=[f"Host port {port.host_port}/{port.protocol} is taken" for _, port in found],
        )

    suspects = union(snapshot.groups(_ports).get(port.host_port, 0) for port in wanted)
    taken = node_set(position for position, ledger in snapshot.each(suspects) if any(rivals(ledger)))
    reason = "node(s) didn't have free ports for the requested pod ports"
    yield Refusal(taken, "host-port-taken", reason, preemption_helps=True, evidence=evidence)


def _clash(one: Port, other: Port) -> bool:
    same_address = one.host_ip == other.host_ip or one.host_ip in _ANY_ADDRESS or other.host_ip in _ANY_ADDRESS
    return one.host_port == other.host_port and (one.protocol or "TCP") == (other.protocol or "TCP") and same_address


def _ports(ledger: Ledger) -> set[int]:
    return {port.host_port for pod in ledger.residents for port in (*pod.ports, *pod.sidecar_ports)}
