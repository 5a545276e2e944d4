"""The JSON that only the API has. The rest is the engine's reports."""

from datetime import datetime

import msgspec

from koordweb.analysis.results import Results
from koordweb.analysis.totals import Totals
from koordweb.engine.explain.explanations import Explanation
from koordweb.inventory.models import DumpImport
from koordweb.kube.messages import Message


class Links(msgspec.Struct):
    clusters: str
    schema: str
    docs: str


class ReleaseReport(msgspec.Struct):
    release: str
    tag: str | None
    assumption: Message | None
    """Set where the release was not read from the image's tag as it stands."""


class FeedReport(msgspec.Struct):
    kind: str
    feed: str
    state: str
    """`listing`, `watching`, `absent`, `forbidden` or `failing`; in a dump `held`, `absent`, `empty` or `missing`."""
    detail: str | None


class ImportReport(msgspec.Struct):
    state: str
    """`receiving`, `waiting`, `reading`, `storing`, `done` or `failed`."""
    percent: int
    error: str | None
    """Why it failed. Nothing of it was kept."""
    files: list[str]
    uploaded_by: str | None
    """Null for a dump that `--from` named."""
    assumptions: list[str]
    bad_objects: int
    """How many. The cluster's `dump/` lists them."""
    skipped_files: int


class ClusterReport(msgspec.Struct):
    name: str
    url: str
    origin: str
    """`live`, `demo` or `dump`."""
    writable: bool
    ready: bool
    """Whether the first sync and calculation have finished."""
    as_of: datetime | None
    """The time up to which the cluster's changes are in the answers."""
    stale: bool
    kubernetes: str | None
    """The API server's version."""
    koordinator: dict[str, ReleaseReport]
    """For `scheduler` and `manager`."""
    totals: Totals | None
    kinds: list[FeedReport]
    problems: list[str]
    """Why it is stale or was not imported, failing jobs, and up to 20 objects that could not be decoded."""
    captured_at: datetime | None
    """The time at which a dump is judged."""
    dump: ImportReport | None
    namespaces: list[str] | None = None
    """Those to which the caller is limited. Null for one who sees the whole cluster."""


class PendingEntry(Explanation, kw_only=True):
    """An explanation without its nodes, preemption and remedies."""

    url: str
    """Of the full explanation."""


class UnreadablePod(msgspec.Struct):
    namespace: str
    name: str
    problem: str


def cluster_report(results: Results, url: str) -> ClusterReport:
    cluster, analysis, installation = results.cluster, results.analysis, results.installation
    components = {"scheduler": installation.scheduler, "manager": installation.manager} if analysis else {}
    dump = results.dump
    causes = [results.why_stale if results.stale else "", dump.error if dump else ""]
    return ClusterReport(
        name=cluster.name,
        url=url,
        origin=cluster.origin,
        writable=cluster.allow_writes,
        ready=analysis is not None,
        as_of=results.as_of,
        stale=results.stale,
        kubernetes=cluster.api_version or None,
        koordinator={
            name: ReleaseReport(running.release.name, running.tag or None, running.assumption)
            for name, running in components.items()
        },
        totals=analysis.totals if analysis and not results.gap("Node") else None,
        kinds=[FeedReport(feed.kind, feed.name, feed.state, feed.detail or None) for feed in results.shown_feeds],
        problems=[*filter(None, causes), *results.job_errors, *results.unreadable()],
        captured_at=cluster.captured_at,
        dump=_import_report(dump) if dump and not results.scope else None,
        namespaces=results.scope.in_order if results.scope else None,
    )


def _import_report(dump: DumpImport) -> ImportReport:
    return ImportReport(
        state=dump.state,
        percent=dump.percent,
        error=dump.error or None,
        files=dump.files,
        uploaded_by=dump.actor or None,
        assumptions=dump.report.assumptions,
        bad_objects=len(dump.report.bad_objects),
        skipped_files=len(dump.report.skipped_files),
    )
