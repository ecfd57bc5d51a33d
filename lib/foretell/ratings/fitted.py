"""A fitted model while it is still in the scratch folder, and how it is written out."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from foretell import storage, tasks
from foretell.ratings import factors, model
from foretell.ratings.blocks import Blocks
from foretell.ratings.drift import Paths
from foretell.ratings.factors import Side
from foretell.ratings.rows import Fold, Rows
from foretell.ratings.saved import Saved
from foretell.ratings.terms import Factors, Terms
from foretell.run import Draft
from foretell.tables import Table


@dataclass(frozen=True)
class Fitted:
    blocks: Blocks
    last: Fold  # it was fitted on the folds up to this one
    terms: Terms
    rating: tuple[Saved | None, ...] = (None, None)  # for each side
    choice: tuple[Saved | None, ...] = (None, None)

    def rows(self, side: Side, block: int) -> Rows:
        return self.blocks.rows(side, block).folds(Fold.FITTED, self.last)

    def factors(self, side: Side, block: int | None = None) -> Factors:
        """One block's, or the whole side's."""
        numbers = range(len(self.blocks)) if block is None else [block]
        counts = np.concatenate([self.rows(side, each).counts for each in numbers])
        rating, chosen = self.rating[side], self.choice[side]
        matrix = rating.read("matrix", block=block)[0] if rating else factors.blank(side, len(counts), 0)
        choice = chosen.read("matrix", block=block)[0] if chosen else np.empty((len(counts), 0), np.float32)
        noise, paths = np.ones(len(counts), np.float32), Paths.none(side)
        if rating and self.terms.posterior:
            noise, periods, levels = rating.read("noise", *Paths._fields, block=block)
            paths = Paths(np.concatenate([*self.blocks.periods(side, rating)]) if block is None else periods, levels)
        ids = self.blocks.index(side)["id"].chunk(0)[self.blocks.span(side, block)]
        return Factors(side, ids, counts, matrix, choice, noise, paths)

    def delete(self) -> None:
        for saved in filter(None, self.rating + self.choice):
            saved.delete()

    def publish(self, draft: Draft) -> None:
        context = draft.spark.sparkContext
        for side in Side:
            table = draft.table(f"{side.column}_factors")
            with tasks.watched(context, "writing the model"):
                rows = tasks.each(context, partial(self._write, side, table), range(len(self.blocks)))
            draft.accept(table, sum(rows))
        storage.write(draft.folder / model.FILE, self.terms.model_dump_json())
        draft.outputs["model"] = model.FILE

    def _write(self, side: Side, table: Table, block: int) -> int:
        own = self.blocks.own_ids(side, block)
        columns = model.to_columns(self.factors(side, block), self.terms, len(own)) | {side.column: own}
        if side is Side.USER:
            rows = self.blocks.rows(side, block)
            bounds = rows.bounds[:: len(Fold)][: len(own) + 1]
            columns["rated"] = pa.ListArray.from_arrays(bounds, rows.other)
            columns["ratings"] = pa.ListArray.from_arrays(bounds * bool(self.terms.choices), rows.rating)
        return table.write(f"{block:05}", columns)
