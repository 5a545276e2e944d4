"""Text from a cluster, made safe to show."""

import re

_CONTROLS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029"  # They drive a terminal, or forge a line.
    r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]"  # They reorder the text around them.
)


def visible(text: str) -> str:
    r"""The text with its control characters spelled out, as `\x1b` or `\u202e`. Line feeds and tabs stay."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)
