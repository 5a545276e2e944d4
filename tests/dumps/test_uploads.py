"""Uploading a dump, by page and by API, and what becomes of it."""

import gzip
import io
from datetime import timedelta

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from koordweb.accounts.credentials import create_token
from koordweb.analysis.models import Analysis, NodeResult
from koordweb.inventory import mirror
from koordweb.inventory.clusters import NamedDump, Registration, register
from koordweb.inventory.dumps import importing, parts, uploads
from koordweb.inventory.models import Cluster, DumpImport, FeedState, MirroredObject, UploadPart
from koordweb.jobs.models import Job
from koordweb.sources.dumps import coverage
from tests.dumps.samples import CAPTURED, ITEMS, JSON, SECRET, as_json, as_yaml, as_zip, read
from tests.support import scene
from tests.support.dumps import ADMIN, imported, run_import, uploaded

CLUSTERS = "/api/v1/clusters/"
API = CLUSTERS + "prod/"


class Killed(BaseException):
    pass


@pytest.fixture
def admin(db):
    return Client(headers={"Authorization": f"Bearer {create_token('ops', 'admin')}"})


def files(**contents):
    return [SimpleUploadedFile(f"{name}.json.gz", gzip.compress(content)) for name, content in contents.items()]


def finish(name="prod"):
    run_import(Cluster.objects.get(name=name).pk)


def verdicts(client):
    return {entry["name"]: entry["verdict"] for entry in client.get(API + "pending/").json()["results"]}


def rows_of_clusters():
    models = [*apps.get_app_config("inventory").get_models(), *apps.get_app_config("analysis").get_models()]
    return {model.__name__: list(model.objects.values_list()) for model in models if model.objects.exists()}


def test_files_become_one_cluster_that_is_judged_at_its_capture_time(admin, signed_in, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 200)
    sent = admin.post(CLUSTERS, {"file": files(prod=as_json(ITEMS[:9]), more=as_yaml(ITEMS[9:]))})
    assert (sent.status_code, sent.json()["dump"]["state"], sent.json()["ready"]) == (202, "waiting", False)
    assert sent["Location"].endswith(API)

    finish()

    cluster, viewer = admin.get(API).json(), signed_in("viewer", "prod")
    assert (cluster["origin"], cluster["ready"], cluster["stale"], cluster["writable"]) == ("dump", True, False, False)
    assert cluster["captured_at"] == cluster["as_of"] == "2024-03-01T12:00:00Z"
    assert (cluster["dump"]["percent"], cluster["dump"]["uploaded_by"]) == (100, "token ops")
    assert (verdicts(admin)["six"], verdicts(admin)["over-six"]) == ("fits", "blocked")
    stored = next(node for node in admin.get(API + "nodes/").json()["results"] if node["name"] == "classes")
    assert admin.get(API + "nodes/classes/").json()["computed"] == stored["computed"]
    assert stored["computed"]["kubernetes.io/batch-cpu"] > 0
    for path in ("pending/", "pods/default/six/", ""):
        page = viewer.get(f"/clusters/prod/{path}").text
        assert "captured at 2024-03-01 12:00:00 UTC" in page and ">45 min" in page and "hx-trigger" not in page
    assert not Job.objects.exclude(task=uploads.IMPORT).filter(due_at__isnull=False).exists()


def test_every_page_of_a_dump_opens(signed_in):
    imported("prod", JSON)
    paths = (
        "nodes nodes/classes reservations reservations/for-web why-not what-if batch quotas gangs findings history dump"
    )

    client = signed_in("editor")
    assert dict.fromkeys(paths.split(), 200) == {
        path: client.get(f"/clusters/prod/{path}/").status_code for path in paths.split()
    }


def test_the_edit_form_says_why_a_dump_is_read_only(signed_in):
    imported("prod", JSON)

    page = signed_in("editor").get(f"/admin/analysis/noderesult/{NodeResult.objects.first().pk}/change/")

    assert "prod is a dump, so it is read-only" in page.text


def test_the_body_may_be_the_dump_itself(admin):
    as_curl_sends_it = {"data": JSON, "content_type": "application/x-www-form-urlencoded"}

    assert "?name=" in admin.post(CLUSTERS, **as_curl_sends_it).json()["detail"]
    assert admin.post(CLUSTERS + "?name=prod", **as_curl_sends_it).status_code == 202
    finish()
    assert admin.get(API).json()["totals"]["nodes"] == 6


def test_no_secret_is_readable_while_it_waits_or_kept_afterwards(db):
    secret = scene.manifest("Secret", "s", "default", stringData={"password": SECRET})
    cluster = uploaded("prod", as_json([*ITEMS, secret, scene.manifest("ConfigMap", "c", data={"a": SECRET})]))
    assert UploadPart.objects.exists() and SECRET not in str(rows_of_clusters())

    run_import(cluster.pk)

    assert "policy-default" in str(rows_of_clusters()) and SECRET not in str(rows_of_clusters())
    assert not UploadPart.objects.exists() and not DumpImport.objects.get().key


