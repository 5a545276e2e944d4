"""What the scheduler may allocate on a node, once the node reservation is taken off."""

from koordweb.kube import keys
from koordweb.kube.annotations import node_reservation
from koordweb.kube.nodes import Node
from koordweb.kube.quantity import Amounts, amounts, exact


def trimmed_allocatable(node: Node) -> Amounts:
    allocatable = exact(node.status.allocatable)
    reservation = node_reservation(node.metadata.annotations)
    reserved = reservation.amount()
    if reservation.trims_allocatable and any(reserved.values()):
        # Batch resources have the reservation taken off already, by koord-manager.
        batch = {name: allocatable.get(name, 0) for name in keys.BATCH.values()}
        allocatable |= {name: max(0, allocatable.get(name, 0) - value) for name, value in reserved.items()} | batch
    return keys.with_current_names(amounts(allocatable))
