"""Pauses between attempts."""

import random

FIRST_SECONDS = 0.5
LONGEST_SECONDS = 15.0


class Backoff:
    """Each pause is twice the last, up to a limit, and is jittered so that those who failed together retry apart."""

    def __init__(self, scale: float = 1) -> None:
        self._scale, self._failures = scale, 0

    def pause(self, at_least: float = 0) -> float:
        seconds = min(FIRST_SECONDS * 2.0 ** min(self._failures, 10), LONGEST_SECONDS) * self._scale
        self._failures += 1
        return max(seconds * random.uniform(0.5, 1), jittered(at_least))

    def reset(self) -> None:
        self._failures = 0


def jittered(at_least: float) -> float:
    return at_least * random.uniform(1, 1.25)
