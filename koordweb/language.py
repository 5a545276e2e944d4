"""The language that koordweb speaks just now, and gettext in that language, with no need of Django.

It is English until a request or a command says otherwise, so all that workers store is English.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from gettext import NullTranslations, translation
from importlib.resources import files

ENGLISH, CHINESE = "en", "zh-hans"
NAMES = {ENGLISH: "English", CHINESE: "简体中文"}
LOCALES = {CHINESE: "zh_Hans"}
CATALOGUES = {name: str(files("koordweb") / "locale" / name) for name in ("engine", "python", "pages")}

_spoken = ContextVar("language", default=ENGLISH)
current = _spoken.get


def named(name: str) -> str:
    """The language for a tag or a locale, such as `zh-CN` or `zh_CN.UTF-8`. Empty if koordweb does not speak it."""
    first = name.lower().replace("_", "-").replace(".", "-").partition("-")[0]
    return next((language for language in NAMES if language.partition("-")[0] == first), "")


@contextmanager
def speaking(language: str) -> Iterator[None]:
    token = _spoken.set(language)
    try:
        yield
    finally:
        _spoken.reset(token)


@cache
def translations(language: str) -> NullTranslations:
    found = NullTranslations()
    for folder in CATALOGUES.values() if language in LOCALES else ():
        found.add_fallback(translation("django", folder, [LOCALES[language]], fallback=True))
    return found


def gettext(text: str) -> str:
    return translations(current()).gettext(text)


def ngettext(one: str, several: str, count: int) -> str:
    return translations(current()).ngettext(one, several, count)


def pgettext(context: str, text: str) -> str:
    return translations(current()).pgettext(context, text)


def gettext_noop(text: str) -> str:
    """Marks a constant, which `gettext` translates where it is shown."""
    return text
