"""The log's format. Libraries log paths and addresses, and some of those are credentials."""

import logging
import re

_CREDENTIAL = re.compile(
    r"""
    (?P<before> /sign-in/ (?=[\w-]{20}) | \bkw_ (?=[\w-]{20}) | [?&]code= ) [^\s/&'"]+
    | (?P<user> ://[^\s/:@]*: ) [^\s/]+ (?=@)
    """,
    re.VERBOSE,
)


class WithoutCredentials(logging.Formatter):
    """Masks sign-in links, tokens, authorization codes and passwords in URLs, in tracebacks too."""

    def __init__(self) -> None:
        super().__init__("{asctime} {levelname} {name}: {message}", style="{")

    def format(self, record: logging.LogRecord) -> str:
        return _CREDENTIAL.sub(r"\g<before>\g<user>***", super().format(record))
