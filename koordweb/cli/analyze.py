"""`koordweb analyze`: the engine on a dump or a cluster, with no database."""

import gc
import json
import re
import sys
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from koordweb import wording
from koordweb.cli.dumps import read_and_report, source_words
from koordweb.cli.errors import CommandError
from koordweb.cli.manifests import naming, read_tried
from koordweb.engine.calculation import calculate
from koordweb.engine.config.installation import read_installation
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.explain.pending import NEAREST_NODES, agreement, explain_all, waiting
from koordweb.engine.findings import cluster_findings, unchecked, worst_first
from koordweb.engine.framework.cycle_state import Subject
from koordweb.engine.remedies import advise_all
from koordweb.engine.reports.findings import SEVERITIES
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.engine.whatif.proposals import Proposal
from koordweb.engine.whatif.simulate import simulate
from koordweb.kube.objects import Objects
from koordweb.sources.clock import time_limit
from koordweb.sources.dumps import Dump

_SEARCH_SECONDS = 60
"""For remedies. Verdicts and counts are always given."""


def run(
    paths: Sequence[str],
    kubeconfig: Path | None,
    context: str | None,
    namespace: str,
    manifest_path: str | None,
    at: datetime | None,
    output: str,
    fail_on: Sequence[str],
    koordinator: str,
    each: bool,
    **question: Any,
) -> int:
    # The process is short-lived, and collecting among millions of fresh objects doubles the time.
    gc.disable()
    if [*paths, manifest_path].count("-") > 1:
        raise CommandError("Standard input can be read only once. Give `-` for one file at most.")
    manifest = read_tried(manifest_path, namespace) if manifest_path else None
    proposal = _proposal(**question)
    dump = read_and_report(paths, kubeconfig, context)
    objects, now = Objects(dump.objects), (at or dump.captured_at).astimezone(UTC)
    installation = read_installation(objects, unread=dump.unread, api_version=dump.api_version, koordinator=koordinator)
    as_json = output == "json"
    calculation = calculate(objects, installation, now, reported=as_json)
    state = calculation.state
    answer, out_of_time = None, time_limit(_SEARCH_SECONDS)
    if manifest or proposal:
        with naming(manifest_path or ""):
            answer = simulate(state, proposal, manifest, each=each, patience=lambda: out_of_time)
    tried = answer.workloads if answer else []
    findings = worst_first([*calculation.node_findings, *cluster_findings(state)])
    subjects = waiting(state)
    if namespace:
        _check_namespace(dump, namespace, is_new=manifest is not None)
        subjects = [subject for subject in subjects if subject.namespace == namespace]
        # A component that is down is every namespace's concern.
        findings = [own for own in findings if own.namespace == namespace or own.code == "component-down"]
    of_tried = [trial.explanation for trial in tried]

    if as_json:
        pending = _explained(subjects, state, out_of_time, NEAREST_NODES, id) + of_tried
        report = {
            "at": now,
            "nodes": calculation.nodes,
            "pending": pending,
            "tried": tried,
            "refused": answer.refused if answer else [],
            "what_if": answer and {n: own for n, own in asdict(answer).items() if n not in ("workloads", "refused")},
            "findings": findings,
            "findings_unchecked": unchecked(state),
            "agreement": agreement(pending),
            "dump": dump.report(),
        }
        sys.stdout.buffer.writelines((wording.to_json(report), b"\n"))
    else:
        # rich takes a while to import, and JSON has no use for it.
        from koordweb.cli.terminal import MOST_NODES, entry_of, print_report
        from koordweb.cli.what_if import print_answer

        source = source_words(paths, kubeconfig, context)
        if answer:
            print_answer(answer, state.now, [*source, "--try", manifest_path or ""], has_changes=bool(proposal))
        pending = _explained(subjects, state, out_of_time, MOST_NODES, entry_of)
        missing = list(dump.unread.values())
        print_report(
            state, pending, [*dump.assumptions, *installation.release_assumptions], findings, missing, namespace, source
        )
    failing = [severity for own in fail_on if own in SEVERITIES for severity in SEVERITIES[SEVERITIES.index(own) :]]
    is_clear = answer.is_clear if answer else all(explanation.verdict == "fits" for explanation in pending)
    return int(any(finding.severity in failing for finding in findings) or ("blocked" in fail_on and not is_clear))


def _proposal(
    annotate: Sequence[str], colocation: Sequence[str], add_nodes: Sequence[str], upgrade: str, **plain: Any
) -> Proposal:
    proposal = Proposal(koordinator=upgrade, **plain)
    for text in annotate:
        found = _parts("--annotate", r"([^:=]+):([^=]+?)(?:-|=(.*))", text, "NODE:KEY=VALUE or NODE:KEY-")
        proposal.annotations.setdefault(found[1], {})[found[2]] = found[3]
    for text in colocation:
        name, value = _parts("--colocation", r"([^=]+)=(.+)", text, "NAME=VALUE").groups()
        proposal.colocation[name] = value
        with suppress(ValueError, RecursionError):
            proposal.colocation[name] = json.loads(value)
    for text in add_nodes:
        found = _parts("--add-nodes", r"([^=]+)=([0-9]{1,9})", text, "NODE=N")
        proposal.add_nodes[found[1]] = int(found[2])
    return proposal


def _parts(option: str, pattern: str, text: str, form: str) -> re.Match[str]:
    if found := re.fullmatch(pattern, text, re.DOTALL):
        return found
    raise CommandError(f"{option}: {text!r} is not {form}.")


def _explained(
    subjects: list[Subject],
    state: ClusterState,
    out_of_time: OutOfTime,
    rows: int,
    entry_of: Callable[[Explanation], Hashable],
) -> list[Explanation]:
    """Of those that share an entry in the report, only the first gets its remedies."""
    firsts: dict[Hashable, int] = {}
    explanations = list(explain_all(subjects, state, rows))
    for at, explanation in enumerate(explanations):
        firsts.setdefault(entry_of(explanation), at)
    advice = advise_all((subjects[at] for at in firsts.values()), state, out_of_time)
    for at, found in zip(firsts.values(), list(advice), strict=True):
        explanations[at] = explanations[at].advised(found)
    return explanations


def _check_namespace(dump: Dump, namespace: str, *, is_new: bool) -> None:
    """A misspelt one must not pass for one in which all is well."""
    known = {found.namespace for found in dump.objects} | {own.name for own in dump.by_kind.get("Namespace", ())}
    if namespace not in known and not is_new and "Pod" not in dump.unread:
        raise CommandError(f"--namespace: nothing that was read is in a namespace {namespace!r}. Check its spelling.")
