"""The ways in which an annotation or label comes to nothing, whatever kind of object it is on."""

from collections.abc import Iterator, Mapping
from typing import Any

from koordweb.engine.findings import commands
from koordweb.engine.findings.catalogue import Problem, Target
from koordweb.kube import gojson
from koordweb.kube.gojson import as_written
from koordweb.kube.meta import ObjectMeta
from koordweb.kube.phrases import listed, quoted
from koordweb.kube.spelling import misspelt_keys, unknown_fields


def fault(text: str, shape: Any) -> str:
    """Why Go's decoder refuses the text. Empty if it does not."""
    try:
        gojson.decode(text, shape)
    except gojson.Malformed as error:
        return str(error)
    return ""


def rewrite(key: str, evidence: str, example: str) -> Problem:
    return Problem(evidence, f"Rewrite {key} in the form {example}, or remove it.")


def malformed(annotations: Mapping[str, str], key: str, shape: Any, example: str) -> Iterator[Problem]:
    if (text := annotations.get(key)) and (why := fault(text, shape)):
        written = "" if text.startswith(gojson.UNPARSED) else f" is {quoted(text)}, which"
        yield rewrite(key, f"{key}{written} is ignored whole: {why}.", example)


def dropped_fields(annotations: Mapping[str, str], key: str, shape: Any, example: str) -> Iterator[Problem]:
    if (text := annotations.get(key)) and (dropped := unknown_fields(as_written(text), shape)):
        yield rewrite(key, f"In {key}, Koordinator knows no field {listed(dropped)}.", example)


def misnamed(
    target: Target, metadata: ObjectMeta, labels: tuple[str, ...] = (), annotations: tuple[str, ...] = ()
) -> Iterator[Problem]:
    """Known keys that are misspelt, and labels that were written as annotations."""
    for noun, written, known, write in (
        ("label", metadata.labels, labels, commands.label),
        ("annotation", metadata.annotations, annotations, commands.annotate),
    ):
        for key, guess in misspelt_keys(written, known) if known else ():
            yield Problem(
                f"The {noun} {key} means nothing to Koordinator, which reads {guess}.",
                f"Rename the {noun} to {guess}.",
                # A pod has been admitted and placed already, so only its template is worth changing.
                write(target, guess, written[key]) if target.kind == "Node" else "",
            )
    for key in labels:
        if key in metadata.annotations and key not in metadata.labels:
            yield Problem(f"{key} is an annotation here, but is read only as a label.", f"Make {key} a label.")
