"""Which clusters the command line asks for."""

import argparse

from koordweb.cli.errors import CommandError
from koordweb.cli.main import DEMO_NODES
from koordweb.inventory.clusters import DEMO, MOST_SLASHES, Registration
from koordweb.inventory.models import Cluster
from koordweb.sources.base import SourceError
from koordweb.sources.kubeconfig import Kubeconfig, find_kubeconfig


def chosen_clusters(arguments: argparse.Namespace) -> tuple[list[Registration], list[str]]:
    """The clusters, and what to tell the operator about them."""
    wants_live = arguments.kubeconfig or arguments.context or not arguments.demo
    try:
        kubeconfig = find_kubeconfig(arguments.kubeconfig) if wants_live else None
    except SourceError as error:
        raise CommandError(f"{error} Name another with --kubeconfig, or use --demo.") from error
    if arguments.context and not kubeconfig:
        raise CommandError("--context needs a kubeconfig, and none was found. Name one with --kubeconfig.")

    clusters, notes = [], []
    for context in _contexts(kubeconfig, arguments.context) if kubeconfig else ():
        location = kubeconfig.location if kubeconfig else ""
        clusters.append(
            Registration(context, Cluster.Origin.LIVE, location, 0, arguments.allow_writes, arguments.koordinator)
        )
        notes.append(f"Following {context}, " + ("with edits allowed." if arguments.allow_writes else "read-only."))
    if arguments.demo or not clusters:
        if any(cluster.name == DEMO for cluster in clusters):
            raise CommandError(f"The context {DEMO} has the demo cluster's name. Leave out --demo.")
        nodes = arguments.demo or DEMO_NODES
        clusters.append(Registration(DEMO, Cluster.Origin.DEMO, "", nodes, True, arguments.koordinator))
        notes.append(
            ("Showing" if arguments.demo else "No kubeconfig was found, so showing")
            + f" the demo cluster, with {nodes} nodes."
        )
    return clusters, notes


def _contexts(kubeconfig: Kubeconfig, asked: list[str]) -> list[str]:
    offered = f"Its contexts are: {', '.join(kubeconfig.contexts) or 'none'}."
    if not asked and not kubeconfig.current:
        raise CommandError(f"{kubeconfig.location} has no current context. Choose one with --context. {offered}")
    contexts = list(dict.fromkeys(asked or [kubeconfig.current]))
    for context in contexts:
        if context not in kubeconfig.contexts:
            raise CommandError(f"{kubeconfig.location} has no context {context}. {offered}")
        segments = context.split("/")
        if len(context) > 253 or len(segments) > MOST_SLASHES + 1 or {"", ".", ".."}.intersection(segments):
            raise CommandError(f"The context {context} cannot be part of a URL. Use `kubectl config rename-context`.")
    return contexts
