"""The stored model: model.json and a table of factors for each side."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foretell import tables
from foretell.ratings import drift, factors, ids
from foretell.ratings.drift import Paths
from foretell.ratings.factors import Side
from foretell.ratings.terms import Factors, Terms
from foretell.simd import aligned_zeros
from foretell.storage import Location

FILE = "model.json"
_COLUMNS = ("count", "bias", "vector", "choice", "noise", "minutes", "drift")


def to_columns(own: Factors, terms: Terms, rows: int) -> dict[str, Any]:
    """The first `rows`, but for their ids."""
    vectors, choice = factors.vectors(own.matrix[:rows], terms.rank), own.choice[:rows, : terms.choice_rank]
    bounds, components = own.paths.bounds(rows), own.paths.levels.shape[1]
    return {
        "count": own.counts[:rows],
        "bias": own.matrix[:rows, own.side],
        "vector": _as_lists(vectors),
        "choice": _as_lists(choice),
        "noise": own.noise[:rows],
        "minutes": pa.ListArray.from_arrays(bounds, (own.paths.periods & 0xFFFFFFFF) + drift.NO_TIME),
        "drift": pa.ListArray.from_arrays(bounds * components, own.paths.levels.ravel()),
        "norm": np.hypot(np.linalg.norm(vectors, axis=1), np.linalg.norm(choice, axis=1)),
    }


def from_columns(side: Side, columns: Mapping[str, pa.Array], terms: Terms) -> Factors:
    found = columns[side.column]
    matrix, choice = factors.blank(side, len(found), terms.rank), aligned_zeros(len(found), terms.choice_rank)
    matrix[:, side] = np.asarray(columns["bias"])
    for name, target in (("vector", factors.vectors(matrix, terms.rank)), ("choice", choice[:, : terms.choice_rank])):
        target[:] = np.asarray(columns[name].flatten()).reshape(target.shape)
    row = np.repeat(np.arange(len(found)), columns["minutes"].value_lengths())
    levels = np.asarray(columns["drift"].flatten()).reshape(-1, len(drift.MEMORIES[side]))
    paths = Paths(drift.codes(side, row, np.asarray(columns["minutes"].flatten())), levels)
    return Factors(side, found, np.asarray(columns["count"]), matrix, choice, np.array(columns["noise"]), paths)


def _as_lists(matrix: NDArray[np.float32]) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(len(matrix) + 1) * matrix.shape[1], matrix.ravel())


@dataclass(frozen=True)
class Model:
    folder: Location
    terms: Terms

    @classmethod
    def open(cls, folder: Location) -> "Model":
        return cls(folder, Terms.model_validate_json((folder / FILE).read_bytes()))

    def table(self, side: Side) -> Location:
        return self.folder / f"{side.column}_factors"

    def ids(self, side: Side) -> pa.Array:
        return tables.read(self.table(side), [side.column])[0].combine_chunks()

    def load(self, side: Side, wanted: pa.Array | None = None) -> Factors:
        """All rows, or those whose ids are `wanted`."""
        pieces: list[pa.Table] = []
        for part in tables.parts(self.table(side)):
            if wanted is None:
                pieces.append(tables.read([part], [side.column, *_COLUMNS]))
                continue
            kept = ids.positions(tables.read([part], [side.column])[0].combine_chunks(), wanted) >= 0
            if kept.any() or not pieces:
                pieces.append(tables.read([part], [side.column, *_COLUMNS]).filter(kept))
        table = pa.concat_tables(pieces)
        return from_columns(side, {name: table[name].combine_chunks() for name in table.column_names}, self.terms)
