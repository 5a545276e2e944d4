"""The values that occur in a cluster's results. Each pass stores them, so that a page's filters cost no query."""

import math
from typing import Any

from django.db.models import Q

from koordweb.analysis import models
from koordweb.analysis.rows import HEAT_RESOURCES
from koordweb.inventory.models import Cluster

HEAT_BANDS = {
    "0-25": (-math.inf, 0.25),
    "25-50": (0.25, 0.5),
    "50-75": (0.5, 0.75),
    "75-90": (0.75, 0.9),
    "90-100": (0.9, 1.0),
    "over-100": (1.0, math.inf),
}
"""By the share of allocatable that is taken: above the first figure, up to the second."""
NO_FIGURE = "no-figure"


def band_of(share: float | None) -> str:
    return NO_FIGURE if share is None else next(band for band, (_, high) in HEAT_BANDS.items() if share <= high)


def occurring(cluster: Cluster) -> dict[str, list[str]]:
    """By the name of the filter that offers them."""

    def distinct(model: type[models.Result], *columns: str, among: Q | None = None) -> dict[str, set[Any]]:
        rows = list(model._default_manager.filter(among or Q(), cluster=cluster).values_list(*columns).distinct())
        return {column: {row[index] for row in rows} for index, column in enumerate(columns)}

    shares = [f"{resource}_share" for resource in HEAT_RESOURCES]
    found = (
        distinct(models.NodeResult, "apply_policy", "out_of_step", "gpu_model", "gpus", "free_cards", *shares)
        | distinct(models.ReservationResult, "phase")
        | distinct(models.EquivalenceClass, "verdict", "cause")
        | distinct(models.PendingResult, "namespace")
        | distinct(models.FindingResult, "severity", "code")
        | distinct(models.GangResult, "state")
    )
    on_nodes = distinct(models.FindingResult, "code", among=~Q(node=""))["code"]
    cards, free = found.pop("gpus"), found.pop("free_cards")
    gpus = {"some": True, "free": any(free), "full": 0 in free, "none": None in cards}
    bands = {resource: set(map(band_of, found.pop(f"{resource}_share"))) for resource in HEAT_RESOURCES}
    found |= {
        "finding": on_nodes and on_nodes | {"any"},
        "gpus": {choice for choice, occurs in gpus.items() if occurs and cards - {None}},
        "out_of_step": {str(value).lower() for value in found["out_of_step"]},
        "taken": {f"{resource}:{band}" for resource, own in bands.items() if own != {NO_FIGURE} for band in own},
    }
    return {name: sorted(filter(None, values)) for name, values in found.items()}
