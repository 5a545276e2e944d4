"""What a dump may cost, and the two ways in which reading one fails. docs/dumps.md states the same figures."""

from koordweb.kube.keys import MEMORY
from koordweb.kube.units import humanize

LARGEST_FILE_BYTES = 8 * 1024**3
LARGEST_UNPACKED_BYTES = 16 * 1024**3
"""Every layer counts, so a tar.gz counts once for the tar and a gzipped file inside it counts again."""
LARGEST_OBJECT_BYTES = 16 * 1024**2
LARGEST_KEPT_BYTES = 1024**3
LARGEST_INDEX_BYTES = 128 * 1024**2
LARGEST_ALIASED_BYTES = 16 * 1024**2
MOST_EXPANSION = 500
MOST_FILES = 500_000
MOST_OBJECTS = 2_000_000
MOST_BAD_OBJECTS = 10_000
DEEPEST_PACKING = 4
DEEPEST_NESTING = 100

SMALLER = "Leave out what koordweb does not read, or use `koordweb export`."
CUT_SHORT = "If it was cut short, export or copy it again"
TOO_DEEP = f"it nests deeper than {DEEPEST_NESTING} levels, which no API object does. Leave that part out"
TOO_LARGE = f"an object is larger than {LARGEST_OBJECT_BYTES >> 20} MiB, which no API object is. Leave it out"


class DumpError(Exception):
    """The dump cannot be used at all. The text names the file, the cause and the next step."""


class NotDocuments(ValueError):
    """Says where a text goes wrong, why, and the next step."""


def size(count: int) -> str:
    return humanize(MEMORY, count)
