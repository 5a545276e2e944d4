"""Messages as sentences. Only pages, the API and the terminal call this, as the last thing they do.

`en/` has a file for each area, with a template for each code. A template names a value as `{name}` or `{name:style}`.

| Value | Plain | Styles |
|---|---|---|
| Text | as it is | `quoted`, which also cuts it short; `resource` for `GPU`, whichever name it goes by |
| | | `reclaimed` for `batch CPU` and the like, as `resource` has them, and other names as they are |
| Number | `9000` | `,` for `9,000`; `# pod/# pods`, `has/have` and the like choose by it, with `#` for the number |
| `Amount` | `7 cores` | `of` for `7 cores of cpu`, but `8 GPUs` |
| `Reference` | `web-0` | `full` for `shop/web-0`, `kind` for `Pod shop/web-0` |
| Time; span | `2026-03-01 12:00 UTC`; `5 min` | |
| `Message` | its sentence | `capital` |
| List | `a, b and c` | `or`, `commas`, `sentences`, `lines`, `some` for five at most; its items' styles; a choice |

Styles combine with `+`, as in `{pods:some+full}`.

A translation is in the `engine` catalogue, with the code as its context. A language without plurals counts with one
form, as `{pods:# 个 Pod}`. Chinese templates have no spaces around their values: one is put in where it is needed.
"""

import re
import tomllib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.resources import files
from string import Formatter
from typing import Any, NamedTuple

import msgspec

from koordweb import language
from koordweb.kube.messages import Amount, Message, Reference, Value
from koordweb.kube.units import cards_once, counts_gpus, humanize, humanize_span, plain_name, printable, reclaimed_name

_MOST_ITEMS, _LONGEST_QUOTE = 5, 200
_NEEDS_SPACE = re.compile(r"[一-鿿][!-~]|[!-~][一-鿿]")


class Piece(NamedTuple):
    """Part of a sentence, with the object that it names, if any."""

    text: str
    names: Reference | None = None


def say(message: Message | str) -> str:
    return "".join(piece.text for piece in pieces(message))


def to_builtins(report: Any) -> Any:
    """A report as JSON's values, with its messages as sentences."""
    return msgspec.to_builtins(report, enc_hook=_sentence)


def to_json(report: Any) -> bytes:
    return msgspec.json.encode(report, enc_hook=_sentence)


def pieces(message: Message | str) -> Iterator[Piece]:
    if isinstance(message, str):
        yield Piece(message)
    elif (spoken := language.current()) == language.CHINESE:
        yield from _spaced(_filled(message, spoken))
    else:
        yield from _filled(message, spoken)


def _spaced(found: Iterator[Piece]) -> Iterator[Piece]:
    """Chinese has a space between its own characters and Latin ones, and none between sentences."""
    last = ""
    for piece in found:
        if piece.text and (last, piece.text) != ("。", " "):
            if _NEEDS_SPACE.match(last + piece.text[0]):
                yield Piece(" ")
            yield piece
            last = piece.text[-1]


def _filled(message: Message, spoken: str) -> Iterator[Piece]:
    for text, name, style in template(message.code, spoken):
        yield Piece(text)
        if name:
            yield from _value(message.values[name], style)


@cache
def template(code: str, spoken: str = language.ENGLISH) -> list[tuple[str, str | None, str]]:
    """Each stretch of text, with the name and style of the value after it."""
    area, _, name = code.partition(".")
    whole = language.translations(spoken).pgettext(code, catalogue(area)[name])
    return [(text, field, style or "") for text, field, style, _ in Formatter().parse(whole)]


@cache
def catalogue(area: str) -> dict[str, str]:
    return tomllib.loads((files(__name__) / "en" / f"{area}.toml").read_text(encoding="utf-8"))


def _sentence(value: Any) -> str:
    if not isinstance(value, Message):
        raise NotImplementedError(f"{type(value).__name__} has no JSON")
    return say(value)


def _value(value: Value, style: str) -> Iterator[Piece]:
    styles = style.split("+")
    if "capital" in styles:
        found = [piece for piece in _value(value, "+".join(s for s in styles if s != "capital")) if piece.text]
        yield from (p if at or p.names else Piece(p.text[0].upper() + p.text[1:]) for at, p in enumerate(found))
    elif "/" in style or "#" in style:
        count = len(value) if isinstance(value, Sequence) else value
        yield Piece(style.split("/")[0 if count == 1 else -1].replace("#", f"{count:,}"))
    elif isinstance(value, Message):
        yield from pieces(value)
    elif isinstance(value, Reference):
        name = f"{value.namespace}/{value.name}" if value.namespace and {"full", "kind"} & {*styles} else value.name
        yield Piece(f"{value.kind} " if "kind" in styles else "")
        yield Piece(printable(name), value)
    elif isinstance(value, str | Amount) or not isinstance(value, Sequence):
        yield Piece(printable(_scalar(value, styles)))
    else:
        yield from _listed(list(value), styles)


def _scalar(value: str | float | Amount | datetime | timedelta, styles: list[str]) -> str:
    match value:
        case str() if "quoted" in styles:
            return f"'{value[:_LONGEST_QUOTE]}{'…' * (len(value) > _LONGEST_QUOTE)}'"
        case str() if "resource" in styles:
            return plain_name(value)
        case str() if "reclaimed" in styles:
            return reclaimed_name(value)
        case Amount() if "of" in styles and not counts_gpus(value.resource):
            return say(Message("common.amount-of", amount=value, resource=plain_name(value.resource)))
        case Amount():
            return humanize(*value)
        case timedelta():
            return humanize_span(value)
        case datetime():
            # The first and last days of the calendar have no counterpart in every zone.
            return f"{value.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if 1 < value.year < 9999 else value.isoformat()
        case int() if "," in styles:
            return f"{value:,}"
        case float():
            return f"{value:g}"
    return str(value)


def _listed(items: list[Value], styles: list[str]) -> Iterator[Piece]:
    amounts = dict(item for item in items if isinstance(item, Amount))
    if len(amounts) == len(items):
        items = [Amount(*pair) for pair in cards_once(amounts).items()]
    elif "resource" in styles:
        items = list(dict.fromkeys(plain_name(item) for item in items if isinstance(item, str)))
    if "some" in styles and len(items) > _MOST_ITEMS + 1:
        items[_MOST_ITEMS:] = [Message("common.more", count=len(items) - _MOST_ITEMS)]
    joint = next((style for style in styles if style in ("or", "commas", "sentences", "lines")), "and")
    for at, item in enumerate(items):
        if at:
            between = joint if at == len(items) - 1 or joint in ("sentences", "lines") else "commas"
            yield Piece(template(f"common.{between}", language.current())[0][0])
        yield from _value(item, "+".join(styles))
