"""The engine has no clock, so long work asks its caller whether to stop."""

from collections.abc import Callable

OutOfTime = Callable[[], bool]


class TimeIsUp(Exception):
    """Work that was stopped, after `done` of `total` parts where those are counted."""

    def __init__(self, done: int = 0, total: int = 0) -> None:
        self.done, self.total = done, total


def never() -> bool:
    return False
