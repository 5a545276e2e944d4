"""Checks a remedy as an outsider would: with a JSON Patch library, on the full objects, and from scratch."""

import copy
import gzip
import json
from datetime import datetime

import jsonpatch

from koordweb.engine.explain.pending import explain_all, waiting
from koordweb.engine.remedies import advise_all
from koordweb.kube.kinds import KINDS
from tests.engine.builders import Cluster, read
from tests.support.worded import worded


def identity(manifest):
    kind, metadata = manifest["kind"], manifest["metadata"]
    return kind, metadata.get("namespace", "default") if KINDS[kind].namespaced else "", metadata["name"]


def applied(manifests, changes):
    by_identity = {identity(manifest): manifest for manifest in manifests}
    for change in changes:
        if (key := (change.kind, change.namespace, change.name)) not in by_identity:
            continue
        if change.delete:
            del by_identity[key]
        else:
            by_identity[key] = jsonpatch.apply_patch(by_identity[key], copy.deepcopy(change.patch))
    return list(by_identity.values())


class Scene:
    """A cluster's objects, and those that are tried on it."""

    def __init__(self, *stored, tried=(), **settings):
        self.stored, self.tried, self.settings = list(stored), list(tried), settings
        self.cluster = Cluster(*stored, **settings)
        self.subjects = [*waiting(self.cluster.state), *read(tried)]

    @classmethod
    def recorded(cls, path):
        recording = json.loads(gzip.decompress(path.read_bytes()))
        tried = [manifest for probe in recording["probes"] for manifest in probe.get("gang") or [probe["object"]]]
        return cls(*recording["cluster"]["items"], tried=tried, release="", now=datetime.fromisoformat(recording["at"]))

    def explanation(self, name):
        found = explain_all(sorted(self.subjects, key=lambda s: s.name != name), self.cluster.state, rows=0)
        return next(found)

    def blocked(self):
        explanations = explain_all(self.subjects, self.cluster.state, rows=0)
        return [explanation.name for explanation in explanations if explanation.verdict == "blocked"]

    def advice(self, **options):
        found = advise_all(self.subjects, self.cluster.state, **options)
        return {subject.name: worded(advice) for subject, advice in zip(self.subjects, found, strict=True)}

    def after(self, changes):
        known = {identity(manifest) for manifest in (*self.stored, *self.tried)}
        assert {(change.kind, change.namespace, change.name) for change in changes} <= known
        return Scene(*applied(self.stored, changes), tried=applied(self.tried, changes), **self.settings)

    def check(self, name, remedy):
        explanation = self.after(remedy.changes).explanation(name)
        assert (explanation.verdict, explanation.fitting_nodes) == ("fits", remedy.opens), remedy

    def remedies(self, name="p"):
        """By code, each checked."""
        found = self.advice()[name].remedies
        for remedy in found:
            self.check(name, remedy)
        return {remedy.code: remedy for remedy in found}
