"""The one reader of dumps: files, folders and archives of API objects, as kubectl or `koordweb export` wrote them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import IO

import msgspec

from koordweb.kube.meta import KubeObject
from koordweb.kube.nodes import Node
from koordweb.kube.units import printable
from koordweb.language import gettext
from koordweb.sources.dumps.coverage import Coverage, Standing, assumptions_of, coverage_of, missing_in
from koordweb.sources.dumps.files import File, Unpacker
from koordweb.sources.dumps.gathering import Gathering, Skipped
from koordweb.sources.dumps.json_items import items_of
from koordweb.sources.dumps.limits import DumpError, NotDocuments
from koordweb.sources.dumps.text import as_utf8, without_logs
from koordweb.sources.dumps.yaml_json import yaml_as_json

__all__ = ["Dump", "DumpError", "DumpReport", "Skipped", "Standing", "read_dump", "read_streams"]

Progress = Callable[[int], None]

_JSON = re.compile(rb'\s*+(?:Warning: .*+\s*+)*+(?:\[\s*+)*+(?:\{\s*(?:["}]|\Z)|\]|\Z)')
_API_OBJECTS = re.compile(rb"""(?:\s|#.*|---|[-\[{"'])*+(?:apiVersion|kind|items|metadata)\b""")
_DATA_NAME = re.compile(r"\.(?:json|jsonl|ndjson|yaml|yml)(?:\.gz)?\Z", re.IGNORECASE)
_LOGS_NAME = re.compile(r"(?:[/\\:]logs\.txt|\.log)\Z")
_CLOSED_LIST = re.compile(rb"\nkind: \w*List(?!.*\nitems:)", re.DOTALL)
"""kubectl writes a List's kind after its items, which shows that they are all there."""
_HEAD_BYTES, _TAIL_BYTES = 64 * 1024, 300


class DumpReport(msgspec.Struct):
    """What a dump could not tell."""

    unread: dict[str, str] = msgspec.field(default={}, name="missing")
    """By kind, why the dump cannot answer for it. Answers that need such a kind are unknown."""
    assumptions: list[str] = []
    """What was taken for granted, such as that a kind of which the dump has none is empty."""
    bad_objects: list[Skipped] = []
    """Objects that could not be read."""
    skipped_files: list[Skipped] = []
    """Files that hold no API objects."""


class Dump(DumpReport, kw_only=True):
    """A dump's objects, with what it could not tell."""

    by_kind: dict[str, list[KubeObject]]
    """With an `Unreadable` for each malformed object."""
    captured_at: datetime
    api_version: str
    """The API server's, which only an export records."""
    coverage: dict[str, Coverage]

    @property
    def objects(self) -> Iterator[KubeObject]:
        return chain.from_iterable(self.by_kind.values())

    def report(self) -> DumpReport:
        return DumpReport(self.unread, self.assumptions, self.bad_objects, self.skipped_files)


def read_dump(paths: Sequence[str], progress: Progress = lambda _: None) -> Dump:
    """`-` is standard input. `progress` hears how many bytes have been read."""
    unpacker = Unpacker(progress)
    return _read(paths, chain.from_iterable(map(unpacker.of_path, paths)), unpacker.report)


def read_streams(streams: Sequence[tuple[str, IO[bytes]]], progress: Progress = lambda _: None) -> Dump:
    unpacker = Unpacker(progress)
    files = (file for named in streams for file in unpacker.of_stream(*named))
    return _read([name for name, _ in streams], files, unpacker.report)


def _read(names: Sequence[str], files: Iterable[File], still_working: Callable[[], None]) -> Dump:
    gathered, skipped, doubts = Gathering(still_working), [], list[str]()
    for file in files:
        if problem := file.passed_over or _read_file(file, gathered, doubts):
            skipped.append(Skipped(printable(file.name), f"skipped, as {problem}"))
    shown = ["standard input" if name == "-" else name for name in names]
    subject = ", ".join(shown[:3]) + (f" and {len(shown) - 3} more" if shown[3:] else "")
    if not gathered.recognised:
        raise DumpError(
            f"{subject} holds no Kubernetes objects{f' ({skipped[0]})' if skipped else ''}. "
            "Give what `koordweb export`, or `kubectl get` with -o json or -o yaml, wrote."
        )
    coverage = coverage_of(gathered)
    if not any(isinstance(found, Node) for found in gathered.objects["Node"].values()):
        missing = coverage["Node"].standing is Standing.MISSING
        advice = coverage["Node"].detail if missing else "Add `nodes` to the `kubectl get` line that wrote it."
        raise DumpError(f"{subject} holds no Nodes. {gathered.bad_objects[0] if gathered.seen['Node'] else advice}")
    capture = max(gathered.captures, key=lambda found: found.at, default=None)
    captured_at = capture.at if capture else gathered.newest.time
    if captured_at is None:
        doubts.append(gettext("The dump holds no timestamp, so it is taken to be from the time when it was read."))
    return Dump(
        by_kind=gathered.by_kind,
        captured_at=(captured_at or datetime.now(UTC)).astimezone(UTC),
        api_version=capture.api_server_version if capture else "",
        coverage=coverage,
        unread=missing_in(coverage),
        assumptions=[*assumptions_of(gathered, coverage), *doubts[:10]],
        bad_objects=gathered.bad_objects,
        skipped_files=skipped,
    )


def _read_file(file: File, gathered: Gathering, doubts: list[str]) -> str:
    """Returns why the file is of no use, if it is not. One that was meant to hold objects and is broken ends all."""
    if _LOGS_NAME.search(file.name):
        return "it holds logs"
    recognised, bad, head, tail = gathered.recognised, len(gathered.bad_objects), b"", b"\n"

    def watched(chunks: Iterable[bytes]) -> Iterator[bytes]:
        nonlocal tail
        for chunk in chunks:
            tail = (tail + chunk[-_TAIL_BYTES:])[-_TAIL_BYTES:]
            yield chunk

    try:
        chunks = as_utf8(file.chunks)
        first = next(chunks, b"")
        head, text = first[:_HEAD_BYTES], chain([first], chunks)
        if b"\0" in head and not _API_OBJECTS.match(head):
            return "it is not text"
        is_json = _JSON.match(head)
        for entry in items_of(text if is_json else yaml_as_json(watched(without_logs(text)), is_dump=True)):
            gathered.add(file.name, entry)
    except NotDocuments as error:
        is_data = _DATA_NAME.search(file.name) and not re.search(r"[/:]\._[^/]*\Z", file.name)
        if is_data or gathered.recognised > recognised or _API_OBJECTS.match(head):
            raise DumpError(f"{file.name} is not usable JSON or YAML: {error}.") from error
        del gathered.bad_objects[bad:]
        return f"it is not usable JSON or YAML: {error}"
    if gathered.recognised == recognised:
        del gathered.bad_objects[bad:]
        return "it holds no API objects" if head.strip() else "it is empty"
    if not tail.endswith(b"\n") and not _CLOSED_LIST.search(tail):
        doubts.append(
            gettext("{file} ends in mid-line. It is taken to be whole, but may have been cut short.").format(
                file=printable(file.name)
            )
        )
    return ""
