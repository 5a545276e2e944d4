"""`koordweb why`, from a real API server, its export and a real console, and the other commands with `--context`."""

import html
import io
import json
import re
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import requests

from koordweb.cli.main import main
from koordweb.kube.kinds import KINDS
from tests.support import scene
from tests.support.console import environment, serving
from tests.support.programs import ROOT, eventually, program

SOURCES = ("context", "dump", "server")
RECORDED = "0/1 nodes are available: 1 Insufficient cpu."


def pod(name, cpu, owner=None, labels=None, status=None, **more):
    written = scene.pod(name, cpu, labels=(labels or {}) | {"pod-template-hash": "5d"}, **more)
    written["metadata"]["namespace"] = "shop"
    if owner:
        version = "batch/v1" if owner[0] == "Job" else "apps/v1"
        reference = {"apiVersion": version, "kind": owner[0], "name": owner[1], "uid": "u", "controller": True}
        written["metadata"]["ownerReferences"] = [reference]
    return written | ({"status": status} if status else {})


@pytest.fixture(scope="module")
def plane(control_plane):
    web, gang = ("ReplicaSet", "web-5d"), "gang.scheduling.koordinator.sh/"
    refused = {"conditions": [{"type": "PodScheduled", "status": "False", "message": RECORDED}]}
    objects = [
        *scene.installation(),
        scene.manifest("Namespace", "shop"),
        scene.node("only", "8"),
        scene.pod("elsewhere", "50"),
        pod("big", "9", status=refused),
        pod("web-5d-a", "1", web, on="only"),
        pod("web-5d-b", "1", web, only_on="gone"),
        *(pod(f"web-5d-{suffix}", "20", web) for suffix in "cd"),
        pod("api-5d-a", "1", ("ReplicaSet", "api-5d"), on="only", status={"phase": "Pending"}),
        pod("etl-a", "30", ("Job", "etl")),
        pod("train-0", "1", annotations={f"{gang}name": "train", f"{gang}min-available": "2"}),
        scene.reservation("sale", "40", None, "sale"),
    ]
    scene.create_all(control_plane, objects)
    return control_plane


@pytest.fixture(scope="module")
def console(plane, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("console"), "--kubeconfig", plane.kubeconfig()) as running:
        running.wait_until_ready("test")
        yield running


def kubeconfig(plane, user="admin"):
    """Its context names the namespace shop."""
    config, path = json.loads(plane.kubeconfig(user=user).read_text()), plane.folder / f"in-shop-{user}"
    config["contexts"][0]["context"]["namespace"] = "shop"
    path.write_text(json.dumps(config))
    return path


@pytest.fixture
def run(plane, capsys, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig(plane)))
    monkeypatch.setenv("COLUMNS", "100")
    for name in ("gc.disable", "gc.freeze", "signal.signal"):
        monkeypatch.setattr(name, lambda *_: None)

    def command(line, *more):
        status, (out, err) = main([*line.split(), *map(str, more)]), capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, words=" ".join((out + err).split()))

    return command


@pytest.fixture
def export(plane, run):
    if not (path := plane.folder / "test.json").exists():
        assert run("export -o", path).status == 0
    return path


@pytest.fixture(params=SOURCES)
def why(request, run, monkeypatch):
    source = ["--from", request.getfixturevalue("export")] if request.param == "dump" else []
    if request.param == "server":
        console = request.getfixturevalue("console")
        monkeypatch.setenv("KOORDWEB_TOKEN", console.http.headers["Authorization"].split()[1])
        source = ["--server", console.url]
    return lambda line: run(f"why {line}", *source)


def test_a_pod_gets_its_cause_nearest_nodes_and_remedies_on_one_screen(why):
    done = why("big")

    assert done.status == 0 and done.out.startswith("Pod shop/big has no node.\nBlocked: ")
    assert "only: Insufficient cpu (short 3 cores)" in done.out
    assert "1. Lower its cpu request from 9 cores to 6 cores." in done.out
    assert len(done.out.splitlines()) <= 24


