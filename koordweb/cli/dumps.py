"""Reading a dump for a command, or a cluster in its place."""

from collections.abc import Sequence
from pathlib import Path

from koordweb.cli.errors import CommandError, complain
from koordweb.sources.base import SourceError
from koordweb.sources.dumps import Dump, DumpError, read_dump

_MOST_NAMED = 50


def source_words(paths: Sequence[str], kubeconfig: Path | None, context: str | None) -> list[str]:
    """What has another command read the same."""
    named = (("--kubeconfig", kubeconfig), ("--context", context))
    return [*paths] or [word for option, value in named if value for word in (option, str(value))]


def read_and_report(paths: Sequence[str], kubeconfig: Path | None = None, context: str | None = None) -> Dump:
    """What was left out goes to standard error."""
    if bool(paths) == bool(kubeconfig or context):
        raise CommandError("Give either the PATH of a dump, or --context NAME to read a cluster.")
    try:
        if paths:
            dump = read_dump(paths)
        else:
            # A dump has no use for the HTTP client, which takes a while to import.
            from koordweb.cli.contexts import read_context

            dump = read_context(kubeconfig, context)
    except (DumpError, SourceError) as error:
        raise CommandError(error) from error
    for left_out in (dump.bad_objects, dump.skipped_files):
        for skipped in left_out[:_MOST_NAMED]:
            complain(skipped)
        if more := len(left_out[_MOST_NAMED:]):
            complain(f"and {more:,} more, which `analyze -o json` lists")
    return dump
