"""The engine has no clock, so its callers lend it one."""

from time import monotonic

from koordweb.engine.state.deadline import OutOfTime


def time_limit(seconds: float) -> OutOfTime:
    deadline = monotonic() + seconds
    return lambda: monotonic() > deadline
