"""Whether any arrangement of a gang's unlike members could reach its minimum, whatever the order and the scores."""

from collections.abc import Callable
from itertools import count, groupby

from koordweb.engine.config.profiles import Profile
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.framework.outcomes import EVERY_NODE
from koordweb.engine.scheduling.binding import bind
from koordweb.engine.scheduling.cycle import Effort, run_cycle
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.nodesets import NodeSet, members
from koordweb.kube.pods import Pod

_MOST_TRIALS, _MOST_CHOICES = 400, 16
GangMembers = tuple[list[Pod], int]
"""Members, with like ones side by side, and how many of them have to be placed."""


def follows_others(pod: Pod, profile: Profile) -> bool:
    """Whether placing another pod can open a node to this one."""
    spread = pod.spec.topology_spread_constraints or profile.arguments.spread.default_constraints
    return bool(pod.spec.affinity_terms) or any(own.when_unsatisfiable == "DoNotSchedule" for own in spread)


def may_be_arranged(gangs: list[GangMembers], state: CycleState, kind_of: Callable[[Pod], bytes]) -> bool:
    """False only once every arrangement has failed. `state` is any member's, before any is placed."""
    runs = [(gang, list(run)) for gang, (pods, _) in enumerate(gangs) for _, run in groupby(pods, kind_of)]
    if any(follows_others(run[0], state.profile) for _, run in runs):
        # The order then counts as well as the arrangement.
        return True
    # Like members get the same room wherever they begin, so the last run needs no search. Let it be the longest.
    runs.sort(key=lambda run: len(run[1]))
    queue = [(gang, pod, len(run) - at) for gang, run in runs for at, pod in enumerate(run)]
    trials, choosy = count(), set[bytes]()

    def search(at: int, cluster: ClusterState, needs: list[int], allowed: NodeSet) -> bool:
        if not any(needs):
            return True
        if any(need > sum(gang == own for own, *_ in queue[at:]) for gang, need in enumerate(needs)):
            return False
        gang, pod, left_in_run = queue[at]
        if needs[gang]:
            own = CycleState(pod, cluster, state.profile, allowed, state.placed_with)
            choices = list(members(run_cycle(own, skip=["Coscheduling"], effort=Effort.HURRIED).passed))
            del choices[1 if at + left_in_run == len(queue) else len(choices) :]
            if next(trials) > _MOST_TRIALS or len(choices) > _MOST_CHOICES:
                return True
            fewer = [need - (other == gang) for other, need in enumerate(needs)]
            for position in choices:
                if bind(fuller := cluster.fork(), own, 1 << position).metadata.annotations != pod.metadata.annotations:
                    choosy.add(kind_of(pod))
                # Swapping like members makes no new arrangement, so they take their nodes in one order.
                if search(at + 1, fuller, fewer, EVERY_NODE << position if left_in_run > 1 else EVERY_NODE):
                    return True
        return search(at + left_in_run, cluster, needs, EVERY_NODE)

    found = len(queue) > _MOST_TRIALS or search(0, state.cluster, [needed for _, needed in gangs], EVERY_NODE)
    # Unlike members that are given cards, CPUs or Reservations might get others in another order.
    return found or len(choosy) > 1
