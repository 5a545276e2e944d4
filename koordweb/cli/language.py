"""The language of a command's answer."""

import os

import click

from koordweb import language
from koordweb.cli.options import option


def language_option() -> click.Parameter:
    return option("--lang", "LANGUAGE", "en or zh. Default: the locale's, but en for JSON.", type=_known)


def answer_language(asked: str | None, output: str) -> str:
    """The locale is read as gettext reads it: the first variable that is set, which may list several languages."""
    if asked or output == "json":
        return asked or language.ENGLISH
    wanted = next(filter(None, map(os.environ.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))), "")
    return next(filter(None, map(language.named, wanted.split(":"))), language.ENGLISH)


def _known(text: str) -> str:
    if not (found := language.named(text)):
        raise ValueError(f"{text!r} is neither en nor zh")
    return found
