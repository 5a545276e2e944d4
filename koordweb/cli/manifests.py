"""Reading the manifest that a command tries, and naming the file or option that a bad question came from."""

from collections.abc import Iterator
from contextlib import contextmanager

from koordweb import wording
from koordweb.cli.errors import CommandError
from koordweb.engine.admission.errors import BadQuestion
from koordweb.engine.admission.manifests import Manifest, read_manifest
from koordweb.engine.whatif.proposals import Proposal
from koordweb.kube.kinds import KINDS
from koordweb.sources.api_schema import fields_of
from koordweb.sources.documents import LARGEST_MANIFEST_BYTES, NotDocuments, read_documents
from koordweb.sources.dumps import DumpError
from koordweb.sources.dumps.files import read_start

_OPTIONS = {"annotations": "annotate", "koordinator": "upgrade"}
"""For the parts of a question that have another name here."""


def read_tried(path: str, namespace: str = "") -> Manifest:
    """As with `kubectl apply -n`, `namespace` is that of the documents that name none."""
    with naming(path):
        documents = read_documents(read_start(path, LARGEST_MANIFEST_BYTES + 1))
        for document in documents if namespace else ():
            match document:
                case {"kind": str(kind), "metadata": dict(metadata)} if kind not in KINDS or KINDS[kind].namespaced:
                    metadata["namespace"] = metadata.get("namespace") or namespace
        return read_manifest(documents, fields_of)


@contextmanager
def naming(path: str) -> Iterator[None]:
    try:
        yield
    except DumpError as error:
        raise CommandError(error) from error
    except NotDocuments as error:
        raise CommandError(f"{path} is not usable YAML or JSON: {error}.") from error
    except BadQuestion as error:
        part = error.field.partition(".")[0]
        if not error.document and part in Proposal.__dataclass_fields__:
            option = _OPTIONS.get(part, part).replace("_", "-")
            raise CommandError(
                f"--{option}{error.field.removeprefix(part).replace('.', ' ', 1)}: {wording.say(error.cause)}"
            ) from error
        raise CommandError(f"{path}: {wording.say(error.message)}") from error
