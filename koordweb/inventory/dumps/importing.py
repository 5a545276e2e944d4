"""A dump into the mirror. Nothing is calculated or shown until its feeds exist, and they are written last."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from time import monotonic
from typing import Any

import msgspec
from django.db.models import QuerySet
from django.utils import timezone

from koordweb.fingerprints import code_fingerprint
from koordweb.inventory import mirror
from koordweb.inventory.dumps import parts
from koordweb.inventory.dumps.uploads import IMPORT, LONGEST_SILENCE
from koordweb.inventory.models import Cluster, DumpImport, FeedState, MirroredObject, NodeMark
from koordweb.jobs.leases import Lease, stopping
from koordweb.jobs.models import Job
from koordweb.jobs.scheduling import request
from koordweb.jobs.tasks import job
from koordweb.kube.kinds import KINDS
from koordweb.kube.units import printable
from koordweb.sources.dumps import Dump, DumpError, Standing, read_streams
from koordweb.sources.dumps.coverage import assumed_empty
from koordweb.sources.dumps.traces import omitted
from koordweb.sources.feeds import Feed

State = DumpImport.State

MOST_ATTEMPTS = 3
_PROGRESS_SECONDS = 0.5
_PARTS_AT_A_TIME = 4


class _Interrupted(Exception):
    """The cluster has been deleted, or the worker is stopping."""


@job(IMPORT, about=Cluster)
def advance(lease: Lease) -> None:
    """Does whatever the import's state calls for. After a dead worker it starts again, and finds the same rows."""
    found = DumpImport.objects.filter(pk=int(lease.subject)).select_related("cluster").first()
    if found is None:
        return
    if found.state == State.DONE:
        _drain(found.parts.all(), lease, _PARTS_AT_A_TIME)
        _review(found, lease)
    elif found.state == State.DELETED:
        _remove(found, lease)
    elif found.state == State.FAILED:
        _clear(found, lease)
    elif found.state == State.RECEIVING and timezone.now() < found.touched_at + LONGEST_SILENCE:
        request(IMPORT, found.pk, at=found.touched_at + LONGEST_SILENCE)
    elif found.state == State.RECEIVING:
        _fail(found, lease, "The web server stopped before the whole dump had been stored. Upload it again.")
    elif found.attempts >= MOST_ATTEMPTS:
        _fail(
            found, lease, f"The import was cut off {MOST_ATTEMPTS} times. See the worker's log, and its memory limit."
        )
    else:
        try:
            _import(found, lease)
        except DumpError as error:
            _fail(found, lease, printable(str(error)))
        except _Interrupted:
            DumpImport.objects.filter(pk=found.pk).update(attempts=found.attempts)
            request(IMPORT, found.pk)


def store(cluster: Cluster, dump: Dump, writing: Callable[[int], AbstractContextManager[Any]]) -> None:
    """`writing` opens each transaction, and hears how many objects are in."""
    stored = 0
    with writing(stored):
        # First, because a recalculation reads the cluster's row some time before it looks for feeds.
        times = {"captured_at": dump.captured_at, "synced_at": dump.captured_at}
        Cluster.objects.filter(pk=cluster.pk).update(api_version=printable(dump.api_version)[:100], **times)
    for name, objects in dump.by_kind.items():
        for chunk in mirror.chunked(objects):
            update = mirror.Update(cluster, Feed(KINDS[name]), {mirror.key_of(o.namespace, o.name): o for o in chunk})
            stored += len(chunk)
            with writing(stored):
                update.apply()
    with writing(stored):
        for name, coverage in dump.coverage.items():
            cluster.feeds.create(
                name=KINDS[name].plural,
                kind=name,
                optional=False,
                state=FeedState.State(coverage.standing),
                detail=printable(coverage.detail),
                complete=coverage.standing is not Standing.MISSING,
                objects_listed=len(dump.by_kind.get(name, ())),
                schema_hash=code_fingerprint("sources/dumps"),
            )
        report = msgspec.json.encode(dump.report())
        DumpImport.objects.filter(pk=cluster.pk).update(state=State.DONE, key=b"", report_json=report)
        mirror.announce(cluster)


