"""Every text in a template is marked for translation."""

import re
from html.parser import HTMLParser
from typing import get_args, get_type_hints

import pytest

from koordweb.edits import reports as edits
from koordweb.engine.explain import explanations, matches
from koordweb.engine.reports import findings, gangs, health
from tests.support.programs import ROOT

TEMPLATES = ROOT / "templates"
SAME_IN_EVERY_LANGUAGE = re.compile(
    r"\b(CPU|GPU|Pod|Reservation|ResourceQuota|Gang|Batch|System QoS|UTC|API|CSV|Kubernetes|Koordinator|koordweb)\b"
    r"|\S+\.(io|sh)/\S+"
)
READ = {"aria-label", "title", "placeholder", "alt", "data-label", "data-working"}
# Double quotes hold text. Single quotes hold the names of classes.
ARGUMENT = re.compile(r'(?:\|(?:default|default_if_none|yesno):|\b(?:text|nothing|label|what)=|download \S+ )"(.*?)"')
CODES = {"gpu", "fits,blocked,unknown"}


class Texts(HTMLParser):
    """What a reader sees of some HTML, apart from code."""

    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(re.sub(r"(?s)<(code|pre)\b.*?</\1>", "", html))
        self.close()

    def handle_data(self, data):
        self.found.append(data.strip())

    def handle_starttag(self, tag, attrs):
        read = READ | {"value"} if ("type", "submit") in attrs else READ
        self.found += [value for name, value in attrs if name in read and value]


def unmarked(source):
    tags = r"{%.*?%}|{{.*?}}|{#.*?#}"
    arguments = [text for tag in re.findall(tags, source) for text in ARGUMENT.findall(tag) if text not in CODES]
    html = re.sub(tags, " ", re.sub(r"(?s){% blocktranslate.*?endblocktranslate %}", " ", source))
    texts = [*Texts(html).found, *arguments]
    return [text for text in texts if re.search("[A-Za-z]{2}", SAME_IN_EVERY_LANGUAGE.sub("", text))]


def test_no_template_holds_unmarked_english():
    found = {str(path.relative_to(TEMPLATES)): unmarked(path.read_text("utf-8")) for path in TEMPLATES.rglob("*.html")}
    assert len(found) > 100
    assert {name: texts for name, texts in found.items() if texts} == {}


@pytest.mark.parametrize(
    "source",
    [
        "<p>{% if x %}Forgotten{% endif %}</p>",
        '<td data-label="Forgotten">{{ x }}</td>',
        '<input type="submit" value="Forgotten">',
        '{{ x|default:"Forgotten" }}',
        '{% include "parts/tab.html" with text="Forgotten" %}',
    ],
)
def test_unmarked_english_is_found(source):
    assert unmarked(source) == ["Forgotten"]


def test_every_code_that_a_badge_shows_is_in_the_catalogue():
    def codes(kind):
        return {kind} if isinstance(kind, str) else {code for part in get_args(kind) for code in codes(part)}

    kinds = [explanations.Verdict, findings.Severity, gangs.State, health.State, edits.TargetState]
    kinds += [
        get_type_hints(matches.Match)["outcome"],
        *(get_type_hints(own)["state"] for own in (edits.ServerCheck, edits.BulkReport)),
    ]
    listed = re.findall(r'translate "(\w+)" context', (TEMPLATES / "parts/states.html").read_text("utf-8"))
    assert {code for kind in kinds for code in codes(kind)} | {"label", "namespace"} == set(listed)


def test_a_value_in_a_translated_sentence_stays_text(mirrored, signed_in):
    page = signed_in("viewer").get("/clusters/test/search/", {"q": "<i>%(q)s"}, headers={"Accept-Language": "zh-CN"})
    assert "的名称包含“&lt;i&gt;%(q)s”" in page.text
