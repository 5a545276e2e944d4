"""`make messages`: brings the .po files in line with the source, compiles them, and lists what is left to translate.

Arguments name the catalogues to refresh. The default is all of them.
"""

import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from string import Formatter

from babel.messages import Catalog, Message
from babel.messages.extract import DEFAULT_KEYWORDS, extract
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po
from django.utils.translation.template import templatize

from koordweb import wording
from koordweb.language import CATALOGUES, LOCALES

ROOT = Path(__file__).parent.parent
_UNITS = ROOT / "koordweb/kube/units.py"
_HEADER = "# Translated by a model. docs/languages.md says how to change it."
_FREE_STYLES = {"", ",", "capital", "commas", "resource"}
"""Those that change no fact, so that a translation may add or drop them."""
_KEYWORDS = DEFAULT_KEYWORDS | {"gettext_noop": None}
_KEYWORDS |= {f"{name}_lazy": DEFAULT_KEYWORDS[name] for name in ("gettext", "ngettext", "pgettext")}


def in_source(name: str) -> Catalog:
    """The English messages of a catalogue."""
    found = Catalog()
    if name == "engine":
        for path in sorted(ROOT.glob("koordweb/wording/en/*.toml")):
            for code, text in wording.catalogue(path.stem).items():
                if text:
                    found.add(text, context=f"{path.stem}.{code}")
    for path, code in _sources(name):
        for _, text, comments, context in extract("python", io.BytesIO(code.encode()), _KEYWORDS, ["Translators:"]):
            found.add(text, None, [(path.relative_to(ROOT).as_posix(), 0)], auto_comments=comments, context=context)
    return found


def _sources(name: str) -> Iterator[tuple[Path, str]]:
    if name == "pages":
        for path in sorted(ROOT.glob("templates/**/*.html")):
            # Python's tokenizer would object to a template's indentation.
            yield path, re.sub(r"(?m)^[ \t]+", "", templatize(path.read_text("utf-8")))
        return
    for path in [_UNITS] if name == "engine" else sorted({*ROOT.glob("koordweb/**/*.py")} - {_UNITS}):
        if "gettext" in (code := path.read_text("utf-8")):
            yield path, code


def po_file(name: str, locale: str) -> Path:
    return Path(CATALOGUES[name], locale, "LC_MESSAGES", "django.po")


def read(name: str, locale: str) -> Catalog:
    if not po_file(name, locale).exists():
        unnamed = dict.fromkeys(("last_translator", "language_team", "msgid_bugs_address"), "none")
        return Catalog(locale, project="koordweb", version="1", fuzzy=False, header_comment=_HEADER, **unnamed)
    with po_file(name, locale).open("rb") as file:
        return read_po(file, abort_invalid=True)


def compiled(catalogue: Catalog) -> bytes:
    write_mo(file := io.BytesIO(), catalogue)
    return file.getvalue()


def write(name: str, locale: str, catalogue: Catalog) -> None:
    for message in catalogue:
        # Babel guesses these, and takes "50% of" for a placeholder.
        message.flags -= {"python-format", "python-brace-format"}
    po_file(name, locale).parent.mkdir(parents=True, exist_ok=True)
    with po_file(name, locale).open("wb") as file:
        write_po(file, catalogue, width=0, ignore_obsolete=True, include_lineno=False)
    po_file(name, locale).with_suffix(".mo").write_bytes(compiled(catalogue))


def fault(message: Message) -> str:
    """What is wrong with a translation, if anything."""
    english = message.id if isinstance(message.id, str) else message.id[-1]
    for text in message.string if isinstance(message.string, list | tuple) else [message.string]:
        if not text or message.fuzzy:
            return "fuzzy, since the English has changed" if text else "untranslated"
        try:
            (needed, offered), (shown, used) = _placeholders(english), _placeholders(text)
        except ValueError as error:
            return str(error)
        if differing := (needed ^ shown) | (used - offered):
            return f"placeholders differ: {', '.join(sorted(differing))}"
    return ""


def _placeholders(text: str) -> tuple[set[str], set[str]]:
    """The values and tags that the text shows, and the names of all values, with those that only choose a word."""
    shown, names = set(re.findall(r"%\(\w+\)[a-z]|%[sd]\b|</?(?:a|b|code|em|strong|span)\b", text)), set()
    for _, name, style, _ in Formatter().parse(text):
        if name is not None:
            names.add(name)
            if "#" in (style or "") or "/" not in (style or ""):
                styles = set() if "#" in (style or "") else set((style or "").split("+")) - _FREE_STYLES
                shown.add(f"{{{':'.join([name, *sorted(styles)])}}}")
    return shown, names


def refresh(name: str, locale: str) -> list[str]:
    """It returns the faults that are left."""
    catalogue = read(name, locale)
    by_code = {own.context: own.string for own in catalogue if name == "engine" and "." in (own.context or "")}
    catalogue.update(in_source(name), no_fuzzy_matching=True, update_creation_date=False)
    for own in catalogue:
        if not own.string and (earlier := by_code.get(own.context)):
            own.string, own.flags = earlier, own.flags | {"fuzzy"}
    write(name, locale, catalogue)
    return [
        f"{name}: {problem}: {own.context or ''} {own.id!r}" for own in catalogue if own.id and (problem := fault(own))
    ]


if __name__ == "__main__":
    faults = [line for name in sys.argv[1:] or CATALOGUES for own in LOCALES.values() for line in refresh(name, own)]
    sys.exit("\n".join(faults) or 0)
