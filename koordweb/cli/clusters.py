"""Which clusters the command line asks for."""

import argparse
from pathlib import Path

from koordweb.cli.contexts import chosen_contexts
from koordweb.cli.dumps import read_and_report
from koordweb.cli.errors import CommandError
from koordweb.cli.main import DEMO_NODES
from koordweb.inventory.clusters import DEMO, MOST_SLASHES, NamedDump, Registration
from koordweb.inventory.dumps.names import name_after
from koordweb.inventory.models import Cluster
from koordweb.kube.units import printable
from koordweb.sources.base import SourceError
from koordweb.sources.kubeconfig import Kubeconfig, find_kubeconfig


def chosen_clusters(arguments: argparse.Namespace) -> tuple[list[Registration | NamedDump], list[str]]:
    """The clusters, and what to tell the operator about them."""
    wants_live = arguments.kubeconfig or arguments.context or not (arguments.demo or arguments.dumps)
    try:
        kubeconfig = find_kubeconfig(arguments.kubeconfig) if wants_live else None
    except SourceError as error:
        raise CommandError(f"{error} Name another with --kubeconfig, or use --demo.") from error
    if arguments.context and not kubeconfig:
        raise CommandError("--context needs a kubeconfig, and none was found. Name one with --kubeconfig.")

    clusters: list[Registration | NamedDump] = []
    notes = []
    for context in _contexts(kubeconfig, arguments.context) if kubeconfig else ():
        location = kubeconfig.location if kubeconfig else ""
        clusters.append(
            Registration(context, Cluster.Origin.LIVE, location, 0, arguments.allow_writes, arguments.koordinator)
        )
        notes.append(f"Following {context}, " + ("with edits allowed." if arguments.allow_writes else "read-only."))
    if arguments.demo or not (clusters or arguments.dumps):
        if any(cluster.name == DEMO for cluster in clusters):
            raise CommandError(f"The context {DEMO} has the demo cluster's name. Leave out --demo.")
        nodes = arguments.demo or DEMO_NODES
        clusters.append(Registration(DEMO, Cluster.Origin.DEMO, "", nodes, True, arguments.koordinator))
        notes.append(
            ("Showing" if arguments.demo else "No kubeconfig was found, so showing")
            + f" the demo cluster, with {nodes} node{'' if nodes == 1 else 's'}."
        )
    return clusters + [_dump(paths, arguments.koordinator) for paths in arguments.dumps], notes


def _contexts(kubeconfig: Kubeconfig, asked: list[str]) -> list[str]:
    contexts = chosen_contexts(kubeconfig, asked)
    for context in contexts:
        segments = context.split("/")
        if len(context) > 253 or len(segments) > MOST_SLASHES + 1 or {"", ".", ".."}.intersection(segments):
            raise CommandError(f"The context {context} cannot be part of a URL. Use `kubectl config rename-context`.")
    return contexts


def _dump(paths: list[str], koordinator: str) -> NamedDump:
    print(f"Reading {printable(', '.join(paths))}", flush=True)
    name = "stdin" if paths[0] == "-" else name_after(Path(paths[0]).absolute().name)
    return NamedDump(name, paths, read_and_report(paths), koordinator)
