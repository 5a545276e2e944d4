"""What an edit would do, worked out without writing anything."""

from collections.abc import Iterable, Mapping
from contextlib import closing

from koordweb.accounts.access import Access
from koordweb.analysis import turns
from koordweb.analysis.results import Missing, Results
from koordweb.edits import recipes
from koordweb.edits.apply import NodeEdit, why_read_only
from koordweb.edits.bodies import resolve
from koordweb.edits.errors import NotWritten, StaleEdit
from koordweb.edits.hazards import affected_pods, hazards_of, other_managers
from koordweb.edits.impact import Impact, mirrored_node
from koordweb.edits.reports import Preview, ServerCheck
from koordweb.edits.texts import Texts, changed, differences, texts_of
from koordweb.edits.values import Limits
from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.ledger.node import NodeObjects
from koordweb.engine.whatif.answers import VerdictChange
from koordweb.engine.whatif.proposals import Proposal
from koordweb.engine.whatif.simulate import simulate
from koordweb.inventory.clusters import source_of
from koordweb.kube.nodes import Node
from koordweb.language import gettext as _
from koordweb.sources.base import NotFound, Rejected, Source, SourceError, Unreachable

_PENDING_SECONDS = 5
NOTHING_TO_CHECK = ServerCheck("skipped", "There is nothing to write.")


def current_texts(results: Results, node: str) -> Texts:
    """From the cluster itself wherever koordweb writes, since the mirror may lag behind an edit just made."""
    mirrored = results.get(Node, node)
    if not results.cluster.allow_writes:
        return texts_of(mirrored.metadata.annotations)
    with closing(source_of(results.cluster)) as source:
        return live_texts(results, source, node)


def live_texts(results: Results, source: Source, node: str) -> Texts:
    try:
        return texts_of(source.read_node(node).annotations)
    except NotFound as error:
        raise Missing(_("{cluster} no longer has Node {node}.").format(cluster=results.cluster, node=node)) from error
    except SourceError as error:
        raise NotWritten(_("Node {node} could not be read. {error}").format(node=node, error=error)) from error


def preview_node_edit(results: Results, edit: NodeEdit, access: Access) -> tuple[Preview, NodeObjects]:
    """Also returns the node as it would be. Raises `Refused`, and `StaleEdit` if the edit says what it has seen."""
    node, check = mirrored_node(results, edit.node), None
    with closing(source_of(results.cluster)) as source:
        try:
            live = source.read_node(edit.node)
            current, managers = texts_of(live.annotations), live.managers
        except SourceError as error:
            current, managers = texts_of(node.node.metadata.annotations), {}
            detail = _(
                "{error} This preview starts from what was last seen, and other field managers are unknown."
            ).format(error=error)
            check = ServerCheck("unreachable", detail)
        texts = resolve(edit.wanted, current, Limits.of(node))
        # What was last seen can be older than what the edit started from, unless the sync has passed that point.
        is_recent = check is None or (edit.undoes is not None and edit.undoes.mirrored)
        if edit.seen is not None and is_recent and edit.is_stale(current):
            raise StaleEdit(edit.node, texts_of(current, texts), texts)
        patch = changed(current, texts)
        check = check or server_check(source, edit.node, patch, why_read_only(results.cluster, access))
    impact, patches = Impact.of(results, node, current, patch), {edit.node: patch}
    preview = Preview(
        node=edit.node,
        diff=differences(current, patch),
        amounts=impact.figures,
        pods=affected_pods(impact),
        pending=pending_changes(results, patches, [impact.before.source]),
        warnings=[*hazards_of(impact), *other_managers(edit.node, managers, patch)],
        server_check=check,
        commands=recipes.commands(results.cluster, patches),
        manifest=recipes.manifest(patches),
    )
    return preview, impact.after.source


def server_check(source: Source, node: str, patch: Texts, read_only: str) -> ServerCheck:
    """A dry run is a patch all the same, so it is sent only for someone who may write."""
    if not patch:
        return NOTHING_TO_CHECK
    if read_only:
        return ServerCheck("skipped", _("No dry run was sent, since that needs the right to write."))
    try:
        if not source.rehearse(node, patch):
            return ServerCheck("skipped", _("This cluster has no API server to ask."))
    except SourceError as error:
        is_answer = isinstance(error, Rejected) and not isinstance(error, Unreachable)
        return ServerCheck("refused" if is_answer else "unreachable", str(error))
    return ServerCheck("accepted", _("A dry run on {node} was accepted.").format(node=node))


def pending_changes(
    results: Results, patches: Mapping[str, Texts], starting_from: Iterable[NodeObjects]
) -> list[VerdictChange] | None:
    """`starting_from` are nodes that may be newer than the stored results. None is unknown."""
    proposal = Proposal({node: dict(patch) for node, patch in patches.items() if patch})
    if not proposal:
        return []
    if results.gap("Node", "Pod"):
        return None
    try:
        with turns.search(_PENDING_SECONDS) as out_of_time, results.steady_state(out_of_time) as state:
            state.apply(*(found for source in starting_from for found in (source.node, source.topology) if found))
            return simulate(state, proposal, None, out_of_time).pending
    except BadQuestion:
        # The mirror has a node that the results do not have yet.
        return None
