"""What the sync and edits ask of a source, live or demo."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from koordweb.kube.meta import KubeObject
from koordweb.sources.feeds import Feed


class SourceError(Exception):
    """The source did not answer as asked. The text is fit to show to an operator."""

    retry_after_seconds = 0.0


class Rejected(SourceError):
    """The request is known to have had no effect. After any other error, a write may have been made."""


class Unreachable(Rejected):
    """The request was never sent."""


class Forbidden(Rejected):
    pass


class NotFound(Rejected):
    pass


class Conflict(Rejected):
    """The object has changed since the version that a write named."""


class Expired(SourceError):
    """The cursor is too old to go on from."""


@dataclass(frozen=True)
class Batch:
    """A page of a list, or a run of watch events."""

    changes: list[tuple[KubeObject, bool]] = field(default_factory=list)
    """In order: each object, and whether it exists."""
    cursor: str = ""
    """Where a watch goes on from. Only the last page of a list has one."""


@dataclass(frozen=True)
class Identity:
    fingerprint: str
    """Differs when the same name has come to mean another cluster, whose cursors are not ours."""
    version: str

    def agrees_with(self, fingerprint: str) -> bool:
        """A fingerprint lacks its last word when that may not be read, which does not make it another cluster's."""
        words = zip(self.fingerprint.split(), fingerprint.split(), strict=False)
        return bool(fingerprint) and all(ours == theirs for ours, theirs in words)


@dataclass(frozen=True)
class LiveNode:
    annotations: dict[str, str]
    resource_version: str
    managers: dict[str, list[str]] = field(default_factory=dict)
    """By annotation: the field managers, other than koordweb, that own it."""


class Source(Protocol):
    def identify(self) -> Identity: ...

    def list(self, feed: Feed) -> Iterator[Batch]:
        """Asked again after an error, the iterator goes on from the page that failed, or ends without a cursor."""

    def watch(self, feed: Feed, cursor: str) -> Iterator[Batch]:
        """Yields an empty batch once connected, and ends after a while."""

    def read_node(self, name: str) -> LiveNode: ...

    def annotate_node(self, name: str, annotations: Mapping[str, str | None], resource_version: str) -> None:
        """None removes an annotation. Raises `Conflict` unless the Node is still at that version."""

    def rehearse(self, name: str, annotations: Mapping[str, str | None]) -> bool:
        """Puts the same patch through authorisation and admission, and stores nothing. False if there are none."""

    def close(self) -> None:
        """Also ends the lists and watches that other threads are in."""
