"""Files of titles: Netflix's `id,year,title`, MovieLens's `id,Title (year),...`, or any table with a header."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from foretell import fields, sheets
from foretell.errors import InputError
from foretell.sheets import Row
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
YEAR = re.compile(r"(1\d{3}|2[01]\d\d|[12][,.\s]\d{3})(?:\.0)?")  # a spreadsheet may group its digits
_ENOUGH_TO_TELL = 20  # rows, for their usual width
_ARTICLE = re.compile(r"^(the|a|an) |, (the|a|an)(?=$|:| \()")
_NO_YEAR = ("", "null", "nan", "na", "\\n")
YEAR_IN_TITLE = re.compile(r"\s*\((1[89]\d\d|2[01]\d\d)(?:[-–]\d*)?\)\s*$")


def rows_of(path: Location) -> tuple[list[Row], str]:
    """A spreadsheet that took a line for one cell has quoted all of it."""
    rows, separator = sheets.read(path)
    return [
        (
            number,
            line,
            sheets.split(row[0], separator) if separator and len(fields.split_line(line, separator)) == 1 else row,
        )
        for number, line, row in rows
    ], separator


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


def cells(rows: Sequence[Row], places: Mapping[str, int], separator: str, headed: bool) -> Iterator[dict[str, str]]:
    """Each row's cell for each role, empty where the row is too short."""
    last = max(places.values())
    width = Counter(len(row) for _, _, row in rows).most_common(1)[0][0] if rows else 0
    # Netflix leaves the commas in its titles unquoted, so a title in the last column takes all that follows.
    # A spreadsheet makes cells of those pieces, and keeps them when it saves with another separator.
    like_netflix = places.get("year") == 1 == last - 1
    narrow = width <= last + 1 or (like_netflix and not headed and len(rows) < _ENOUGH_TO_TELL)
    runs_on = places["title"] == last and narrow and (separator == "," or (like_netflix and separator in (";", "\t")))
    for _, _, row in rows:
        if runs_on:
            row = [*row[:last], ",".join(row[last:])]
        yield {role: tidy(row[place]) if place < len(row) else "" for role, place in places.items()}


def tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def key(title: str) -> str:
    """The same for "The Matrix" and "Matrix, The (1999)", and whatever the case, accents and punctuation."""
    text = _ARTICLE.sub("", YEAR_IN_TITLE.sub("", title).strip().casefold())
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text)))
