"""Values as a CSV file: one figure to a cell, with its unit in the heading."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from operator import attrgetter
from typing import Any, TypeVar

from django.http import HttpResponse

from koordweb import wording
from koordweb.kube.messages import Message
from koordweb.kube.text import visible
from koordweb.kube.units import unit_of
from koordweb.web.templatetags.figures import title_of

T = TypeVar("T")
Sheet = Iterator[list[Any]]
"""The headings, then the rows. None is unknown, and "" does not apply."""
Sheets = dict[str, Callable[[], Sheet]]
"""A page's downloads, by name. Only the one that is asked for is worked out."""
Columns = dict[str, Callable[[Any], Any]]

_FORMULA = re.compile(r"^(?=[^\S\n]*[=+\-@＝＋－＠]|\t)(?!-?[0-9]+(\.[0-9]+)?\Z)", re.MULTILINE)


def sheet(rows: Iterable[T], columns: Mapping[str, Callable[[T], Any]]) -> Sheet:
    yield list(columns)
    yield from ([value(row) for value in columns.values()] for row in rows)


def fields(*names: str, **titled: str) -> Columns:
    """Columns of text, each headed by its attribute's name or by the title given for it. None is left empty."""

    def column(name: str) -> Callable[[Any], Any]:
        return lambda row: "" if (value := getattr(row, name)) is None else value

    titles = {name: name.replace("_", " ").capitalize() for name in names} | titled
    return {title: column(name) for name, title in titles.items()}


def figures(*names: str, **titled: str) -> Columns:
    """The same, where None is unknown."""
    return dict(zip(fields(*names, **titled), map(attrgetter, [*names, *titled]), strict=True))


def of(part: Callable[[Any], Any], columns: Columns) -> Columns:
    """Columns that read a part of each row, and are empty where it has none."""

    def column(value: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return lambda row: "" if (found := part(row)) is None else value(found)

    return {title: column(value) for title, value in columns.items()}


def with_unit(title: str, resource: str) -> str:
    return f"{title} ({unit})" if (unit := unit_of(resource)) else title


def by_resource(
    title: str, rows: Iterable[T], amounts: Callable[[T], Any], always: Iterable[str] = ("cpu", "memory")
) -> Columns:
    """A column for each resource in any row's `amounts`, which are None where they are unknown."""

    def column(resource: str) -> Callable[[T], Any]:
        return lambda row: None if (found := amounts(row)) is None else found.get(resource, "")

    resources = dict.fromkeys([*always, *(name for row in rows for name in amounts(row) or ())])
    return {with_unit(f"{title}: {title_of(name)}", name): column(name) for name in resources}


def as_csv(name: str, rows: Iterable[list[Any]]) -> HttpResponse:
    response = HttpResponse(content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = f'attachment; filename="{name}.csv"'
    # Without the mark, Excel reads UTF-8 as the local code page.
    response.write("\ufeff")
    csv.writer(response).writerows(map(_cell, row) for row in rows)
    return response


def _cell(value: Any) -> Any:
    match value:
        case None:
            return "unknown"
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return value
        case datetime():
            return value.isoformat(timespec="seconds")
        case Message():
            value = wording.say(value)
        case list():
            value = "\n".join(wording.say(item) if isinstance(item, Message) else str(item) for item in value)
    return neutralised(visible(str(value)))


def neutralised(text: str) -> str:
    """Every line is guarded: a spreadsheet that expects semicolons ignores the quotes, and starts a row at each."""
    return _FORMULA.sub("'", text)
