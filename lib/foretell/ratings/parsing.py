"""Judge a batch of cells: each row becomes a rating or a reject."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foretell import cells
from foretell.ratings import ids, scale
from foretell.ratings.sources import Batch

UNRATED = "0 means unrated"


@dataclass(frozen=True)
class Rules:
    """What one task cannot tell from its own part of the input."""

    need_ratings: bool
    zeros_unrated: bool = False
    day_first: bool = False
    scale: tuple[float, float] = (-np.inf, np.inf)
    text_ids: frozenset[str] = frozenset()  # the roles whose ids are stored as text

    def admit(self, ratings: Any) -> Any:
        return (self.scale[0] <= ratings) & (ratings <= self.scale[1])


@dataclass(frozen=True)
class Parsed:
    rows: dict[str, pa.Array]
    rejects: dict[str, list[Any]]
    histogram: Counter[float]
    date_orders: Counter[str]


def parse(batch: Batch, rules: Rules) -> Parsed:
    size = len(batch.origin)
    faults = dict(batch.faults)
    found = {role: _clean_ids(role, batch.cells[role], faults) for role in ("user", "item")}

    column = batch.cells.get("rating", pa.nulls(size, pa.float64()))
    rating = cells.numbers(column)
    readable = np.isfinite(rating)
    withheld = _missing(column, ~readable)
    distinct = pa.array(rating).dictionary_encode()
    steps, step = scale.rounded(np.nan_to_num(distinct.dictionary.to_numpy())), distinct.indices.to_numpy()
    faults["the rating is missing"] = withheld & rules.need_ratings
    faults["the rating is not a number"] = ~readable & ~withheld
    faults[UNRATED] = (rating == 0) & rules.zeros_unrated
    outside = f"the rating is outside the scale of {rules.scale[0]:g} to {rules.scale[1]:g} (see ratings.scale)"
    faults[outside] = readable & ~rules.admit(steps)[step]

    column = batch.cells.get("time", pa.nulls(size, pa.timestamp("us")))
    time, date_orders = cells.times(column, batch.clock, rules.day_first)
    faults["the time is not a date from 1700 to 2199"] = np.isnat(time) & ~_missing(column, np.isnat(time))

    good = ~np.logical_or.reduce(list(faults.values()))
    rows = {role: _typed_ids(found[role].filter(good), batch.typed, role in rules.text_ids) for role in found}
    rows |= {"rating": pa.array(rating[good], from_pandas=True), "time": pa.array(time[good], from_pandas=True)}
    histogram: Counter[float] = Counter()
    for value, count in zip(steps, np.bincount(step[good & readable], minlength=len(steps)), strict=True):
        histogram[float(value)] += int(count)
    return Parsed(rows, _rejects(batch, np.flatnonzero(~good), faults), +histogram, date_orders)


def _missing(column: pa.Array, unread: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which of the cells that could not be read have no value to read."""
    missing = unread.copy()
    missing[unread] = cells.is_missing(column.filter(unread))
    return missing


def _clean_ids(role: str, column: pa.Array, faults: dict[str, NDArray[np.bool_]]) -> pa.Array:
    if not pa.types.is_string(column.type) or pc.all(pc.ascii_is_decimal(column)).as_py():
        faults[f"the {role} is missing"] = np.asarray(column.is_null(nan_is_null=True))
        return column
    column = ids.respelled(column.fill_null(""))
    faults[f"the {role} is missing"] = np.asarray(pc.equal(column, ""))
    for reason, pattern in {
        f"the {role} has a byte that is not in the file's encoding": "\ufffd",
        f"the {role} was rounded by a spreadsheet": r"^[0-9][.,][0-9]+E\+[0-9][0-9]$",
    }.items():
        faults[reason] = np.asarray(pc.match_substring_regex(column, pattern))
    return column


def _typed_ids(column: pa.Array, typed: bool, as_text: bool) -> pa.Array:
    if not (pa.types.is_string(column.type) and (typed or as_text)):
        column = ids.narrowed(column)
    return column.cast(pa.string()) if as_text else column


def _rejects(batch: Batch, bad: NDArray[np.int64], faults: dict[str, NDArray[np.bool_]]) -> dict[str, list[Any]]:
    if not len(bad):
        return {"reason": []}
    rejects: dict[str, list[Any]] = batch.origin.take(bad).to_pydict()
    if batch.typed:
        text = [column.take(bad).cast(pa.string()).fill_null("") for column in batch.cells.values()]
        rejects["text"] = pc.binary_join_element_wise(*text, ",").to_pylist()
    reasons = list(faults)
    return rejects | {
        "reason": [reasons[first] for first in np.argmax([mask[bad] for mask in faults.values()], axis=0)]
    }
