"""From a file's bytes to UTF-8 without the logs that `kubectl cluster-info dump` puts between documents."""

import codecs
import re
from collections.abc import Iterable, Iterator
from json import detect_encoding

from koordweb.sources.dumps.limits import NotDocuments

_LOGS_START = re.compile(rb"\n==== START logs for ([^\r\n]{1,600}) ====")
_LONGEST_MARKER = 640


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The first chunk decides the encoding, as PowerShell or an editor marked it."""
    remaining = iter(chunks)
    first = next(remaining, b"")
    encoding = detect_encoding(first[:4])
    if encoding.startswith("utf-8"):
        yield first.removeprefix(codecs.BOM_UTF8)
        yield from remaining
        return
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        yield decoder.decode(first).encode()
        yield from (decoder.decode(chunk).encode() for chunk in remaining)
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        raise NotDocuments("it is neither UTF-8 nor whole UTF-16") from error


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
        raise NotDocuments("it ends in the middle of a container's logs")
    yield held
