"""Decoding errors, reworded for people."""

import re

_QUANTITY = re.compile(r"Expected `str` matching regex '.*'")


def in_plain_words(error: Exception) -> str:
    text = _QUANTITY.sub("Expected a quantity such as 500m, 2 or 4Gi", str(error))
    return text.replace(" - at `$.", " at `").replace(" - at `$", " at `")
