"""The ratings twice over: in blocks of users, and in blocks of items.

Users and items are numbered in the order of their ids, and a block is a range of those numbers:

                  items 0-1   items 2-3
    users 0-1      5   .       3   4       user block 0: the top two rows
                   .   2       .   1
    users 2-3      4   4       .   .       user block 1: the bottom two
                   .   3       5   .
                 item block 0  item block 1

A user block has all of its users' ratings, so that is where the folds are cut. Blocks are files in the
step's scratch folder, which tasks map into memory. Any task can run anywhere, and a lost executor loses nothing.
"""

import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import feather

from foretell import storage
from foretell.ratings import drift
from foretell.ratings.factors import Side
from foretell.ratings.rows import Fold, FoldedRows, Rows
from foretell.ratings.saved import Arrays, Needed, Saved
from foretell.storage import Location

Fixed = TypeVar("Fixed")


@dataclass(frozen=True)
class Moments:
    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    low: float = np.inf
    high: float = -np.inf

    @classmethod
    def of(cls, ratings: NDArray[np.float32]) -> "Moments":
        wide = ratings.astype(np.float64)
        ends = float(wide.min(initial=np.inf)), float(wide.max(initial=-np.inf))
        return cls(len(wide), float(wide.sum()), float(wide @ wide), *ends)

    def __add__(self, other: "Moments") -> "Moments":
        sums = self.count + other.count, self.total + other.total, self.squares + other.squares
        return Moments(*sums, min(self.low, other.low), max(self.high, other.high))

    @property
    def mean(self) -> float:
        return self.total / self.count

    @property
    def spread(self) -> float:
        return float(np.sqrt(max(self.squares / self.count - self.mean**2, 0)))


@dataclass(frozen=True)
class Blocks:
    folder: Location
    edges: tuple[tuple[int, ...], ...]  # for each side, where each block starts, and the end
    rated: tuple[int, ...]  # for each side, how many ids the ratings have; those of --test alone come after them
    id_types: tuple[pa.DataType, ...]  # the ratings' own, which --test can widen to text
    timed: bool  # they keep each rating's minute
    sparse: tuple[bool, ...]  # for each side, whether its blocks take only the rows of the other that they need
    nearby: Path | None = None  # where new files go, while one task both writes and reads them

    def __len__(self) -> int:
        return len(self.edges[0]) - 1

    def span(self, side: Side, block: int | None) -> slice:
        """One block's numbers, or all of the side's."""
        return slice(0, self.edges[side][-1]) if block is None else slice(*self.edges[side][block : block + 2])

    def index(self, side: Side) -> pa.Table:
        """Each number's id and hashed key."""
        return feather.read_table(
            storage.local(self.folder / f"{side.column}s.arrow"), memory_map=True
        ).combine_chunks()

    def keys(self, side: Side, block: int | None) -> NDArray[np.uint64]:
        return np.array(self.index(side)["key"].to_numpy()[self.span(side, block)])

    def own_ids(self, side: Side, block: int) -> pa.Array:
        """The block's ids that the ratings have."""
        return self.index(side)["id"].chunk(0)[: self.rated[side]][self.span(side, block)].cast(self.id_types[side])

    def rows(self, side: Side, block: int) -> FoldedRows:
        return FoldedRows(**self.saved(side.column).map(block))

    def facing(
        self, side: Side, hand: Sequence[int], last: Fold, fetch: Callable[[Needed], Fixed]
    ) -> Iterator[tuple[int, Rows, Fixed]]:
        """Each block, its ratings up to a fold, and what `fetch` makes of the other side's rows that those name."""
        whole = None if self.sparse[side] else fetch(None)
        for block in hand:
            rows = self.rows(side, block).folds(Fold.FITTED, last)
            if whole is None:
                needs = self.saved(f"{side.column}-needs").map(block)
                yield block, rows._replace(other=needs["place"]), fetch(needs["rows"])
            else:
                yield block, rows, whole

    def held_out(self, block: int) -> Arrays:
        """The pairs of one user block whose predictions are scored."""
        return self.saved("held").map(block)

    def periods(self, side: Side, saved: Saved) -> Iterator[drift.Codes]:
        """Each block's `periods`, which it codes by its own rows, by the side's."""
        return (saved.map(block)["periods"] + (start << 32) for block, start in enumerate(self.edges[side][:-1]))

    def saved(self, name: str) -> Saved:
        return Saved(self.folder / name, len(self))

    def new_saved(self) -> Saved:
        return Saved((self.nearby or self.folder) / secrets.token_hex(8), len(self))


def as_written(ratings: NDArray[np.float32]) -> NDArray[np.float64]:
    """3.7 again, not the 3.700000047 that float32 holds."""
    return np.asarray(pa.array(ratings).cast(pa.string()).cast(pa.float64()))
