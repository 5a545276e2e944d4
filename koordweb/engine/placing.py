"""Binds a pod, on an overlay, as the scheduler would: with its Reservation, CPUs, devices and expected load."""

from msgspec.structs import replace

from koordweb.engine.attempt import Attempt
from koordweb.engine.ledger.estimates import estimate
from koordweb.engine.ledger.occupancy import with_residents
from koordweb.engine.ledger.residents import resident
from koordweb.engine.nodesets import NodeSet, first
from koordweb.engine.plugins.device_share import shares_for
from koordweb.engine.plugins.node_numa_resource import pin_for
from koordweb.engine.snapshot import Snapshot
from koordweb.kube import classes


def place(attempt: Attempt, passing: NodeSet) -> Snapshot:
    """On the first of the passing nodes. A matched Reservation outweighs every other score, so it goes before."""
    snapshot, release = attempt.snapshot, attempt.release
    position = first(passing & attempt.matching.nodes or passing)
    ledger, record = snapshot.ledgers[position], resident(attempt.pod, release.upstream)
    record.is_simulated = True
    record.pin, hold = pin_for(attempt, position)
    record.devices = shares_for(attempt, position, hold)
    record.assigned_to = hold.uid if hold else ""
    priority_class, profiles = attempt.classes.priority_class, snapshot.installation.profiles
    load = {
        name: load.plus(
            estimate(attempt.pod, priority_class, profiles[name].arguments.load, release),
            priority_class == classes.PROD,
        )
        for name, load in ledger.load.items()
    }
    return snapshot.overlay([with_residents(replace(ledger, load=load), [record], release)])
