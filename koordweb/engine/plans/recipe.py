"""A plan as shell commands, in the order that keeps the freed room for those it was freed for.

A Pending Reservation holds nothing, so a taint fences each node while its pods leave one by one. It is lifted only
once Reservations hold the room. Every command may be run again.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

import msgspec
import yaml

from koordweb.engine.config.releases import parse_version
from koordweb.engine.plans.plan import PLAN_KEY, Move, Plan
from koordweb.engine.plans.recipe_manifests import Json, Reserver, controller_of, itself, once_made
from koordweb.engine.scheduling.scoring import nodes_sought
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube import kubectl
from koordweb.kube.gangs import membership
from koordweb.kube.gojson import compact
from koordweb.kube.messages import Message, Reference
from koordweb.kube.meta import KubeObject
from koordweb.kube.owners import workload_of
from koordweb.kube.pods import Pod

_RESERVATIONS = "reservations.scheduling.koordinator.sh"
_RETRY_KEY = "koordweb/retry"
_TTL_MINUTES, _MINUTES_PER_MOVE = 30, 5
_CRASHES = (1, 8, 0)
_FUNCTIONS = r"""# Repeats a command until it succeeds, or PATIENCE seconds have passed.
patiently() {
  deadline=$(($(date +%s) + ${PATIENCE:-600}))
  until "$@"; do
    [ "$(date +%s)" -lt "$deadline" ] || { echo "Gave up waiting for: $*" >&2; return 1; }
    sleep "${PAUSE:-3}"
  done
}
# Whether these Reservations hold their room, or have given it to their pods.
reserved() {
  phases=$(kubectl get reservations.scheduling.koordinator.sh --no-headers -o custom-columns=:.status.phase -- "$@") &&
    [ "$(printf '%s\n' "$phases" | grep -cE 'Available|Succeeded')" -eq $# ]
}
# Given a namespace and the uids of a controller and a pod, counts the controller's other pods that have a node.
siblings() {
  pods=$(kubectl get pods --namespace="$1" --field-selector='spec.nodeName!=,status.phase!=Failed' --no-headers \
    -o 'custom-columns=:.metadata.uid,:.metadata.ownerReferences[*].uid,:.metadata.deletionTimestamp') &&
    printf '%s\n' "$pods" | grep -F "$2" | grep -vF "$3" | grep '<none> *$' | wc -l
}
replaced() { now=$(siblings "$1" "$2" "$3") && [ "$now" -gt "$4" ]; }
# Asks for an eviction. It fails only where a disruption budget says "not yet".
asked() {
  answer=$(printf '%s' "$2" | kubectl create --raw "$1" -f - 2>&1) && answer=evicted
  case $answer in *"(TooManyRequests)"*) echo "$answer" >&2; return 1 ;; esac
}
# Evicts one pod, and waits until its replacement has a node, whichever that is.
move() {
  before=$(siblings "$1" "$2" "$3") && patiently asked "$4" "$5" || return 1
  case $answer in
    evicted) echo "Evicted: $4"; patiently replaced "$1" "$2" "$3" "$before" ;;
    *"(NotFound)"* | *"(Conflict)"*UID*) echo "Gone already: $4" ;;
    *) echo "$answer" >&2; return 1 ;;
  esac
}"""


class RecipeStep(msgspec.Struct):
    title: Message
    commands: list[str] = []
    """For a POSIX shell, with their manifests inline. None where the step is not kubectl's to do."""


class Recipe(msgspec.Struct):
    steps: list[RecipeStep] = []
    """In order, for one shell that stops at the first failure. The last cleans up."""
    abandon: list[RecipeStep] = []
    """Takes back all but the moves that have happened, at any point."""
    cautions: list[Message] = []
    """What can go wrong on this cluster."""


def recipe_for(cluster: ClusterState, plan: Plan, name: str, tried: Sequence[KubeObject] = ()) -> Recipe:
    """`cluster` is the one that was planned on. `name` marks all that the commands make, and must be a DNS label."""
    if plan.add:
        copies = [Reference("Node", like) for like in dict.fromkeys(node.like for node in plan.add)]
        step = RecipeStep(Message("recipe.add", count=len(plan.add), nodes=copies))
        return Recipe([step], cautions=[Message("recipe.own-order")])
    if not plan.moves and not plan.remove:
        return Recipe()
    reserver = Reserver(cluster, name, _TTL_MINUTES + _MINUTES_PER_MOVE * len(plan.moves))
    writer = _Writer(cluster, plan, reserver, {(o.namespace, o.name): o for o in tried if isinstance(o, Pod)})
    if not all(pod.metadata.uid for _, pod, _ in writer.moved):
        return Recipe([RecipeStep(Message("recipe.no-uids"))])
    return Recipe([step for step in writer.steps() if step.commands], [writer.abandon()], list(writer.cautions()))


