"""Plans through the API and the pages: the search as a job, and a saved plan following its cluster."""

import json
import re
import threading
from datetime import timedelta
from pathlib import Path

import pytest
from django.core import serializers
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from koordweb.jobs.models import Job
from koordweb.plans import asking, tasks
from koordweb.plans.models import SavedPlan
from tests.api.furnished import Furnished
from tests.support import scene
from tests.support.dumps import imported, run_job
from tests.support.mirrored import Mirrored

API, PAGES = "/api/v1/clusters/test/plans/", "/clusters/test/plans/"
START = {"goal": "start", "subject": {"kind": "Pod", "namespace": "default", "name": "big"}}


def web(name, cpu, on):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "uid-web", "controller": True}
    found = scene.pod(name, cpu, on)
    found["metadata"]["ownerReferences"] = [owner]
    return found


def scattered():
    """`big` needs a whole node, which moving web-0 to b would give it."""
    nodes = [scene.node(name, "8") for name in "ab"]
    return [*scene.installation(), *nodes, web("web-0", "2", "a"), scene.pod("bare", "3", "b"), scene.pod("big", "8")]


@pytest.fixture
def cluster(db):
    return Mirrored().list(scattered()).settle()


def post(api, question, url=API):
    return api.post(url, question, content_type="application/json")


def worked(api, plan):
    run_job(tasks.PLAN, tasks.advance, plan["id"])
    return api.get(plan["url"]).json()


def searched(api, question=START, url=API):
    response = post(api, question, url)
    assert (response.status_code, response.json().get("state")) == (202, "waiting"), response.json()
    return worked(api, response.json())


def states(plan):
    return [step["state"] for step in (*plan["review"]["moves"], *plan["review"]["placements"])]


def test_a_saved_plan_ticks_off_its_steps(cluster, api):
    plan = searched(api)
    assert [(move["name"], move["to"]) for move in plan["plan"]["moves"]] == [("web-0", "b")]
    assert (plan["state"], states(plan), plan["followed"]) == ("holds", ["holds", "holds"], True)
    assert "pods/web-0/eviction" in plan["script"]
    assert {
        node["name"]: (node["stays"], node["leaves"], node["arrives"], node["starts"]) for node in plan["nodes"]
    } == {
        "a": (0, 2000, 0, 8000),
        "b": (3000, 0, 2000, 0),
    }

    cluster.change(web("web-0", "2", "a"), exists=False).change(web("web-1", "2", "b")).settle()
    assert states(worked(api, plan)) == ["done", "holds"]

    cluster.change(scene.pod("big", "8", "a")).settle()
    assert worked(api, plan)["state"] == "done"
    cluster.change(scene.pod("big", "8", "a"), exists=False).settle()
    assert worked(api, plan)["state"] == "done"


def test_a_step_that_no_longer_holds_withholds_the_commands_and_offers_a_new_plan(cluster, api, signed_in):
    plan, browser = searched(api), signed_in("viewer")

    cluster.change(scene.pod("newcomer", "4", "b")).change(scene.node("c", "4")).settle()
    plan = worked(api, plan)

    assert (plan["state"], states(plan)[0], plan["script"]) == ("broken", "broken", None)
    assert "Insufficient cpu" in plan["review"]["moves"][0]["reason"]
    page = browser.get(f"{PAGES}{plan['id']}/").text
    assert "no longer hold" in page
    assert "/eviction" not in page
    assert browser.get(f"{PAGES}{plan['id']}/?script=run").status_code == 404
    assert "kubectl delete reservations" in browser.get(f"{PAGES}{plan['id']}/?script=abandon").text
    assert searched(api, "", plan["url"] + "again/")["plan"]["moves"][0]["to"] == "c"


def test_following_ends_after_a_day_and_can_be_taken_up_again(cluster, api):
    plan = searched(api)
    SavedPlan.objects.update(followed_until=timezone.now() - timedelta(seconds=1))
    cluster.change(scene.pod("newcomer", "4", "b")).settle()

    assert {name: worked(api, plan)[name] for name in ("state", "followed")} == {"state": "holds", "followed": False}
    api.post(plan["url"] + "follow/")
    assert worked(api, plan)["state"] == "broken"


