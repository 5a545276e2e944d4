"""On a node whose cpu is amplified, a pinned CPU costs more than a shared one."""

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Refusal, Shortfall
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.zones import amplify
from koordweb.engine.state.nodesets import NodeSet, node_set
from koordweb.kube import cpulist, keys
from koordweb.kube.messages import Message


def amplified_shortage(state: CycleState, nodes: NodeSet, need: int) -> Refusal:
    cluster, matching = state.cluster, state.matching

    def shortfall(ledger: Ledger) -> Shortfall:
        requested = matching.requested(cluster.positions[ledger.name], ledger, state.release).get(keys.CPU, 0)
        return Shortfall.of(keys.CPU, need, ledger.allocatable.get(keys.CPU, 0), charged(ledger, requested))

    def evidence(ledger: Ledger) -> Evidence:
        return Evidence([shortfall(ledger)], facts=[Message("numa.amplified", ratio=ledger.cpu_ratio or 1)])

    short = cluster.levels(_room).below(need) & nodes & ~matching.corrected
    short |= node_set(at for at, ledger in cluster.each(nodes & matching.corrected) if shortfall(ledger).short > 0)
    return Refusal(
        short, "insufficient-amplified-cpu", "Insufficient amplified cpu", preemption_helps=True, evidence=evidence
    )


def charged(ledger: Ledger, requested: int) -> int:
    """The requested cpu, with pinned CPUs amplified."""
    pinned = 1000 * len(cpulist.parse_or_empty(ledger.cpus.pinned)) if ledger.cpus else 0
    return requested - pinned + amplify(pinned, ledger.cpu_ratio or 1) if requested >= pinned else requested


def _room(ledger: Ledger) -> int:
    return ledger.allocatable.get(keys.CPU, 0) - charged(ledger, ledger.requested.get(keys.CPU, 0))
