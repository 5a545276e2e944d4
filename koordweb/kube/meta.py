"""What all slim objects share."""

from datetime import datetime
from typing import Annotated, Any

import msgspec

from koordweb.kube.errors import without_values

Time = Annotated[datetime, msgspec.Meta(tz=True)]
Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class Slim(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """Part of an API object, with only the fields that the engine reads. Decoding drops the rest."""


class OwnerReference(Slim):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None


class ObjectMeta(Slim):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[OwnerReference] = []


class Condition(Slim):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None


class KubeObject(Slim):
    metadata: ObjectMeta = msgspec.field(default_factory=ObjectMeta)

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def node(self) -> str:
        """The node whose ledger this object enters, if any."""
        return ""

    @property
    def phase(self) -> str:
        return ""

    @property
    def awaits_node(self) -> bool:
        return False

    def slim(self) -> None:
        """Drop, in place, what the field types alone cannot keep out. `kept.py` does so for free text."""


class NamedAfterNode(KubeObject):
    @property
    def node(self) -> str:
        return self.name


class Unreadable(KubeObject):
    """Stands in for an object that could not be decoded, so that answers can say what they lack."""

    kind: str = ""
    node_name: str = ""
    problem: str = ""

    def __post_init__(self) -> None:
        self.problem = without_values(self.problem)

    @property
    def node(self) -> str:
        return self.node_name

    def __str__(self) -> str:
        name = f"{self.namespace}/{self.name}" if self.namespace else self.name or "without a name"
        return f"{self.kind} {name} could not be read: {self.problem}"


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value if item is not None]
    return value


def part(struct: type[Slim]) -> Any:
    """The default for a nested part that may be absent."""
    return msgspec.field(default_factory=struct)
