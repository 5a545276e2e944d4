"""How sibling quotas divide their parent's runtime of one resource."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Claimant:
    name: str
    min: int
    want: int
    weight: int
    lends: bool


@dataclass(frozen=True)
class Grant:
    claimant: Claimant
    pool: int
    guaranteed: int
    """Its min, scaled down where the siblings' minimums exceed the pool."""
    runtime: int


def divide(pool: int, siblings: list[Claimant], *, scales_minimums: bool) -> dict[str, Grant]:
    """Everyone gets what it wants up to its min; the rest goes by weight to those who want more."""
    guaranteed = {sibling.name: sibling.min for sibling in siblings}
    if scales_minimums and (promised := sum(guaranteed.values())) > pool:
        guaranteed = {name: int(float(pool) * low / promised) if pool > 0 else 0 for name, low in guaranteed.items()}
    runtime = {s.name: min(s.want, guaranteed[s.name]) if s.lends else guaranteed[s.name] for s in siblings}
    hungry = [sibling for sibling in siblings if sibling.want > guaranteed[sibling.name]]
    spare = pool - sum(runtime.values())
    while spare > 0 and (weights := sum(sibling.weight for sibling in hungry)) > 0:
        offered = {s.name: runtime[s.name] + int(float(s.weight) * spare / weights + 0.5) for s in hungry}
        runtime |= {s.name: min(offered[s.name], s.want) for s in hungry}
        # Only what the sated hand back goes round again, so a remainder from rounding is lost.
        spare = sum(max(0, offered[s.name] - s.want) for s in hungry)
        hungry = [sibling for sibling in hungry if runtime[sibling.name] < sibling.want]
    return {s.name: Grant(s, pool, guaranteed[s.name], runtime[s.name]) for s in siblings}
