"""Read item names: Netflix's `id,year,title`, MovieLens's `id,Title (year),...`, or any table with a header."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from foretell import fields, lines, tables
from foretell.errors import InputError
from foretell.ratings import ids, layout
from foretell.storage import Location

NAMES = {
    "item": layout.NAMES["item"].removesuffix(" title movietitle") + " id",
    "title": "title movietitle booktitle itemtitle name moviename itemname productname",
    "year": "year releaseyear yearofrelease yearofpublication released",
}
_YEAR = re.compile(r"(1\d{3}|2[01]\d\d)(?:\.0)?")
_LONGEST_FIELD = 100  # lines
_NO_YEAR = ("", "null", "nan", "na", "\\n")
YEAR_IN_TITLE = re.compile(r"\s*\((1[89]\d\d|2[01]\d\d)(?:[-–]\d*)?\)\s*$")


def read(path: Location) -> tuple[pa.Table, dict[str, list[Any]]]:
    """The items, and the rejects as columns."""
    everything, separator = rows_of(path)
    places, numbered = _places(path, everything)
    last = max(places.values())
    width = Counter(len(row) for _, _, row in numbered).most_common(1)[0][0] if numbered else 0
    # Netflix leaves the commas in its titles unquoted, so a title in the last column takes all that follows.
    runs_on = (
        places["title"] == last and (width <= last + 1 or places.get("year") == 1 == last - 1) and separator == ","
    )
    found: dict[str, tuple[str, int | None]] = {}
    rejects: dict[str, list[Any]] = {"file": [], "line": [], "text": [], "reason": []}
    given = [_tidy(row[places["item"]]) if places["item"] < len(row) else "" for _, _, row in numbered]
    for (number, text, row), item in zip(
        numbered, ids.respelled(pa.array(given, pa.string())).to_pylist(), strict=True
    ):
        if runs_on:
            row = [*row[:last], separator.join(row[last:])]
        cell = {role: _tidy(row[place]) if place < len(row) else "" for role, place in places.items()}
        title = cell["title"]
        if item and title and item not in found:
            year = _YEAR.fullmatch(cell.get("year", "")) or YEAR_IN_TITLE.search(title)
            found[item] = title, int(year[1]) if year else None
        else:
            reason = "the item has a title already" if item and title else "it lacks an item or a title"
            for column, value in zip(rejects.values(), (str(path), number, text, reason), strict=True):
                column.append(value)
    items = {
        "item": ids.narrowed(pa.array(list(found), pa.string())),
        "title": pa.array([title for title, _ in found.values()], pa.string()),
        "year": pa.array([year for _, year in found.values()], pa.int32()),
    }
    return pa.table(items), rejects


_Row = tuple[int, str, list[str]]  # line number, text, and fields with no padding on the right


def rows_of(path: Location) -> tuple[list[_Row], str]:
    if lines.is_parquet(path):
        table = tables.read([path])
        records = [["" if cell is None else str(cell) for cell in row.values()] for row in table.to_pylist()]
        return [(number, ",".join(row), row) for number, row in enumerate([table.column_names, *records])], ""
    text = [line for chunk in lines.read(lines.Split(path), lines.head(path).encoding) for line in chunk.to_pylist()]
    filled = [(number, line) for number, line in _records(text) if line.strip(fields.PADDING)]
    separator = fields.find_separator([line for _, line in filled[:200]])
    rows = []
    for number, line in filled:
        row = fields.split_line(line, separator)
        if len(row) == 1:  # a spreadsheet that took the line for one cell has quoted all of it
            row = fields.split_line(row[0], separator)
        rows.append((number, line, list(fields.without_padding(row))))
    return rows, separator


def _records(text: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Numbered lines, with those that a quoted field runs over joined into one."""
    start = 0
    while start < len(text):
        end = start + 1
        if text[start].count('"') % 2 and re.search(r'[,;\t|]"([^"]|"")*$', text[start]):
            following = enumerate(text[end : end + _LONGEST_FIELD], end + 1)
            end = next((after for after, line in following if re.match(r'([^"]|"")*"($|[,;\t|])', line)), end)
        yield start + 1, " ".join(text[start:end])
        start = end


def _places(path: Location, rows: Sequence[_Row]) -> tuple[dict[str, int], Sequence[_Row]]:
    """The column of each role, and the rows below the header."""
    for index, (_, _, row) in enumerate(rows[:30]):
        if {"item", "title"} <= (places := fields.find_columns(row, NAMES)).keys():
            return places, rows[index + 1 :]
    sample = [row for _, _, row in rows[:200]]
    if sample and fields.find_columns(sample[0][:1], NAMES):
        raise InputError(f"{path} has the columns {rows[0][1][:200]}. It needs an id, and one named title or name.")
    if 2 * sum(len(row) < 2 for row in sample) > len(sample):
        raise InputError(f"{path} is not a table of ids and titles. Line {rows[0][0]}: {rows[0][1][:120]}")

    def holds_years(place: int) -> bool:
        column = [row[place].strip().lower() for row in sample if len(row) > max(place, 2)]
        return 2 * sum(bool(_YEAR.fullmatch(cell)) or cell in _NO_YEAR for cell in column) > len(sample)

    if holds_years(1):
        return {"item": 0, "year": 1, "title": 2}, rows
    return {"item": 0, "title": 1} | ({"year": 2} if holds_years(2) else {}), rows


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).strip()
