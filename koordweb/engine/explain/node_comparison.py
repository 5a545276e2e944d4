"""The scores of nodes for any pod of the cluster. One that runs is scored as if it were made again now."""

from koordweb.engine.explain.judgement import profile_named
from koordweb.engine.explain.node_choice import Choice, choice_of
from koordweb.engine.framework.cycle_state import CycleState
from koordweb.engine.scheduling.cycle import Cycle, Effort, run_cycle
from koordweb.engine.scheduling.scoring import Ranking
from koordweb.engine.state.cluster_state import ClusterState, unbound
from koordweb.kube.messages import Message, Reference, verbatim
from koordweb.kube.pods import Pod

_NOT_ABOUT_NODES = ("SchedulingGates", "Coscheduling", "ElasticQuota")


def compare_nodes(pod: Pod, cluster: ClusterState, rival: str = "") -> Choice:
    """The best node is set against the pod's own, and against `rival`."""
    scheduler, home = cluster.installation.scheduler_name(pod), pod.node
    if (profile := profile_named(scheduler, cluster)) is None:
        return Choice(summary=[Message("verdict.unknown-scheduler", scheduler=scheduler)])
    if home:
        cluster = cluster.fork()
        cluster.delete(pod)
        pod = unbound(pod)
    cycle = run_cycle(CycleState(pod, cluster, profile), skip=_NOT_ABOUT_NODES, effort=Effort.FRUGAL)
    rivals = tuple(dict.fromkeys(filter(None, (home, rival))))
    if cycle.passed:
        result = choice_of(cycle, Ranking(cycle.state, cycle.passed_filter), rivals)
    else:
        result = Choice(summary=[Message("scores.none-fits")])
    result.summary += (_unscored(cycle, name) for name in rivals if not cycle.passed & cluster.named([name]))
    if home:
        result.summary.insert(0, Message("scores.running", node=Reference("Node", home)))
    return result


def _unscored(cycle: Cycle, name: str) -> Message:
    if not (node := cycle.state.cluster.named([name])):
        return Message("scores.no-such-node", name=name)
    reasons = [verbatim(by.outcome.reason) for by in cycle.rejections]
    reasons += [by.outcome.description for by in cycle.narrowings if not by.outcome.nodes & node]
    reasons += [verbatim(by.outcome.reason) for by, nodes in cycle.first_failures if nodes & node]
    return Message("scores.refused", node=Reference("Node", name), reasons=reasons)
