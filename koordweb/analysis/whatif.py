"""Asking "what if": the use case behind the page and the API."""

import json
from typing import Any

import msgspec

from koordweb.analysis.results import Results
from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.admission.manifests import Manifest, read_manifest
from koordweb.engine.whatif.answers import Simulation
from koordweb.engine.whatif.proposals import Proposal
from koordweb.engine.whatif.simulate import simulate
from koordweb.kube.errors import in_plain_words
from koordweb.sources.clock import time_limit
from koordweb.sources.documents import NotDocuments, read_documents

SECONDS = 40
_PARTS = "manifest, annotations, colocation, drain and koordinator"


class NotReady(Exception):
    """Too little of the cluster is known to answer."""


class Question(msgspec.Struct, forbid_unknown_fields=True):
    """Give at least one part. As `multipart/form-data`, `manifest` may be a file."""

    manifest: Any = None
    annotations: dict[str, dict[str, str | dict[str, Any] | None]] | None = None
    colocation: dict[str, Any] | None = None
    drain: list[str] | None = None
    koordinator: str | None = None


def ask(results: Results, written: Any, in_full: int = 0) -> Simulation:
    """Raises `BadQuestion` or `NotReady`."""
    try:
        question = msgspec.convert(written, Question)
    except msgspec.ValidationError as error:
        cause, _, place = in_plain_words(error).partition(" at `")
        raise BadQuestion(place.rstrip("`"), f"{cause}. A question may have {_PARTS}") from error
    annotations = {
        node: {key: json.dumps(value) if isinstance(value, dict) else value for key, value in edits.items()}
        for node, edits in (question.annotations or {}).items()
    }
    proposal = Proposal(annotations, question.colocation or {}, question.drain or [], question.koordinator or "")
    manifest = _manifest(question.manifest)
    if not proposal and manifest is None:
        raise BadQuestion("", f"Nothing was asked. Give any of {_PARTS}")
    if gap := results.gap("Node", "Pod"):
        raise NotReady(gap)
    return simulate(results.state(), proposal, manifest, time_limit(SECONDS), in_full)


def _manifest(written: Any) -> Manifest | None:
    if written is None or written == "":
        return None
    if not isinstance(written, bytes):
        written = (written if isinstance(written, str) else json.dumps(written)).encode(errors="replace")
    try:
        return read_manifest(read_documents(written))
    except NotDocuments as error:
        hint = ". If it is a Helm template, render it first with helm template" if b"{{" in written else ""
        raise BadQuestion("manifest", f"not usable YAML or JSON: {error}{hint}") from error
