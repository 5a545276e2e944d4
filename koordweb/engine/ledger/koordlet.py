"""What koordlet would copy from a Node's annotations to its NodeResourceTopology."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping

import msgspec

from koordweb.engine.ledger.cpus import Core, Machine, machine
from koordweb.kube import annotations, cpulist, gojson, keys
from koordweb.kube.quantity import NANO

_LEVELS: tuple[Callable[[Core], Hashable], ...] = (lambda core: core.socket, lambda core: core.zone, lambda core: core)


def reported_annotations(node: Mapping[str, str], topology: Mapping[str, str]) -> dict[str, str]:
    """The topology's annotations after koordlet's next report. Malformed System QoS stops reports altogether."""
    if keys.SYSTEM_QOS in node and gojson.decode_or_none(node[keys.SYSTEM_QOS], annotations.SystemQos) is None:
        return dict(topology)
    written = annotations.node_reservation(node)
    cpus, found = cpulist.parse_or_empty(written.reserved_cpus), machine(topology.get(keys.CPU_TOPOLOGY, ""))
    if found and not written.reserved_cpus:
        cpus = pick_cpus(found, -(-written.amount().get(keys.CPU, 0) // NANO))
    copies = {
        keys.NODE_RESERVATION: msgspec.structs.replace(written, reserved_cpus=cpulist.render(cpus)),
        keys.SYSTEM_QOS: annotations.system_qos(node),
    }
    return {**topology, **{key: msgspec.json.encode(copy).decode() for key, copy in copies.items()}}


def pick_cpus(found: Machine, count: int) -> frozenset[int]:
    """Whole sockets, then NUMA nodes, then cores, then single CPUs, blind to whatever else holds them."""
    if not 0 < count <= len(found.cpus):
        return frozenset()
    taken: set[int] = set()
    for level in _LEVELS:
        for cpus in _groups(_fullest_first(found, taken), level):
            if taken.isdisjoint(cpus) and len(taken) + len(cpus) <= count:
                taken |= cpus
    spare = [cpu for core in _fullest_first(found, taken) for cpu in sorted(core.cpus - taken)]
    return frozenset(taken).union(spare[: count - len(taken)])


def _groups(cores: list[Core], level: Callable[[Core], Hashable]) -> list[set[int]]:
    groups: dict[Hashable, set[int]] = defaultdict(set)
    for core in cores:
        groups[level(core)] |= core.cpus
    return list(groups.values())


def _fullest_first(found: Machine, taken: set[int]) -> list[Core]:
    left: dict[Hashable, int] = defaultdict(int)
    for core in found.cores:
        left["socket", core.socket] += len(core.cpus - taken)
        left["zone", core.zone] += len(core.cpus - taken)
    return sorted(
        found.cores,
        key=lambda c: (left["socket", c.socket], c.socket, left["zone", c.zone], c.zone, len(c.cpus - taken)),
    )
