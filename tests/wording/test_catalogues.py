"""Every message is translated, and what is installed is what the .po files say. `make messages` refreshes them."""

import io
from gettext import GNUTranslations

import pytest
from babel.messages import Message

from koordweb.language import CATALOGUES, LOCALES
from tools import messages

each_catalogue = pytest.mark.parametrize(("name", "locale"), [(n, own) for n in CATALOGUES for own in LOCALES.values()])


def ids(catalogue):
    return {(message.context, message.id) for message in catalogue if message.id}


@each_catalogue
def test_the_catalogue_has_just_the_messages_of_the_source(name, locale):
    assert ids(messages.read(name, locale)) == ids(messages.in_source(name)) != set()


@each_catalogue
def test_every_message_is_translated_with_its_placeholders_and_compiled(name, locale):
    catalogue = messages.read(name, locale)
    installed = messages.po_file(name, locale).with_suffix(".mo").read_bytes()

    def texts(compiled):
        return {key: text for key, text in GNUTranslations(io.BytesIO(compiled))._catalog.items() if key}

    assert {own.id: fault for own in catalogue if own.id and (fault := messages.fault(own))} == {}
    assert texts(installed) == texts(messages.compiled(catalogue))


@pytest.mark.parametrize(
    ("english", "chinese", "is_sound"),
    [
        ("{n:# pod/# pods} {n:is/are} on {node}", "{node}上有{n:# 个 Pod}", True),
        ("{pods:has/have} none", "没有", True),
        ("Nodes", "", False),
        ("on {node}", "在节点上", False),
        ("on {node}", "在{node上", False),
        ("{n:# pod/# pods}", "Pod", False),
        ("{pods:some+full}", "{pods}", False),
        ("none", "{n:无/无}", False),
        ("%(n)s nodes", "%(m)s 个节点", False),
        ('<a href="%(url)s">why</a>', "%(url)s 原因", False),
    ],
)
def test_a_faulty_translation_is_noticed(english, chinese, is_sound):
    assert (not messages.fault(Message(english, chinese))) == is_sound
