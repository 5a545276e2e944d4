"""`koordweb analyze`: the engine on a file, with no database."""

import argparse
import gc
import sys
from datetime import UTC, datetime

import msgspec

from koordweb.cli.errors import CommandError
from koordweb.engine.attempt import Subject
from koordweb.engine.cluster import calculate
from koordweb.engine.explain import agreement, explain_all, waiting
from koordweb.engine.installation import read_installation
from koordweb.engine.objects import Objects
from koordweb.kube.nodes import Node
from koordweb.kube.pods import Pod
from koordweb.kube.reservations import Reservation
from koordweb.kube.units import printable
from koordweb.sources.dumps import Dump, DumpError, read_dump


def run(arguments: argparse.Namespace) -> None:
    # The process is short-lived, and collecting among millions of fresh objects doubles the time.
    gc.disable()
    dump = _read(arguments.dump)
    tried = _subjects(arguments.tried) if arguments.tried else []
    for unreadable in dump.unreadable:
        print(f"koordweb: {arguments.dump}: {printable(str(unreadable))}", file=sys.stderr)
    objects = Objects(dump.objects)
    if not objects.of(Node):
        raise CommandError(f"{arguments.dump} holds no Nodes. Add `nodes` to the `kubectl get` line that wrote it.")
    now = arguments.at or dump.captured_at() or datetime.now(UTC)
    calculation = calculate(objects, read_installation(objects, koordinator=arguments.koordinator), now)
    pending = list(explain_all([*waiting(calculation.snapshot), *tried], calculation.snapshot))

    if arguments.output == "json":
        skipped = [str(unreadable) for unreadable in dump.unreadable]
        report = {
            "at": now,
            "nodes": calculation.nodes,
            "pending": pending,
            "agreement": agreement(pending),
            "skipped": skipped,
        }
        sys.stdout.buffer.write(msgspec.json.encode(report) + b"\n")
        return
    # rich takes a while to import, and JSON has no use for it.
    from koordweb.cli.terminal import print_report

    print_report(len(calculation.nodes), pending, calculation.nodes[0].assumptions, now)


def _read(path: str) -> Dump:
    try:
        return read_dump(path)
    except DumpError as error:
        raise CommandError(error) from error


def _subjects(path: str) -> list[Subject]:
    dump = _read(path)
    if dump.unreadable:
        raise CommandError(f"{path}: {dump.unreadable[0]}. Correct it and try again.")
    others = dump.other_kinds | {type(o).__name__ for o in dump.objects if not isinstance(o, Pod | Reservation)}
    if others:
        raise CommandError(f"{path}: --try takes Pods and Reservations, not {', '.join(sorted(others))}.")
    return [found for found in dump.objects if isinstance(found, Pod | Reservation)]
