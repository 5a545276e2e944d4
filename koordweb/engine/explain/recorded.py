"""The message that the scheduler left on an object, and whether ours says the same."""

import re
from functools import lru_cache

from koordweb.engine.explain.explanations import Explanation, Recorded
from koordweb.engine.framework.cycle_state import Subject

_HEAD = re.compile(r"0/[0-9]+ nodes are available:")
_QUOTED_BY_GANG = re.compile(r'is unschedulable with reason "(.*)"')
_QUOTA = re.compile(r"(Insufficient (?:non-preemptible )?quotas, [^,]*),.*?exceedDimensions: \[(.*?)\]")
_POD_NAME = re.compile(r", podName: [^ ]*")
_PASSING_BY = (
    "gang scheduleCycle not valid",
    "schedule cycle too large",
    "gets rejected due to",
    "rejected due to timeout",
)


def recorded(subject: Subject, explanation: Explanation, late_reasons: frozenset[str]) -> Recorded | None:
    """`late_reasons` are our failures at Reserve, of which the scheduler reports the one on the node that it chose."""
    for condition in subject.status.conditions:
        if condition.type in ("PodScheduled", "Scheduled") and condition.status == "False" and condition.message:
            agrees = _agrees(condition.reason, condition.message, explanation, late_reasons)
            return Recorded(condition.message, condition.last_transition_time, agrees)
    return None


def _agrees(reason: str, message: str, ours: Explanation, late_reasons: frozenset[str]) -> bool | None:
    if reason == "SchedulingGated":
        return ours.cause == "scheduling-gated"
    if ours.verdict == "unknown":
        return None
    if any(late in message for late in late_reasons) and ours.message is None:
        return ours.verdict == "blocked"
    first_sentence = _before_preemption(message)
    if quoted := _QUOTED_BY_GANG.search(first_sentence):
        first_sentence = quoted[1].replace('\\"', '"')
    elif ours.gang and any(words in first_sentence.partition(". ")[0] for words in _PASSING_BY):
        # Said of a member because of another, or of the state of a round, which no object shows.
        return None
    if message == ours.message:
        return True
    if not _HEAD.match(first_sentence):
        return None
    return ours.message is not None and _gist(first_sentence) == _gist(ours.message)


@lru_cache(maxsize=1024)
def _before_preemption(message: str) -> str:
    return re.split(r"[.,]? preemption: ", message, maxsplit=1)[0]


@lru_cache(maxsize=1024)
def _gist(message: str) -> list[str]:
    """The first sentence, without what depends on history or on the order of Go's maps."""
    if quota := _QUOTA.search(message):
        return [quota[1], *sorted(quota[2].split())]
    head, _, body = _POD_NAME.sub("", message.partition(". ")[0]).partition(":")
    return [head, *sorted(piece.strip(" .") for piece in body.split(", "))]
