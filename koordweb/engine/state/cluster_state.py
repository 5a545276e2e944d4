"""A cluster as the scheduler knows it, and the only way to change one."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Self, TypeVar, cast

from msgspec.structs import replace

from koordweb.engine.config.installation import SETTINGS_KINDS, Installation
from koordweb.engine.ledger import occupancy
from koordweb.engine.ledger.build import build_ledger
from koordweb.engine.ledger.colocation.decision import Outcomes, decide, manager_inputs
from koordweb.engine.ledger.conversion import Conversion
from koordweb.engine.ledger.node import Ledger, NodeObjects
from koordweb.engine.ledger.pod_info import PodInfo, unplaced_annotations
from koordweb.engine.ledger.sharing import share_with
from koordweb.engine.state.deadline import OutOfTime, TimeIsUp, never
from koordweb.engine.state.ledgers import Ledgers
from koordweb.engine.state.node_store import Figures, NodeLookup, NodeStore, PodLookup, with_figures
from koordweb.engine.state.resource_claims import released
from koordweb.kube.meta import KubeObject, Unreadable
from koordweb.kube.objects import Name, Objects, identity
from koordweb.kube.pods import Pod, PodStatus

T = TypeVar("T")
NODES_AT_A_TIME = 100


class ClusterState(Ledgers):
    """The ledgers, what spans nodes, and a way back to the objects behind each ledger.

    Every operation is a change to objects: after any sequence of them, each answer equals that of a state built from
    the objects that result. Quotas and gangs are indexes over the ledgers and the waiting pods, so they follow. Change
    a `fork` unless the state is your own.
    """

    def __init__(
        self,
        ledgers: Iterable[Ledger],
        objects: Objects,
        installation: Installation,
        now: datetime,
        lookup: NodeLookup,
        pod_lookup: PodLookup | None = None,
    ) -> None:
        super().__init__(ledgers)
        self.objects = objects
        """Those that enter no ledger: cluster-wide ones, unbound pods and Reservations, and all that is unreadable."""
        self.installation = installation
        self.now = now
        self._store = NodeStore(lookup, objects, pod_lookup)
        self._memo: dict[Hashable, Any] = {}

    @classmethod
    def of(
        cls, objects: Objects, installation: Installation, now: datetime, ledgers: Iterable[Ledger] | None = None
    ) -> "ClusterState":
        """From objects that are all at hand. Give `ledgers` if they have been built already."""
        by_node = objects.by_node
        if ledgers is None:
            sources = (NodeObjects.gather(name, own, installation) for name, own in by_node.items())
            ledgers = (build_ledger(source) for source in sources if source)
        spanning = Objects(filter(_spans_nodes, objects))
        return cls(ledgers, spanning, installation, now, lambda names: {n: by_node[n] for n in names if n in by_node})

    def fetching_from(self, lookup: NodeLookup) -> Self:
        """A fork of an unchanged state, whose nodes' objects come from elsewhere."""
        result = self.fork()
        result._store, result._memo = NodeStore(lookup, self.objects, None), {}
        return result

    def index(self, build: Callable[..., T], *arguments: Hashable) -> T:
        """`build(state, *arguments)`, worked out once. Any change has it worked out again, so keep it cheap."""
        key = (build, arguments)
        if key not in self._memo:
            # A result may refer to the state that it was given. With this one that would be a cycle, holding
            # megabytes in too few objects for the collector to notice.
            twin = self.fork()
            twin._memo = self._memo.copy()
            self._memo[key] = build(twin, *arguments)
        return cast(T, self._memo[key])

    def nodes(self, names: Collection[str]) -> Iterator[NodeObjects]:
        """The objects of each of these nodes that still exists."""
        ordered = sorted(names)
        for start in range(0, len(ordered), NODES_AT_A_TIME):
            for name, objects in self._store.objects_on(ordered[start : start + NODES_AT_A_TIME]):
                if source := NodeObjects.gather(name, objects, self.installation):
                    yield source

    def bound_pods(self, homes: Mapping[Name, str]) -> dict[Name, Pod]:
        """Those of the named pods that are still on the nodes given for them. Far cheaper than those nodes' objects."""
        return self._store.pods(homes)

    def reclaimed(self, name: str) -> Outcomes:
        """The batch and mid resources that koord-manager would publish for a node."""
        ledger = self.ledger(name)
        inputs = ledger.manager or next(manager_inputs(source)[1] for source in self.nodes([name]))
        return decide(inputs, ledger.labels, self.installation, self.now).outcomes

    def reread(self, names: Collection[str]) -> None:
        """Builds these nodes' ledgers anew, for a state whose lookup has newer objects than they show."""
        self._rebuild(names, never)

    def apply(self, *objects: KubeObject, out_of_time: OutOfTime = never) -> None:
        """Creates or updates objects of any kind. A new Node brings those of its objects that came before it.

        An object that leaves a node has to be deleted there first, as in a cluster.
        """
        self._edit([(found, found) for found in objects], out_of_time)

    def delete(self, *objects: KubeObject, applying: Iterable[KubeObject] = ()) -> None:
        """`applying` are objects that change with them, so that their nodes are rebuilt only once.

        A pod's ResourceClaims are released with it.
        """
        edits = [*((found, found) for found in applying), *released(objects, self.objects)]
        self._edit([*edits, *((found, None) for found in objects)], never)

    def remove_node(self, name: str) -> None:
        """Deletes a Node with its pods and all else that is on it."""
        self.delete(*(found for source in self.nodes([name]) for found in source.objects))

    def assume(self, pod: Pod, on: str, allocated: Mapping[str, str] | None = None) -> Pod:
        """Binds a pod, waiting or new, unchecked. `allocated` are the annotations of what Reserve gave it."""
        return self.assume_all([(pod, on, allocated or {})])[0]

    def assume_all(self, places: Collection[tuple[Pod, str, Mapping[str, str]]]) -> list[Pod]:
        """The same for several pods, no two of which go to one node."""
        bound = [_bound(pod, self.ledger(on), allocated) for pod, on, allocated in places]
        self._set_spanning(self.objects.edited({identity(pod): None for pod, *_ in places}))
        self._store = self._store.edited({pod.node: {identity(pod): pod} for pod in bound})
        fuller = {pod.node: occupancy.with_new_pod(self.ledger(pod.node), pod, self.installation) for pod in bound}
        self._put({name: ledger for name, ledger in fuller.items() if ledger})
        if unsure := [name for name, ledger in fuller.items() if ledger is None]:
            self._rebuild(unsure, never)
        return bound

    def evict(self, *pods: Pod) -> list[Pod]:
        """Takes pods off their nodes. Returns the replacements that their controllers make, which now wait."""
        self.delete(*pods)
        kept_up = (pod for pod in pods if pod.is_controlled and pod.metadata.deletion_timestamp is None)
        replacements = list(map(unbound, kept_up))
        self.apply(*replacements)
        return replacements

    def publish(self, figures: Mapping[str, Figures]) -> None:
        """Sets batch and mid resources in the status of these nodes, as koord-manager does."""
        self._store, plain = self._store.published(figures), {}
        for name, own in figures.items():
            if (ledger := self.ledger(name)).takes_figures_as_they_are:
                published, allocatable = with_figures(ledger.published, own), with_figures(ledger.allocatable, own)
                plain[name] = replace(ledger, published=published, allocatable=allocatable)
        self._put(plain)
        self._rebuild(figures.keys() - plain.keys(), never)

    def judge_as(self, release: str, out_of_time: OutOfTime = never) -> None:
        """Changes the release of koord-scheduler and koord-manager."""
        self._install(self.installation.reread(self.objects, release), out_of_time)

    def with_nominated_pods(self, nominees: Mapping[int, list[PodInfo]], beside: Self | None = None) -> Self:
        """The view of Filter's first pass, in which these pods are on their nodes and yet still wait.

        `beside` is another such view, whose nominees stay on the other nodes.
        """
        view, release = (beside or self).fork(), self.installation.scheduler.release
        crowded = (occupancy.with_pods(self.by_position[at], pods, release) for at, pods in nominees.items())
        view._put({ledger.name: ledger for ledger in crowded})
        return view

    def without_victims(self, position: int, victims: list[PodInfo]) -> "ClusterState":
        """The view of preemption, in which these pods' room is free while their load, demand and gangs still count."""
        view, release = self.fork(), self.installation.scheduler.release
        view._put({self.name_at(position): occupancy.without_victims(self.by_position[position], victims, release)})
        return view

    def _edit(self, edits: list[tuple[KubeObject, KubeObject | None]], out_of_time: OutOfTime) -> None:
        spanning, on_nodes = {}, defaultdict[str, dict[Any, KubeObject | None]](dict)
        for found, outcome in edits:
            if found.node:
                on_nodes[found.node][identity(found)] = outcome
            if _spans_nodes(found):
                spanning[identity(found)] = outcome
            elif outcome:
                # It may have been waiting.
                spanning[identity(found)] = None
        self._set_spanning(self.objects.edited(spanning))
        self._store = self._store.edited(on_nodes)
        self._rebuild(on_nodes, out_of_time)
        if any(type(found).__name__ in SETTINGS_KINDS for found, _ in edits):
            self._install(self.installation.reread(self.objects), out_of_time)

    def _install(self, installation: Installation, out_of_time: OutOfTime) -> None:
        conversion = Conversion(self.installation, installation)
        self.installation, self._memo = installation, {}
        converted = {old.name: new for old in self.ledgers if (new := conversion.of(old)) is not old}
        self._put({name: ledger for name, ledger in converted.items() if ledger})
        self._rebuild([name for name, ledger in converted.items() if ledger is None], out_of_time)

    def _rebuild(self, names: Collection[str], out_of_time: OutOfTime) -> None:
        """Raises `TimeIsUp`, which leaves the state unfit for use."""
        ledgers: dict[str, Ledger | None] = dict.fromkeys(names)
        for done, source in enumerate(self.nodes(names)):
            if done and done % NODES_AT_A_TIME == 0 and out_of_time():
                raise TimeIsUp(done, len(names))
            name = source.node.name
            ledger = ledgers[name] = build_ledger(source)
            if name in self.positions:
                share_with(self.ledger(name), ledger)
        self._put(ledgers)

    def _set_spanning(self, objects: Objects) -> None:
        self.objects, self._memo = objects, {}

    def _put(self, ledgers: Mapping[str, Ledger | None]) -> None:
        if ledgers:
            super()._put(ledgers)
            self._memo = {}


def unbound(pod: Pod) -> Pod:
    """The pod as its controller would make it again."""
    return Pod(replace(pod.metadata, annotations=unplaced_annotations(pod)), replace(pod.spec, node_name=""))


def _bound(pod: Pod, ledger: Ledger, allocated: Mapping[str, str]) -> Pod:
    name, namespace = pod.name, pod.namespace
    while any(other.name == name and other.namespace == namespace for other in ledger.pods):
        # A tried pod may have the name of one that runs, and comes beside it.
        name += "-new"
    metadata = replace(pod.metadata, name=name, annotations=unplaced_annotations(pod) | dict(allocated))
    return Pod(metadata, replace(pod.spec, node_name=ledger.name), PodStatus(qos_class=pod.status.qos_class))


def _spans_nodes(found: KubeObject) -> bool:
    return not found.node or isinstance(found, Unreadable)
