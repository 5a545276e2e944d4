"""`koordweb analyze`: the engine on a dump, with no database."""

import gc
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from koordweb import wording
from koordweb.cli.dumps import read_and_report
from koordweb.cli.errors import CommandError, complain
from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.admission.manifests import Manifest, read_manifest
from koordweb.engine.calculation import calculate
from koordweb.engine.config.installation import read_installation
from koordweb.engine.explain.explanations import Explanation
from koordweb.engine.explain.pending import NEAREST_NODES, agreement, explain_all, waiting
from koordweb.engine.findings import cluster_findings, unchecked, worst_first
from koordweb.engine.remedies import advise_all
from koordweb.engine.reports.findings import SEVERITIES
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.engine.state.deadline import OutOfTime
from koordweb.engine.whatif.trials import admit, run_trials
from koordweb.kube.objects import Objects
from koordweb.sources.clock import time_limit
from koordweb.sources.documents import LARGEST_MANIFEST_BYTES, NotDocuments, read_documents
from koordweb.sources.dumps import DumpError
from koordweb.sources.dumps.files import read_start

_SEARCH_SECONDS = 60
"""For remedies and for counting replicas. Verdicts are always given."""


def run(
    paths: Sequence[str],
    manifest_path: str | None,
    at: datetime | None,
    output: str,
    fail_on: str | None,
    koordinator: str,
) -> int:
    # The process is short-lived, and collecting among millions of fresh objects doubles the time.
    gc.disable()
    if [*paths, manifest_path].count("-") > 1:
        raise CommandError("Standard input can be read only once. Give `-` for one file at most.")
    manifest = _manifest(manifest_path) if manifest_path else Manifest()
    dump = read_and_report(paths)
    objects, now = Objects(dump.objects), (at or dump.captured_at).astimezone(UTC)
    installation = read_installation(objects, unread=dump.unread, api_version=dump.api_version, koordinator=koordinator)
    as_json = output == "json"
    calculation = calculate(objects, installation, now, reported=as_json)
    state = calculation.state
    with_manifest, out_of_time = state.fork(), time_limit(_SEARCH_SECONDS)
    with _naming(manifest_path or ""):
        tried = list(run_trials(admit(manifest, with_manifest), with_manifest, out_of_time))
    findings = worst_first([*calculation.node_findings, *cluster_findings(state)])
    of_tried = [trial.explanation for trial in tried]

    if as_json:
        pending = _explained(state, out_of_time, NEAREST_NODES, id) + of_tried
        report = {
            "at": now,
            "nodes": calculation.nodes,
            "pending": pending,
            "tried": tried,
            "findings": findings,
            "findings_unchecked": unchecked(state),
            "agreement": agreement(pending),
            "dump": dump.report(),
        }
        sys.stdout.buffer.writelines((wording.to_json(report), b"\n"))
    else:
        # rich takes a while to import, and JSON has no use for it.
        from koordweb.cli.terminal import MOST_NODES, entry_of, print_report

        pending = _explained(state, out_of_time, MOST_NODES, entry_of) + of_tried
        assumptions, missing = [*dump.assumptions, *installation.release_assumptions], list(dump.unread.values())
        print_report(state, pending, assumptions, tried, findings, missing)
    failing = SEVERITIES[SEVERITIES.index(fail_on) :] if fail_on else ()
    return int(any(finding.severity in failing for finding in findings))


def _explained(
    state: ClusterState, out_of_time: OutOfTime, rows: int, entry_of: Callable[[Explanation], Hashable]
) -> list[Explanation]:
    """Of those that share an entry in the report, only the first gets its remedies."""
    subjects, firsts = waiting(state), dict[Hashable, int]()
    explanations = list(explain_all(subjects, state, rows))
    for at, explanation in enumerate(explanations):
        firsts.setdefault(entry_of(explanation), at)
    advice = advise_all((subjects[at] for at in firsts.values()), state, out_of_time)
    for at, found in zip(firsts.values(), list(advice), strict=True):
        explanations[at] = explanations[at].advised(found)
    return explanations


def _manifest(path: str) -> Manifest:
    with _naming(path):
        manifest = read_manifest(read_documents(read_start(path, LARGEST_MANIFEST_BYTES + 1)))
    for label in manifest.skipped:
        complain(f"{path}: {wording.say(label)} is nothing that koordweb schedules")
    return manifest


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except DumpError as error:
        raise CommandError(error) from error
    except NotDocuments as error:
        raise CommandError(f"{path} is not usable YAML or JSON: {error}.") from error
    except BadQuestion as error:
        raise CommandError(f"{path}: {wording.say(error.message)}") from error