def test_what_was_left_out_is_listed_as_text(admin, signed_in):
    bad = as_json([scene.pod("bad", "two", on="counted-once")])
    imported("prod", as_zip({"all.json": JSON, "bad.json": bad, "<b>notes\n.txt": b"hello"}))

    report, page = admin.get(API + "dump/").json(), signed_in("viewer").get("/clusters/prod/dump/").text
    assert [skipped["file"] for skipped in report["bad_objects"]] == ["prod.json:bad.json"]
    assert "prod.json:bad.json: Pod default/bad could not be read" in admin.get(API).json()["problems"][0]
    assert "Pod default/bad could not be read" in page and "&lt;b&gt;notes\\n.txt" in page
    assert "left out 1 object and 1 file" in signed_in("viewer").get("/clusters/prod/").text
    assert admin.get(API + "pods/default/six/explanation/").json()["verdict"] == "unknown"


def test_a_missing_kind_makes_lists_incomplete_rather_than_empty(admin, signed_in):
    node = scene.node("a")
    node["status"]["nodeInfo"] = {"kubeletVersion": "v1.31.4"}
    imported("prod", as_json([node]))

    assert "The dump has no pods" in admin.get(API + "pending/").json()["incomplete"]
    assert admin.get(API).json()["totals"]["pending"] is None
    assert "need these are unknown: pods, services." in signed_in("viewer").get("/clusters/prod/").text


