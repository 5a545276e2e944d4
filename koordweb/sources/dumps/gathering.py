"""Gathering the items of many files into one set of slim objects."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from unicodedata import normalize

import msgspec

from koordweb.kube.errors import in_plain_words
from koordweb.kube.kinds import KINDS, Kind, concerns_koordinator
from koordweb.kube.meta import KubeObject, Unreadable
from koordweb.kube.units import printable
from koordweb.sources.dumps import limits
from koordweb.sources.dumps.capture import CAPTURE_KEY, FORMAT, FORMAT_KEY, Capture, NewestTime
from koordweb.sources.dumps.json_items import Item, Listing
from koordweb.sources.dumps.limits import SMALLER, DumpError, size

_SPELLINGS = {name.lower(): name for name in KINDS}
_MOST_OTHER_KINDS = 30
_VIEWS = ("Table", "PartialObjectMetadata", "Status")
"""Replies that stand in for objects."""


class Skipped(msgspec.Struct, frozen=True):
    """A file or an object that a dump's answers leave out."""

    file: str
    problem: str

    def __str__(self) -> str:
        return f"{self.file}: {self.problem}"


class _ListMeta(msgspec.Struct, rename={"version": "resourceVersion", "token": "continue"}):
    version: str | None = None
    token: str | None = None


class Gathering:
    def __init__(self, still_working: Callable[[], None]) -> None:
        self._still_working = still_working
        self.objects: dict[str, dict[tuple[str, str], KubeObject]] = defaultdict(dict)
        """By kind, then by namespace and name."""
        self.seen: Counter[str] = Counter()
        """By kind, with other people's ConfigMaps and workloads."""
        self.lists: dict[str, list[int]] = defaultdict(list)
        """The lengths of the lists that name their kind, as a PodList does."""
        self.pages: dict[tuple[str, str | None], bool] = {}
        """By kind and resourceVersion, whether a list's last page has come."""
        self.other_kinds: set[str] = set()
        self.captures: list[Capture] = []
        self.bad_objects: list[Skipped] = []
        self.newest = NewestTime()
        self.recognised = 0
        """How many API objects and Lists there have been, of any kind."""
        self._items = self._kept_bytes = 0
        self._encoder = msgspec.json.Encoder()

    @property
    def by_kind(self) -> dict[str, list[KubeObject]]:
        return {kind: list(objects.values()) for kind, objects in self.objects.items()}

    def add(self, file: str, entry: Item | Listing) -> None:
        self._items += 1
        self._still_working()
        if self._items > limits.MOST_OBJECTS:
            raise DumpError(f"{file} makes the dump hold more than {limits.MOST_OBJECTS:,} objects. {SMALLER}")
        if isinstance(entry, Listing):
            self._add_list(file, entry)
            return
        raw, name, api_version = entry
        kind = KINDS.get(name)
        found: KubeObject | None = None
        if not name:
            self._skip(file, f"An item{_named(raw)} has no kind, so it was left out")
            return
        self.recognised += name not in _VIEWS
        if kind is None and (meant := _SPELLINGS.get("".join(filter(str.isalnum, normalize("NFKC", name))).lower())):
            kind = KINDS[meant]
            found = _unreadable(kind, raw, f"its kind is written {name!r}")
        # Volcano, for one, has a PodGroup of its own.
        elif kind and (not api_version or api_version.rpartition("/")[0] == kind.group):
            found = _read(kind, raw)
        self.newest.see(raw, found)
        if kind and found:
            self._keep(file, kind.name, found)
        elif name not in _VIEWS and len(self.other_kinds) < _MOST_OTHER_KINDS:
            self.other_kinds.add(printable(f"{name} of {api_version}" if kind else name)[:80])

    def _add_list(self, file: str, listing: Listing) -> None:
        fields = listing.fields
        self.recognised += "kind" in fields and listing.kind not in _VIEWS
        if FORMAT_KEY in fields:
            self._add_capture(file, fields)
        elif listing.kind:
            self.lists[listing.kind].append(listing.length)
            with suppress(msgspec.DecodeError, UnicodeError):
                meta = msgspec.json.decode(fields.get("metadata", b"{}"), type=_ListMeta)
                key = listing.kind, meta.version
                self.pages[key] = self.pages.get(key) or not meta.token

    def _add_capture(self, file: str, fields: dict[str, bytes]) -> None:
        if fields[FORMAT_KEY] != b"%d" % FORMAT:
            written = fields[FORMAT_KEY][:20].decode(errors="replace")
            raise DumpError(f"{file} is an export in format {written}, and this koordweb reads {FORMAT}. Upgrade it.")
        try:
            capture = msgspec.json.decode(fields.get(CAPTURE_KEY, b"null"), type=Capture)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise DumpError(f"{file} has a damaged `{CAPTURE_KEY}`: {error}. Export it again.") from error
        self.captures.append(capture)
        for bad in capture.unreadable:
            if bad.kind in KINDS:
                self._keep(file, bad.kind, bad)

    def _keep(self, file: str, kind: str, found: KubeObject) -> None:
        self.seen[kind] += 1
        if not concerns_koordinator(found):
            return
        if isinstance(found, Unreadable):
            self._skip(file, str(found))
        self._kept_bytes += len(self._encoder.encode(found))
        if self._kept_bytes > limits.LARGEST_KEPT_BYTES:
            raise DumpError(f"{file} makes what koordweb keeps larger than {size(limits.LARGEST_KEPT_BYTES)}.")
        key, known = (found.metadata.namespace, found.metadata.name), self.objects[kind]
        other = known.setdefault(key, found)
        if other is not found:
            if (kind, found.name) == ("Namespace", "kube-system") and _differ(found, other):
                raise DumpError(f"{file} is from another cluster than the files before it. Give one cluster at a time.")
            known[key] = _later(other, found)

    def _skip(self, file: str, problem: str) -> None:
        self.bad_objects.append(Skipped(printable(file), printable(problem[:1000])))
        if len(self.bad_objects) > limits.MOST_BAD_OBJECTS:
            raise DumpError(
                f"{file} makes more than {limits.MOST_BAD_OBJECTS:,} objects unreadable. "
                f"The first is in {self.bad_objects[0]}. Export the cluster again."
            )


