"""The committed schema, and a cluster in which each route has something to answer with."""

import json
import re
from contextlib import contextmanager

import yaml
from django.db import transaction

from koordweb.accounts.credentials import create_token, find_token
from koordweb.accounts.models import Role
from koordweb.edits import bulk
from koordweb.edits.apply import EVERY_WARNING
from koordweb.edits.models import Change
from koordweb.edits.planning import plan_edit
from koordweb.edits.preview import current_texts
from koordweb.edits.texts import digest
from koordweb.inventory.clusters import source_of
from koordweb.inventory.inbox import Page
from koordweb.kube import keys
from koordweb.plans import asking
from koordweb.plans.tasks import PLAN, advance
from koordweb.sources.base import Batch
from koordweb.sources.feeds import feeds_for
from tests.support import scene
from tests.support.dumps import imported, run_job
from tests.support.mirrored import Mirrored, lease_for
from tests.support.programs import ROOT

COMMITTED = (ROOT / "docs/openapi.yaml").read_text()
DOCUMENT = yaml.load(COMMITTED, yaml.CSafeLoader)


@contextmanager
def rolled_back():
    """So that every request meets the same cluster."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


class Furnished:
    """The demo, which takes edits without an API server. It needs a database."""

    def __init__(self):
        mirrored = Mirrored("demo", origin="demo", demo_nodes=12, allow_writes=True)
        source = source_of(mirrored.cluster)
        for feed in feeds_for():
            changes = [change for batch in source.list(feed) for change in batch.changes]
            mirrored.writer.write([Page(feed, Batch(changes, "1"), first=True)])
        gone = scene.pod("gone", "999")
        mirrored.change(scene.reservation("too-big", "999", None, "web")).change(gone).settle()
        self.results = results = mirrored.change(gone, exists=False).settle().results
        pod = results.pending().filter(kind="Pod").first()
        self.node = results.nodes().first()
        self.names = {
            "cluster": "demo",
            "nodes": self.node.key,
            "reservations": "too-big",
            "reservation": results.reservations().filter(phase="Available").first().key,
            "namespace": pod.namespace,
            "pods": pod.name,
        }
        self._edit()
        self._plan()
        self.dump = json.dumps(scene.five_situations()).encode()
        imported("dump", self.dump)

    def _edit(self):
        """Leaves a change and a bulk edit that can be undone, and one that can be cancelled."""
        results, token = self.results, find_token(create_token("tests", Role.EDITOR))
        finished, running = (
            bulk.start(results.cluster, plan_edit(results, wanted, [self.node.key]), token, "", EVERY_WARNING)
            for wanted in ({keys.NODE_RESERVATION: {"resources": {"memory": size}}} for size in ("3Gi", "5Gi"))
        )
        bulk.run_wave(finished, lease_for(finished.pk, "bulk"))
        token.delete()
        self.names |= {
            "changes": Change.objects.get(target__bulk=finished).pk,
            "bulk-edits": finished.pk,
            "running": running.pk,
        }

    def _plan(self):
        """Leaves a searched plan, which belongs to none of the tests' callers."""
        token = find_token(create_token("planner", Role.VIEWER))
        self.question = {"goal": "start", "subject": {"kind": "Gang", "namespace": "ml", "name": "pretrain"}}
        saved = asking.ask(self.results, self.question, token)
        run_job(PLAN, advance, saved.pk)
        token.delete()
        self.names["plans"] = saved.pk

    def path_parameters(self, method, path):
        """A `{name}` or `{number}` is of the kind that comes before it."""
        if path.endswith("/dump/") or (method.upper() == "DELETE" and path.endswith("{cluster}/")):
            return {"cluster": "dump"}
        kind = re.search(r"([\w-]+)/({namespace}/)?{(name|number)}", path)
        kind = "running" if path.endswith("/cancel/") and "/plans/" not in path else kind and kind[1]
        return {p: self.names[kind if p in ("name", "number") else p] for p in re.findall(r"{(\w+)}", path)}

    def example(self, operation):
        """What a request needs, besides its path, to succeed."""
        texts, confirm = current_texts(self.results, self.node.key), {"query": {"confirm": "true"}}
        reservation, system_qos = (
            confirm | {"headers": {"If-Match": f'"{digest(key, texts[key])}"'}}
            for key in (keys.NODE_RESERVATION, keys.SYSTEM_QOS)
        )
        examples = {
            "post_clusters": {"query": {"name": "new"}, "body": self.dump, "media_type": "application/octet-stream"},
            "get_search": {"query": {"q": "a"}},
            "get_totals": {"query": {"by": "kubernetes.io/hostname"}},
            "post_simulate": {"body": {"manifest": scene.pod("tried", "2"), "drain": [self.node.key]}},
            "put_node_reservation": reservation | {"body": {"reservedCPUs": "0-1"}},
            "delete_node_reservation": reservation,
            "put_node_system_qos": system_qos | {"body": {"cpuset": "2-3"}},
            "delete_node_system_qos": system_qos,
            "post_change_undo": confirm,
            "post_bulk_edits": confirm | {"body": {"nodes": [self.node.key], "system_qos": {"cpuset": "2-3"}}},
            "post_bulk_edit_undo": confirm,
            "post_plans": {"body": self.question},
        }
        return examples.get(operation["operationId"], {})
