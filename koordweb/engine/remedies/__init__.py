"""Remedies for a blocked pod or Reservation, each confirmed by running the engine again. One module per kind of fix."""

from koordweb.engine.remedies.advice import advise, advise_all, advise_replicas

__all__ = ["advise", "advise_all", "advise_replicas"]
