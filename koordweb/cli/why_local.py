"""`koordweb why`, worked out here from a cluster's objects or a dump's."""

import gc
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from msgspec.structs import replace

from koordweb.cli.contexts import chosen_context, showing_progress
from koordweb.cli.dumps import read_and_report
from koordweb.cli.errors import CommandError
from koordweb.cli.why_answer import MOST_GROUPS, Answer, Group, is_single, missing, not_waiting, summary_of
from koordweb.engine.config.installation import read_installation
from koordweb.engine.explain.pending import explain, explain_all
from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.remedies import advise
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.gangs import membership
from koordweb.kube.kinds import KINDS
from koordweb.kube.messages import Message, Reference
from koordweb.kube.meta import KubeObject, Unreadable
from koordweb.kube.objects import Objects
from koordweb.kube.owners import workload_of
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation
from koordweb.language import gettext
from koordweb.sources.base import Forbidden, NotFound, Source, SourceError
from koordweb.sources.clock import time_limit
from koordweb.sources.dumps import Dump
from koordweb.sources.export import read_cluster
from koordweb.sources.feeds import Feed
from koordweb.sources.live import LiveSource
from koordweb.wording import say

_SEARCH_SECONDS = 10
"""For remedies. The verdict is always given."""


def ask_dump(target: Reference, paths: Sequence[str], koordinator: str) -> Answer:
    # The process is short-lived, and collecting among millions of fresh objects doubles the time.
    gc.disable()
    name = gettext("standard input") if paths[0] == "-" else Path(paths[0]).absolute().name
    return _answer(target, read_and_report(paths), name, koordinator)


def ask_cluster(target: Reference, kubeconfig: Path | None, context: str | None, koordinator: str) -> Answer:
    """The object is looked up first: unless it waits, its own namespace is all that has to be read."""
    gc.disable()
    subjects: list[Subject] = []
    try:
        found, context = chosen_context(kubeconfig, context)
        with closing(LiveSource(found.location, context)) as source, showing_progress(context) as progress:
            objects = _look_up(target, source)
            if not (subjects := _subjects(target, objects)):
                raise missing(target, context)
            if not any(subject.awaits_node for subject in subjects):
                return _settled(target, subjects, objects, context, datetime.now(UTC))
            dump = read_cluster(source, context, progress, needed=["Pod"])
    except Forbidden as error:
        parts = [Message("why.forbidden", context=context or "", detail=str(error)), *_last_written(subjects)[:1]]
        raise CommandError(" ".join(map(say, parts))) from error
    except SourceError as error:
        raise CommandError(error) from error
    return _answer(target, dump, context, koordinator)


def _kind_read(target: Reference) -> str:
    return target.kind if is_single(target) else "Pod"


def _look_up(target: Reference, source: Source) -> list[KubeObject]:
    name = re.sub(r"[\\,=]", r"\\\g<0>", target.name)
    selector = f"metadata.name={name}" if is_single(target) else ""
    feed = Feed(KINDS[_kind_read(target)], quote(target.namespace, safe=""), field_selector=selector)
    try:
        return [found for batch in source.list(feed) for found, _ in batch.changes]
    except NotFound:
        # Either the kind is not installed, or this is no API server, which this call then says.
        source.identify()
        return []


def _subjects(target: Reference, objects: Iterable[KubeObject]) -> list[Subject]:
    """The pods or the Reservation that are meant, by name."""
    subjects = []
    for found in objects:
        if found.namespace != target.namespace:
            continue
        if isinstance(found, Unreadable) and (found.kind, found.name) == (target.kind, target.name):
            raise CommandError(f"{found}.")
        if isinstance(found, Pod | Reservation) and _is_meant(target, found):
            subjects.append(found)
    return sorted(subjects, key=lambda subject: subject.name)


def _is_meant(target: Reference, subject: Subject) -> bool:
    if target.kind == "Gang":
        member = membership(subject.metadata)
        return member is not None and member.gang == f"{subject.namespace}/{target.name}"
    known_as = (target.kind, subject.name) if is_single(target) else workload_of(subject.metadata)
    return known_as == (target.kind, target.name)


def _last_written(subjects: list[Subject]) -> list[Message]:
    conditions = (own for subject in subjects if subject.awaits_node for own in subject.status.conditions)
    return [Message("why.last-wrote", text=own.message) for own in conditions if own.message]


def _unreadable(target: Reference, objects: Iterable[KubeObject]) -> list[str]:
    """Of a workload's or a gang's namespace, the pods that may be its own and waiting."""
    found = (own for own in objects if isinstance(own, Unreadable) and own.namespace == target.namespace)
    return [] if is_single(target) else [f"{bad}." for bad in found if not bad.node]


def _settled(target: Reference, subjects: list[Subject], peers: list[KubeObject], name: str, now: datetime) -> Answer:
    """The answer where nothing waits."""
    summary = not_waiting(target, subjects[0].node, subjects[0].phase) if is_single(target) else summary_of(target, 0)
    return Answer(object=target, cluster=name, as_of=now, summary=summary, incomplete=_unreadable(target, peers))


def _answer(target: Reference, dump: Dump, name: str, koordinator: str) -> Answer:
    peers = dump.by_kind.get(_kind_read(target), [])
    if not (subjects := _subjects(target, peers)):
        raise _absent(target, dump, name)
    answer = _settled(target, subjects, peers, name, dump.captured_at)
    answer.incomplete += dump.unread.values()
    if not (waiting := [subject for subject in subjects if subject.awaits_node]):
        return answer
    objects = Objects(dump.objects)
    installation = read_installation(objects, unread=dump.unread, api_version=dump.api_version, koordinator=koordinator)
    return replace(
        answer,
        summary=summary_of(target, len(waiting)),
        waiting=len(waiting),
        groups=_groups(waiting, ClusterState.of(objects, installation, dump.captured_at)),
        assumptions=[*dump.assumptions, *installation.release_assumptions],
    )


def _absent(target: Reference, dump: Dump, name: str) -> CommandError:
    if gap := dump.unread.get(_kind_read(target)):
        return CommandError(gap)
    peers = dump.by_kind.get(_kind_read(target), [])
    if namespaces := sorted({own.namespace for own in peers if isinstance(own, Pod) and _is_meant(target, own)}):
        return CommandError(say(Message("why.elsewhere", cluster=name, object=target, namespaces=namespaces)))
    return missing(target, name)


def _groups(waiting: list[Subject], cluster: ClusterState) -> list[Group]:
    alike: dict[tuple[str, str | None], list[Subject]] = defaultdict(list)
    if len(waiting) > 1:
        for subject, brief in zip(waiting, explain_all(waiting, cluster, rows=0), strict=True):
            alike[brief.verdict, brief.cause].append(subject)
    out_of_time = time_limit(_SEARCH_SECONDS)
    return [
        Group(len(group), explain(group[0], cluster).advised(advise(group[0], cluster, out_of_time)))
        for group in sorted(alike.values() or [waiting], key=len, reverse=True)[:MOST_GROUPS]
    ]
