"""The geometry of charts and the heat map. Templates draw them as SVG."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from koordweb.analysis.history.samples import PERIOD
from koordweb.analysis.occurring import HEAT_BANDS, NO_FIGURE, band_of

CHART_WIDTH, CHART_HEIGHT = 600, 120
_MOST_POINTS = 300


@dataclass(frozen=True)
class Chart:
    title: str
    resource: str
    top: int
    lines: list[tuple[str, str, int | None]]
    """Each one's name, path and latest value."""


def chart(
    title: str, resource: str, samples: Sequence[Any], series: dict[str, str], start: datetime, end: datetime
) -> Chart:
    """`series` maps a line's name to its field. A line breaks where there is no figure."""
    stride = math.ceil(len(samples) / _MOST_POINTS) or 1
    shown = samples[::-1][::stride][::-1]
    top = max((getattr(sample, name) or 0 for sample in shown for name in series.values()), default=0)
    lines = []
    for label, name in series.items():
        path, previous = [], None
        for sample in shown:
            if (value := getattr(sample, name)) is None:
                previous = None
                continue
            x, y = CHART_WIDTH * ((sample.at - start) / (end - start)), CHART_HEIGHT * (1 - value / max(top, 1))
            joined = previous is not None and sample.at - previous <= 2 * stride * PERIOD
            path.append(f"L{x:.0f} {y:.0f}" if joined else f"M{x:.0f} {y:.0f}h0")
            previous = sample.at
        lines.append((label, "".join(path), getattr(shown[-1], name) if shown else None))
    return Chart(title, resource, top, lines)


@dataclass(frozen=True)
class HeatMap:
    columns: int
    rows: int
    names: str
    bands: list[tuple[str, int, str]]
    """Each one's name, number of nodes and path."""


def heat_map(shares: Iterable[tuple[str, float | None]]) -> HeatMap:
    """One cell for each node, in the order of their names. A band is one path, so 5,000 nodes stay light."""
    nodes = list(shares)
    columns = max(48, math.ceil(math.sqrt(len(nodes) * 5)))
    cells: dict[str, list[str]] = defaultdict(list)
    for index, (_, share) in enumerate(nodes):
        cells[band_of(share)].append(f"M{index % columns} {index // columns}h.9")
    bands = [(band, len(cells[band]), "".join(cells[band])) for band in (*HEAT_BANDS, NO_FIGURE)]
    return HeatMap(columns, math.ceil(len(nodes) / columns), " ".join(name for name, _ in nodes), bands)
