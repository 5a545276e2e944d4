"""Writing a node's annotations, without ever overwriting a change that the operator has not seen."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass

from koordweb.accounts.access import Access
from koordweb.accounts.models import Role
from koordweb.inventory.clusters import source_of
from koordweb.inventory.models import Cluster
from koordweb.kube import keys
from koordweb.sources.base import Conflict, Forbidden, SourceError

EDITABLE = (keys.NODE_RESERVATION, keys.SYSTEM_QOS)
_ATTEMPTS = 8


class EditError(Exception):
    """Nothing was changed, unless the text says that it may have been."""


class NotAllowed(EditError):
    pass


class StaleEdit(EditError):
    def __init__(self, node: str, current: Mapping[str, str]) -> None:
        super().__init__(f"Someone changed the annotations of {node} since you read them. Nothing was written.")
        self.current = current


@dataclass(frozen=True)
class NodeEdit:
    node: str
    annotations: Mapping[str, str | None]
    """The new text of each annotation that changes. None removes it."""
    seen: Mapping[str, str]
    """For each of them, the `version_of` the text that the edit started from."""


def version_of(text: str | None) -> str:
    return hashlib.sha256(json.dumps(text).encode()).hexdigest()[:32]


def why_read_only(cluster: Cluster, access: Access) -> str:
    if not access.allows(Role.EDITOR, cluster.name):
        return f"You may view {cluster.name} but not edit it. Ask an administrator for the editor role."
    if not cluster.allow_writes:
        return f"{cluster.name} is read-only. To allow edits, start koordweb with --allow-writes."
    return ""


def current_annotations(cluster: Cluster, node: str) -> dict[str, str]:
    """From the cluster itself, since the mirror may lag behind an edit that was just made."""
    with closing(source_of(cluster)) as source:
        return _editable(source.read_node(node).annotations)


def apply_node_edit(cluster: Cluster, edit: NodeEdit, access: Access) -> None:
    if reason := why_read_only(cluster, access):
        raise NotAllowed(reason)
    with closing(source_of(cluster)) as source:
        for _ in range(_ATTEMPTS):
            try:
                live = source.read_node(edit.node)
            except SourceError as error:
                raise EditError(f"Node {edit.node} could not be read, so nothing was written. {error}") from error
            if any(version_of(live.annotations.get(key)) != edit.seen[key] for key in edit.annotations):
                raise StaleEdit(edit.node, _editable(live.annotations))
            try:
                # A conflict here is some other change to the Node, such as a heartbeat: look again.
                with suppress(Conflict):
                    source.annotate_node(edit.node, edit.annotations, live.resource_version)
                    return
            except Forbidden as error:
                raise NotAllowed(f"{error} Grant koordweb's credentials `patch` on nodes.") from error
            except SourceError as error:
                raise EditError(f"{error} The change may or may not have been made: reopen the form to see.") from error
    raise EditError(f"Node {edit.node} kept changing, so nothing was written. Try again.")


def _editable(annotations: Mapping[str, str]) -> dict[str, str]:
    return {key: annotations[key] for key in EDITABLE if key in annotations}
