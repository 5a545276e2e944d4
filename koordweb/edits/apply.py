"""Writing a node's annotations: the one path behind the form, the API, bulk edits and undo."""

from collections.abc import Collection, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import get_args, get_type_hints

from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy

from koordweb.accounts.access import Access
from koordweb.accounts.models import Role
from koordweb.analysis.results import Results
from koordweb.edits import audit
from koordweb.edits.bodies import Wanted, resolve
from koordweb.edits.errors import NotAllowed, NotWritten, StaleEdit, Unconfirmed, Unsettled, WrongState
from koordweb.edits.hazards import hazards_of
from koordweb.edits.impact import Impact, mirrored_node
from koordweb.edits.models import Change
from koordweb.edits.reports import Hazard
from koordweb.edits.texts import Texts, changed, texts_of, versions_of
from koordweb.edits.values import Limits
from koordweb.inventory.clusters import source_of
from koordweb.inventory.models import Cluster
from koordweb.language import gettext
from koordweb.sources.base import Conflict, Forbidden, LiveNode, Rejected, Source, SourceError

EVERY_WARNING: tuple[str, ...] = get_args(get_type_hints(Hazard)["code"])
_ATTEMPTS = 8


@dataclass(frozen=True)
class NodeEdit:
    node: str
    wanted: Wanted
    seen: frozenset[str] | None = None
    """The `versions_of` the texts that the edit started from. Only a preview can do without."""
    reason: str = ""
    confirmed: Collection[str] = ()
    """The codes of the warnings that the operator accepts."""
    undoes: Change | None = None

    def is_stale(self, current: Texts) -> bool:
        return not versions_of(texts_of(current, self.wanted)) <= (self.seen or frozenset())


@dataclass(frozen=True)
class Written:
    texts: Texts
    change: Change | None
    """None when the node was already as asked."""


def why_read_only(cluster: Cluster, access: Access) -> str:
    if cluster.origin == Cluster.Origin.DUMP:
        return gettext(
            "{cluster} is a dump, so it is read-only. A preview gives the command for the real cluster."
        ).format(cluster=cluster.name)
    if not access.allows(Role.EDITOR, cluster.name):
        return gettext("You may view {cluster} but not edit it. Ask an administrator for the editor role.").format(
            cluster=cluster.name
        )
    if not cluster.allow_writes:
        return gettext("{cluster} is read-only. To allow edits, start koordweb with --allow-writes.").format(
            cluster=cluster.name
        )
    return ""


def require_editor(cluster: Cluster, access: Access) -> None:
    if reason := why_read_only(cluster, access):
        raise NotAllowed(reason)


def require_confirmed(hazards: Iterable[Hazard], confirmed: Collection[str]) -> list[Hazard]:
    """Returns those that needed it."""
    serious = [hazard for hazard in hazards if hazard.needs_confirmation]
    if any(hazard.code not in confirmed for hazard in serious):
        raise Unconfirmed(serious)
    return serious


def reversal(change: Change, reason: str = "", confirmed: Collection[str] = ()) -> NodeEdit:
    """The edit that restores the earlier texts exactly, provided that the node still has the later ones."""
    if change.outcome != Change.Outcome.APPLIED:
        raise WrongState(
            gettext("{change} cannot be undone: its outcome is {outcome}, not applied.").format(
                change=change, outcome=change.outcome
            )
        )
    reason = reason or f"Undo of change {change.pk}"
    return NodeEdit(change.node, change.before, versions_of(change.after), reason, confirmed, change)


def apply_node_edit(results: Results, edit: NodeEdit, access: Access) -> Written:
    require_editor(results.cluster, access)
    with closing(source_of(results.cluster)) as source:
        return write(
            results, source, edit, audit.Entry(results.cluster, edit.node, access.actor, edit.reason, edit.undoes)
        )


def write(results: Results, source: Source, edit: NodeEdit, entry: audit.Entry) -> Written:
    """For a caller that has established the actor's right to write. Raises an `EditError`."""
    node = mirrored_node(results, edit.node)
    try:
        live = source.read_node(edit.node)
    except SourceError as error:
        last_seen = texts_of(node.node.metadata.annotations)
        entry.open(last_seen, resolve(edit.wanted, last_seen, Limits.of(node)))
        raise entry.failed(_unread(edit.node, error)) from error
    current = texts_of(live.annotations)
    texts = resolve(edit.wanted, current, Limits.of(node))
    if edit.is_stale(current):
        entry.open(current, texts)
        raise entry.failed(StaleEdit(edit.node, texts_of(current, texts), texts))
    if not (patch := changed(current, texts)):
        return Written(texts, None)
    impact = Impact.of(results, node, current, patch)
    accepted = require_confirmed(hazards_of(impact), edit.confirmed)
    entry.open(current, patch, live.resource_version, accepted)
    _patch(source, edit, entry, patch, live)
    return Written(texts, entry.applied())


def _patch(source: Source, edit: NodeEdit, entry: audit.Entry, patch: Texts, live: LiveNode) -> None:
    for _ in range(_ATTEMPTS):
        try:
            return source.annotate_node(edit.node, patch, live.resource_version)
        except Conflict:
            pass
        except Forbidden as error:
            text = gettext_lazy("{error} Nothing was written. Check that koordweb's credentials may `patch` on nodes.")
            raise entry.failed(NotAllowed(format_lazy(text, error=error))) from error
        except Rejected as error:
            text = gettext_lazy("{error} Nothing was written to {node}.")
            raise entry.failed(NotWritten(format_lazy(text, error=error, node=edit.node))) from error
        except SourceError as error:
            text = gettext_lazy(
                "{error} {node} may or may not have been changed. The audit log will say once the server answers."
            )
            raise entry.in_doubt(Unsettled(format_lazy(text, error=error, node=edit.node))) from error
        # Something changed the Node. Unless it was these annotations, that is a heartbeat or the like.
        try:
            live = source.read_node(edit.node)
        except SourceError as error:
            raise entry.failed(_unread(edit.node, error)) from error
        if edit.is_stale(live.annotations):
            raise entry.failed(StaleEdit(edit.node, texts_of(live.annotations, patch), patch))
        if not entry.retry(live.resource_version):
            break
    text = gettext_lazy("Node {node} kept changing, so nothing was written. Try again.")
    raise entry.failed(NotWritten(format_lazy(text, node=edit.node)))


def _unread(node: str, error: SourceError) -> NotAllowed | NotWritten:
    text = format_lazy(
        gettext_lazy("Node {node} could not be read, so nothing was written. {error}"), node=node, error=error
    )
    if isinstance(error, Forbidden):
        return NotAllowed(format_lazy("{} {}", text, gettext_lazy("Grant `get` on nodes.")))
    return NotWritten(text)
