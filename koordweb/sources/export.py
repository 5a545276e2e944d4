"""Writing a cluster's slim objects as a List, with a record of how they were read. `sources.dumps` reads it back."""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import IO

import msgspec

from koordweb import __version__
from koordweb.kube.components import Deployment
from koordweb.kube.kinds import concerns_koordinator
from koordweb.kube.meta import KubeObject, Unreadable
from koordweb.sources.base import Forbidden, NotFound, Source, SourceError, Unreachable
from koordweb.sources.dumps.capture import CAPTURE_KEY, FORMAT, FORMAT_KEY, Capture, Listed
from koordweb.sources.feeds import Feed, feeds_for

Progress = Callable[[Feed, int, Listed | None], None]
"""Hears how many objects a list has given, and at last how it ended."""

_PAUSES_SECONDS = (0.5, 2.0, 5.0)


def write_export(source: Source, context: str, out: IO[bytes], progress: Progress) -> Capture:
    """Raises `SourceError` if the API server is out of reach or gives no Nodes. Other kinds may be unavailable."""
    version = source.identify().version
    lists, unreadable, deployments, comma = [], [], list[Deployment](), b""
    out.write(b'{"apiVersion":"v1","kind":"List","%s":%d,"items":[' % (FORMAT_KEY.encode(), FORMAT))
    for feed in _feeds(deployments):
        outcome, objects = _list(source, feed, progress)
        if feed.kind.name == "Node" and not objects:
            raise SourceError(outcome.detail or "The cluster has no Nodes.")
        progress(feed, len(objects), outcome)
        lists.append(outcome)
        head = msgspec.json.encode({"apiVersion": feed.kind.api_version, "kind": feed.kind.name})[:-1]
        for found in objects:
            if isinstance(found, Unreadable):
                unreadable.append(found)
                continue
            out.write(b"%s\n%s,%s" % (comma, head, msgspec.json.encode(found)[1:]))
            comma = b","
        deployments += [found for found in objects if isinstance(found, Deployment)]
    capture = Capture(datetime.now(UTC), context, version, __version__, lists, unreadable)
    out.write(b'\n],"%s":%s}\n' % (CAPTURE_KEY.encode(), msgspec.json.encode(capture)))
    return capture


def _feeds(deployments: list[Deployment]) -> Iterator[Feed]:
    """ConfigMaps wait for the Deployments that place them. Metrics come last, or a long export would age them."""
    yield from (feed for feed in feeds_for() if feed.kind.name not in ("ConfigMap", "NodeMetric"))
    ordered = sorted(deployments, key=lambda found: f"{found.namespace}/{found.name}")
    for name in ("ConfigMap", "NodeMetric"):
        yield from (feed for feed in feeds_for(ordered) if feed.kind.name == name)


def _list(source: Source, feed: Feed, progress: Progress) -> tuple[Listed, list[KubeObject]]:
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
