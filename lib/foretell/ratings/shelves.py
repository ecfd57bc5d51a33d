"""Read --allow and --deny: small files of item ids or titles, one a line or in a table's column of items."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foretell import fields, rejects
from foretell.errors import UsageError
from foretell.ratings import ids, titles
from foretell.ratings.catalogue import Catalogue
from foretell.rejects import Gate

MOST_BYTES = 200_000_000
_MOST_HINTS = 50  # each one compares a name with every title
_ABSENT = "no item has this id"


def read(file: Path, role: str, catalogue: Catalogue, gate: Gate) -> NDArray[np.bool_]:
    """Which of the model's items the file names. Ids that nobody has rated are excused: a shop has many."""
    if file.stat().st_size > MOST_BYTES:
        raise UsageError(f"--{role} {file} is over {MOST_BYTES // 10**6} MB. List the ids alone.")
    rows, place = titles.rows_of(file)[0], None
    for index, (_, _, row) in enumerate(rows[:30]):
        if places := fields.find_columns(row, titles.NAMES):
            rows, place = rows[index + 1 :], places.get("item", places.get("title"))
            break
    cells = [row[place or 0] if (place or 0) < len(row) else "" for _, _, row in rows]
    named, accepted = np.zeros(len(catalogue.ids), np.bool_), 0
    refused: dict[str, list[Any]] = {"file": [], "line": [], "text": [], "reason": []}
    for (number, text, _), cell in zip(rows, ids.respelled(pa.array(cells, pa.string())).to_pylist(), strict=True):
        # A title may hold the separator, so the whole line is tried before its first cell.
        found = catalogue.find(text.strip(fields.PADDING), hints=False) if place is None else ""
        if isinstance(found, str):
            found = catalogue.find(cell.strip(), hints=len(refused["line"]) < _MOST_HINTS and not cell.isdecimal())
        if isinstance(found, str):
            reason = _ABSENT if cell.strip().isdecimal() or catalogue.titles.null_count == len(named) else found
            for column, value in zip(refused.values(), (str(file), number, text, reason), strict=True):
                column.append(value)
        else:
            named[found], accepted = True, accepted + 1
    if rows or role == "allow":
        gate.admit(f"items to {role}", rejects.enter(gate.table, role, accepted, refused), f"{role}_", [_ABSENT])
    return named[: catalogue.modelled]