@pytest.mark.parametrize("limit", [{"exclude_namespaces": ["default"]}, {"exclude_nodes": ["b"]}, {"max_moves": 0}])
def test_exclusions_and_the_cap_reach_the_search(cluster, api, limit):
    plan = searched(api, START | limit)

    assert (plan["state"], plan["script"]) == ("no-plan", None)
    assert plan["plan"]["obstacles"]


def test_a_dump_has_plans_for_each_goal(db, api, signed_in):
    imported("test", json.dumps(scattered()).encode())
    browser, every = signed_in("viewer"), "kubernetes.io/hostname"

    for goal, typed in (("start", {"name": "big"}), ("remove", {"selector": every}), ("add", {"selector": every})):
        address = browser.post(f"{PAGES}{goal}/", typed)["Location"]
        assert 'hx-trigger="every 1s"' in browser.get(address).text
        plan = worked(api, api.get(API).json()["results"][0])
        assert (plan["state"], plan["plan"]["count"], plan["followed"]) == ("holds", 1, False), goal
        with CaptureQueriesContext(connection) as queries:
            page = browser.get(address).text
        assert "The nodes, before and after" in page
        assert "hx-trigger" not in page
        assert all(query["sql"].startswith("SELECT") for query in queries)


def test_a_tried_manifest_is_planned_for_and_its_secrets_are_not_kept(cluster, api):
    tried = scene.pod("tried", "7")
    tried["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": "hunter2"}]
    secret = scene.manifest("Secret", "login", "default", stringData={"password": "hunter2"})

    plan = searched(api, {"goal": "start", "manifest": f"{json.dumps(secret)}\n---\n{json.dumps(tried)}"})

    assert (plan["state"], plan["plan"]["count"]) == ("holds", 1)
    assert "Apply your manifest" in plan["script"]
    assert "hunter2" not in repr(list(SavedPlan.objects.values()))
    cluster.change(scene.node("c", "1")).settle()
    assert worked(api, plan)["state"] == "holds"


def test_a_pod_that_goes_during_the_search_does_not_fail_it(cluster, api, monkeypatch):
    make_plan = tasks.make_plan

    def overtaken(*arguments):
        cluster.change(web("web-0", "2", "a"), exists=False).settle()
        return make_plan(*arguments)

    monkeypatch.setattr(tasks, "make_plan", overtaken)
    plan = searched(api)

    assert [move["name"] for move in plan["plan"]["moves"]] == ["web-0"]
    assert states(worked(api, plan))[0] != "holds"


def test_a_search_that_is_cancelled_leaves_its_best_so_far(cluster, api, monkeypatch):
    plan, make_plan, seen = post(api, START).json(), tasks.make_plan, []

    def cancelled_midway(state, question, tried, out_of_time, on_progress):
        on_progress(1, 4)
        seen.append(api.post(plan["url"] + "cancel/").json())
        return make_plan(state, question, tried, out_of_time, on_progress)

    monkeypatch.setattr(tasks, "_PULSE_SECONDS", 0)
    monkeypatch.setattr(tasks, "make_plan", cancelled_midway)

    assert worked(api, plan)["plan"]["stopped_early"]
    assert (seen[0]["state"], seen[0]["percent"]) == ("searching", 25)


def test_a_search_waits_its_turn_and_is_begun_anew_after_its_worker_was_stopped(cluster, api, monkeypatch):
    plan, ending = post(api, START).json(), threading.Event()
    monkeypatch.setattr(tasks, "stopping", ending)

    with tasks._turn:
        assert worked(api, plan)["state"] == "waiting"
    ending.set()
    assert worked(api, plan)["plan"] is None
    assert Job.objects.get(task=tasks.PLAN).due_at
    ending.clear()
    assert worked(api, plan)["state"] == "holds"


def test_one_user_cannot_queue_without_bound(cluster, api):
    queued = [post(api, START).json() for _ in range(asking.MOST_SEARCHES)]

    for refused in (post(api, START), post(api, "", queued[0]["url"] + "again/")):
        assert (refused.status_code, refused["Retry-After"], refused.json()["code"]) == (429, "5", "too_many_searches")
    api.post(queued[0]["url"] + "cancel/")
    assert worked(api, queued[0])["state"] == "cancelled"
    assert post(api, START).status_code == 202


