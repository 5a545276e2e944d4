"""`koordweb plan`: the planner on a dump or a cluster, with no database."""

import gc
import hashlib
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from threading import Event
from typing import Any

from koordweb import wording
from koordweb.cli.dumps import read_and_report
from koordweb.cli.errors import CommandError
from koordweb.cli.manifests import read_tried
from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.config.installation import read_installation
from koordweb.engine.plans.plan import Goal, Question
from koordweb.engine.plans.planner import make_plan, tried_objects
from koordweb.engine.plans.recipe import recipe_for
from koordweb.engine.state.cluster_state import ClusterState
from koordweb.kube.messages import Message, Reference
from koordweb.kube.objects import Objects
from koordweb.language import ENGLISH, gettext, speaking
from koordweb.wording.scripts import script

_OPTIONS = {
    "selector": "--selector",
    "exclude_namespaces": "--exclude-namespace",
    "exclude_labels": "--exclude-label",
    "exclude_nodes": "--exclude-node",
    "max_moves": "--max-moves",
}


def start(pod: str | None, gang: str | None, reservation: str | None, manifest_path: str | None, **more: Any) -> None:
    named = [Reference("Reservation", reservation)] if reservation else []
    for kind, text in (("Pod", pod), ("Gang", gang)):
        namespace, _, name = (text or "").rpartition("/")
        named += [Reference(kind, name, namespace or "default")] if text else []
    if len(named) + bool(manifest_path) != 1:
        raise CommandError("Give one of --pod, --gang, --reservation and --try.")
    _run("start", subject=next(iter(named), None), manifest_path=manifest_path, **more)


def remove(**options: Any) -> None:
    _run("remove", **options)


def add(**options: Any) -> None:
    _run("add", **options)


def _run(
    goal: Goal,
    paths: Sequence[str],
    at: datetime | None,
    output: str,
    koordinator: str,
    manifest_path: str | None = None,
    kubeconfig: Path | None = None,
    context: str | None = None,
    **parts: Any,
) -> None:
    if [*paths, manifest_path].count("-") > 1:
        raise CommandError("Standard input can be read only once. Give `-` for one file at most.")
    question, manifest = Question(goal, **parts), read_tried(manifest_path) if manifest_path else None
    # Collecting among millions of fresh objects doubles the time. The search's own garbage is collected.
    gc.disable()
    dump = read_and_report(paths, kubeconfig, context)
    objects, now = Objects(dump.objects), (at or dump.captured_at).astimezone(UTC)
    installation = read_installation(objects, unread=dump.unread, api_version=dump.api_version, koordinator=koordinator)
    cluster = ClusterState.of(objects, installation, now)
    gc.freeze()
    gc.enable()
    try:
        with _until_interrupted() as interrupted:
            tried = tried_objects(cluster, manifest) if manifest else []
            plan = make_plan(cluster, question, tried, interrupted.is_set, _show_progress)
    except BadQuestion as error:
        if error.field in _OPTIONS or error.field == "subject":
            raise CommandError(f"{_OPTIONS.get(error.field, 'plan start')}: {wording.say(error.cause)}") from error
        raise CommandError(f"{manifest_path}: {wording.say(error.message)}") from error
    assumptions: list[Message | str] = [*dump.assumptions, *installation.release_assumptions]
    # Like plans get like names, so that the commands can be printed again, and run again.
    with speaking(ENGLISH):
        name = "plan-" + hashlib.sha256(wording.to_json((plan.moves, plan.placements, plan.remove))).hexdigest()[:8]
    recipe = recipe_for(cluster, plan, name, tried)
    steps = script(recipe.steps, plan.headline, gettext("It uses kubectl's current context."), *recipe.cautions)
    abandon = script(recipe.abandon)
    if output == "json":
        more = {"assumptions": assumptions, "cautions": recipe.cautions, "script": steps, "abandon_script": abandon}
        sys.stdout.buffer.writelines((wording.to_json(wording.to_builtins(plan) | more), b"\n"))
    else:
        # rich takes a while to import, and JSON has no use for it.
        from koordweb.cli.plan_text import print_plan

        print_plan(
            plan, assumptions, recipe.cautions, {gettext("To carry it out"): steps, gettext("To abandon it"): abandon}
        )


@contextmanager
def _until_interrupted() -> Iterator[Event]:
    """Ctrl-C ends the search with its best so far."""
    interrupted = Event()
    earlier = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, earlier)
        _status("")


def _show_progress(done: int, total: int) -> None:
    _status(gettext("Searching: {value}%. Ctrl-C stops with the best so far.").format(value=100 * done // total))


def _status(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{text:<60}\r", end="", file=sys.stderr, flush=True)
