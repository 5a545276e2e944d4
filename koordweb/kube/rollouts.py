"""How a controller replaces its pods, as its manifest says."""

from typing import Annotated

import msgspec

from koordweb.kube.meta import KubeObject, Slim, part
from koordweb.kube.selectors import LabelSelector

_Share = Annotated[int, msgspec.Meta(ge=0)] | Annotated[str, msgspec.Meta(pattern=r"\A[0-9]{1,9}%\Z")]


class RollingUpdate(Slim):
    max_surge: _Share | None = None
    max_unavailable: _Share | None = None
    partition: int = 0


class Strategy(Slim):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate = part(RollingUpdate)


class RollingSpec(Slim):
    selector: LabelSelector | None = None
    strategy: Strategy = part(Strategy)
    """A Deployment's."""
    update_strategy: Strategy = part(Strategy)
    """A StatefulSet's or a DaemonSet's."""


class Rolling(KubeObject):
    spec: RollingSpec = part(RollingSpec)


class BudgetShares(Slim):
    min_available: _Share | None = None
    max_unavailable: _Share | None = None


class Budget(Slim):
    """What a PodDisruptionBudget may hold, for checking one that is only written."""

    spec: BudgetShares = part(BudgetShares)


ROLLING_KINDS = ("Deployment", "StatefulSet", "DaemonSet")


def pods_in_share(share: int | str | None, default: int | str, replicas: int, *, round_up: bool) -> int:
    share = default if share is None else share
    return share if isinstance(share, int) else (int(share[:-1]) * replicas + 99 * round_up) // 100
