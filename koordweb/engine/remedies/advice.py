"""Advice for waiting pods, worked out once for all that are equivalent."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple

import msgspec

from koordweb.engine.explain.advice import Advice, Remedy
from koordweb.engine.explain.judgement import profile_named
from koordweb.engine.explain.pending import with_objects
from koordweb.engine.framework.cycle_state import Subject, pod_of
from koordweb.engine.remedies.assembly import remedy
from koordweb.engine.remedies.patches import key_of
from koordweb.engine.remedies.search import solutions
from koordweb.engine.remedies.suggestions import suggest
from koordweb.engine.remedies.trial import Admit, Replicate, Trial, admitted
from koordweb.engine.scheduling.equivalence import equivalence_key
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime, TimeIsUp, never
from koordweb.engine.state.gangs import gang_named
from koordweb.kube.gangs import membership
from koordweb.kube.messages import Message
from koordweb.kube.pods import Pod


class _Manifest(NamedTuple):
    written: Subject
    stored: Subject

    @property
    def gang(self) -> str:
        member = membership(self.stored.metadata) if isinstance(self.stored, Pod) else None
        return member.gang if member else ""


@dataclass
class _Search:
    """What one search came to. It serves every equivalent pod, and every member of that gang."""

    start: Trial
    solved: list[Trial] = field(default_factory=list)
    suggestions: list[Message] = field(default_factory=list)
    stopped_early: bool = True
    is_of_gang: bool = False

    @cached_property
    def remedies(self) -> list[Remedy]:
        return [remedy(self.start, solved, self.start.subject) for solved in self.solved]

    def for_twin(self, subject: Subject) -> Advice:
        is_retargeted = not self.is_of_gang and key_of(subject) != self.start.key
        remedies = [remedy(self.start, solved, subject) for solved in self.solved] if is_retargeted else self.remedies
        return Advice(list(remedies), list(self.suggestions), self.stopped_early)

    def for_member(self, subject: Subject) -> Advice | None:
        """The gang's remedies, confirmed again for a member that differs. None if it needs a search of its own."""
        key = key_of(subject)
        with suppress(TimeIsUp):
            if replace(self.start, key=key).explanation.verdict == "blocked":
                opened = zip(self.remedies, (replace(solved, key=key).opens for solved in self.solved), strict=True)
                remedies = [msgspec.structs.replace(found, opens=opens) for found, opens in opened if opens]
                if remedies or not self.solved:
                    return Advice(remedies, list(self.suggestions), self.stopped_early)
        return None


def as_written(pod: Pod) -> Pod:
    return pod


def advise(
    subject: Subject, cluster: ClusterState, out_of_time: OutOfTime = never, admit: Admit = as_written
) -> Advice:
    """Empty for a subject that is not blocked. The tried members of a gang have to go to `advise_all` together."""
    return next(advise_all([subject], cluster, out_of_time, admit))


def advise_all(
    subjects: Iterable[Subject],
    cluster: ClusterState,
    out_of_time: OutOfTime = never,
    admit: Admit = as_written,
    kept: frozenset[str] = frozenset(),
) -> Iterator[Advice]:
    """One for each subject, in order.

    A pod that the cluster lacks is a manifest as written. It passes through `admit` after every change, so that
    patches aim at what its author wrote.
    """
    asked = [(s, cluster.objects.get(type(s), s.name, s.namespace) != s) for s in subjects]
    manifests = [_Manifest(subject, admitted(subject, admit)) for subject, is_tried in asked if is_tried]
    in_order, by_key, by_gang = iter(manifests), dict[Hashable, _Search](), dict[Hashable, _Search]()
    for subject, is_tried in asked:
        own = next(in_order) if is_tried else _Manifest(subject, subject)
        placement_key, gang = (*(equivalence_key(form, cluster) for form in own), is_tried), (own.gang, is_tried)
        if placement_key not in by_key:
            if gang in by_gang and (advice := by_gang[gang].for_member(subject)):
                yield advice
                continue
            arrivals = [*_fellow_members(own, manifests, cluster), own] if is_tried else []
            written = {key_of(arrival.written): arrival.written for arrival in arrivals}
            found = by_key[placement_key] = _search(
                Trial(
                    with_objects(cluster, (arrival.stored for arrival in arrivals)),
                    key_of(subject),
                    written,
                    admit,
                    out_of_time,
                    kept=kept,
                )
            )
            if found.is_of_gang:
                by_gang.setdefault(gang, found)
        yield by_key[placement_key].for_twin(subject)


def advise_replicas(
    pod: Pod,
    replicate: Replicate,
    cluster: ClusterState,
    out_of_time: OutOfTime = never,
    admit: Admit = as_written,
    kept: frozenset[str] = frozenset(),
) -> Advice:
    """For a manifest's pod, as written, of which several replicas are wanted and none is in `cluster` yet.

    The remedies make room for all, and their changes aim at that one pod. Where none does and not even one replica
    fits, those for the first are given. A gang that cannot start goes to `advise_all` instead.
    """
    crowded, key = with_objects(cluster, replicate(admit(pod))), key_of(pod)
    start = Trial(crowded, key, {key: pod}, admit, out_of_time, replicate, kept=kept)
    search = _search(start)
    if search.solved or search.stopped_early:
        return search.for_twin(pod)
    first, remedies = _search(replace(start, replicate=None)), []
    try:
        for solved in first.solved:
            remedies.append(remedy(start, reduce(Trial.then, solved.steps, start), pod))
    except TimeIsUp:
        first.stopped_early = True
    return Advice(remedies, search.suggestions, first.stopped_early)


def _is_blocked(trial: Trial) -> bool:
    if trial.replicate and trial.round:
        return trial.round.blocked is not None and not trial.round.blocked.passed
    return trial.explanation.verdict == "blocked"


def _search(start: Trial) -> _Search:
    search, cluster = _Search(start), start.cluster
    scheduler = cluster.installation.scheduler_name(pod_of(start.subject))
    with suppress(TimeIsUp):
        if start.subject.awaits_node and profile_named(scheduler, cluster) and _is_blocked(start):
            search.suggestions, search.is_of_gang = suggest(start), start.gang is not None
            # Each is kept as it comes, so that running out of time loses none.
            for solved in solutions(start):
                search.solved.append(solved)
        search.stopped_early = False
    search.solved.sort(key=lambda trial: (max(step.rank for step in trial.steps), len(trial.steps), -trial.opens))
    return search


def _fellow_members(own: _Manifest, manifests: list[_Manifest], cluster: ClusterState) -> list[_Manifest]:
    """A tried pod is judged alone, or with the other tried members of its gang's group."""

    def members_of(gangs: Collection[str]) -> list[_Manifest]:
        return [manifest for manifest in manifests if manifest.gang in gangs]

    if not own.gang:
        return []
    return members_of(gang_named(with_objects(cluster, (m.stored for m in members_of([own.gang]))), own.gang).group)
