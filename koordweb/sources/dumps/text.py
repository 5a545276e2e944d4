"""A file's bytes as text: in UTF-8, without the logs of `kubectl cluster-info dump`, and what may be amiss in it."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from koordweb.sources.dumps.limits import CUT_SHORT, NotDocuments

NO_BREAK_SPACE = "it has no-break spaces, as copying from a web page leaves. Retype them as spaces"
_SLIPS = {
    rb"^\s*```": "it has a Markdown fence (```). Remove the fences, and any text outside them",
    rb"(?:^|[\s,\[{])(?://|/\*)": "neither JSON nor YAML has // comments. Remove them",
    rb"\xc2\xa0": NO_BREAK_SPACE,
    rb"""^[ -]*\t\s*[^\s"{}\[\]]""": "YAML is indented with spaces, not tabs. Replace them",
}
_LOGS_START = re.compile(rb"\n==== START logs for ([^\r\n]{1,600}) ====")
_LONGEST_MARKER = 640


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Bytes that are no UTF-8 pass through, so that they spoil only their own object."""
    remaining = iter(chunks)
    first = next(remaining, b"")
    try:
        for text in codecs.iterdecode(chain([first], remaining), json.detect_encoding(first), "surrogateescape"):
            yield text.replace("\ufeff", "").encode(errors="surrogateescape")
    except UnicodeError as error:
        raise NotDocuments(f"it is not whole UTF-16. {CUT_SHORT}") from error


def slip_in(line: bytes) -> str:
    """What copying or typing has left in a line, where a parser's own words would not explain it."""
    return next((words for slip, words in _SLIPS.items() if re.search(slip, line[:1000])), "")


def without_logs(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Logs may hold anything, and need not end with a line break, so only their own end marker ends them."""
    held, end_marker = b"", b""
    for chunk in chunks:
        text, position = held + chunk, 0
        while True:
            if end_marker and (end := text.find(end_marker, position)) >= 0:
                position, end_marker = end + len(end_marker), b""
            elif not end_marker and (start := _LOGS_START.search(text, position)):
                yield text[position : start.start()]
                position, end_marker = start.end(), b"==== END logs for %s ====" % start[1]
            else:
                break
        safe = max(position, len(text) - _LONGEST_MARKER)
        if not end_marker:
            yield text[position:safe]
        held = text[safe:]
    if end_marker:
        raise NotDocuments(f"it ends in the middle of a container's logs. {CUT_SHORT}")
    yield held
