"""The stored model: model.json and a table of factors for each side."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel

from foretell import tables
from foretell.ratings import factors
from foretell.ratings.factors import Side
from foretell.ratings.half_step import Penalty
from foretell.ratings.simd import Matrix

FILE = "model.json"


class Terms(BaseModel, frozen=True):
    """All of the model that is not a row of a table."""

    mean: float
    rank: int
    scale: tuple[float, float]
    penalty: Penalty

    def clip(self, predictions: NDArray[np.floating]) -> NDArray[np.float64]:
        return np.clip(predictions.astype(np.float64), *self.scale)


@dataclass(frozen=True)
class Factors:
    side: Side
    ids: pa.Array
    counts: NDArray[np.int64]
    matrix: Matrix

    def with_blank(self) -> "Factors":
        """With one more row, which has learned nothing, where an unknown id's position of -1 points."""
        blank = factors.blank(self.side, 1, self.matrix.shape[1] - factors.VECTOR)
        return Factors(self.side, self.ids, np.append(self.counts, 0), np.concatenate([self.matrix, blank]))

    def columns(self, rank: int) -> dict[str, Any]:
        vectors = factors.vectors(self.matrix, rank)
        return {
            self.side.column: self.ids,
            "count": self.counts,
            "bias": self.matrix[:, self.side],
            "vector": pa.ListArray.from_arrays(np.arange(len(vectors) + 1) * rank, vectors.ravel()),
            "norm": np.linalg.norm(vectors, axis=1),
        }

    @classmethod
    def from_columns(cls, side: Side, columns: Mapping[str, pa.Array], rank: int) -> "Factors":
        found = columns[side.column]
        matrix = factors.blank(side, len(found), rank)
        matrix[:, side] = np.asarray(columns["bias"])
        factors.vectors(matrix, rank)[:] = np.asarray(columns["vector"].flatten()).reshape(len(found), rank)
        return cls(side, found, np.asarray(columns["count"]), matrix)


@dataclass(frozen=True)
class Model:
    folder: Path
    terms: Terms

    @classmethod
    def open(cls, folder: Path) -> "Model":
        return cls(folder, Terms.model_validate_json((folder / FILE).read_bytes()))

    def table(self, side: Side) -> Path:
        return self.folder / f"{side.column}_factors"

    def ids(self, side: Side) -> pa.Array:
        return tables.read(self.table(side), [side.column])[0].combine_chunks()

    def load(self, side: Side) -> Factors:
        table = tables.read(self.table(side), [side.column, "count", "bias", "vector"])
        return Factors.from_columns(side, {name: table[name].chunk(0) for name in table.column_names}, self.terms.rank)
