"""Work out from a file's first lines what form it has, and which column is which."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from foretell import cells, fields, lines, tables, titles
from foretell.errors import InputError, UsageError
from foretell.ratings.settings import ROLES
from foretell.storage import Location

NAMES = {
    "user": "user userid users uid useridx customer customerid custid reviewerid reviewer memberid member personid "
    "person profileid visitorid",
    "item": f"{titles.ITEM_NAMES} title movietitle",
    "rating": "rating ratings bookrating userrating movierating rate stars star starrating overall score value",
    "time": "timestamp ts datetime date ratedat ratingdate ratingtime ratingtimestamp daterated unixtime "
    "unixreviewtime reviewtime reviewdate createdat time",
}
_COUNTS = "plays playcount playcounts listens listencount clicks views purchases quantity count counts weight"
_SAMPLE = 100
_HIGHEST_TYPICAL_RATING = 100
_EARLIEST_NUMERIC_TIME = 17_000_000  # as in 20050131, or Unix time
CLICKS = "\nFor plays or clicks with no ratings, set ratings.model=implicit."
REMEDY = (
    "If it holds ratings, give the order with ratings.columns, such as --set ratings.columns=item,user,rating,time\n"
    "If it does not, name only the files that do."
)


@dataclass(frozen=True)
class Layout:
    encoding: str
    separator: str
    roles: tuple[str, ...]  # of each column; "skip" for those not read
    clock: cells.Clock
    header_lines: int = 0
    headings: bool = False  # Netflix's form: a line "123:" names the item of the lines below it
    assumed: bool = False  # nothing says that the roles are right
    header: tuple[str, ...] = ()


def holds_counts(path: Location, columns: Sequence[str] | None) -> bool:
    """Whether the file is plainly of plays or clicks: it has no column that could be a rating."""
    if lines.is_parquet(path):
        with tables.opened(path) as file:
            stored = file.schema_arrow.names
        header: Sequence[str] = [*stored, *in_folders(path, stored)]
        roles = of_header(path, header, columns, need_ratings=False)
    elif form := of_text(path, columns, need_ratings=False):
        if form.headings:
            return False
        header, roles = form.header, list(form.roles)
    else:
        return True
    if "rating" in roles and not (header and fields.find_columns([header[roles.index("rating")]], {"count": _COUNTS})):
        return False
    return "skip" not in roles or bool(columns)


def in_folders(path: Location, stored: Sequence[str]) -> dict[str, str]:
    """The columns that a partitioned Parquet table keeps in `key=value` folders, and not in the file."""
    pairs = (unquote(folder).split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {name: value for name, value in pairs if name not in stored}


def of_text(path: Location, columns: Sequence[str] | None, need_ratings: bool) -> Layout | None:
    """None for a file with nothing in it."""
    head = lines.head(path)
    filled = [(number, line) for number, line in enumerate(head.lines, 1) if line.strip(fields.PADDING)]
    if not filled:
        return None
    sample = [line for _, line in filled if not line.rstrip(fields.PADDING).endswith(":")][:_SAMPLE]
    separator = fields.find_separator(sample)
    rows = [_cells(line, separator) for line in sample]

    def finish(roles: Sequence[str], **known: Any) -> Layout:
        place = roles.index("time") if "time" in roles else len(roles)
        clock = cells.find_clock([row[place] for row in rows if place < min(len(row), len(roles))])
        return Layout(head.encoding, separator, tuple(roles), clock, **known)

    bare = (line.strip(fields.PADDING) for _, line in filled[:20])
    if any(line.endswith(":") and line[:-1].strip().isdecimal() for line in bare):
        return finish(_netflix_roles(path, rows, need_ratings), headings=True)

    top = [(number, _cells(line, separator)) for number, line in filled[:30]]
    for index, (number, row) in enumerate(top):
        if {"user", "item"} <= fields.find_columns(row, NAMES).keys():
            if any(sum(cells.number(cell) is not None for cell in above) > 2 for _, above in top[:index]):
                raise InputError(f"Line {number} of {path} is a header, but has rows above it. Split the file there.")
            header = tuple(fields.without_padding(row))
            return finish(of_header(path, header, columns, need_ratings), header_lines=number, header=header)

    width = _width(rows)
    if width < 2:
        raise InputError(f"{path} is not a table of ratings. Line {filled[0][0]}: {filled[0][1][:120]}")
    body = [row for row in rows if len(row) >= width]
    number, first = next(((number, row) for number, row in top if sum(map(bool, row)) > width / 2), top[0])
    numbered = first == ["", *map(str, range(width - 1))]  # as pandas writes unnamed columns
    over_numbers = not _has_number(first) and all(map(_has_number, body[-1:] if width > 2 else body[1:] or [first]))
    if numbered or over_numbers:
        return finish(of_header(path, first[:width], columns, need_ratings), header_lines=number)

    roles = _fit(columns or ROLES, width)
    _require(path, roles, need_ratings, f"has no header, and {width} columns")
    if not columns and "rating" in roles and not _look_like_ratings(third := [row[2] for row in body]):
        if not need_ratings and (typical := _typical(third)) is not None and typical < _EARLIEST_NUMERIC_TIME:
            return finish(roles, assumed=True)  # counts
        if not need_ratings and width == 3 and all(re.search(r"\d", cell) for cell in third if cell):
            return finish(("user", "item", "time"))
        raise UsageError(
            f"{path} has no header, and its third column does not hold ratings. "
            f"Line {number}: {separator.join(first)[:120]}\n{REMEDY}{CLICKS * need_ratings}"
        )
    return finish(roles, assumed=not columns)


def of_header(path: Location, header: Sequence[str], columns: Sequence[str] | None, need_ratings: bool) -> list[str]:
    """Roles by the columns' names, and by ratings.columns unless it contradicts them and so means other files."""
    names = NAMES if need_ratings else NAMES | {"rating": f"{NAMES['rating']} {_COUNTS}"}
    places = {place: role for role, place in fields.find_columns(header, names).items()}
    roles = [places.get(place, "skip") for place in range(len(header))]
    both = list(zip(roles, _fit(columns or [], len(header)), strict=True))
    if all("skip" in pair or pair[0] == pair[1] for pair in both):
        told = {given for _, given in both}
        roles = [named if given == "skip" and named not in told else given for named, given in both]
    _require(path, roles, need_ratings, f"has the columns {', '.join(header)[:200]}")
    return roles


