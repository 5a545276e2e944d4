"""A pod on its way through admission: what it has become, each field that changed, and what stands against it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import msgspec

from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.kinds import KINDS
from koordweb.kube.messages import Message, verbatim
from koordweb.kube.meta import Unreadable
from koordweb.kube.parts import Json as Json
from koordweb.kube.pods import Pod

SIDES = ("requests", "limits")


class Rewrite(msgspec.Struct):
    """One field of the pod that admission would change. Null is absent."""

    by: Message
    field: str
    before: Any
    after: Any


@dataclass
class Admission:
    written: Json
    rewrites: list[Rewrite] = field(default_factory=list)
    refusals: list[Message] = field(default_factory=list)
    """Why the pod would not be created at all, each a whole sentence."""
    unchecked: list[Message] = field(default_factory=list)
    assumptions: list[Message] = field(default_factory=list)

    @property
    def spec(self) -> Json:
        spec: Json = self.written["spec"]
        return spec

    @property
    def namespace(self) -> str:
        return str(self.written["metadata"].get("namespace", ""))

    @property
    def containers(self) -> list[Json]:
        return [*self.spec.get("containers", ()), *self.spec.get("initContainers", ())]

    def pod(self) -> Pod:
        """Raises ValueError for one that a patch has spoilt."""
        pod = KINDS["Pod"].read(msgspec.json.encode(self.written))
        if not isinstance(pod, Pod):
            raise ValueError(str(pod))
        return pod

    def refuse(self, *reasons: Message) -> None:
        """On behalf of the API server."""
        self.refusals += [Message("admission.api-server-refuses", reason=reason) for reason in reasons]

    def doubt(self, *texts: Message) -> None:
        self.unchecked = list(dict.fromkeys((*self.unchecked, *texts)))

    @contextmanager
    def step(self, by: Message) -> Iterator[None]:
        before = dict(_leaves(self.written))
        yield
        after = dict(_leaves(self.written))
        changed = (path for path in {**before, **after} if before.get(path) != after.get(path))
        self.rewrites += [Rewrite(by, path, before.get(path), after.get(path)) for path in changed]


def unread(kind: str, cluster: ClusterState) -> list[Message]:
    """Why the kind could not be listed, if it could not."""
    return [verbatim(text) for text in filter(None, [cluster.installation.unread.get(kind)])]


def unreadable(kind: str, cluster: ClusterState, namespace: str = "") -> list[Message]:
    found = cluster.objects.of(Unreadable)
    return [verbatim(str(bad)) for bad in found if (bad.kind, bad.namespace) == (kind, namespace)]


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(item, f"{path}[{index}]")
    else:
        yield path, value
