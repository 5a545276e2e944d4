"""Sets of nodes as big integers: bit i stands for the snapshot's i-th ledger."""

from collections.abc import Iterable, Iterator

NodeSet = int
_FEW = 16
"""Below this many members, picking each out is quicker than spelling the whole number."""


def node_set(positions: Iterable[int]) -> NodeSet:
    listed = list(positions)
    if len(listed) < _FEW:
        nodes = 0
        for position in listed:
            nodes |= 1 << position
        return nodes
    bits = bytearray(max(listed) // 8 + 1)
    for position in listed:
        bits[position >> 3] |= 1 << (position & 7)
    return int.from_bytes(bits, "little")


def members(nodes: NodeSet) -> Iterator[int]:
    if nodes.bit_count() < _FEW:
        while nodes > 0:
            yield (lowest := nodes & -nodes).bit_length() - 1
            nodes ^= lowest
        return
    bits = bin(nodes)[:1:-1]
    position = bits.find("1")
    while position >= 0:
        yield position
        position = bits.find("1", position + 1)


def first(nodes: NodeSet) -> int:
    return (nodes & -nodes).bit_length() - 1


def union(sets: Iterable[NodeSet]) -> NodeSet:
    result = 0
    for nodes in sets:
        result |= nodes
    return result
