"""A manifest's text, tried on a small cluster."""

import yaml

from koordweb.engine.admission.manifests import read_manifest
from koordweb.engine.whatif.proposals import Proposal
from koordweb.engine.whatif.simulate import simulate
from koordweb.sources.api_schema import fields_of
from koordweb.sources.documents import read_documents
from tests.support.worded import worded


def answer(cluster, *documents, each=False):
    """Each document is an object, or its text."""
    text = "\n---\n".join(d if isinstance(d, str) else yaml.safe_dump(d) for d in documents)
    manifest = read_manifest(read_documents(text.encode()), fields_of)
    return worded(simulate(cluster.state, Proposal(), manifest, each=each))


def tried(cluster, *documents):
    [trial] = answer(cluster, *documents).workloads
    return trial


def pod(name="web", labels=None, requests=None, limits=None, **spec):
    container = {"name": "main", "image": "app", "resources": {"requests": requests or {}, "limits": limits or {}}}
    metadata = {"name": name, "labels": {"app": name} | (labels or {})}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container], **spec}}


def controller(of, kind="Deployment", **spec):
    name, template = of["metadata"]["name"], {"metadata": {"labels": of["metadata"]["labels"]}, "spec": of["spec"]}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template} | spec
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
