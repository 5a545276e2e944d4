"""A saved plan's messages: each is its English words, which outlive its code, beside its data, for other languages."""

from typing import Any, TypeVar

import msgspec

from koordweb import language
from koordweb.analysis.history.sentences import recalled
from koordweb.kube.messages import Message, stored, verbatim
from koordweb.wording import say

T = TypeVar("T")


def words_and_data(message: Message) -> tuple[str, str]:
    return say(message), stored(message).decode()


def message_of(words: str, data: str = "") -> Message:
    return verbatim(words) if language.current() == language.ENGLISH else recalled(words, data)


def encoded(report: msgspec.Struct) -> bytes:
    return msgspec.json.encode(report, enc_hook=words_and_data)


def decoded(body: bytes | memoryview, struct: type[T]) -> T:
    return msgspec.json.decode(body, type=struct, dec_hook=_message)


def _message(_: type, kept: Any) -> Message:
    return message_of(kept) if isinstance(kept, str) else message_of(*kept)
