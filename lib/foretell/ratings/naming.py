"""Read --titles: each item's name and year."""

import re
from typing import Any

import pyarrow as pa

from foretell import titles
from foretell.ratings import ids
from foretell.storage import Location


def read(path: Location) -> tuple[pa.Table, dict[str, list[Any]]]:
    """The items, and the rejects as columns."""
    everything, separator = titles.rows_of(path)
    places, numbered = titles.find_places(path, everything)
    cells = list(titles.cells(numbered, places, separator, len(numbered) < len(everything)))
    found: dict[str, tuple[str, int | None]] = {}
    rejects: dict[str, list[Any]] = {"file": [], "line": [], "text": [], "reason": []}
    given = ids.respelled(pa.array([cell["item"] for cell in cells], pa.string())).to_pylist()
    for (number, text, _), cell, item in zip(numbered, cells, given, strict=True):
        title = cell["title"]
        if item and title and item not in found:
            year = titles.YEAR.fullmatch(cell.get("year", "")) or titles.YEAR_IN_TITLE.search(title)
            found[item] = title, int(re.sub(r"\D", "", year[1])) if year else None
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