@dataclass
class _Writer:
    cluster: ClusterState
    plan: Plan
    reserver: Reserver
    tried: dict[tuple[str, str], Pod]

    @cached_property
    def fenced(self) -> list[str]:
        return sorted({*(move.source for move in self.plan.moves), *self.plan.remove})

    @cached_property
    def moved(self) -> list[tuple[Move, Pod, Json | None]]:
        """Each move, with its pod and the Reservation for the replacement."""
        pods = {(p.namespace, p.name): p for source in self.cluster.nodes(self.fenced) for p in source.pods}
        found = []
        for number, move in enumerate(self.plan.moves, 1):
            pod = pods[move.namespace, move.name]
            steering = self.reserver.reservation(f"move-{number}", pod, move.to, controller_of(pod), number)
            found.append((move, pod, steering))
        return found

    @cached_property
    def waiting(self) -> list[tuple[Pod, str]]:
        """The pods that the room is for, with their nodes."""
        placed = (own for own in self.plan.placements if own.kind == "Pod")
        pods = ((self.tried.get((p.namespace, p.name)) or self._pending(p.namespace, p.name), p.to) for p in placed)
        return [(pod, node) for pod, node in pods if pod]

    @cached_property
    def holds(self) -> list[Json]:
        numbered = enumerate(self.waiting, 1)
        found = (self.reserver.reservation(f"hold-{n}", pod, node, self._owner(pod)) for n, (pod, node) in numbered)
        return list(filter(None, found))

    def _pending(self, namespace: str, name: str) -> Pod | None:
        return self.cluster.objects.get(Pod, name, namespace)

    def _owner(self, pod: Pod) -> Json:
        """A gang's controller may make its members again. Members that differ must not take each other's room."""
        if self.tried:
            return once_made(pod)
        alike = all(other.spec.containers == pod.spec.containers for other, _ in self.waiting)
        return (controller_of(pod) if alike and membership(pod.metadata) else None) or itself(pod)

    def steps(self) -> Iterator[RecipeStep]:
        at_once = [steering for move, _, steering in self.moved if steering and move.to not in self._sources]
        yield RecipeStep(Message("recipe.functions"), [_FUNCTIONS])
        yield RecipeStep(Message("recipe.fence", nodes=len(self.fenced)), [self._fence(self.fenced)])
        yield RecipeStep(Message("recipe.secure"), [*_applied(at_once), *_awaited(at_once)])
        free = [hold for hold in self.holds if hold["spec"]["template"]["spec"]["nodeName"] not in self._sources]
        yield RecipeStep(Message("recipe.queue-holds"), [*_applied(self.holds), *_awaited(free)])
        yield RecipeStep(
            Message("recipe.move", moves=len(self.moved)), [c for own in self.moved for c in self._move(*own)]
        )
        if self.plan.remove:
            yield RecipeStep(Message("recipe.cordon"), [_on_nodes("cordon", self.plan.remove), _lift(self.fenced)])
        else:
            yield RecipeStep(Message("recipe.lift"), [*_awaited(self.holds), _lift(self.fenced)])
        if self.tried:
            used = [f"{_RESERVATIONS}/{_name(hold)}" for hold in self.holds]
            wait = kubectl.command("wait", *used, "--for=jsonpath={.status.phase}=Succeeded", "--timeout=30m")
            yield RecipeStep(Message("recipe.apply"), ["echo 'Apply your manifest now.'", *([wait] if used else [])])
        else:
            yield RecipeStep(Message("recipe.wake"), list(self._wake()))
        yield RecipeStep(Message("recipe.clean-up"), [self._delete_reservations()])

    def abandon(self) -> RecipeStep:
        cordoned = [name for name in self.plan.remove if not self.cluster.ledger(name).unschedulable]
        # kubectl fails for a node that is gone or has no such taint, and goes on to the others.
        on_nodes = [_lift(self.fenced), *([_on_nodes("uncordon", cordoned)] if cordoned else [])]
        return RecipeStep(
            Message("recipe.abandon"), [*(f"{own} || true" for own in on_nodes), self._delete_reservations()]
        )

    @cached_property
    def _sources(self) -> frozenset[str]:
        return frozenset(self.fenced)

    def _move(self, move: Move, pod: Pod, steering: Json | None) -> Iterator[str]:
        """A target that is itself fenced has room only at this move's turn, and has to let the replacement in."""
        is_fenced, own = move.to in self._sources, [steering] if steering else []
        yield from (*_applied(own if is_fenced else []), *_awaited(own))
        if is_fenced:
            yield _lift([move.to])
        uid, owner = pod.metadata.uid, next((o.uid for o in pod.metadata.owner_references if o.controller), "")
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.namespace, "name": pod.name},
            "deleteOptions": {"preconditions": {"uid": uid}},
        }
        path = f"/api/v1/namespaces/{quote(pod.namespace, safe='')}/pods/{quote(pod.name, safe='')}/eviction"
        yield _shell("move", pod.namespace, owner, uid, path, compact(eviction))
        if is_fenced:
            yield self._fence([move.to])

    def _wake(self) -> Iterator[str]:
        """Up to v1.7 only a change to a pod has it tried again, and a gang may spend a try on nothing."""
        by_namespace = defaultdict(list)
        for pod, _ in self.waiting:
            by_namespace[f"--namespace={pod.namespace}"].append(f"pod/{pod.name}")
        groups = [(*pods, namespace) for namespace, pods in by_namespace.items()]
        if groups:
            nudges = (
                f'{kubectl.command("annotate", *own, "--overwrite")} {_RETRY_KEY}="$(date +%s)"' for own in groups
            )
            waits = (kubectl.command("wait", *own, "--for=condition=PodScheduled", "--timeout=15s") for own in groups)
            yield "started() {\n  " + " &&\n  ".join((*nudges, *waits)) + "\n}\npatiently started"
            yield from (kubectl.command("annotate", *own, f"{_RETRY_KEY}-") for own in groups)
        if names := [own.name for own in self.plan.placements if own.kind == "Reservation"]:
            yield _shell("patiently", "reserved", *names)

    def _fence(self, nodes: Iterable[str]) -> str:
        return _taint(nodes, f"{PLAN_KEY}={self.reserver.plan_name}:NoSchedule", "--overwrite")

    def _delete_reservations(self) -> str:
        return kubectl.command("delete", _RESERVATIONS, f"--selector={PLAN_KEY}={self.reserver.plan_name}")

    def cautions(self) -> Iterator[Message]:
        cluster, moved = self.cluster, self.moved
        if fenced := [own.name for own in cluster.ledgers if any(taint.key == PLAN_KEY for taint in own.taints)]:
            yield Message("recipe.other-plan", nodes=_nodes(sorted(fenced)))
        if moved:
            yield Message("recipe.stops-first")
        profiles = filter(None, (self.reserver.profile(pod) for _, pod, _ in moved))
        if (sought := min((nodes_sought(own, cluster.size) for own in profiles), default=cluster.size)) < cluster.size:
            yield Message("recipe.may-miss", sought=sought, nodes=cluster.size)
        running = cluster.installation.scheduler
        version = parse_version(running.tag) or parse_version(running.release.name)
        if version == _CRASHES and (self.holds or any(steering for _, _, steering in moved)):
            yield Message("recipe.may-crash")
        if unsteered := [_reference(pod) for _, pod, steering in moved if not steering]:
            yield Message("recipe.unsteered", pods=unsteered)
        unheld = [_reference(pod) for pod, _ in self.waiting if not self.reserver.profile(pod)]
        if unheld := unheld + [Reference(p.kind, p.name) for p in self.plan.placements if p.kind != "Pod"]:
            yield Message("recipe.unheld", waiting=unheld)
        if opened := sorted({move.to for move, _, _ in moved} & self._sources):
            yield Message("recipe.fence-opens", nodes=_nodes(opened))
        if of_jobs := [_reference(pod) for _, pod, _ in moved if workload_of(pod.metadata)[0] == "Job"]:
            yield Message("recipe.of-jobs", pods=of_jobs)


