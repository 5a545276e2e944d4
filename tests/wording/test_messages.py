"""Messages are data until they are shown."""

import ast
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import koordweb
from koordweb import language, wording
from koordweb.kube.messages import Amount, Message, Reference, restored, stored, verbatim

SOURCE = Path(koordweb.__file__).parent
WEB = Reference("Pod", "web-0", "shop")
CODES = {f"{path.stem}.{name}" for path in SOURCE.glob("wording/en/*.toml") for name in wording.catalogue(path.stem)}
JOINTS = {"common.and", "common.or", "common.commas", "common.sentences", "common.lines"}


def sources():
    return [(path, ast.parse(path.read_text())) for path in SOURCE.rglob("*.py")]


def test_every_message_has_a_template_whose_values_it_gives():
    calls = [
        (path, node)
        for path, tree in sources()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Message" and node.args
    ]
    for path, call in calls:
        code, given = call.args[0], {keyword.arg for keyword in call.keywords}
        options = (code.body, code.orelse) if isinstance(code, ast.IfExp) else (code,)
        for option in (option.value for option in options if isinstance(option, ast.Constant)):
            assert option in CODES, f"{path}:{call.lineno}"
            named = {name for _, name, _ in wording.template(option) if name}
            assert None in given or named <= given, f"{path}:{call.lineno}"
    assert calls


def test_every_template_is_used():
    """A code that is put together, as `f"cause.{code}"`, uses all that begin alike."""
    nodes = [node for _, tree in sources() for node in ast.walk(tree)]
    texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
    starts = (node.values[0] for node in nodes if isinstance(node, ast.JoinedStr) and node.values)
    prefixes = tuple(s.value for s in starts if isinstance(s, ast.Constant) and "." in s.value.strip(" ")[1:])

    assert {code for code in CODES - texts - JOINTS if not code.startswith(prefixes)} == set()


@pytest.mark.parametrize(
    ("template", "value", "sentence"),
    [
        ("{x}", "a\x1b[2J\nb", r"a\x1b[2J\nb"),
        ("{x:quoted}", "{y}", "'{y}'"),
        ("{x} {x:,} {x:# pod/# pods}", 9000, "9000 9,000 9,000 pods"),
        ("{x:has/have}", ["a"], "has"),
        ("{x}, {x:of}", Amount("cpu", 7000), "7 cores, 7 cores of cpu"),
        ("{x} {x:full} {x:kind}", WEB, "web-0 shop/web-0 Pod shop/web-0"),
        ("{x}", datetime(2026, 3, 1, 12, tzinfo=UTC), "2026-03-01 12:00 UTC"),
        ("{x}", timedelta(minutes=5), "5 min"),
        ("{x:capital}.", [verbatim("do this"), verbatim("do that")], "Do this and do that."),
        ("{x:or}; {x:commas}", ["a", "b", "c"], "a, b or c; a, b, c"),
        ("{x:some+full}", [WEB] * 9, ", ".join(["shop/web-0"] * 5) + " and 4 more"),
    ],
)
def test_a_stored_value_is_worded_in_its_style(monkeypatch, template, value, sentence):
    monkeypatch.setitem(wording.catalogue("common"), template, template)
    message = Message(f"common.{template}", x=value)

    assert restored(stored(message), Message) == message
    assert wording.say(restored(stored(message), Message)) == sentence


def test_chinese_has_its_own_units_and_joints_and_a_space_beside_latin_letters():
    asked = Message("suggestion.add-node", size=[Amount("cpu", 1000), Amount("memory", 2**30)])
    moved = Message("plan.start", count=1200, job=WEB)

    with language.speaking(language.CHINESE):
        said = wording.say(Message("common.paragraph", parts=[asked, moved]))

    assert said == "添加一个能容纳 1 核 cpu 和 1 GiB memory 的节点。迁移 1,200 个 Pod 即可启动 Pod shop/web-0。"
    assert wording.say(moved) == "Moving 1,200 pods would start Pod shop/web-0."
