"""Read a file of titles, with their genres where it has them: a table, or a list with one title a line."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from foretell import console, fields, titles
from foretell.errors import InputError, UsageError
from foretell.sheets import Row
from foretell.storage import Location

MOST_BYTES, MOST_ROWS = 16_000_000, 100_000
_NAMES = titles.NAMES | {"genres": "genres genre categories category"}
_NO_GENRE = ("", "(no genres listed)", "unknown", "none", "null", "nan", "na", "n/a", "\\n")
_SAMPLE, _FEWEST_FLAGS = 200, 3


@dataclass(frozen=True)
class Entry:
    file: str
    line: int
    text: str
    title: str  # without its year
    genres: list[str]


def read(files: Sequence[Location]) -> list[Entry]:
    entries: list[Entry] = []
    room = MOST_BYTES
    for file in files:
        room -= file.stat().st_size
        if room >= 0:
            entries += _entries(file)
        if room < 0 or len(entries) > MOST_ROWS:
            raise UsageError(
                f"With {file}, the input is over the limit of {MOST_ROWS:,} rows or {MOST_BYTES // 10**6} MB. "
                "Give a sample of the titles."
            )
    return entries


def _entries(file: Location) -> list[Entry]:
    rows, separator = titles.rows_of(file)
    if table := _table(file, rows, separator):
        places, body = table
        header = rows[-len(body) - 1][2] if len(body) < len(rows) else []
        flags = {} if "genres" in places else _flags(header, body, max(places.values()) + 1)
        found = [
            (row, cell["title"], cell.get("genres", "").replace(",", "|").split("|") + _flagged(row, flags))
            for row, cell in zip(body, titles.cells(body, places, separator, bool(header)), strict=True)
        ]
    else:
        found = [(row, _whole(row), []) for row in rows]
        headed = [at for at, (_, title, _) in enumerate(found[:5]) if title.lower() in ("title", "titles", "name")]
        found = found[headed[0] + 1 :] if headed else found
    if 2 * sum(any(map(str.isalpha, title)) for _, title, _ in found) < sum(bool(title) for _, title, _ in found):
        raise InputError(f"{file} holds numbers, not titles. Line {rows[0][0]}: {rows[0][1][:120]}")
    return [Entry(str(file), line, text, _bare(title), _genres(genres)) for (line, text, _), title, genres in found]


def _table(file: Location, rows: Sequence[Row], separator: str) -> tuple[dict[str, int], Sequence[Row]] | None:
    """The column of each role and the rows below the header, or None for a list, whose titles may hold commas."""
    sample = [row for _, _, row in rows[:_SAMPLE]]
    if separator == " " or 2 * sum(len(row) > 1 for row in sample) <= len(sample):
        return None
    for index, row in enumerate(sample[:30]):
        if "title" in (places := fields.find_columns(row, _NAMES)):
            return places, rows[index + 1 :]
    if 2 * sum(bool(re.fullmatch(r"\s*\S*\d\S*\s*", row[0])) for row in sample if row) > len(sample):
        places, body = titles.find_places(file, rows)
    elif separator != "," or _lists_genres(sample, 1):
        places, body = {"title": 0}, rows
    else:
        return None
    after = max(places.values()) + 1
    return places | ({"genres": after} if _lists_genres(sample, after) else {}), body


def _lists_genres(sample: Sequence[Sequence[str]], place: int) -> bool:
    """With no header, only MovieLens's `Action|Comedy` tells genres from other words."""
    return 10 * sum("|" in row[place] for row in sample if place < len(row)) > len(sample)


def _flags(header: Sequence[str], body: Sequence[Row], first: int) -> dict[int, str]:
    """The names of the columns of 0 and 1, as in u.item, by place."""
    sample = [row for _, _, row in body[:_SAMPLE]]
    places = [
        place
        for place in range(first, max(map(len, sample), default=0))
        if all(row[place].strip() in ("0", "1") for row in sample if place < len(row))
    ]
    named = {place: header[place] if place < len(header) else f"column {place + 1}" for place in places}
    return named if len(named) >= _FEWEST_FLAGS else {}


def _flagged(row: Row, flags: dict[int, str]) -> list[str]:
    return [flags[place] for place, cell in enumerate(row[2]) if place in flags and cell.strip() == "1"]


def _whole(row: Row) -> str:
    """A line of a list, without the quotes and the empty cells that a spreadsheet adds."""
    return titles.tidy(" ".join(fields.split_line(row[1].strip(fields.PADDING.replace('"', "")), "\t")))


def _bare(title: str) -> str:
    return " ".join(titles.YEAR_IN_TITLE.sub("", console.plain(title)).split())


def _genres(names: Iterable[str]) -> list[str]:
    return sorted({name.strip().casefold() for name in names} - set(_NO_GENRE))