def test_a_kind_that_an_earlier_version_took_for_empty_is_found_missing_at_the_next_start(admin, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(coverage, "omitted", lambda *_: {})
        imported("prod", as_json([item for item in ITEMS if item["kind"] != "Reservation"]))
    FeedState.objects.update(schema_hash="")
    assert verdicts(admin)["six"] == "fits"

    register([])
    assert Job.objects.get(task=uploads.IMPORT).due_at
    finish()

    report = admin.get(API + "dump/").json()
    assert list(report["missing"]) == ["Reservation"]
    assert "devices" in report["assumptions"][0] and "reservations" not in report["assumptions"][0]
    assert verdicts(admin)["six"] == "unknown"


def test_a_failed_import_keeps_only_its_error_and_frees_its_name(admin, signed_in):
    imported("prod", as_zip({"a.json": JSON, "b.json": JSON[:3000]}))

    cluster = admin.get(API).json()
    assert (cluster["ready"], cluster["dump"]["state"]) == (False, "failed")
    assert "b.json is not usable" in cluster["dump"]["error"]
    assert "b.json is not usable" in signed_in("viewer").get("/clusters/prod/nodes/").text
    assert rows_of_clusters().keys() == {"Cluster", "DumpImport"}
    imported("prod", JSON)
    assert admin.get(API).json()["ready"]


@pytest.fixture
def dies_after_the_pods(monkeypatch):
    def run(subject):
        apply = mirror.Update.apply

        def dying(update):
            if MirroredObject.objects.filter(kind="Pod").exists():
                raise Killed
            apply(update)

        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(mirror.Update, "apply", dying)
            run_import(subject)

    return run


def test_half_an_import_shows_nothing_and_the_next_worker_finishes_it(admin, signed_in, dies_after_the_pods):
    cluster = uploaded("prod", JSON)

    dies_after_the_pods(cluster.pk)

    assert Cluster.objects.get().now() == CAPTURED
    progress = admin.get(API).json()["dump"]
    assert progress["state"] == "storing" and 50 < progress["percent"] < 100
    assert f'value="{progress["percent"]}"' in signed_in("viewer").get("/clusters/prod/").text
    assert admin.get(API + "pods/").json()["incomplete"] == "The dump is being imported."
    assert admin.get(API + "pods/default/six/").status_code == 404
    run_import(cluster.pk)
    assert admin.get(API).json()["ready"] and MirroredObject.objects.count() == len(ITEMS)


def test_an_import_that_kills_every_worker_fails(admin, dies_after_the_pods):
    cluster = uploaded("prod", JSON)
    for _ in range(importing.MOST_ATTEMPTS):
        dies_after_the_pods(cluster.pk)

    run_import(cluster.pk)

    assert "cut off 3 times" in admin.get(API).json()["dump"]["error"]
    assert Cluster.objects.get().captured_at is None
    assert not MirroredObject.objects.exists() and not UploadPart.objects.exists()


def test_an_upload_whose_web_process_died_is_cleared_away(admin):
    class Dying(io.BytesIO):
        def read(self, size):
            if self.tell():
                raise Killed
            return super().read(size)

    with pytest.raises(Killed):
        uploads.receive(ADMIN, "prod", [("prod.json", Dying(JSON))])
    finish()
    assert admin.get(API).json()["dump"]["state"] == "receiving"

    DumpImport.objects.update(touched_at=timezone.now() - uploads.LONGEST_SILENCE - timedelta(seconds=1))
    finish()

    assert "web server stopped" in admin.get(API).json()["dump"]["error"] and not UploadPart.objects.exists()


@pytest.mark.parametrize(
    ("name", "content", "status", "words"),
    [
        ("a/b", JSON, 400, "letters, digits"),
        ("..", JSON, 400, "letters, digits"),
        ("a\0", JSON, 400, "letters, digits"),
        ("x" * 101, JSON, 400, "up to 100"),
        ("taken", JSON, 409, "Another cluster is called taken"),
        ("hidden", JSON, 409, "an earlier start"),
        ("empty", b"", 400, "is empty"),
        ("none", None, 400, "No file"),
    ],
    ids=lambda value: str(value)[:8],
)
def test_a_bad_upload_is_refused_by_page_and_api(admin, signed_in, name, content, status, words):
    Cluster.objects.bulk_create([Cluster(name="taken", origin="live"), Cluster(name="hidden", active=False)])

    for client, path in ((admin, CLUSTERS), (signed_in("editor"), "/dumps/")):
        sent = client.post(
            path, {"name": name} | ({} if content is None else {"file": SimpleUploadedFile("a", content)})
        )
        assert (sent.status_code, words in sent.text) == (status, True), sent.text
    assert [cluster["name"] for cluster in admin.get(CLUSTERS).json()["results"]] == ["taken"]


def test_an_editor_uploads_and_only_an_admin_deletes(signed_in):
    editor, admin = signed_in("editor"), signed_in("admin", "prod")
    assert signed_in("viewer").post("/dumps/", {"file": files(prod=JSON)}).status_code == 403
    assert editor.post("/dumps/", {"file": files(prod=JSON)})["Location"] == "/clusters/prod/"
    finish()
    subject = Cluster.objects.get().pk

    assert (editor.post("/dumps/prod/delete/").status_code, editor.delete(API).status_code) == (403, 403)
    assert "Delete prod" in admin.get("/dumps/prod/delete/").text and Cluster.objects.get().active
    assert admin.post("/dumps/prod/delete/").status_code == 302
    assert editor.get(API).status_code == 404
    run_import(subject)
    assert rows_of_clusters() == {}


def test_deleting_stops_an_import_and_leaves_live_clusters_alone(admin, monkeypatch):
    cluster, apply = uploaded("prod", JSON), mirror.Update.apply
    monkeypatch.setattr(mirror.Update, "apply", lambda update: (apply(update), admin.delete(API)))

    run_import(cluster.pk)
    run_import(cluster.pk)

    assert rows_of_clusters() == {}
    Cluster.objects.create(name="prod", origin="live")
    assert "not a dump" in admin.delete(API).json()["detail"]


def test_a_dump_takes_previews_but_no_edits(admin):
    imported("prod", JSON)
    path = API + "nodes/policy-default/reservation/"
    edit = {"data": {"reservedCPUs": "0-1"}, "content_type": "application/json"}
    edit["headers"] = {"If-Match": admin.get(path)["ETag"]}

    assert "kubectl annotate" in admin.put(path + "?dry_run=true", **edit).json()["commands"][0]
    refused = admin.put(path, **edit)
    assert (refused.status_code, "is a dump" in refused.text) == (403, True)


def test_an_upload_outlives_restarts_new_result_formats_and_a_context_of_its_name(admin):
    cluster = imported("prod", JSON)
    Analysis.objects.update(format="older")
    Job.objects.all().delete()

    notes = register([Registration("prod", Cluster.Origin.LIVE)])
    assert Job.objects.filter(subject=cluster.pk, due_at__isnull=False).exists()
    Job.objects.create(task=uploads.IMPORT, subject=cluster.pk)
    run_import(cluster.pk)

    assert "now called prod-dump" in notes[0]
    assert admin.get(CLUSTERS + "prod-dump/").json()["totals"]["nodes"] == 6


def test_a_named_dump_is_replaced_at_each_start_and_takes_no_other_name(admin):
    def names():
        return [cluster["name"] for cluster in admin.get(CLUSTERS).json()["results"]]

    imported("prod", JSON)
    for _ in range(2):
        register([NamedDump("prod", ["prod.json"], read(JSON)), NamedDump("prod", ["old/prod.json"], read(JSON))])
        assert names() == ["prod", "prod-dump", "prod-dump-2"]
    register([])
    assert names() == ["prod"]
