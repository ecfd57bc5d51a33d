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
    rows = _names(file, catalogue)
    named, accepted = np.zeros(len(catalogue.ids), np.bool_), 0
    refused: dict[str, list[Any]] = {"file": [], "line": [], "text": [], "reason": []}
    names = ids.respelled(pa.array([name for _, _, name in rows], pa.string())).to_pylist()
    for (number, text, _), name in zip(rows, names, strict=True):
        is_id = name.isdecimal() or catalogue.titles.null_count == len(named)
        found = catalogue.find(name, hints=not is_id and len(refused["line"]) < _MOST_HINTS)
        if isinstance(found, str):
            for column, value in zip(
                refused.values(), (str(file), number, text, _ABSENT if is_id else found), strict=True
            ):
                column.append(value)
        else:
            named[found], accepted = True, accepted + 1
    if rows or role == "allow":
        gate.admit(f"items to {role}", rejects.enter(gate.table, role, accepted, refused), f"{role}_", [_ABSENT])
    return named[: catalogue.modelled]


def _names(file: Path, catalogue: Catalogue) -> list[tuple[int, str, str]]:
    """Line number, text and name: the column that a header names, or else the whole line, since titles have commas."""
    rows, separator = titles.rows_of(file)
    whole = [(number, text, text.strip(fields.PADDING)) for number, text, _ in rows]
    for index, (_, _, row) in enumerate(rows[:30]):
        if isinstance(catalogue.find(whole[index][2], hints=False), int):
            break
        header = [whole[index][2]] if separator == " " else row
        if places := fields.find_columns(header, titles.NAMES):
            if len(header) == 1:
                return whole[index + 1 :]
            if (place := places.get("item", places.get("title"))) is not None:
                return [
                    (number, text, "".join(row[place : place + 1]).strip()) for number, text, row in rows[index + 1 :]
                ]
    return whole
