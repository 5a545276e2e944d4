"""PodTopologySpread: constraints that may not be broken, taken in order."""

from collections import Counter
from collections.abc import Iterator

from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import Evidence, Outcome, Refusal, Shortfall, Unchecked
from koordweb.engine.ledger.node import Ledger
from koordweb.engine.plugins.taint_toleration import barred
from koordweb.engine.state.nodesets import NodeSet, union
from koordweb.engine.state.selection import PodQuery, counts, with_label_keys
from koordweb.kube.messages import Message
from koordweb.kube.pods import SpreadConstraint

_REASON = "node(s) didn't match pod topology spread constraints"


def judge(state: CycleState) -> Iterator[Outcome]:
    cluster, own = state.cluster, state.pod.spec.topology_spread_constraints
    if not own and state.pod.metadata.labels and _hard(state.profile.arguments.spread.default_constraints):
        yield Unchecked(Message("plugins.default-spread-unread"))
    if not (constraints := _hard(own)):
        return
    yield from state.gaps("Node", "Pod", "Reservation", spreading=True)
    lacking = [cluster.by_label(constraint.topology_key).get(None, 0) for constraint in constraints]
    keyed, refused = cluster.everyone & ~union(lacking), 0
    for constraint, without_key in zip(constraints, lacking, strict=True):
        missing = Evidence(facts=[Message("plugins.spread-label-missing", key=constraint.topology_key)])
        skewed = _skewed(state, constraint, keyed)
        yield from Refusal(
            without_key, "spread-label-missing", f"{_REASON} (missing required label)", evidence=missing
        ).after(refused)
        yield from skewed.after(refused)
        refused |= without_key | skewed.nodes


def _hard(constraints: list[SpreadConstraint]) -> list[SpreadConstraint]:
    return [constraint for constraint in constraints if constraint.when_unsatisfiable == "DoNotSchedule"]


def _skewed(state: CycleState, constraint: SpreadConstraint, eligible: NodeSet) -> Refusal:
    cluster, pod, key = state.cluster, state.pod.metadata, constraint.topology_key
    if constraint.node_affinity_policy == "Honor":
        eligible &= state.selected
    if constraint.node_taints_policy == "Honor":
        eligible &= ~barred(state)
    domains, by_domain, itself = cluster.by_label(key), Counter[str](), 0
    if constraint.label_selector is not None:
        selector = with_label_keys(constraint.label_selector, pod.labels, constraint.match_label_keys)
        itself = int(selector.matches(pod.labels))
        query = PodQuery([selector], frozenset([pod.namespace]), for_spread=True)
        for count, nodes in counts(cluster, query, state.hidden).items():
            for _, ledger in cluster.each(nodes & eligible):
                by_domain[ledger.labels[key]] += count

    occupied = union(domains[value] for value in by_domain)
    lowest = min([*by_domain.values(), *([0] if eligible & ~occupied else [])], default=0)
    if (wanted := constraint.min_domains or 1) > 1 and sum(bool(d & eligible) for d in domains.values()) < wanted:
        lowest = 0
    allowed = lowest + constraint.max_skew
    refused = union(domains[value] for value, count in by_domain.items() if count + itself > allowed)
    if itself > allowed:
        refused |= cluster.everyone & ~occupied & ~domains.get(None, 0)

    def evidence(ledger: Ledger) -> Evidence:
        value = ledger.labels[key]
        fact = Message(
            "plugins.spread-skew",
            key=key,
            value=value,
            count=by_domain[value],
            lowest=lowest,
            max_skew=constraint.max_skew,
        )
        amount = Shortfall.of("pods in the domain", itself, allowed, by_domain[value])
        return Evidence([amount], facts=[fact])

    return Refusal(refused, "spread-skew", _REASON, preemption_helps=True, evidence=evidence)
