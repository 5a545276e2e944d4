"""Which clusters the command line asks for."""

from collections.abc import Sequence
from pathlib import Path

from koordweb.cli.dumps import read_and_report
from koordweb.cli.errors import CommandError
from koordweb.cli.options import DEMO_NODES
from koordweb.inventory.clusters import DEMO, MOST_SLASHES, NamedDump, Registration
from koordweb.inventory.dumps.names import name_after
from koordweb.inventory.models import Cluster
from koordweb.kube.units import printable
from koordweb.sources.base import SourceError
from koordweb.sources.kubeconfig import find_kubeconfig


def chosen_clusters(
    kubeconfig: Path | None,
    contexts: Sequence[str],
    demo: int,
    dumps: Sequence[list[str]],
    allow_writes: bool,
    koordinator: str,
) -> tuple[list[Registration | NamedDump], list[str]]:
    """The clusters, and what to tell the operator about them."""
    location, live = _live(kubeconfig, contexts) if kubeconfig or contexts or not (demo or dumps) else ("", [])
    clusters: list[Registration | NamedDump]
    clusters = [Registration(name, Cluster.Origin.LIVE, location, 0, allow_writes, koordinator) for name in live]
    notes = [f"Following {name}, {'with edits allowed' if allow_writes else 'read-only'}." for name in live]
    if demo or not (live or dumps):
        if DEMO in live:
            raise CommandError(f"The context {DEMO} has the demo cluster's name. Leave out --demo.")
        nodes, showing = demo or DEMO_NODES, "Showing" if demo else "No kubeconfig was found, so showing"
        clusters.append(Registration(DEMO, Cluster.Origin.DEMO, "", nodes, True, koordinator))
        notes.append(f"{showing} the demo cluster, with {nodes} node{'' if nodes == 1 else 's'}.")
    return clusters + [_dump(paths, koordinator) for paths in dumps], notes


def _live(given: Path | None, asked: Sequence[str]) -> tuple[str, list[str]]:
    """Where the kubeconfig is, and the contexts to follow."""
    kubeconfig = None
    try:
        kubeconfig = find_kubeconfig(given)
        contexts = kubeconfig.chosen(asked) if kubeconfig else []
    except SourceError as error:
        advice = "" if kubeconfig else " Name another with --kubeconfig, or use --demo."
        raise CommandError(f"{error}{advice}") from error
    if asked and not kubeconfig:
        raise CommandError("--context needs a kubeconfig, and none was found. Name one with --kubeconfig.")
    for context in contexts:
        segments = context.split("/")
        if len(context) > 253 or len(segments) > MOST_SLASHES + 1 or {"", ".", ".."}.intersection(segments):
            raise CommandError(f"The context {context} cannot be part of a URL. Use `kubectl config rename-context`.")
    return kubeconfig.location if kubeconfig else "", contexts


def _dump(paths: list[str], koordinator: str) -> NamedDump:
    print(f"Reading {printable(', '.join(paths))}", flush=True)
    name = "stdin" if paths[0] == "-" else name_after(Path(paths[0]).absolute().name)
    return NamedDump(name, paths, read_and_report(paths), koordinator)
