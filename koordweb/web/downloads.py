"""Any table of a page as CSV. It is read from the page itself, so that the two can never differ."""

import csv
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from django.http import HttpResponse

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_SKIPPED = ("svg", "button")


@dataclass
class _Cell:
    span: int
    is_heading: bool = False
    parts: list[str] = field(default_factory=list)
    figures: list[tuple[str, str]] = field(default_factory=list)
    """The exact value and unit of each amount or time in it."""

    @property
    def text(self) -> str:
        return " ".join("".join(self.parts).split())

    @property
    def unit(self) -> str | None:
        """Set when the cell is one figure and nothing else."""
        return self.figures[0][1] if len(self.figures) == 1 and self.text == " ".join(self.figures[0]).strip() else None


class _TableReader(HTMLParser):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.rows: list[list[_Cell]] = []
        self._name, self._inside, self._skipping = name, False, ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        self._inside = self._inside or (tag == "table" and given.get("data-name") == self._name and not self.rows)
        if not self._inside or self._skipping:
            return
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append(_Cell(int(given.get("colspan", 1)), tag == "th"))
        elif tag in ("data", "time"):
            figure = given.get("value") or given["datetime"], given["title"].partition(" ")[2]
            self.handle_data(" ".join(figure).strip())
            self.rows[-1][-1].figures.append(figure)
            self._skipping = tag
        # A row's name stands alone, so that a spreadsheet can look it up.
        elif tag in _SKIPPED or ("badge" in given.get("class", "") and self.rows[-1][-1].is_heading):
            self._skipping = tag
        elif tag in ("div", "li", "summary"):
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        self._skipping = "" if tag == self._skipping else self._skipping
        self._inside = self._inside and tag != "table"

    def handle_data(self, data: str) -> None:
        if self._inside and not self._skipping and self.rows and self.rows[-1]:
            self.rows[-1][-1].parts.append(data)


def table_as_csv(page: str, name: str) -> HttpResponse | None:
    """Amounts are exact. A column of one unit has it in its heading, so that spreadsheets see plain numbers."""
    reader = _TableReader(name)
    reader.feed(page)
    if not reader.rows:
        return None
    heading, *body = ([cell if n == 0 else _Cell(1) for cell in row for n in range(cell.span)] for row in reader.rows)
    units = [{row[at].unit for row in body if at < len(row)} - {None} for at in range(len(heading))]
    lines = [
        [
            f"{c.text} ({u})" if len(found) == 1 and (u := next(iter(found))) else c.text
            for c, found in zip(heading, units, strict=True)
        ]
    ]
    for row in body:
        lines.append(
            [
                c.figures[0][0] if c.unit is not None and len(u) == 1 else c.text
                for c, u in zip(row, units, strict=False)
            ]
        )
    response = HttpResponse(content_type="text/csv; charset=utf-8")
    filename = re.sub(r"[^A-Za-z0-9-]+", "-", name)
    response["Content-Disposition"] = f'attachment; filename="{filename}.csv"'
    # Without the mark, Excel reads UTF-8 as the local code page.
    response.write("\ufeff")
    csv.writer(response).writerows([neutralised(text) for text in line] for line in lines)
    return response


def neutralised(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