def _import(upload: DumpImport, lease: Lease) -> None:
    unfinished, due = _unfinished(upload), 0.0

    def note(**fields: Any) -> None:
        if stopping.is_set() or not unfinished.update(**fields):
            raise _Interrupted

    def on_read(count: int) -> None:
        nonlocal due
        if monotonic() > due:
            with lease.writing():
                note(done=count)
            due = monotonic() + _PROGRESS_SECONDS

    @contextmanager
    def writing(stored: int) -> Iterator[None]:
        with lease.writing():
            note(state=State.STORING, done=stored, object_count=objects)
            yield

    with lease.writing():
        note(state=State.READING, done=0, attempts=upload.attempts + 1)
    dump = read_streams([(name, parts.stream_of(upload, n)) for n, name in enumerate(upload.files)], on_read)
    objects = sum(map(len, dump.by_kind.values()))
    store(upload.cluster, dump, writing)
    _drain(upload.parts.all(), lease, _PARTS_AT_A_TIME)


def request_reviews() -> None:
    """Of the uploads in which another version of koordweb took some kind to be empty."""
    for cluster in _unreviewed().filter(cluster__dump__is_upload=True).values_list("cluster", flat=True).distinct():
        request(IMPORT, cluster)


def _unreviewed() -> QuerySet[FeedState]:
    return FeedState.objects.filter(state=FeedState.State.EMPTY).exclude(schema_hash=code_fingerprint("sources/dumps"))


def _review(upload: DumpImport, lease: Lease) -> None:
    """Looks in the mirror for traces of the kinds that were assumed to be empty."""
    cluster = upload.cluster
    if not _unreviewed().filter(cluster=cluster).exists():
        return
    empty = list(cluster.feeds.filter(state=FeedState.State.EMPTY))
    objects, lacking = defaultdict(list), [feed.kind for feed in empty]
    for keys in mirror.chunked(list(mirror.rows_of(cluster).values_list("pk", flat=True))):
        lease.renew()
        for found in mirror.restored(MirroredObject.objects.filter(pk__in=keys)):
            objects[type(found).__name__].append(found)
    missing, report = omitted(objects, lacking), upload.report
    report.unread |= missing
    # The assumption that names the empty kinds is the first.
    report.assumptions[:1] = assumed_empty([kind for kind in lacking if kind not in missing])
    with lease.writing():
        for feed in empty:
            feed.schema_hash = code_fingerprint("sources/dumps")
            if feed.kind in missing:
                feed.state, feed.detail, feed.complete = FeedState.State.MISSING, missing[feed.kind], False
            feed.save()
        DumpImport.objects.filter(pk=upload.pk).update(report_json=msgspec.json.encode(report))
        mirror.announce(cluster)


def _unfinished(upload: DumpImport) -> QuerySet[DumpImport]:
    return DumpImport.objects.filter(pk=upload.pk).exclude(state=State.DELETED)


def _fail(upload: DumpImport, lease: Lease, error: str) -> None:
    with lease.writing():
        _unfinished(upload).update(state=State.FAILED, error=error, key=b"")
        Cluster.objects.filter(pk=upload.pk).update(captured_at=None, synced_at=None, api_version="")
    _clear(upload, lease)


def _clear(upload: DumpImport, lease: Lease) -> None:
    _drain(upload.parts.all(), lease, _PARTS_AT_A_TIME)
    _drain(mirror.rows_of(upload.cluster), lease)
    _drain(NodeMark.objects.filter(cluster=upload.cluster), lease)


def _remove(upload: DumpImport, lease: Lease) -> None:
    """Waits for the cluster's other jobs, which would fail if it went from under them."""
    others = Job.objects.filter(subject=lease.subject, busy_until__gt=timezone.now()).exclude(task=IMPORT)
    if others.exclude(holder="").exists():
        request(IMPORT, upload.pk, at=timezone.now() + timedelta(seconds=2))
        return
    _clear(upload, lease)
    with lease.writing():
        upload.cluster.delete()


def _drain(rows: QuerySet[Any], lease: Lease, at_a_time: int = mirror.ROWS_PER_TRANSACTION) -> None:
    for keys in mirror.chunked(list(rows.values_list("pk", flat=True)), at_a_time):
        with lease.writing():
            rows.model.objects.filter(pk__in=keys).delete()
