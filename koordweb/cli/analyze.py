"""`koordweb analyze`: the engine on a dump, with no database."""

import argparse
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC

import msgspec

from koordweb.cli.dumps import read_and_report
from koordweb.cli.errors import CommandError
from koordweb.engine.cluster import calculate
from koordweb.engine.explain import agreement, explain_all, waiting
from koordweb.engine.findings import cluster_findings, unchecked, worst_first
from koordweb.engine.installation import read_installation
from koordweb.engine.objects import Objects
from koordweb.engine.remedies import advise_all
from koordweb.engine.reports.findings import SEVERITIES
from koordweb.engine.whatif.errors import BadQuestion
from koordweb.engine.whatif.trials import admit, run_trials
from koordweb.engine.whatif.workloads import Manifest, read_manifest
from koordweb.engine.world import World
from koordweb.kube.units import printable
from koordweb.sources.clock import time_limit
from koordweb.sources.documents import LARGEST_MANIFEST_BYTES, NotDocuments, read_documents
from koordweb.sources.dumps import DumpError
from koordweb.sources.dumps.files import read_start

_SEARCH_SECONDS = 60
"""For remedies and for counting replicas. Verdicts are always given."""


def run(arguments: argparse.Namespace) -> int:
    # The process is short-lived, and collecting among millions of fresh objects doubles the time.
    gc.disable()
    if [*arguments.dump, arguments.tried].count("-") > 1:
        raise CommandError("Standard input can be read only once. Give `-` for one file at most.")
    manifest = _manifest(arguments.tried) if arguments.tried else Manifest()
    dump = read_and_report(arguments.dump)
    objects, now = Objects(dump.objects), (arguments.at or dump.captured_at).astimezone(UTC)
    installation = read_installation(
        objects, unread=dump.unread, api_version=dump.api_version, koordinator=arguments.koordinator
    )
    calculation = calculate(objects, installation, now)
    world, out_of_time = World.of(calculation.snapshot, objects), time_limit(_SEARCH_SECONDS)
    with _naming(arguments.tried):
        tried = list(run_trials(*admit(manifest, world), out_of_time))
    subjects = waiting(world.snapshot)
    answers = zip(explain_all(subjects, world.snapshot), advise_all(subjects, world, out_of_time), strict=True)
    pending = [explanation.advised(advice) for explanation, advice in answers] + [trial.explanation for trial in tried]
    findings = worst_first([*calculation.node_findings, *cluster_findings(calculation.snapshot)])
    gaps = unchecked(calculation.snapshot)
    failing = SEVERITIES[SEVERITIES.index(arguments.fail_on) :] if arguments.fail_on else ()
    status = int(any(finding.severity in failing for finding in findings))

    if arguments.output == "json":
        report = {
            "at": now,
            "nodes": calculation.nodes,
            "pending": pending,
            "tried": tried,
            "findings": findings,
            "findings_unchecked": gaps,
            "agreement": agreement(pending),
            "skipped": [bad.problem for bad in dump.bad_objects],
            "dump": dump.report(),
        }
        sys.stdout.buffer.write(msgspec.json.encode(report) + b"\n")
        return status
    # rich takes a while to import, and JSON has no use for it.
    from koordweb.cli.terminal import print_report

    assumptions = [*dump.assumptions, *calculation.nodes[0].assumptions]
    print_report(len(calculation.nodes), pending, assumptions, now, tried, findings, gaps, list(dump.unread.values()))
    return status


def _manifest(path: str) -> Manifest:
    with _naming(path):
        manifest = read_manifest(read_documents(read_start(path, LARGEST_MANIFEST_BYTES + 1)))
    for label in manifest.skipped:
        print(f"koordweb: {path}: {printable(label)} is nothing that koordweb schedules", file=sys.stderr)
    return manifest


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except DumpError as error:
        raise CommandError(printable(str(error))) from error
    except NotDocuments as error:
        raise CommandError(printable(f"{path} is not usable YAML or JSON: {error}.")) from error
    except BadQuestion as error:
        raise CommandError(printable(f"{path}: {error}")) from error
