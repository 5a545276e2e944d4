"""Label selectors as `kubectl -l` takes them."""

import re

from koordweb.kube.selectors import LabelSelector, Requirement
from koordweb.language import gettext as _

_PARTS = re.compile(r"(?:\A|,)((?:\([^()]*+\)|[^,])*+)")
_REQUIREMENT = re.compile(
    r"\s*+(?:(?P<absent>!)\s*+)?(?P<key>[^\s=!(),]+)"
    r"(?:\s*+(?P<sign>==|=|!=)\s*+(?P<value>[^\s=!(),]*)|\s+(?P<word>in|notin)\s*+\((?P<values>[^()]*)\))?\s*+"
)


def parse_selector(text: str) -> LabelSelector:
    parts = _PARTS.findall(text) if text.strip() else []
    return LabelSelector(match_expressions=[_requirement(part) for part in parts])


def _requirement(text: str) -> Requirement:
    found = _REQUIREMENT.fullmatch(text)
    if found and not (found["absent"] and (found["sign"] or found["word"])):
        if found["sign"] or found["word"]:
            values = [found["value"]] if found["sign"] else [value.strip() for value in found["values"].split(",")]
            operator = "NotIn" if found["sign"] == "!=" or found["word"] == "notin" else "In"
        else:
            values, operator = [], "DoesNotExist" if found["absent"] else "Exists"
        if (requirement := Requirement(found["key"], operator, values)).valid:
            return requirement
    raise ValueError(
        _("{text!a} is not a selector such as zone=a, zone!=a, zone in (a,b), zone or !zone.").format(text=text.strip())
    )
