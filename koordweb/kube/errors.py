"""Decoding errors, reworded for people."""

import re

_QUANTITY = re.compile(r"Expected `str` matching regex '.*'")
_MISMATCH = re.compile(r"Expected `([a-z |]+)`, got `([a-z]+)`")
TYPE_WORDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a decimal number",
    "bool": "true or false",
    "array": "a list",
    "object": "a mapping",
    "datetime": "a time",
    "null": "nothing",
}
_DURATION = re.compile(r"(?s)(?:^|(?<=could not be read: ))['\"].*?(?: is not a duration such as 30m or 24h|$)")


def in_plain_words(error: Exception) -> str:
    text = _QUANTITY.sub("Expected a quantity such as 500m, 2 or 4Gi", str(error))
    text = _MISMATCH.sub(_mismatch, text)
    return text.replace(" - at `$.", " at `").replace(" - at `$", " at `")


def _mismatch(found: re.Match[str]) -> str:
    names = [name for name in found[1].split(" | ") if name != "null" and (name != "int" or "float" not in found[1])]
    wanted = " or ".join("a number" if name == "float" else TYPE_WORDS.get(name, name) for name in names)
    return f"Expected {wanted or 'nothing'}, got {TYPE_WORDS.get(found[2], found[2])}"


def without_values(problem: str) -> str:
    """Why an object is unreadable, less the one value that an error quotes: a Reservation's ttl."""
    return _DURATION.sub("ttl is not a duration such as 30m or 24h", problem)
