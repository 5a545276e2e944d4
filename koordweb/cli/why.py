"""`koordweb why`: one object's wait, from a cluster, a dump or a server."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import click
from click.core import ParameterSource

from koordweb import wording
from koordweb.cli.errors import CommandError
from koordweb.kube.messages import Reference
from koordweb.sources.base import SourceError
from koordweb.sources.kubeconfig import find_kubeconfig

_SPELLINGS = {
    "Pod": ("po", "pod", "pods"),
    "Deployment": ("deploy", "deployment", "deployments", "deployment.apps"),
    "StatefulSet": ("sts", "statefulset", "statefulsets", "statefulset.apps"),
    "DaemonSet": ("ds", "daemonset", "daemonsets", "daemonset.apps"),
    "Job": ("job", "jobs", "job.batch"),
    "Gang": ("gang", "gangs", "pg", "podgroup", "podgroups", "podgroup.scheduling.sigs.k8s.io"),
    "Reservation": ("reservation", "reservations", "reservation.scheduling.koordinator.sh"),
}
_KINDS = {spelling: kind for kind, spellings in _SPELLINGS.items() for spelling in spellings}


def run(
    words: Sequence[str],
    namespace: str,
    context: str | None,
    kubeconfig: Path | None,
    paths: Sequence[Sequence[str]],
    server: str | None,
    token_file: Path | None,
    cluster: str | None,
    output: str,
    koordinator: str,
) -> None:
    dump = list(chain.from_iterable(paths))
    if not words and len(dump) > 1:
        # `--from` takes all that follows it.
        words = [dump.pop()]
    if not words:
        raise click.UsageError("Name a pod, or deploy/NAME, job/NAME, gang/NAME or reservation/NAME.")
    kind, namespace, name = _named(words, namespace)
    is_usual = click.get_current_context().get_parameter_source("server") is ParameterSource.ENVIRONMENT
    if is_usual and (paths or context or kubeconfig):
        server = None
    if paths and (server or context):
        raise CommandError("--from reads a dump, so it goes with neither --server nor --context.")
    if server and koordinator:
        raise CommandError("A server judges by its own settings, so --koordinator does not go with --server.")
    if not server and (cluster or token_file):
        raise CommandError("--cluster and --token-file are for asking a koordweb server. Name it with --server.")
    current, its_namespace = _defaults(kubeconfig, context)
    target = Reference(kind, name, "" if kind == "Reservation" else namespace or its_namespace)

    # Each way has its own slow imports.
    if server:
        from koordweb.cli.why_server import ask_server

        answer = ask_server(target, server, token_file, cluster or context, current)
    else:
        from koordweb.cli.why_local import ask_cluster, ask_dump

        answer = ask_dump(target, dump, koordinator) if dump else ask_cluster(target, kubeconfig, context, koordinator)

    if output == "json":
        sys.stdout.buffer.writelines((wording.to_json(answer), b"\n"))
    else:
        from koordweb.cli.dumps import source_words
        from koordweb.cli.why_text import print_markdown, print_text

        if output == "markdown":
            print_markdown(answer)
        else:
            print_text(answer, [] if server else source_words(dump, kubeconfig, context or current))


def _named(words: Sequence[str], namespace: str) -> tuple[str, str, str]:
    """Kind, namespace and name, from `[KIND/][NAMESPACE/]NAME` or, as kubectl also takes it, `KIND NAME`."""
    *scope, name = "/".join(words).split("/")
    kind = _KINDS[scope.pop(0).lower()] if scope and scope[0].lower() in _KINDS else ""
    is_one = len(words) == 1 or (len(words) == 2 and words[0].lower() in _KINDS)
    if not is_one or not name.strip(".") or len(scope) > 1 or (namespace and scope not in ([], [namespace])):
        raise CommandError(
            f"{' '.join(words)!r} does not name one object. Give a pod's name, or deploy/NAME, job/NAME, sts/NAME, "
            "ds/NAME, gang/NAME or reservation/NAME, and its namespace with -n."
        )
    return kind or "Pod", scope[0] if scope else namespace, name


def _defaults(kubeconfig: Path | None, context: str | None) -> tuple[str, str]:
    """The context and the namespace that kubectl would take. A dump or a server can do without a usable kubeconfig."""
    with suppress(SourceError):
        if found := find_kubeconfig(kubeconfig):
            return (context := context or found.current), found.namespaces.get(context, "default")
    return "", "default"