def _shell(*words: str) -> str:
    return " ".join(map(kubectl.quote, words))


def _on_nodes(verb: str, nodes: Iterable[str]) -> str:
    return kubectl.command(verb, *(f"node/{name}" for name in nodes))


def _taint(nodes: Iterable[str], taint: str, *options: str) -> str:
    """This command does not take `node/name`."""
    return kubectl.command("taint", *options, "--", "nodes", *nodes, taint)


def _lift(nodes: Iterable[str]) -> str:
    return _taint(nodes, f"{PLAN_KEY}-")


def _applied(manifests: list[Json]) -> list[str]:
    """No line of the YAML can be the delimiter, since all that is not ours is indented."""
    text = yaml.dump_all(manifests, Dumper=yaml.CSafeDumper, sort_keys=False)
    return [f"kubectl apply -f - <<'MANIFESTS'\n{text}MANIFESTS"] if manifests else []


def _awaited(reservations: list[Json]) -> list[str]:
    return [_shell("patiently", "reserved", *map(_name, reservations))] if reservations else []


def _name(manifest: Json) -> str:
    return str(manifest["metadata"]["name"])


def _nodes(names: Iterable[str]) -> list[Reference]:
    return [Reference("Node", name) for name in names]


def _reference(pod: Pod) -> Reference:
    return Reference("Pod", pod.name, pod.namespace)
