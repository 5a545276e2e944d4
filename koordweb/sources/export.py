"""Reading a whole cluster once: into memory, or into an export, which `sources.dumps` reads back."""

import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from datetime import UTC, datetime
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import IO

import msgspec

from koordweb import __version__
from koordweb.kube.components import Deployment
from koordweb.kube.kinds import Kind, concerns_koordinator
from koordweb.kube.meta import KubeObject, Unreadable
from koordweb.sources.base import Forbidden, NotFound, Source, SourceError, Unreachable
from koordweb.sources.dumps import Dump, Skipped
from koordweb.sources.dumps.capture import CAPTURE_KEY, FORMAT, FORMAT_KEY, Capture, Listed
from koordweb.sources.dumps.coverage import missing_in, recorded_coverage
from koordweb.sources.feeds import Feed, feeds_for

Progress = Callable[[Feed, int, Listed | None], None]
"""Hears how many objects a list has given, and at last how it ended."""

_PAUSES_SECONDS = (0.5, 2.0, 5.0)
_LISTS_AT_ONCE = 6


def write_export(source: Source, context: str, out: IO[bytes], progress: Progress) -> Capture:
    """Raises `SourceError` if the API server is out of reach or gives no Nodes. Other kinds may be unavailable."""
    capture, comma = _begin(source, context), b""
    out.write(b'{"apiVersion":"v1","kind":"List","%s":%d,"items":[' % (FORMAT_KEY.encode(), FORMAT))
    for kind, objects in _lists(source, capture, progress, map):
        head = msgspec.json.encode({"apiVersion": kind.api_version, "kind": kind.name})[:-1]
        for found in objects:
            if not isinstance(found, Unreadable):
                out.write(b"%s\n%s,%s" % (comma, head, msgspec.json.encode(found)[1:]))
                comma = b","
    out.write(b'\n],"%s":%s}\n' % (CAPTURE_KEY.encode(), msgspec.json.encode(capture)))
    return capture


def read_cluster(source: Source, context: str, progress: Progress, needed: Container[str] = ()) -> Dump:
    """What an export would give when read back. Several lists run at once, so `progress` is called from threads.

    A `needed` kind that cannot be listed is an error, as Nodes always are.
    """
    capture, by_kind = _begin(source, context), defaultdict[str, list[KubeObject]](list)
    # Unlike an executor's, these threads do not hold up the end of the process.
    with ThreadPool(_LISTS_AT_ONCE) as pool:
        for kind, objects in _lists(source, capture, progress, pool.imap, needed):
            by_kind[kind.name] += objects
    coverage = recorded_coverage(capture, ())
    return Dump(
        by_kind=dict(by_kind),
        captured_at=capture.at,
        api_version=capture.api_server_version,
        coverage=coverage,
        unread=missing_in(coverage),
        bad_objects=[Skipped(context, str(bad)) for bad in capture.unreadable],
    )


def _begin(source: Source, context: str) -> Capture:
    return Capture(datetime.now(UTC), context, source.identify().version, __version__)


def _lists(
    source: Source,
    capture: Capture,
    progress: Progress,
    each: Callable[..., Iterator[tuple[Listed, list[KubeObject]]]],
    needed: Container[str] = (),
) -> Iterator[tuple[Kind, list[KubeObject]]]:
    """Every list, with its outcome noted in `capture`. `each` is `map`, or the like of it."""
    deployments: list[Deployment] = []
    for feeds in _rounds(deployments):
        for feed, (outcome, objects) in zip(feeds, each(partial(_list, source, progress), feeds), strict=True):
            if (feed.kind.name == "Node" and not objects) or (feed.kind.name in needed and outcome.detail):
                failure = Forbidden if outcome.state == "forbidden" else SourceError
                raise failure(outcome.detail or "The cluster has no Nodes.")
            progress(feed, len(objects), outcome)
            capture.lists.append(outcome)
            capture.unreadable += [found for found in objects if isinstance(found, Unreadable)]
            deployments += [found for found in objects if isinstance(found, Deployment)]
            yield feed.kind, objects
    capture.at = datetime.now(UTC)


def _rounds(deployments: list[Deployment]) -> Iterator[list[Feed]]:
    """ConfigMaps wait for the Deployments that place them. Metrics come last, or a long export would age them."""
    late = ("ConfigMap", "NodeMetric")
    yield [feed for feed in feeds_for() if feed.kind.name not in late]
    feeds = feeds_for(sorted(deployments, key=lambda found: f"{found.namespace}/{found.name}"))
    yield [feed for name in late for feed in feeds if feed.kind.name == name]


def _list(source: Source, progress: Progress, feed: Feed) -> tuple[Listed, list[KubeObject]]:
    """A list is whole or it is empty. One that breaks off, as with a 410, is begun again."""
    outcome, pauses = Listed(feed.name, feed.kind.name, "listed", optional=feed.optional), list(_PAUSES_SECONDS)
    while True:
        objects: list[KubeObject] = []
        try:
            for batch in source.list(feed):
                objects += [found for found, _ in batch.changes if concerns_koordinator(found)]
                progress(feed, len(objects), None)
            return outcome, objects
        except NotFound:
            outcome.state, outcome.detail = "absent", "The cluster does not serve this kind: its CRD is not installed."
        except Forbidden as error:
            outcome.state, outcome.detail = "forbidden", f"{error} Grant list on {feed.kind.plural}."
        except SourceError as error:
            if pauses:
                time.sleep(max(pauses.pop(0), error.retry_after_seconds))
                continue
            if isinstance(error, Unreachable):
                raise
            # If the server as a whole has gone, or no longer takes the credentials, this says so.
            source.identify()
            outcome.state, outcome.detail = "failed", str(error)
        return outcome, []
