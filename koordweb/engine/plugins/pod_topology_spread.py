"""PodTopologySpread: constraints that may not be broken, taken in order, and a score for the others."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal, Shortfall, Unchecked
from koordweb.engine.framework.scores import MOST, ScoreOutcome, rescored, summed
from koordweb.engine.ledger.load.estimates import round_half_up
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins.taint_toleration import barred
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.engine.state.selection import PodQuery, counts, summed_by_domain, with_label_keys
from koordweb.kube.messages import Message
from koordweb.kube.pods import SpreadConstraint
from koordweb.kube.selecting import CONTROLLERS, Service, selection_of
from koordweb.kube.selectors import LabelSelector

_REASON = "node(s) didn't match pod topology spread constraints"
_HARD, _SOFT, _HOSTNAME = "DoNotSchedule", "ScheduleAnyway", "kubernetes.io/hostname"
_SYSTEM_DEFAULTS = [SpreadConstraint(3, _HOSTNAME, _SOFT), SpreadConstraint(5, "topology.kubernetes.io/zone", _SOFT)]


def judge(state: CycleState) -> Iterator[Outcome]:
    cluster, (constraints, gaps) = state.cluster, _constraints(state, _HARD)
    yield from gaps
    if not constraints:
        return
    yield from state.gaps("Node", "Pod", "Reservation", spreading=True)
    lacking = [cluster.by_label(constraint.topology_key).get(None, 0) for constraint in constraints]
    keyed, refused = cluster.everyone & ~union(lacking), 0
    for constraint, without_key in zip(constraints, lacking, strict=True):
        missing = _evidence(state, Message("plugins.spread-label-missing", key=constraint.topology_key))
        skewed = _skewed(state, constraint, keyed)
        yield from Refusal(
            without_key, "spread-label-missing", f"{_REASON} (missing required label)", evidence=missing
        ).after(refused)
        yield from skewed.after(refused)
        refused |= without_key | skewed.nodes


def score(state: CycleState, feasible: NodeSet) -> Iterator[ScoreOutcome]:
    cluster, (constraints, gaps) = state.cluster, _constraints(state, _SOFT)
    yield from gaps
    keyed = cluster.everyone
    if state.pod.spec.topology_spread_constraints or _defaults(state) is not _SYSTEM_DEFAULTS:
        keyed &= ~union(cluster.by_label(constraint.topology_key).get(None, 0) for constraint in constraints)
    if constraints and (scored := feasible & keyed):
        penalties = (_penalty(state, constraint, keyed, scored) for constraint in constraints)
        raw = rescored(summed(penalties, scored), round_half_up)
        lowest, highest = min(raw), max(raw)
        yield rescored(raw, lambda value: MOST * (highest + lowest - value) // highest if highest else MOST)


def _constraints(state: CycleState, kind: str) -> tuple[list[SpreadConstraint], list[Unchecked]]:
    """The pod's own of this kind or, if it has none of any, the profile's. Also what could not be read for those."""
    own = state.pod.spec.topology_spread_constraints
    constraints = [constraint for constraint in own or _defaults(state) if constraint.when_unsatisfiable == kind]
    if own or not constraints:
        return constraints, []
    selector, gaps = _default_selector(state)
    if selector == LabelSelector():
        return [], gaps
    return [replace(constraint, label_selector=selector, match_label_keys=[]) for constraint in constraints], gaps


def _defaults(state: CycleState) -> list[SpreadConstraint]:
    arguments = state.profile.arguments.spread
    is_listed = arguments.default_constraints or arguments.defaulting_type == "List"
    return arguments.default_constraints if is_listed else _SYSTEM_DEFAULTS


def _default_selector(state: CycleState) -> tuple[LabelSelector, list[Unchecked]]:
    """What the pod's Services and its controller all select."""
    pod, objects = state.pod.metadata, state.cluster.objects
    by_label, gaps = objects.grouped(Service, _by_first_label), state.gaps("Service") if pod.labels else []
    near = (selector for label in pod.labels.items() for selector in by_label.get((pod.namespace, label), {}).values())
    labels = {
        key: value for selector in near if selector.items() <= pod.labels.items() for key, value in selector.items()
    }
    of_controller = LabelSelector()
    for owner in pod.owner_references:
        if owner.controller and (struct := CONTROLLERS.get((owner.api_version, owner.kind))):
            if found := objects.get(struct, owner.name, pod.namespace):
                of_controller = selection_of(found)
            elif owner.uid:
                gaps += state.gaps(owner.kind, name=owner.name, namespace=pod.namespace)
            else:
                # A workload that is only tried has no controller yet. It would select the pods of its template.
                of_controller = LabelSelector(pod.labels)
    return LabelSelector(
        dict(sorted((labels | of_controller.match_labels).items())), of_controller.match_expressions
    ), gaps