def _netflix_roles(path: Location, rows: Sequence[Sequence[str]], need_ratings: bool) -> tuple[str, ...]:
    width = _width(rows)
    seconds = [row[1] for row in rows if len(row) > 1]
    if width == 2:
        roles: tuple[str, ...] = ("user", "rating" if _look_like_ratings(seconds) else "time")
    else:
        roles = ("user",) if width == 1 else ("user", "rating", "time")
    if need_ratings and "rating" not in roles:
        raise InputError(
            f"{path} lists pairs without ratings, as Netflix's probe and qualifying files do.\n"
            "Give it to --test or to `predict`, and name only the files of ratings in --input."
        )
    return roles


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in fields.split_line(line, separator)]


def _has_number(row: Sequence[str]) -> bool:
    return any(cells.number(cell) is not None for cell in row)


def _width(rows: Sequence[Sequence[str]]) -> int:
    """The usual number of fields, less the empty columns that spreadsheets add on the right."""
    lengths = Counter(map(len, rows))
    usual = max(lengths, key=lambda length: (lengths[length], length), default=0)
    return max((len(fields.without_padding(row)) for row in rows if len(row) == usual), default=0)


def _fit(columns: Sequence[str], width: int) -> list[str]:
    return [*columns, *["skip"] * width][:width]


def _typical(column: Sequence[str]) -> float | None:
    """The median size, of a column that is mostly numbers."""
    values = [abs(value) for value in map(cells.number, column) if value is not None]
    return statistics.median(values) if 2 * len(values) > len(list(filter(None, column))) else None


def _look_like_ratings(column: Sequence[str]) -> bool:
    return (typical := _typical(column)) is not None and typical <= _HIGHEST_TYPICAL_RATING


def _require(path: Location, roles: Sequence[str], need_ratings: bool, found: str) -> None:
    if missing := [role for role in ROLES[: 3 if need_ratings else 2] if role not in roles]:
        clicks = CLICKS * (missing == ["rating"])
        raise UsageError(f"{path} {found}; none is known to be the {' or the '.join(missing)}.\n{REMEDY}{clicks}")
