"""One module per scheduler plugin. Each judges one pod on all nodes at once."""

from collections.abc import Callable, Iterator

from koordweb.engine.attempt import Attempt
from koordweb.engine.outcomes import Outcome
from koordweb.engine.plugins import (
    load_aware_scheduling,
    node_affinity,
    node_numa_resource,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    reservation,
    scheduling_gates,
    taint_toleration,
    unmodelled,
)

Judge = Callable[[Attempt], Iterator[Outcome]]

PLUGINS: dict[str, Judge] = {
    "SchedulingGates": scheduling_gates.judge,
    "NodeUnschedulable": node_unschedulable.judge,
    "TaintToleration": taint_toleration.judge,
    "NodeAffinity": node_affinity.judge,
    "NodePorts": node_ports.judge,
    "NodeResourcesFit": node_resources_fit.judge,
    "Reservation": reservation.judge,
    "NodeNUMAResource": node_numa_resource.judge,
    "LoadAwareScheduling": load_aware_scheduling.judge,
    **unmodelled.JUDGES,
}
