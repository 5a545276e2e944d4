"""Drop a node selector, or a term of node affinity, pod affinity or pod anti-affinity."""

from collections.abc import Iterator
from functools import partial

from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.remedies.patches import drop
from koordweb.engine.remedies.steps import Step
from koordweb.engine.remedies.templates import rewrite, spec_of, spec_path
from koordweb.engine.remedies.trial import Trial
from koordweb.kube import keys
from koordweb.kube.changes import Operation
from koordweb.kube.messages import Message, Reference
from koordweb.kube.pods import PodAffinityTerm
from koordweb.kube.selectors import NodeSelectorTerm, Requirement

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_HINT = keys.SCHEDULING + "scheduling-hint"
_ELSEWHERE = Message("drawback.elsewhere")


def drop_node_selector(trial: Trial, position: int | None) -> Iterator[Step]:
    if position is None:
        return
    labels = trial.ledger(position).labels
    unmet = {key: value for key, value in trial.pod.spec.node_selector.items() if labels.get(key) != value}
    # No image runs on another system or processor because the scheduler lets it.
    if unmet and not any(map(_names_platform, unmet)):
        changes = trial.on_members(
            lambda m: (drop(*spec_path(m), "nodeSelector", key) for key in unmet if key in spec_of(m).node_selector)
        )
        text = Message("remedy.drop-node-selector", labels=[f"{key}={value}" for key, value in unmet.items()])
        yield Step("drop-node-selector", text, changes, drawback=_ELSEWHERE)


def drop_node_affinity(trial: Trial, position: int | None) -> Iterator[Step]:
    """From the term that the node comes closest to, the requirements that it fails."""
    required = trial.pod.spec.required_nodes
    is_daemon = any(owner.kind == "DaemonSet" for owner in trial.pod.metadata.owner_references)
    if position is None or required is None or is_daemon:
        return
    ledger = trial.ledger(position)
    if required.matches(ledger.name, ledger.labels) or not required.node_selector_terms:
        return
    at, term = min(enumerate(required.node_selector_terms), key=lambda found: len(_unmet(found[1], ledger)))
    unmet = _unmet(term, ledger)
    if not unmet or any(_names_platform(requirement.key) for requirement in unmet.values()):
        return
    # An empty term matches no node, whereas no terms at all match every one.
    is_emptied = len(unmet) == len(term.match_expressions) + len(term.match_fields)

    def operations(member: Subject) -> list[Operation]:
        path = (*spec_path(member), "affinity", "nodeAffinity", _REQUIRED)
        if spec_of(member).required_nodes != required:
            return []
        return [drop(*path)] if is_emptied else [drop(*path, "nodeSelectorTerms", at, *to) for to in reversed(unmet)]

    text = Message("remedy.drop-node-requirements", requirements=list(map(str, unmet.values())))
    if is_emptied:
        text = Message("remedy.drop-node-affinity", terms=list(map(str, required.node_selector_terms)))
    yield Step("drop-node-affinity", text, trial.on_members(operations), drawback=_ELSEWHERE)


def drop_pod_affinity(trial: Trial, position: int | None) -> Iterator[Step]:
    for terms in _each_then_all(trial.pod.spec.affinity_terms):
        changes = trial.on_members(partial(_without, "podAffinity", terms))
        text = Message("remedy.drop-pod-affinity", terms=_described(terms))
        yield Step("drop-pod-affinity", text, changes, drawback=Message("drawback.far"))


def drop_pod_anti_affinity(trial: Trial, position: int | None) -> Iterator[Step]:
    avoided = [o for found in trial.obstacles(position, ["pod-anti-affinity"]) for o in found.evidence.objects]
    cost = Message("cost.neighbour-of", pod=avoided[0]) if avoided else Message("cost.neighbour")
    for terms in _each_then_all(trial.pod.spec.anti_affinity_terms):
        changes = trial.on_members(partial(_without, "podAntiAffinity", terms))
        text = Message("remedy.drop-pod-anti-affinity", terms=_described(terms))
        yield Step("drop-pod-anti-affinity", text, changes, cost=cost, drawback=Message("drawback.together"))


def drop_scheduling_hint(trial: Trial, position: int | None) -> Iterator[Step]:
    changes = trial.on_members(lambda member: rewrite(member, "annotations", _HINT, None))
    yield Step("drop-scheduling-hint", Message("remedy.drop-annotation", key=_HINT), changes, drawback=_ELSEWHERE)


def drop_node_name(trial: Trial, position: int | None) -> Iterator[Step]:
    """Only a Reservation can name a node and still wait for one."""
    text = Message("remedy.drop-node-name", node=Reference("Node", spec_of(trial.subject).node_name))
    yield Step("drop-node-name", text, trial.on_members(lambda member: [drop(*spec_path(member), "nodeName")]))


def _names_platform(label: str) -> bool:
    return label.removeprefix("beta.") in ("kubernetes.io/os", "kubernetes.io/arch")


def _unmet(term: NodeSelectorTerm, ledger: Ledger) -> dict[tuple[str, int], Requirement]:
    """By their places in the term."""
    labels = enumerate(term.match_expressions)
    unmet = {("matchExpressions", at): r for at, r in labels if not (r.valid and r.accepts(ledger.labels.get(r.key)))}
    return unmet | {("matchFields", at): r for at, r in enumerate(term.match_fields) if not r.accepts(ledger.name)}


def _each_then_all(terms: list[PodAffinityTerm]) -> list[list[PodAffinityTerm]]:
    return [[term] for term in terms] + ([terms] if len(terms) > 1 else [])


def _without(field: str, terms: list[PodAffinityTerm], member: Subject) -> list[Operation]:
    spec = spec_of(member)
    own = spec.affinity_terms if field == "podAffinity" else spec.anti_affinity_terms
    path = (*spec_path(member), "affinity", field, _REQUIRED)
    return [drop(*path, at) for at in reversed(range(len(own))) if own[at] in terms]


def _described(terms: list[PodAffinityTerm]) -> list[Message]:
    return [
        Message(
            "remedy.term" if t.label_selector else "remedy.empty-term", pods=str(t.label_selector), key=t.topology_key
        )
        for t in terms
    ]
