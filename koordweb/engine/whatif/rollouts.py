"""Rolling updates, step by step as their controllers make them. Each new pod is taken to become ready."""

from collections import Counter
from collections.abc import Sized
from dataclasses import dataclass

from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.engine.whatif.answers import Replicas, Rollout
from koordweb.engine.whatif.nodes import vacate
from koordweb.engine.whatif.placing import place
from koordweb.kube.messages import Message
from koordweb.kube.pods import Pod
from koordweb.kube.rollouts import ROLLING_KINDS, RollingUpdate, Strategy, pods_in_share


@dataclass
class Progress:
    """A rollout on `cluster`, which it changes."""

    cluster: ClusterState
    old: list[Pod]
    """Those that are still there."""
    out_of_time: OutOfTime
    done: int = 0
    """Replicas that are as the manifest wants them."""
    first: tuple[Pod, ClusterState] | None = None
    """The first new pod, and the cluster as it was when that pod was placed or last tried."""
    stuck: Pod | None = None
    """The new pod that waits."""
    placed_any: bool = False

    def create(self, pod: Pod) -> bool:
        before = self.cluster.fork()
        self.first = self.first if self.placed_any else (pod, before)
        self.cluster.apply(pod)
        if place(pod, self.cluster):
            self.done, self.placed_any, self.stuck = self.done + 1, True, None
        else:
            self.cluster.adopt(before)
            self.stuck = pod
        return not self.stuck

    def delete(self, pods: list[Pod]) -> None:
        gone = set(map(id, pods))
        vacate(self.cluster, pods)
        self.old = [pod for pod in self.old if id(pod) not in gone]


def roll_deployment(progress: Progress, new: list[Pod], update: RollingUpdate) -> None:
    wanted, crowding = len(new), Counter(pod.node for pod in progress.old)
    surge = pods_in_share(update.max_surge, "25%", wanted, round_up=True)
    unavailable = pods_in_share(update.max_unavailable, "25%", wanted, round_up=False) or int(not surge)
    # A ReplicaSet first gives up pods without a node, then those that share one, then the newest.
    now = progress.cluster.now
    progress.old.sort(
        key=lambda pod: (bool(pod.node), -crowding[pod.node], now - (pod.metadata.creation_timestamp or now))
    )
    while True:
        room = min(wanted, wanted + surge - len(progress.old))
        while progress.done < room and not progress.out_of_time() and progress.create(new[progress.done]):
            pass
        spare = len(progress.old) + progress.done - max(0, wanted - unavailable)
        if spare <= 0 or not progress.old or progress.out_of_time():
            return
        progress.delete(progress.old[:spare])


def roll_stateful_set(progress: Progress, new: list[Pod], update: RollingUpdate) -> None:
    """It is scaled first. Then each pod from the highest ordinal down is deleted and made again."""
    by_ordinal = {pod.name.rpartition("-")[2]: pod for pod in progress.old}
    current = [by_ordinal.pop(str(ordinal), None) for ordinal in range(len(new))]
    progress.delete(list(by_ordinal.values()))
    missing = [ordinal for ordinal, pod in enumerate(current) if pod is None]
    for ordinal in (*missing, *(ordinal for ordinal in reversed(range(len(new))) if current[ordinal])):
        if (old := current[ordinal]) and ordinal < update.partition:
            progress.done += bool(old.node)
            continue
        progress.delete([old] if old else [])
        if progress.out_of_time() or not progress.create(new[ordinal]):
            return


def outcome(kind: str, strategy: Strategy, running: int, old_left: int, count: Replicas, refusals: Sized) -> Rollout:
    completes = True if count.fit == count.wanted else False if count.exact and count.fit is not None else None
    figures = {"running": running, "wanted": count.wanted or 0, "placed": count.fit or 0, "old": old_left}
    if refusals:
        code = "rollout.refused"
    elif completes is None:
        code = "rollout.unknown"
    elif completes:
        code = "rollout.completes"
    elif kind == "DaemonSet":
        code = "rollout.sticks-on-nodes"
    else:
        code = "rollout.sticks" if strategy.type != "Recreate" else "rollout.sticks-without-old"
    parts = [Message(code, **figures)]
    if kind not in ROLLING_KINDS:
        parts.append(Message("rollout.recreated", kind=kind))
    elif strategy.type == "OnDelete":
        parts.append(Message("rollout.on-delete"))
    elif kind == "StatefulSet" and strategy.rolling_update.partition > 0:
        parts.append(Message("rollout.partition", partition=strategy.rolling_update.partition))
    return Rollout(strategy.type, running, completes, Message("common.paragraph", parts=parts))