def _by_first_label(service: Service) -> tuple[tuple[str, tuple[str, str]], dict[str, str]] | None:
    selector = service.spec.selector
    return ((service.namespace, min(selector.items())), selector) if selector else None


def _selector(state: CycleState, constraint: SpreadConstraint) -> LabelSelector | None:
    selector = constraint.label_selector
    return selector and with_label_keys(selector, state.pod.metadata.labels, constraint.match_label_keys)


def _counts(state: CycleState, constraint: SpreadConstraint, among: NodeSet) -> dict[int, NodeSet]:
    """These nodes by how many pods the constraint selects on them, leaving out zero."""
    if (selector := _selector(state, constraint)) is None:
        return {}
    query = PodQuery([selector], frozenset([state.pod.namespace]), for_spread=True)
    return {count: nodes & among for count, nodes in counts(state.cluster, query, state.hidden).items()}


def _eligible(state: CycleState, constraint: SpreadConstraint, nodes: NodeSet) -> NodeSet:
    if constraint.node_affinity_policy == "Honor":
        nodes &= state.selected
    return nodes & ~barred(state) if constraint.node_taints_policy == "Honor" else nodes


def _skewed(state: CycleState, constraint: SpreadConstraint, keyed: NodeSet) -> Refusal:
    cluster, key, eligible = state.cluster, constraint.topology_key, _eligible(state, constraint, keyed)
    selector, domains = _selector(state, constraint), cluster.by_label(key)
    itself = int(selector is not None and selector.matches(state.pod.metadata.labels))
    by_count = summed([summed_by_domain(cluster, key, _counts(state, constraint, eligible))], cluster.everyone)
    lowest = min((count for count, nodes in by_count.items() if nodes & eligible), default=0)
    if (wanted := constraint.min_domains or 1) > 1 and sum(bool(d & eligible) for d in domains.values()) < wanted:
        lowest = 0
    allowed = lowest + constraint.max_skew
    refused = union(nodes for count, nodes in by_count.items() if count + itself > allowed) & ~domains.get(None, 0)

    def evidence(ledger: Ledger) -> Evidence:
        count = next(count for count, nodes in by_count.items() if nodes >> cluster.positions[ledger.name] & 1)
        value, skew = ledger.labels[key], constraint.max_skew
        fact = Message("plugins.spread-skew", key=key, value=value, count=count, lowest=lowest, max_skew=skew)
        return _evidence(state, fact, Shortfall.of("pods in the domain", itself, allowed, count))

    return Refusal(refused, "spread-skew", _REASON, preemption_helps=True, evidence=evidence)


def _evidence(state: CycleState, fact: Message, *amounts: Shortfall) -> Evidence:
    is_own = state.pod.spec.topology_spread_constraints
    return Evidence(list(amounts), facts=[fact] if is_own else [fact, Message("plugins.default-spread")])


def _penalty(state: CycleState, constraint: SpreadConstraint, keyed: NodeSet, scored: NodeSet) -> dict[float, NodeSet]:
    """A pod weighs more where there are more domains to choose from. A node without the key has no penalty."""
    cluster, key = state.cluster, constraint.topology_key
    if key == _HOSTNAME:
        domains, by_count = scored.bit_count(), _counts(state, constraint, scored)
    else:
        domains = sum(bool(nodes & scored) for nodes in cluster.by_label(key).values())
        by_count = summed_by_domain(cluster, key, _counts(state, constraint, _eligible(state, constraint, keyed)))
    labelled = summed([by_count], scored & ~cluster.by_label(key).get(None, 0))
    return {count * math.log(domains + 2) + (constraint.max_skew - 1): nodes for count, nodes in labelled.items()}