def test_the_form_of_a_plan_too_many_keeps_its_input(cluster, signed_in, monkeypatch):
    browser, typed = signed_in("viewer"), {"kind": "Pod", "name": "default/big"}
    *_, refused = [browser.post(PAGES + "start/", typed) for _ in range(asking.MOST_SEARCHES + 1)]
    assert (refused.status_code, refused["Retry-After"]) == (429, "5")
    assert 'value="default/big"' in refused.text and "Wait for one, or cancel it." in refused.text

    SavedPlan.objects.update(state="cancelled")
    monkeypatch.setattr(asking, "MOST_PLANS", asking.MOST_SEARCHES)
    full = browser.post(PAGES + "start/", typed)
    assert (full.status_code, full.get("Retry-After")) == (409, None) and "Delete some first." in full.text


def test_plans_are_searched_in_the_order_of_their_asking(cluster, api):
    first, second = post(api, START).json(), post(api, START).json()

    assert [worked(api, plan)["state"] for plan in (second, first, second)] == ["waiting", "holds", "holds"]


@pytest.mark.parametrize(
    ("question", "field"),
    [
        ({"goal": "start"}, "subject"),
        ({"goal": "remove"}, "selector"),
        ({"goal": "add", "selector": "a in ("}, "selector"),
        (START | {"exclude_labels": ["=="]}, "exclude_labels"),
        (START | {"max_moves": -1}, "max_moves"),
        (START | {"max_move": 1}, None),
    ],
)
def test_a_bad_question_is_refused_at_once(cluster, api, question, field):
    response = post(api, question)

    assert (response.status_code, response.json()["field"], SavedPlan.objects.count()) == (400, field, 0)


def test_a_search_that_fails_says_why_and_is_not_tried_again(cluster, api):
    plan = searched(api, START | {"exclude_nodes": ["z"]})

    assert (plan["state"], plan["job_error"]) == ("failed", None)
    assert "exclude_nodes" in plan["headline"]


def test_a_pod_whose_room_is_scattered_is_offered_a_plan_before_a_cut_and_the_offer_acts_once(cluster, signed_in):
    browser = signed_in("viewer")

    page = browser.get("/clusters/test/pods/default/big/").text

    assert page.index("Enough is free, but scattered") < page.index('class="remedies"')
    assert "Plan the fewest moves" in browser.get(PAGES).text
    form = page[page.index(f'action="{PAGES}start/"') :].partition("</form>")[0]
    fields = dict(re.findall(r'name="([^"]+)" value="([^"]*)"', form))
    assert len({browser.post(f"{PAGES}start/", fields)["Location"] for _ in range(2)}) == SavedPlan.objects.count() == 1


def test_the_demo_offers_a_plan_for_its_gang_two_clicks_from_the_overview(db, api, signed_in):
    Furnished()
    browser = signed_in("viewer")

    assert 'href="/clusters/demo/plans/"' in browser.get("/clusters/demo/").text
    assert 'value="ml/pretrain-p0"' in browser.get("/clusters/demo/plans/").text
    assert api.get("/api/v1/clusters/demo/plans/").json()["results"][0]["state"] == "holds"


def test_a_saved_plan_is_read_in_the_readers_language(cluster, api):
    english = searched(api)

    chinese = api.get(english["url"], {"lang": "zh"}).json()

    assert english["headline"] == "Moving 1 pod would start Pod default/big."
    assert chinese["headline"] == chinese["plan"]["headline"] == "迁移 1 个 Pod 即可启动 Pod default/big。"
    assert chinese["recipe"]["steps"][-1]["title"] == "清理。"
    assert [s["commands"] for s in chinese["recipe"]["steps"]] == [s["commands"] for s in english["recipe"]["steps"]]


def test_a_plan_as_it_was_first_stored_still_opens(cluster, api, signed_in):
    """The file is never regenerated: a field that is added later needs a default."""
    for stored in serializers.deserialize("json", Path(__file__).with_name("stored_plan.json").read_text()):
        stored.object.cluster = cluster.cluster
        stored.save()

    (plan,) = api.get(API).json()["results"]

    assert api.get(plan["url"]).json()["plan"]["moves"][0]["from"] == "a"
    assert "pods/web-0/eviction" in signed_in("viewer").get(f"{PAGES}{plan['id']}/").text
