"""Asking "what if": the use case behind the page and the API."""

import json
from dataclasses import fields
from functools import partial
from typing import Any

import msgspec

from koordweb.analysis import turns
from koordweb.analysis.results import Results
from koordweb.analysis.teams import hiding, questions
from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.admission.manifests import Manifest, read_manifest
from koordweb.engine.whatif.answers import Simulation
from koordweb.engine.whatif.proposals import Proposal
from koordweb.engine.whatif.simulate import simulate
from koordweb.kube.errors import in_plain_words
from koordweb.kube.messages import Message
from koordweb.sources.api_schema import fields_of
from koordweb.sources.documents import NotDocuments, read_documents

SECONDS = 40
_REMEDY_SECONDS = 3
"""For each workload."""


class NotReady(Exception):
    """Too little of the cluster is known to answer."""


class Question(msgspec.Struct, forbid_unknown_fields=True):
    """Give at least one part. As `multipart/form-data`, `manifest` may be a file."""

    manifest: Any = None
    annotations: dict[str, dict[str, str | dict[str, Any] | None]] | None = None
    colocation: dict[str, Any] | None = None
    drain: list[str] | None = None
    koordinator: str | None = None
    each: bool | None = None
    pool: str | None = None
    drain_selector: str | None = None
    delete: list[str] | None = None
    add_nodes: dict[str, int] | None = None


def ask(results: Results, written: Any, in_full: int = 0) -> Simulation:
    """Raises `BadQuestion`, `NotReady` or `TooMany`."""
    with turns.question() as work:
        return _answer(results, written, in_full, work)


def _answer(results: Results, written: Any, in_full: int, work: turns.Work) -> Simulation:
    try:
        question = msgspec.convert(written, Question, strict=False)
    except msgspec.ValidationError as error:
        cause, _, place = in_plain_words(error).partition(" at `")
        known = list(Question.__struct_fields__)
        raise BadQuestion(place.rstrip("`"), Message("whatif.bad-question", cause=cause, parts=known)) from error
    for edits in (question.annotations or {}).values():
        edits |= {key: json.dumps(value) for key, value in edits.items() if isinstance(value, dict)}
    proposal = Proposal(**{part.name: own for part in fields(Proposal) if (own := getattr(question, part.name))})
    manifest = manifest_in(question.manifest)
    if not proposal and manifest is None:
        raise BadQuestion("", Message("whatif.nothing-asked"))
    if gap := results.gap("Node", "Pod"):
        raise NotReady(gap)
    if results.scope:
        questions.check(proposal, manifest, results.scope)
    patience, each = partial(work.time_limit, _REMEDY_SECONDS), bool(question.each)
    with results.steady_state(work.stand_aside) as state:
        answer = simulate(state, proposal, manifest, work.time_limit(SECONDS), in_full, each=each, patience=patience)
    return hiding.shown(answer, results.scope) if results.scope else answer


def manifest_in(written: Any) -> Manifest | None:
    if written is None or written == "":
        return None
    if not isinstance(written, bytes):
        written = (written if isinstance(written, str) else json.dumps(written)).encode(errors="replace")
    try:
        return read_manifest(read_documents(written), fields_of)
    except NotDocuments as error:
        code = "whatif.not-rendered" if b"{{" in written else "whatif.not-documents"
        raise BadQuestion("manifest", Message(code, error=str(error).rstrip("."))) from error