def test_the_answer_is_in_the_locales_language_but_json_only_if_asked(why, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "fr:zh_CN:en")

    assert "1. 把它的 cpu 请求量从 9 核降到 6 核。" in why("big").out
    assert why("big --lang en").out.startswith("Pod shop/big has no node.")
    assert "Lower its cpu request" in why("big -o json").out
    assert "把它的 cpu 请求量" in why("big -o json --lang zh").out


@pytest.mark.parametrize(
    ("asked", "groups"),
    [
        ("deploy/web", [(2, "web-5d-c", "insufficient-resource"), (1, "web-5d-b", "node-affinity")]),
        ("job etl", [(1, "etl-a", "insufficient-resource")]),
        ("gang/shop/train", [(1, "train-0", "gang-incomplete")]),
        ("reservation/sale", [(1, "sale", "insufficient-resource")]),
        ("elsewhere -n default", [(1, "elsewhere", "insufficient-resource")]),
    ],
)
def test_what_waits_is_grouped_by_cause(why, asked, groups):
    answer = json.loads(why(f"{asked} -o json").out)

    assert [(g["count"], g["explanation"]["name"], g["explanation"]["cause"]) for g in answer["groups"]] == groups
    assert answer["waiting"] == sum(count for count, *_ in groups) and answer["as_of"]


@pytest.mark.parametrize(
    ("asked", "status", "words"),
    [
        ("web-5d-a", 0, "Pod shop/web-5d-a is not waiting: it runs on node only."),
        ("api-5d-a", 0, "`kubectl describe pod -n shop api-5d-a`"),
        ("deploy/api", 0, "No pod of Deployment shop/api is waiting"),
        ("deploy/ap", 2, "has no pod of Deployment shop/ap."),
        ("gang/trai", 2, "has no pod of Gang shop/trai."),
        ("bi,g", 2, "has no Pod shop/bi,g."),
        ("reservation/none", 2, "has no Reservation none."),
    ],
)
def test_what_does_not_wait_gets_a_sentence(why, asked, status, words):
    done = why(asked)

    assert done.status == status and words in done.words


def test_a_token_for_one_namespace_is_enough_for_its_objects(run, console, monkeypatch):
    monkeypatch.setenv("KOORDWEB_TOKEN", console.run("token", "create", "team", "--role=viewer", "--namespace=shop"))

    for asked in ("big", "web-5d-a", "deploy/web", "deploy/api", "gang/train"):
        assert (done := run(f"why {asked} --server", console.url)).status == 0, done.err
    assert "has no pod of Gang" in run("why gang/none --server", console.url).err
    assert run("why elsewhere -n default --server", console.url).status == 2


def test_a_dump_says_in_which_namespace_the_name_is(run, export):
    assert "that name is in default" in run("why --from", export, "elsewhere").err


def test_the_markdown_is_the_pages(run, console, tmp_path):
    token = tmp_path / "token"
    token.write_text(console.http.headers["Authorization"].split()[1] + "\r\n", "utf-8-sig")
    with requests.Session() as browser:
        browser.trust_env = False
        link = re.search(r"http://\S+", console.run("login-link"))[0]
        browser.get(link)
        page = browser.get(f"{console.url}/clusters/test/pods/shop/big/").text

    served = run("why big -o markdown --server", console.url, "--token-file", token).out.rpartition(", as of")[0]
    assert served.startswith("### shop/big is pending in test") and served in html.unescape(page)
    assert run("why big -o markdown").out.rpartition("From ")[0] == served.rpartition("From ")[0]


def test_rights_in_one_namespace_tell_what_runs_and_point_to_a_server_for_the_rest(plane, run):
    def limited(name):
        return run(f"why {name} --kubeconfig", kubeconfig(plane, "limited"))

    assert "cannot list resource" in limited("big").err
    rbac, named = "/apis/rbac.authorization.k8s.io/v1/namespaces/shop", {"metadata": {"name": "team"}}
    plane.call(
        "POST", f"{rbac}/roles", named | {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]}
    )
    binding = {"roleRef": {"kind": "Role", "name": "team"}, "subjects": [{"kind": "User", "name": "limited"}]}
    plane.call("POST", f"{rbac}/rolebindings", named | binding)
    eventually(lambda: "it runs on node only" in limited("web-5d-a").out)
    done = limited("big")
    assert done.status == 2 and "list on nodes" in done.err and "--server" in done.err
    assert f"The scheduler last wrote: {RECORDED}" in done.err

    plane.grant("nodes", ["Node"])
    eventually(lambda: "list on pods" in limited("big").err)
    plane.grant("most", KINDS.keys() - {"Node", "Reservation"})
    eventually(lambda: "Incomplete: The reservations could not be read." in limited("big").out)


