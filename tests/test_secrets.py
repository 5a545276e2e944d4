"""Whatever koordweb does not read is not kept, and so is in no database, export, answer or page."""

import html
import io
import json
import re

import msgspec
import pytest
from django.db import connection

from koordweb.kube import gojson, keys
from koordweb.kube.annotations import ResourceStatus
from koordweb.kube.kinds import KINDS
from koordweb.sources.export import write_export
from koordweb.wording import say
from tests.dumps.samples import as_json
from tests.dumps.test_export_faults import Faltering
from tests.engine import builders as b
from tests.support import marked, scene
from tests.support.dumps import imported
from tests.support.marked import MARKER
from tests.support.mirrored import Mirrored

LISTS = [
    "nodes",
    "reservations",
    "pods",
    "pending",
    "pending/groups",
    "findings",
    "quotas",
    "gangs",
    "history",
    "history/pods",
]


def database_text():
    with connection.cursor() as cursor:
        tables = connection.introspection.table_names()
        return str([cursor.execute(f"SELECT * FROM {table}").fetchall() for table in tables])


def pages(viewer, start):
    """Every page that links lead to from a cluster's overview."""
    texts, wanted = {}, [start]
    for path in wanted:
        response = viewer.get(path, follow=True)
        assert response.status_code == 200, path
        texts[path] = response.text
        links = map(html.unescape, re.findall(rf'href="({start}[^"?#]*)', response.text))
        wanted += sorted(set(links) - set(wanted))
    return texts


def test_no_unread_string_of_any_kind_is_kept_or_shown(api, signed_in):
    manifests, export, base = marked.manifests(), io.BytesIO(), "/api/v1/clusters/test/"
    assert {written["kind"] for written in manifests} == set(KINDS)
    Mirrored().list(manifests).settle()
    imported("upload", as_json(manifests))
    write_export(Faltering(manifests), "test", export, lambda *_: None)

    details = ["", "nodes/marked/", "pods/default/running/", "pods/default/waiting/explanation/"]
    details += ["reservations/waiting/", "reservations/waiting/explanation/", *(f"{name}/" for name in LISTS)]
    answers = {path: api.get(base + path) for path in details} | {"dump": api.get("/api/v1/clusters/upload/dump/")}
    question = {"manifest": scene.pod("tried", "2", labels={"app": "profiled"}), "colocation": {"enable": True}}
    answers["simulate"] = api.post(f"{base}simulate/", question, content_type="application/json")
    assert {answer.status_code for answer in answers.values()} == {200}
    assert "ClusterColocationProfile profile" in answers["simulate"].text
    shown = pages(signed_in("viewer"), "/clusters/test/")
    assert {"/clusters/test/nodes/marked/", "/clusters/test/pods/default/waiting/"} <= shown.keys()

    texts = {"database": database_text(), "export": export.getvalue().decode()}
    texts |= {path: answer.text for path, answer in answers.items()} | shown
    assert {place: found for place, text in texts.items() if (found := re.findall(f".{{,60}}{MARKER}", text))} == {}


def test_what_is_kept_is_kept_again_unchanged():
    for found in b.read(marked.manifests()):
        if kind := KINDS.get(type(found).__name__):
            assert kind.read(msgspec.json.encode(found)) == found


@pytest.mark.parametrize(
    "text",
    [
        '{"CPUSET": "0-1", "cpuset": null, "other": "x"}',
        '{"numaNodeResources": [{"node": 1, "resources": {"cpu": 2}}], "numaNodeResources": [null]}',
        '{"numaNodeResources": [{"node": "one"}]}',
        '{"cpuset": {"a": "b"}}',
        '{"cpuset": "0-1"',
        "[]",
        "null",
        "",
    ],
)
def test_an_annotation_decodes_or_fails_as_it_did(text):
    def outcome(written):
        try:
            return gojson.decode(written, ResourceStatus)
        except gojson.Malformed as error:
            return str(error)

    (found,) = b.read([b.pod(annotations={keys.RESOURCE_STATUS: text})])

    assert outcome(found.metadata.annotations[keys.RESOURCE_STATUS]) == outcome(text)


def test_what_a_command_writes_back_is_whole():
    text = '{"enable": true, "ofALaterRelease": "x"}'
    written = dict.fromkeys((keys.NODE_RESERVATION, keys.USAGE_THRESHOLDS, keys.NODE + "colocation-stratgy"), text)

    assert b.read([b.node(annotations=written)])[0].metadata.annotations == written


def test_a_configuration_that_cannot_be_parsed_is_known_by_the_place_of_its_fault():
    config = b.config_map("koord-scheduler-config", koord_scheduler_config=f"a: b\nkeyData: {MARKER}: c")

    assert "(not valid YAML at line 2, column 17: mapping values" in say(
        b.Cluster(config).installation.profiles_problem
    )


def test_a_configuration_whose_aliases_multiply_is_refused():
    levels = "".join(f"k{n + 1}: &k{n + 1} {{<<: [*k{n}, *k{n}]}}\n" for n in range(60))
    config = b.config_map("koord-scheduler-config", koord_scheduler_config="k0: &k0 {a: b}\n" + levels)

    assert "more than 200,000 values" in say(b.Cluster(config).installation.profiles_problem)


def test_a_profile_keeps_what_steers_its_patch_and_what_it_copies_to_a_key_that_is_read():
    hint = keys.SCHEDULING_HINT
    patch = {"spec": {"nodeSelector": None, "containers": [{"name": "side", "$patch": "delete"}]}}
    spec = {"annotations": {"hint": json.dumps({"nodeNames": ["a"]})}, "annotationKeysMapping": {"hint": hint}}

    (found,) = b.read([b.make("ClusterColocationProfile", "p", spec=spec | {"patch": patch})])

    assert (found.spec.patch, found.spec.annotations) == (patch, {"hint": '{"nodeNames":["a"]}'})
