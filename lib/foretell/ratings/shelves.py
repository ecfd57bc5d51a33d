"""Read --allow and --deny: small files of item ids or titles, one a line or in a table's column of items."""

import re

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foretell import console, fields, titles
from foretell.errors import DataError, UsageError
from foretell.ratings import ids
from foretell.ratings.catalogue import Catalogue
from foretell.storage import Location

MOST_BYTES = 200_000_000


def read(file: Location, role: str, catalogue: Catalogue) -> NDArray[np.bool_]:
    """Which of the model's items the file names.

    An id that the data lacks is passed over, since a shop has many. A title that matches nothing stops the job
    however long the file is, since the item that it meant would be listed, or left out, against the user's word.
    """
    if file.stat().st_size > MOST_BYTES:
        raise UsageError(f"--{role} {file} is over {MOST_BYTES // 10**6} MB. List the ids alone.")
    rows, named, absent = _names(file, catalogue), np.zeros(len(catalogue.ids), np.bool_), 0
    names = ids.respelled(pa.array([name for _, name in rows], pa.string())).to_pylist()
    id_like = r"\S*\d\S*" if pa.types.is_string(catalogue.ids.type) else r"-?\d+"
    untitled = pa.types.is_string(catalogue.ids.type) and catalogue.titles.null_count == len(named)
    for (number, _), name in zip(rows, names, strict=True):
        is_id = untitled or re.fullmatch(id_like, name)
        found = catalogue.find(name, hints=not is_id)
        if isinstance(found, int):
            named[found] = True
        elif is_id:
            absent += 1
        else:
            raise DataError(f"{file} line {number:,}: {name[:120]}: {found}.\nMend or remove that line of --{role}.")
    console.say(f"  items to {role}: {len(rows):,} rows read, of which {absent:,} are ids that the data lacks")
    return named[: catalogue.modelled]


def _names(file: Location, catalogue: Catalogue) -> list[tuple[int, str]]:
    """Line number and name: the column that a header names, or else the whole line, since titles have commas."""
    rows, separator = titles.rows_of(file)
    whole = [(number, text.strip(fields.PADDING)) for number, text, _ in rows]
    for index, (_, _, row) in enumerate(rows[:30]):
        if isinstance(catalogue.find(whole[index][1], hints=False), int):
            break
        header = [whole[index][1]] if separator == " " else row
        if places := fields.find_columns(header, titles.NAMES):
            if len(header) == 1:
                return whole[index + 1 :]
            if (place := places.get("item", places.get("title"))) is not None:
                return [(number, "".join(row[place : place + 1]).strip()) for number, _, row in rows[index + 1 :]]
    return whole
