"""InterPodAffinity: affinity and anti-affinity, the pod's own and that of pods already placed.

Required terms refuse nodes, and preferred ones score them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal, Unchecked
from koordweb.engine.framework.scores import MOST, ScoreOutcome, Scores, rescored, summed
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.ledger.pod_info import PodInfo
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.keyed import Keyed
from koordweb.engine.state.ledgers import of_pods_alone
from koordweb.engine.state.nodesets import NodeSet, node_set, union
from koordweb.engine.state.selection import (
    PodQuery,
    counts,
    domains_of,
    selected_in_domain,
    summed_by_domain,
    with_label_keys,
)
from koordweb.kube.messages import Message
from koordweb.kube.pods import PodAffinityTerm
from koordweb.kube.policies import Namespace
from koordweb.kube.selectors import LabelSelector

_MOST_LISTED = 5
_OwnedTerm = Keyed[tuple[str, PodAffinityTerm]]
"""A bound pod's term, with the namespace that it defaults to."""


def judge(state: CycleState) -> Iterator[Outcome]:
    spec = state.pod.spec
    if spec.affinity_terms:
        yield from state.gaps("Node", "Pod", "Reservation", spreading=True)
    elif spec.anti_affinity_terms:
        yield from (Unchecked(gap.text) for gap in state.gaps("Pod", spreading=True))
    if any(map(_selects_namespaces, (*spec.affinity_terms, *spec.anti_affinity_terms))):
        yield from _namespace_gaps(state)
    refused = 0
    for outcome in (*_affinity(state), *_anti_affinity(state), *_repelled(state)):
        if isinstance(outcome, Refusal):
            yield from outcome.after(refused)
            refused |= outcome.nodes
        else:
            yield outcome


def _affinity(state: CycleState) -> Iterator[Refusal]:
    cluster, pod, terms = state.cluster, state.pod.metadata, state.pod.spec.affinity_terms
    if not terms:
        return
    # One pod has to match all the terms.
    queries = [_query(state, term) for term in terms]
    scopes = [query.namespaces for query in queries if query.namespaces is not None]
    joint = PodQuery([s for q in queries for s in q.selectors], frozenset.intersection(*scopes) if scopes else None)
    having = union(counts(cluster, joint, state.hidden).values())
    reached = [domains_of(cluster, term.topology_key, having) for term in terms]
    if not any(reached) and joint.matches(pod.namespace, pod.labels):
        # The first of a group that wants to stay together may go wherever the keys exist.
        reached = [~cluster.by_label(term.topology_key).get(None, 0) for term in terms]
    facts = [_fact("plugins.needs-pod" if t.label_selector else "plugins.needs-unselected-pod", t) for t in terms]
    refused = union(cluster.everyone & ~nodes for nodes in reached)
    yield Refusal(refused, "pod-affinity", "node(s) didn't match pod affinity rules", evidence=Evidence(facts=facts))


def _anti_affinity(state: CycleState) -> Iterator[Refusal]:
    cluster = state.cluster

    def refusal(term: PodAffinityTerm) -> Refusal:
        query, key = _query(state, term), term.topology_key
        fact = _fact("plugins.avoids-pods", term)
        return Refusal(
            domains_of(cluster, key, union(counts(cluster, query, state.hidden).values())),
            "pod-anti-affinity",
            "node(s) didn't match pod anti-affinity rules",
            preemption_helps=True,
            is_yes_or_no=True,
            evidence=lambda ledger: _naming(selected_in_domain(cluster, query, key, ledger), fact),
        )

    return map(refusal, state.pod.spec.anti_affinity_terms)


