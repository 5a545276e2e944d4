"""Decoding errors, reworded for people."""

import re

_QUANTITY = re.compile(r"Expected `str` matching regex '.*'")
_DURATION = re.compile(r"(?s)(?:^|(?<=could not be read: ))['\"].*?(?: is not a duration such as 30m or 24h|$)")


def in_plain_words(error: Exception) -> str:
    text = _QUANTITY.sub("Expected a quantity such as 500m, 2 or 4Gi", str(error))
    return text.replace(" - at `$.", " at `").replace(" - at `$", " at `")


def without_values(problem: str) -> str:
    """Why an object is unreadable, less the one value that an error quotes: a Reservation's ttl."""
    return _DURATION.sub("ttl is not a duration such as 30m or 24h", problem)