def test_analyze_and_plan_answer_for_a_context_as_for_its_export(run, export):
    for asked in ("analyze", "plan add -l kubernetes.io/hostname"):
        command = f"{asked} -o json --at 2030-01-01T00:00:00Z"
        live, dumped = (json.loads(run(command, *source).out) for source in (["--context", "test"], [export]))
        assert live == dumped
    assert "either the PATH" in run("analyze").err and "either the PATH" in run("analyze --context test", export).err


def test_analyze_keeps_to_a_namespace_and_tries_manifests_in_it(run, export, tmp_path):
    written = scene.pod("new", "1")
    del written["metadata"]["namespace"]
    (tmp_path / "new.json").write_text(json.dumps(written))

    report = json.loads(run("analyze -o json -n shop --try", tmp_path / "new.json", export).out)

    assert {own["namespace"] for own in report["pending"]} == {"shop"}
    assert {"big", "new"} <= {own["name"] for own in report["pending"]}
    assert "in default, 1 pending" in run("analyze -n default", export).out
    assert run("analyze -n shpo", export).status == 2


def test_a_terminal_sees_progress_which_is_wiped_afterwards(run, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := type("Terminal", (io.StringIO,), {"isatty": lambda _: True})())

    assert run("why big").status == 0
    assert "Reading test: 1 node, 9 pods…" in terminal.getvalue()
    assert terminal.getvalue().split("\r")[-2].isspace()


def test_kubectl_runs_it_as_a_plugin(plane, tmp_path):
    module, function = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"][
        "kubectl-koord"
    ].split(":")
    script = tmp_path / "kubectl-koord"
    script.write_text(f"#!{sys.executable}\nfrom {module} import {function}\nraise SystemExit({function}())\n")
    script.chmod(0o755)
    env = environment(PATH=tmp_path, KUBECONFIG=kubeconfig(plane), PYTHONPATH=ROOT)

    done = subprocess.run([program("kubectl"), "koord", "why", "big"], env=env, capture_output=True, text=True)

    assert done.stdout.startswith("Pod shop/big has no node."), done.stderr


def test_the_token_follows_no_redirect_and_passes_no_proxy(run, monkeypatch):
    seen = []

    class Redirecting(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path.partition("?")[0], self.headers["Authorization"]))
            self.send_response(307)
            self.send_header("Location", "/other")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Redirecting) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        # A proxy would be asked for the whole URL, and not for a path.
        url = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "KOORDWEB_TOKEN": "kw_x",
            "KOORDWEB_SERVER": url,
            "http_proxy": url,
            "no_proxy": "",
        }.items():
            monkeypatch.setenv(name, value)
        done, local = run("why big"), run("why big --context test")
        server.shutdown()

    assert seen == [("/api/v1/clusters/", "Bearer kw_x")]
    assert done.status == 2 and "redirects to /other" in done.err and local.status == 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("a b", "does not name one object"),
        ("svc/web -n shop", "does not name one object"),
        ("big --context other", "has no context other"),
        ("big --from a --context test", "goes with neither"),
        ("big --cluster a", "Name it with --server"),
        ("big --server {url}", "$KOORDWEB_TOKEN holds no token"),
        ("big --server {url} --token-file {token}", "says: "),
        ("big --server {url}/docs --token-file {token}", "not koordweb"),
        ("big --server 127.0.0.1 --token-file {token}", "takes the console's address"),
    ],
)
def test_what_cannot_be_used_gets_a_sentence(run, console, tmp_path, line, words):
    (tmp_path / "token").write_text("kw_hunter2")

    done = run("why " + line.format(url=console.url, token=tmp_path / "token"))

    assert done.status == 2 and words in done.err and "hunter2" not in done.err
