"""`koordweb export`: a cluster into one file, with no database."""

import gc
import gzip
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from time import monotonic
from typing import IO, Any, cast

from koordweb.cli.contexts import chosen_context
from koordweb.cli.errors import CommandError
from koordweb.environment import draft_in
from koordweb.kube.units import printable
from koordweb.sources.base import SourceError
from koordweb.sources.dumps.capture import Listed
from koordweb.sources.export import write_export
from koordweb.sources.feeds import Feed
from koordweb.sources.live import LiveSource


def run(kubeconfig: Path | None, context: str | None, output: str) -> None:
    # The process is short-lived, and collections would only rescan the objects that it has listed.
    gc.disable()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        found, context = chosen_context(kubeconfig, context)
        with _destination(output) as file, closing(LiveSource(found.location, context)) as source:
            _say(f"Exporting {context}")
            zipped = gzip.GzipFile("", "wb", 6, file) if output.lower().endswith(".gz") else nullcontext(file)
            with zipped as out:
                capture = write_export(source, context, cast(Any, out), _Progress())
    except SourceError as error:
        raise CommandError(f"{error} No export was written.") from error
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"{output} cannot be written: {error.strerror}. Choose another -o.") from error
    for bad in capture.unreadable:
        _say(str(bad))
    _say(f"Wrote {'standard output' if output == '-' else output}, captured at {capture.at:%Y-%m-%d %H:%M:%S} UTC.")
    if lacking := [one.name for one in capture.lists if one.state in ("forbidden", "failed") and not one.optional]:
        _say(f"It is incomplete. Answers that need these will be unknown: {', '.join(lacking)}.")


@contextmanager
def _destination(name: str) -> Iterator[IO[bytes]]:
    """A file appears whole or not at all, and for its owner alone."""
    if name == "-":
        yield sys.stdout.buffer
        return
    path = Path(name)
    if path.exists() and not path.is_file():
        with path.open("wb") as special:
            yield special
        return
    path = path.resolve()
    with draft_in(path.parent) as draft:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


class _Progress:
    """A terminal has one line for each list. A log gets another every few seconds."""

    def __init__(self) -> None:
        self._due = monotonic() + 5

    def __call__(self, feed: Feed, count: int, outcome: Listed | None) -> None:
        line = f"  {feed.name}: {count:,}"
        if outcome is None and sys.stderr.isatty():
            print(line, end="\r", file=sys.stderr, flush=True)
        elif outcome is None and monotonic() > self._due:
            _say(f"{line} so far")
            self._due = monotonic() + 5
        elif outcome and (count or not feed.optional):
            _say(f"  {feed.name}: {outcome.state}. {outcome.detail}" if outcome.detail else line)
        elif outcome and sys.stderr.isatty():
            print(" " * len(line), end="\r", file=sys.stderr, flush=True)


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
