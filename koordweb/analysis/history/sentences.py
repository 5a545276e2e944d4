"""A message in history: its data, which is worded when shown, beside its words at the time, which outlive its code."""

from contextlib import suppress

from django.utils.text import Truncator

from koordweb.kube.messages import Message, restored, stored, verbatim
from koordweb.wording import say

_LONGEST_TEXT, _LONGEST_DATA = 1000, 4000


def shortened(text: str) -> str:
    return Truncator(text.replace("\0", "")).chars(_LONGEST_TEXT)


def kept(message: Message) -> tuple[str, str]:
    """The words and the data. Of a very long message, only the first words are kept."""
    data = stored(message).decode()
    return shortened(say(message)), data if len(data) <= _LONGEST_DATA else ""


def recalled(words: str, data: str) -> Message:
    # This release may lack the message's area or code, or want other values for it.
    with suppress(OSError, LookupError, TypeError, ValueError):
        message: Message = restored(data.encode(), Message) if data else verbatim(words)
        if say(message):
            return message
    return verbatim(words)
