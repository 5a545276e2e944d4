"""What a dump's cluster may be called."""

import re
from collections.abc import Container
from itertools import count

from koordweb.language import gettext as _

LONGEST_NAME = 100
NAME_PATTERN = rf"[A-Za-z0-9][A-Za-z0-9._-]{{0,{LONGEST_NAME - 1}}}"

_ENDINGS = re.compile(r"(\.(json|jsonl|yaml|yml|txt|gz|tgz|tar|zip))+\Z", re.IGNORECASE)


def name_rule() -> str:
    return _(
        "A name has up to {longest_name} letters, digits, dots, dashes and underscores, and begins with "
        "a letter or digit."
    ).format(longest_name=LONGEST_NAME)


def name_after(file_name: str) -> str:
    stem = re.sub(r"[^A-Za-z0-9._-]+", "-", _ENDINGS.sub("", file_name))
    return stem.strip("._-")[: LONGEST_NAME - 20] or "dump"


def unused(name: str, taken: Container[str]) -> str:
    candidates = (name if not n else f"{name}-dump" if n == 1 else f"{name}-dump-{n}" for n in count())
    return next(candidate for candidate in candidates if candidate not in taken)