def _repelled(state: CycleState) -> Iterator[Outcome]:
    cluster, pod = state.cluster, state.pod.metadata

    def bearers(owned: _OwnedTerm, nodes: NodeSet) -> Iterator[PodInfo]:
        namespace, term = owned.value
        for position, ledger in cluster.each(nodes):
            visible = (r for r in ledger.pods if r.reservation_uid not in state.hidden.get(position, ()))
            yield from (r for r in visible if r.namespace == namespace and term in r.anti_affinity)

    def refusal(owned: _OwnedTerm, nodes: NodeSet) -> Refusal:
        term = owned.value[1]
        key, fact = term.topology_key, _fact("plugins.avoided-by-pods", term)
        for position in state.hidden:
            if nodes >> position & 1 and not any(bearers(owned, 1 << position)):
                nodes &= ~(1 << position)
        return Refusal(
            domains_of(cluster, key, nodes),
            "repelled-by-pod",
            "node(s) didn't satisfy existing pods anti-affinity rules",
            preemption_helps=True,
            is_yes_or_no=True,
            evidence=lambda node: _naming(bearers(owned, nodes & cluster.by_label(key)[node.labels[key]]), fact),
        )

    clues = cluster.groups(_repelled_labels)
    if None not in clues and clues.keys().isdisjoint(pod.labels.items()):
        return
    terms = cluster.groups(repelling_terms)
    for owned in sorted(o for o in terms if (selector := o.value[1].label_selector) and selector.matches(pod.labels)):
        (namespace, term), nodes = owned.value, terms[owned]
        if _selects_namespaces(term) and (gaps := _namespace_gaps(state)):
            yield from (Unchecked(gap.text, domains_of(cluster, term.topology_key, nodes)) for gap in gaps)
        elif (covered := _namespaces(state, term, namespace)) is None or pod.namespace in covered:
            yield refusal(owned, nodes)


def score(state: CycleState, feasible: NodeSet) -> Iterator[ScoreOutcome]:
    cluster, preferred = state.cluster, state.pod.spec.preferred_terms
    if not preferred and state.profile.arguments.pod_affinity.ignore_preferred_terms_of_existing_pods:
        return
    if any(_selects_namespaces(own.pod_affinity_term) for own in preferred):
        yield from _namespace_gaps(state)
    pulls = list(_pulls_of_bound_pods(state))
    for own in preferred:
        by_count = counts(cluster, _query(state, own.pod_affinity_term), state.hidden)
        pulls.append((own.pod_affinity_term.topology_key, {own.weight * n: nodes for n, nodes in by_count.items()}))
    raw = summed((summed_by_domain(cluster, key, by_weight) for key, by_weight in pulls), feasible)
    if len(raw) > 1:
        lowest, highest = min(raw), max(raw)
        yield rescored(raw, lambda value: int(MOST * ((value - lowest) / (highest - lowest))))


class _Newcomer(NamedTuple):
    """All that decides how much the terms of a bound pod weigh for the pod that is scored."""

    namespace: str
    namespace_labels: dict[str, str]
    labels: dict[str, str]
    required_weight: int

    def pull_of(self, pods: Iterable[PodInfo]) -> list[tuple[str, int]]:
        """For each topology key, the weights of these pods' terms that match."""
        pulls = Counter[str]()
        for pod in pods:
            for weighted in pod.weighted_terms:
                if self._matches(term := weighted.pod_affinity_term, pod):
                    pulls[term.topology_key] += weighted.weight or self.required_weight
        return list(pulls.items())

    def _matches(self, term: PodAffinityTerm, owner: PodInfo) -> bool:
        if term.namespace_selector is None:
            is_covered = self.namespace in (term.namespaces or [owner.namespace])
        else:
            is_covered = self.namespace in term.namespaces or term.namespace_selector.matches(self.namespace_labels)
        if not is_covered or term.label_selector is None:
            return False
        selector = with_label_keys(term.label_selector, owner.labels, term.match_label_keys, term.mismatch_label_keys)
        return selector.matches(self.labels)


def _pulls_of_bound_pods(state: CycleState) -> Iterator[tuple[str, Scores]]:
    """Topology keys, each with nodes by how much their pods draw this one there."""
    cluster, pod = state.cluster, state.pod.metadata
    # Leaving out the labels that no term reads lets the members of a job share one index.
    read = cluster.groups(_weighed_keys)
    labels = {key: value for key, value in sorted(pod.labels.items()) if key in read}

    def suspects(among: ClusterState) -> NodeSet:
        return union(among.groups(_weighed_labels).get(clue, 0) for clue in (None, *labels.items()))

    if not (nodes := suspects(cluster)):
        return
    home = cluster.objects.get(Namespace, pod.namespace) or Namespace()
    required_weight = state.profile.arguments.pod_affinity.hard_pod_affinity_weight
    newcomer = _Newcomer(pod.namespace, home.metadata.labels, labels, required_weight)
    by_key: dict[str, Scores] = {}
    for (key, weight), pulling in cluster.groups(_pull, Keyed(newcomer), among=suspects).items():
        by_key.setdefault(key, {})[weight] = pulling
    yield from by_key.items()
    for position, ledger in cluster.each(nodes & node_set(state.hidden)):
        unseen = newcomer.pull_of(other for other in ledger.pods if other.reservation_uid in state.hidden[position])
        yield from ((key, {-weight: 1 << position}) for key, weight in unseen)