def _read(kind: Kind, raw: bytes) -> KubeObject:
    try:
        found = kind.read(raw)
    except UnicodeError:
        return _unreadable(kind, raw, "it holds text that is not UTF-8")
    except (msgspec.DecodeError, RecursionError) as error:
        return _unreadable(kind, raw, in_plain_words(error))
    name, namespace = found.metadata.name, found.metadata.namespace
    if name and len(name) <= 253 and len(namespace) <= 63 and (name + namespace).isprintable():
        return found
    if isinstance(found, Unreadable):
        return _unreadable(kind, raw, found.problem)
    return _unreadable(kind, raw, "Kubernetes allows no such name or namespace" if name else "it has no name")


def _unreadable(kind: Kind, raw: bytes, problem: str) -> Unreadable:
    bad = kind.unreadable(bytes(raw).decode(errors="replace").encode(), problem)
    name, namespace = ("".join(filter(str.isprintable, text[:253])) for text in (bad.name, bad.namespace))
    bad.metadata.name, bad.metadata.namespace = name, (namespace[:63] or "default") if kind.namespaced else ""
    return bad


def _named(raw: bytes) -> str:
    name = _unreadable(KINDS["Namespace"], raw, "").name
    return f" named {name}" if name else ""


def _differ(one: KubeObject, other: KubeObject) -> bool:
    return bool(one.metadata.uid and other.metadata.uid and one.metadata.uid != other.metadata.uid)


def _later(first: KubeObject, second: KubeObject) -> KubeObject:
    """Of two copies of an object the later version; of two objects with one name, the one that replaced the other."""
    created = first.metadata.creation_timestamp, second.metadata.creation_timestamp
    if _differ(first, second) and created[0] and created[1] and created[0] != created[1]:
        return first if created[0] > created[1] else second

    def rank(found: KubeObject) -> tuple[int, str, bool]:
        version = found.metadata.resource_version
        return len(version), version, not isinstance(found, Unreadable)

    return max(second, first, key=rank)
