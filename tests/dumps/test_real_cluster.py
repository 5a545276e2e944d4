"""Exports and kubectl's own dumps of a real API server, through the real commands."""

import gzip
import http.client
import json
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from koordweb.kube.kinds import KINDS
from koordweb.sources.dumps import Standing, read_dump
from tests.dumps.samples import SECRET, kept, read
from tests.support import scene
from tests.support.console import environment, koordweb, serving
from tests.support.programs import ROOT, eventually, free_port, program

PLAIN, AS_SERVED = re.findall(r"```sh\n(kubectl get .*?)```", (ROOT / "docs/dumps.md").read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def plane(control_plane):
    private = scene.pod("private", "1", on="classes", annotations={"example.com/token": SECRET})
    private["spec"]["containers"][0] |= {"env": [{"name": "A", "value": SECRET}], "args": [SECRET], "command": [SECRET]}
    private["metadata"]["labels"] = {"version": "1.10", "gpu": "yes", "exp": "1e3", "empty": ""}
    stock = scene.pod("stock", "100")
    stock["spec"]["schedulerName"] = "default-scheduler"
    others = [
        scene.manifest("ConfigMap", "theirs", "koordinator-system", data={"password": SECRET}),
        scene.deployment("koord-descheduler", f"--token={SECRET}", "--feature-gates=A=true"),
    ]
    scene.create_all(control_plane, [*scene.five_situations(), private, stock, *others])
    secret = {"metadata": {"name": "s"}, "stringData": {"password": SECRET}}
    control_plane.call("POST", "/api/v1/namespaces/default/secrets", secret)
    return control_plane


@pytest.fixture(scope="module")
def export(plane):
    done = koordweb("export", "--kubeconfig", plane.kubeconfig(), "-o", plane.folder / "prod.json.gz")
    assert done.returncode == 0 and "nodes: 6" in done.stderr, done.stderr
    return plane.folder / "prod.json.gz"


@pytest.fixture
def shell(plane, tmp_path):
    path = f"{Path(program('kubectl')).parent}{os.pathsep}{os.environ['PATH']}"
    env = environment(PATH=path, KUBECONFIG=plane.kubeconfig(), HOME=tmp_path)
    return lambda line: subprocess.run(["sh", "-ec", line], cwd=tmp_path, env=env, capture_output=True, timeout=100)


@pytest.fixture(scope="module")
def console(plane, export, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("console"), "--kubeconfig", plane.kubeconfig(), "--from", export) as running:
        running.http.headers["Authorization"] = f"Bearer {running.run('token', 'create', 'ops', '--role', 'admin')}"
        yield running


def test_an_export_holds_no_secret_and_says_when_and_where_it_was_taken(plane, export):
    text = gzip.decompress(export.read_bytes()).decode()

    assert SECRET not in text and "--feature-gates=A=true" in text
    assert json.loads(text)["capture"]["apiServerVersion"] == plane.call("GET", "/version")["gitVersion"]
    assert {found.standing for found in read_dump([str(export)]).coverage.values()} == {Standing.HELD}
    assert export.stat().st_mode & 0o077 == 0


def test_an_export_gives_the_live_answers_whether_named_uploaded_or_analyzed(console, export):
    sent = console.http.post(
        f"{console.url}/api/v1/clusters/", data={"name": "sent"}, files={"file": export.read_bytes()}, timeout=30
    )
    assert sent.status_code == 202, sent.text

    def answers(cluster):
        console.wait_until_ready(cluster)
        lists = ("nodes", "pods", "reservations", "findings", "quotas", "gangs")
        found = {name: console.api(f"clusters/{cluster}/{name}/")["results"] for name in lists}
        waiting = console.api(f"clusters/{cluster}/pending/")["results"]
        found["pending"] = [console.api(entry["url"].partition("/api/v1/")[2]) for entry in waiting]
        return found

    live = answers("test")
    assert len(live["pending"]) == 5
    assert answers("prod") == answers("sent") == live
    analyzed = json.loads(koordweb("analyze", export, "-o", "json").stdout)
    assert analyzed["nodes"] == live["nodes"]
    assert sorted(analyzed["pending"], key=lambda entry: entry["name"]) == live["pending"]


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_the_kubectl_line_in_the_docs_gives_the_objects_of_an_export(shell, export, tmp_path, output):
    assert shell(PLAIN.replace("-o json", f"-o {output}")).returncode == 0

    assert kept(read_dump([str(tmp_path / "cluster.json")])) == kept(read_dump([str(export)]))


def test_appended_runs_and_raw_replies(shell, export):
    expected = {key: found for key, found in kept(read_dump([str(export)])).items() if key[0] in ("Node", "Pod")}

    assert kept(read(shell("kubectl get nodes -o yaml; kubectl get pods -A -o yaml").stdout)) == expected
    assert kept(read(shell("kubectl get --raw /api/v1/nodes; kubectl get --raw /api/v1/pods").stdout)) == expected
    assert "last page" in read(shell("kubectl get --raw '/api/v1/nodes?limit=2'").stdout).unread["Node"]


def test_cluster_info_dumps_say_what_they_lack(shell, tmp_path):
    few = shell("kubectl cluster-info dump").stdout
    in_yaml = shell("kubectl cluster-info dump -A -o yaml").stdout
    shell("kubectl cluster-info dump -A --output-directory all")
    folder = read_dump([str(tmp_path / "all")])

    assert b"==== START logs" in few and b"==== START logs" in in_yaml
    assert "only 2 of the namespaces" in read(few).unread["Pod"]
    assert kept(read(in_yaml)) == kept(folder) and len(folder.by_kind["Pod"]) == 10
    held = {"Node", "Pod", "Deployment", "DaemonSet", "ReplicaSet", "ReplicationController", "Service"}
    assert folder.unread.keys() == read(in_yaml).unread.keys() == KINDS.keys() - held
    assert len(folder.skipped_files) == 10 and all(s.file.endswith("logs.txt") for s in folder.skipped_files)
    report = koordweb("analyze", "-", input=few.decode()).stdout
    assert "0 blocked, 5 unknown, 0 fits" in report and "Incomplete: `kubectl cluster-info dump`" in report


def test_only_an_uploader_may_send_a_large_body(console):
    def status_before_the_body(path, length, token):
        connection = http.client.HTTPConnection(urlsplit(console.url).netloc, timeout=10)
        connection.request("POST", path, headers={"Content-Length": length, "Authorization": token})
        response = connection.getresponse()
        return response.status, json.load(response)["code"] if "/api/" in path else response.read().decode()

    admin, viewer = console.http.headers["Authorization"], console.run("token", "create", "v", "--role", "viewer")
    assert status_before_the_body("/api/v1/clusters/", 2**30, "") == (401, "not_authenticated")
    assert status_before_the_body("/api/v1/clusters/", 2**30, "Bearer wrong") == (401, "not_authenticated")
    status, page = status_before_the_body("/dumps/", 2**30, "Bearer wrong")
    assert status == 401 and "needs a valid token or sign-in" in page
    assert status_before_the_body("/api/v1/clusters/", 2**30, f"Bearer {viewer}") == (403, "permission_denied")
    assert status_before_the_body("/api/v1/clusters/", 2**33 + 1, admin) == (413, "too_large")
    assert status_before_the_body("/api/v1/clusters/test/simulate/", 2**30, admin) == (413, "too_large")

    chunks = (json.dumps(scene.node(f"n{n}") | {"padding": "x" * 2**20}).encode() for n in range(70))
    sent = console.http.post(f"{console.url}/api/v1/clusters/?name=large", data=chunks, timeout=60)
    assert sent.status_code == 202, sent.text
    console.wait_until_ready("large")
    assert console.api("clusters/large/")["totals"]["nodes"] == 70


def test_a_failed_export_leaves_the_earlier_file(plane, tmp_path):
    (tmp_path / "old.json").write_text("earlier")
    nowhere = plane.folder / "nowhere"
    nowhere.write_text(plane.kubeconfig().read_text().replace(plane.url, f"https://127.0.0.1:{free_port()}"))

    for kubeconfig, words in (
        (plane.kubeconfig(user="limited"), "Grant list on nodes"),
        (nowhere, "cannot be reached"),
    ):
        done = koordweb("export", "--kubeconfig", kubeconfig, "-o", tmp_path / "old.json")
        assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.json", "earlier")]


def test_a_missing_crd_and_a_forbidden_kind(plane, shell, export, tmp_path):
    plane.call("DELETE", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/podgroups.scheduling.sigs.k8s.io")
    eventually(lambda: b"podgroups" not in shell("kubectl api-resources -o name").stdout)
    plane.grant("most", KINDS.keys() - {"Reservation"}, ["list"])

    done = koordweb("export", "--kubeconfig", plane.kubeconfig(user="limited"), "-o", "-")

    dump = read(done.stdout.encode())
    assert done.returncode == 0 and "will be unknown: reservations." in done.stderr
    assert list(dump.unread) == ["Reservation"] and dump.coverage["PodGroup"].standing is Standing.NOT_INSTALLED
    assert b"the server doesn't have a resource type" in shell(PLAIN).stderr
    assert shell(AS_SERVED).returncode == 0
    assert kept(read_dump([str(tmp_path / "cluster.json")])) == kept(read_dump([str(export)]))