@of_pods_alone
def _pull(ledger: Ledger, newcomer: Keyed[_Newcomer]) -> list[tuple[str, int]]:
    return newcomer.value.pull_of(ledger.pods)


def _weighed_terms(ledger: Ledger) -> Iterator[tuple[PodAffinityTerm, LabelSelector]]:
    terms = (weighted.pod_affinity_term for pod in ledger.pods for weighted in pod.weighted_terms)
    return ((term, term.label_selector) for term in terms if term.label_selector)


@of_pods_alone
def _weighed_labels(ledger: Ledger) -> set[tuple[str, str] | None]:
    """For each term, labels of which a pod must have one to match it. None for a term that names none."""
    clues: set[tuple[str, str] | None] = set()
    for _, selector in _weighed_terms(ledger):
        named = [[label] for label in selector.match_labels.items()]
        named += ([(r.key, value) for value in r.values] for r in selector.match_expressions if r.operator == "In")
        clues.update(named[0] if named else [None])
    return clues


@of_pods_alone
def _weighed_keys(ledger: Ledger) -> set[str]:
    found: set[str] = set()
    for term, selector in _weighed_terms(ledger):
        found.update(selector.match_labels, term.match_label_keys, term.mismatch_label_keys)
        found.update(requirement.key for requirement in selector.match_expressions)
    return found


@of_pods_alone
def repelling_terms(ledger: Ledger) -> set[_OwnedTerm]:
    return {Keyed((pod.namespace, term)) for pod in ledger.pods for term in pod.anti_affinity}


@of_pods_alone
def _repelled_labels(ledger: Ledger) -> set[tuple[str, str] | None]:
    """For each term, one label that a pod must have to be repelled by it. None for a term that names none."""
    selectors = (term.label_selector for pod in ledger.pods for term in pod.anti_affinity)
    return {min(selector.match_labels.items(), default=None) for selector in selectors if selector}


def _query(state: CycleState, term: PodAffinityTerm) -> PodQuery:
    pod = state.pod.metadata
    if term.label_selector is None:
        return PodQuery([], frozenset())
    selector = with_label_keys(term.label_selector, pod.labels, term.match_label_keys, term.mismatch_label_keys)
    return PodQuery([selector], _namespaces(state, term, pod.namespace))


def _namespaces(state: CycleState, term: PodAffinityTerm, owner_namespace: str) -> frozenset[str] | None:
    if term.namespace_selector is None:
        return frozenset(term.namespaces or [owner_namespace])
    if not _selects_namespaces(term):
        return None
    known = state.cluster.objects.of(Namespace)
    return frozenset([*term.namespaces, *(n.name for n in known if term.namespace_selector.matches(n.metadata.labels))])


def _selects_namespaces(term: PodAffinityTerm) -> bool:
    selector = term.namespace_selector
    return selector is not None and bool(selector.match_labels or selector.match_expressions)


def _namespace_gaps(state: CycleState) -> list[Unchecked]:
    gaps = state.gaps("Namespace")
    if not gaps and not state.cluster.objects.of(Namespace):
        return [Unchecked(Message("plugins.no-namespaces"), voids=True)]
    return gaps


def _fact(code: str, term: PodAffinityTerm) -> Message:
    return Message(code, selector=str(term.label_selector), key=term.topology_key)


def _naming(pods: Iterable[PodInfo], fact: Message) -> Evidence:
    found = [pod.reference for pod in islice(pods, _MOST_LISTED + 1)]
    more = [Message("plugins.first-pods", count=_MOST_LISTED)] if found[_MOST_LISTED:] else []
    return Evidence(objects=found[:_MOST_LISTED], facts=[fact, *more])
