"""Reading a dump for a command."""

from collections.abc import Sequence

from koordweb.cli.errors import CommandError, complain
from koordweb.sources.dumps import Dump, DumpError, read_dump

_MOST_NAMED = 50


def read_and_report(paths: Sequence[str]) -> Dump:
    """What was left out goes to standard error."""
    try:
        dump = read_dump(paths)
    except DumpError as error:
        raise CommandError(error) from error
    for left_out in (dump.bad_objects, dump.skipped_files):
        for skipped in left_out[:_MOST_NAMED]:
            complain(skipped)
        if more := len(left_out[_MOST_NAMED:]):
            complain(f"and {more:,} more, which `analyze -o json` lists")
    return dump
