"""Files of titles: Netflix's `id,year,title`, MovieLens's `id,Title (year),...`, or any table with a header."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from foretell import fields, lines, tables
from foretell.errors import InputError
from foretell.storage import Location

ITEM_NAMES = (
    "item itemid items iid itemidx movieid movie mid filmid film productid product isbn asin bookid book "
    "animeid businessid gameid songid trackid recipeid parentasin artistid videoid artist song track"
)
NAMES = {
    "item": f"{ITEM_NAMES} id",
    "title": "title movietitle booktitle itemtitle name moviename itemname productname",
    "year": "year releaseyear yearofrelease yearofpublication released",
}
YEAR = re.compile(r"(1\d{3}|2[01]\d\d)(?:\.0)?")
_LONGEST_FIELD = 100  # lines
_ARTICLE = re.compile(r"^(the|a|an) |, (the|a|an)(?=$|:| \()")
_NO_YEAR = ("", "null", "nan", "na", "\\n")
YEAR_IN_TITLE = re.compile(r"\s*\((1[89]\d\d|2[01]\d\d)(?:[-–]\d*)?\)\s*$")


Row = tuple[int, str, list[str]]  # line number, text, and fields with no padding on the right


def rows_of(path: Location) -> tuple[list[Row], str]:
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


def find_places(path: Location, rows: Sequence[Row]) -> tuple[dict[str, int], Sequence[Row]]:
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
        return 2 * sum(bool(YEAR.fullmatch(cell)) or cell in _NO_YEAR for cell in column) > len(sample)

    if holds_years(1):
        return {"item": 0, "year": 1, "title": 2}, rows
    return {"item": 0, "title": 1} | ({"year": 2} if holds_years(2) else {}), rows


def cells(rows: Sequence[Row], places: Mapping[str, int], separator: str) -> Iterator[dict[str, str]]:
    """Each row's cell for each role, empty where the row is too short."""
    last = max(places.values())
    width = Counter(len(row) for _, _, row in rows).most_common(1)[0][0] if rows else 0
    # Netflix leaves the commas in its titles unquoted, so a title in the last column takes all that follows.
    runs_on = (
        places["title"] == last and (width <= last + 1 or places.get("year") == 1 == last - 1) and separator == ","
    )
    for _, _, row in rows:
        if runs_on:
            row = [*row[:last], separator.join(row[last:])]
        yield {role: tidy(row[place]) if place < len(row) else "" for role, place in places.items()}


def tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).strip()


def key(title: str) -> str:
    """The same for "The Matrix" and "Matrix, The (1999)", and whatever the case, accents and punctuation."""
    text = _ARTICLE.sub("", YEAR_IN_TITLE.sub("", title).strip().casefold())
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text)))
