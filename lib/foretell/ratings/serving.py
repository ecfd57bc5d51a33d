"""Apply a stored model on the executors: lists for its users, predictions for pairs, neighbours for items."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import SparkContext

from foretell import cells, tables, tasks
from foretell.errors import UsageError
from foretell.ratings import drift, ids, terms
from foretell.ratings.catalogue import Catalogue
from foretell.ratings.factors import Side
from foretell.ratings.model import Model, from_columns
from foretell.ratings.recommender import People, Recommender
from foretell.ratings.rows import Rows
from foretell.ratings.settings import RatingsSettings
from foretell.storage import Location
from foretell.tables import Table

_ROWS_IN_A_PART = 1_000_000
_PARTS_AT_ONCE = 2  # of pairs, for one loading of the model


@dataclass(frozen=True)
class Stored:
    """A model and the items table that names its items. It is small, and each task opens it for itself."""

    model: Model
    items: Location
    allowed: NDArray[np.bool_] | None = None  # of the model's items

    def open(self) -> tuple[Recommender, Catalogue]:
        items = self.model.load(Side.ITEM)
        catalogue = Catalogue(tables.read(self.items), items.ids)
        offered = (items.counts > 0) & (True if self.allowed is None else self.allowed)
        return Recommender(self.model.terms, items, catalogue.titles, offered), catalogue

    def people(self, rows: pa.RecordBatch) -> People:
        """From rows of the model's table of users."""
        users = from_columns(Side.USER, rows, self.model.terms)
        bounds = np.r_[0, np.cumsum(rows["rated"].value_lengths(), dtype=np.int64)]
        rated = Rows(bounds[:-1], bounds[1:], np.array(rows["rated"].flatten()), np.array(rows["ratings"].flatten()))
        return People(users, rated, rated._replace(ends=rated.starts + users.counts))


def recommend(
    context: SparkContext,
    stored: Stored,
    wanted: pa.Array | None,
    settings: RatingsSettings,
    reasons: int,
    table: Table,
) -> int:
    def write(part: Location) -> int:
        recommender, rows = stored.open()[0], 0
        for number, batch in enumerate(tables.batches(part, _ROWS_IN_A_PART // settings.top)):
            if wanted is not None:
                batch = batch.filter(ids.positions(batch["user"], wanted) >= 0)
            if len(batch):
                columns = recommender.recommend(stored.people(batch), settings.top, settings.alignment, reasons)
                columns["user"] = columns["user"].cast((batch["user"] if wanted is None else wanted).type)
                rows += table.write(f"{part.stem.removeprefix('part-')}-{number:04}", columns)
        return rows

    with tasks.watched(context, "ranking"):
        return sum(tasks.each(context, write, tables.parts(stored.model.table(Side.USER))))


def similar(context: SparkContext, stored: Stored, chosen: NDArray[np.int64], top: int, table: Table) -> int:
    pieces = np.array_split(chosen, max(context.defaultParallelism, len(chosen) * top // _ROWS_IN_A_PART))
    with tasks.watched(context, "ranking"):
        rows = tasks.each(
            context,
            lambda task: table.write(f"{task[0]:05}", stored.open()[0].similar(task[1], top)),
            [*enumerate(pieces)],
        )
    return sum(rows)


def predict(context: SparkContext, model: Model, pairs: Location, table: Table) -> tuple[int, int]:
    """Predictions in the order of the pairs. Returns how many there are, and how many had both ids known."""
    parts = tables.parts(pairs)
    size = min(_PARTS_AT_ONCE, -(-len(parts) // context.defaultParallelism))
    with tasks.watched(context, "predicting"):
        runs = [parts[start : start + size] for start in range(0, len(parts), size)]
        counts = tasks.each(context, partial(_predict, model, table), runs)
    return sum(rows for rows, _ in counts), sum(known for _, known in counts)


def _predict(model: Model, table: Table, parts: Sequence[Location]) -> tuple[int, int]:
    pairs = tables.read(parts)
    columns = predict_pairs(model, pairs) | {name: pairs[name] for name in ("user", "item", "rating")}
    rows = table.write(parts[0].stem.removeprefix("part-"), columns | {"baseline": pa.nulls(len(pairs))})
    return rows, int(columns["known"].sum())


def predict_pairs(model: Model, pairs: pa.Table) -> dict[str, Any]:
    """Columns of `predictions` for a table of `user`, `item` and perhaps `time`."""
    user, item = (ids.as_stored(pairs[side.column].combine_chunks()) for side in Side)
    users, items = model.load(Side.USER, user.unique()).with_blank(), model.load(Side.ITEM).with_blank()
    time = pairs["time"].combine_chunks() if "time" in pairs.column_names else pa.nulls(len(pairs), pa.date32())
    moments, orders = cells.times(time, cells.find_clock(time.drop_null()[:100].to_pylist()), day_first=False)
    if orders:
        raise UsageError("The `time` column has dates like 3/4/2005 as text. Convert it, as with `to_timestamp`.")
    minute = drift.minutes(moments)
    return terms.predict(
        model.terms, users, ids.positions(user, users.ids), items, ids.positions(item, items.ids), minute
    )
