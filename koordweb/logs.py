"""The log's format. Libraries log paths, addresses and errors, and some of those hold credentials."""

import logging
import logging.config
import os
import re
import sys
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from koordweb.kube.units import printable

_CREDENTIAL = re.compile(
    r"""
    (?P<before> /sign-in/ (?=[\w-]{20}) | (?i:%2Fsign-in%2F) (?=[\w-]{20}) | \bkw_ (?=[\w-]{20}) | [?&]code=
              | \b (?:Bearer|Basic) \s (?=[\w.~+/=-]{16}) ) (?: [^\s&'"/] | /(?=[\w+=]) )+
    | (?P<user> ://[^\s/:@]*: ) [^\s/]+ (?=@)
    | (?P<field> (?i: password | client[_-]secret | (?:access|id|refresh)[_-]token | code_verifier | client-key-data
                    | (?<=['"]) token )
                 (?: = | ['"] \s* : \s* (?=b?['"]) ) ) (?: b?'[^']*' | b?"[^"]*" | [^\s&'"]+ )
    | \b eyJ [\w-]{8,} \. [\w-]+ \. [\w-]*
    | -----BEGIN [A-Z\ ]* PRIVATE\ KEY----- [^-]*
    """,
    re.VERBOSE,
)
_SHORTEST_SECRET = 9
"""A shorter one, such as `postgres`, may be an ordinary word too, so it is masked only in a password's place."""


def without_credentials(text: str) -> str:
    """Masks what looks like a credential, and this process's own secrets wherever they appear."""
    for secret in sorted(_own_secrets(), key=len, reverse=True):
        text = text.replace(secret, "***")
    return _CREDENTIAL.sub(r"\g<before>\g<user>\g<field>***", text)


def _own_secrets() -> set[str]:
    found = {os.environ.get(name, "").strip() for name in ("KOORDWEB_SECRET_KEY", "KOORDWEB_OIDC_CLIENT_SECRET")}
    for name in ("DATABASE_URL", "REDIS_URL"):
        with suppress(ValueError):
            password = urlsplit(os.environ.get(name, "")).password or ""
            found |= {password, unquote(password)}
    return {secret for secret in found if len(secret) >= _SHORTEST_SECRET}


class WithoutCredentials(logging.Formatter):
    """Only a record's first line starts at the margin, so text from a cluster or a caller cannot pass for another."""

    def __init__(self) -> None:
        super().__init__("{asctime} {levelname} {name}: {message}", style="{")

    def format(self, record: logging.LogRecord) -> str:
        return "\n  ".join(map(printable, without_credentials(super().format(record)).split("\n")))


def configure(config: dict[str, Any]) -> None:
    """Python prints warnings and uncaught errors by itself, which would go round the formatter."""
    logging.config.dictConfig(config)
    logging.captureWarnings(True)
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _log_uncaught
    if threading.excepthook is threading.__excepthook__:
        threading.excepthook = lambda raised: _log_uncaught(*raised[:3])


def _log_uncaught(*raised: Any) -> None:
    if not issubclass(raised[0], SystemExit):
        logging.getLogger("koordweb").critical("Uncaught error in %s", threading.current_thread().name, exc_info=raised)
