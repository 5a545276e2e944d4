"""The ways in which an annotation or label comes to nothing, whatever kind of object it is on."""

from collections.abc import Iterator, Mapping
from typing import Any

from koordweb.engine.findings import commands
from koordweb.engine.findings.catalogue import Problem, Target, problem
from koordweb.kube import gojson
from koordweb.kube.gojson import as_written
from koordweb.kube.messages import Message
from koordweb.kube.meta import ObjectMeta
from koordweb.kube.spelling import misspelt_keys, unknown_fields


def fault(text: str, struct: Any) -> str:
    """Why Go's decoder refuses the text. Empty if it does not."""
    try:
        gojson.decode(text, struct)
    except gojson.Malformed as error:
        return str(error)
    return ""


def malformed(annotations: Mapping[str, str], key: str, struct: Any, example: str) -> Iterator[Problem]:
    if (text := annotations.get(key)) and (why := fault(text, struct)):
        advice = Message("finding.rewrite", key=key, example=example)
        yield problem(
            "unparsed" if text.startswith(gojson.UNPARSED) else "malformed", advice=advice, key=key, text=text, why=why
        )


def dropped_fields(annotations: Mapping[str, str], key: str, struct: Any, example: str) -> Iterator[Problem]:
    if (text := annotations.get(key)) and (dropped := unknown_fields(as_written(text), struct)):
        advice = Message("finding.rewrite", key=key, example=example)
        yield problem("unknown-field", advice=advice, key=key, fields=dropped)


def misnamed(
    target: Target, metadata: ObjectMeta, labels: tuple[str, ...] = (), annotations: tuple[str, ...] = ()
) -> Iterator[Problem]:
    """Known keys that are misspelt, and labels that were written as annotations."""
    # A pod has been admitted and placed already, so only its template is worth changing.
    is_node = target.kind == "Node"
    for key, guess in misspelt_keys(metadata.labels, labels) if labels else ():
        command = commands.label(target, guess, metadata.labels[key]) if is_node else ""
        yield problem("misspelt-label", command, Message("finding.rename-label", to=guess), key=key, guess=guess)
    for key, guess in misspelt_keys(metadata.annotations, annotations) if annotations else ():
        command = commands.annotate(target, guess, metadata.annotations[key]) if is_node else ""
        advice = Message("finding.rename-annotation", to=guess)
        yield problem("misspelt-annotation", command, advice, key=key, guess=guess)
    for key in labels:
        if key in metadata.annotations and key not in metadata.labels:
            yield problem("not-a-label", advice=Message("finding.make-label", key=key), key=key)
