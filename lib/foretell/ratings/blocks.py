"""Shuffle the ratings once into blocks of users, and from there into blocks of items.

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
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import feather
from pyspark import SparkContext

from foretell import tables, tasks
from foretell.errors import UsageError
from foretell.ratings import census, crew, drift, folds, ids
from foretell.ratings.census import Census
from foretell.ratings.factors import Side
from foretell.ratings.hashing import keys_of, mix
from foretell.ratings.rows import Fold, FoldedRows, group, stable_order
from foretell.ratings.saved import Saved
from foretell.ratings.settings import ModelName, RatingsSettings

MOST_IDS = 50_000_000  # of one side
MOST_NUMBERS = 2_000_000_000  # in one side's vectors, which are one Arrow list
_BLOCK_RATINGS = 5_000_000
_ROW_COST = 8  # a row costs a half-step as much as this many ratings

_Columns = dict[str, NDArray[Any]]
_Piece = tuple[int, tuple[int, _Columns]]  # the block that it is for, where it came from, and its columns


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
    folder: Path
    edges: tuple[tuple[int, ...], ...]  # for each side, where each block starts, and the end
    rated: tuple[int, ...]  # for each side, how many ids the ratings have; those of --test alone come after them
    id_types: tuple[pa.DataType, ...]  # the ratings' own, which --test can widen to text
    timed: bool  # they keep each rating's minute

    def __len__(self) -> int:
        return len(self.edges[0]) - 1

    def span(self, side: Side, block: int | None) -> slice:
        """One block's numbers, or all of the side's."""
        return slice(0, self.edges[side][-1]) if block is None else slice(*self.edges[side][block : block + 2])

    def index(self, side: Side) -> pa.Table:
        """Each number's id and hashed key."""
        return feather.read_table(self.folder / f"{side.column}s.arrow", memory_map=True).combine_chunks()

    def keys(self, side: Side, block: int | None) -> NDArray[np.uint64]:
        return np.array(self.index(side)["key"].to_numpy()[self.span(side, block)])

    def own_ids(self, side: Side, block: int) -> pa.Array:
        """The block's ids that the ratings have."""
        return self.index(side)["id"].chunk(0)[: self.rated[side]][self.span(side, block)].cast(self.id_types[side])

    def rows(self, side: Side, block: int) -> FoldedRows:
        return FoldedRows(**self.saved(side.column).map(block))

    def held_out(self, block: int) -> _Columns:
        """The pairs of one user block whose predictions are scored."""
        return self.saved("held").map(block)

    def all_periods(self, side: Side, saved: Saved) -> drift.Codes:
        """A side's `periods`, which each block codes by its own rows, by the side's."""
        starts = self.edges[side][:-1]
        return np.concatenate([saved.map(block)["periods"] + (start << 32) for block, start in enumerate(starts)])

    def saved(self, name: str) -> Saved:
        return Saved(self.folder / name, len(self))

    def new_saved(self) -> Saved:
        return self.saved(secrets.token_hex(8))


def build(
    context: SparkContext,
    ratings: Path,
    test: Path | None,
    folder: Path,
    settings: RatingsSettings,
    model: ModelName,
    timed: bool,
) -> tuple[Blocks, list[Moments]]:
    """The blocks, and the moments of the ratings in each fold."""
    sides = census.take(context, ratings)
    _require_room(sides, max(settings.length, settings.choice_length(model)))
    cores = crew.cores(context, int(sides[0].counts.sum()))
    blocks = _lay_out(sides, census.take(context, test) if test else sides, folder, settings, cores, timed)
    holdout = 0 if test else settings.holdout
    cut = not test or settings.tunes(model)
    parts = [(part, False) for part in tables.parts(ratings)] + [(part, True) for part in tables.parts(test or folder)]
    hands = tasks.per_core(context, list(enumerate(parts)), most=4)
    shuffled = (
        context.parallelize(hands, len(hands))
        .flatMap(lambda hand: _scatter(blocks, hand, cut))
        .partitionBy(len(blocks), int)
        .mapPartitionsWithIndex(lambda block, pieces: _user_block(blocks, block, pieces, cut, holdout))
        .partitionBy(len(blocks), int)
        .mapPartitionsWithIndex(lambda block, pieces: _item_block(blocks, block, pieces))
    )
    with tasks.watched(context, "grouping by user and by item"):
        moments = shuffled.collect()
    return blocks, [sum(fold, Moments()) for fold in zip(*moments, strict=True)]


def _require_room(sides: Sequence[Census], rank: int) -> None:
    for side, own in zip(Side, sides, strict=True):
        rows = len(own.ids)
        if rows > MOST_IDS:
            raise UsageError(f"The ratings have {rows:,} {side.column}s. The limit is {MOST_IDS:,}.")
        if rows * rank > MOST_NUMBERS:
            raise UsageError(
                f"The vectors of {rows:,} {side.column}s would take {4e-9 * rows * rank:.1f} GB in every worker. "
                f"The limit is {4e-9 * MOST_NUMBERS:g} GB.\n"
                f"Set ratings.rank and ratings.choice_rank to {MOST_NUMBERS // rows} or less."
            )


def _lay_out(
    sides: Sequence[Census], asked: Sequence[Census], folder: Path, settings: RatingsSettings, cores: int, timed: bool
) -> Blocks:
    count = settings.partitions or cores * -(-int(sides[0].counts.sum()) // (cores * _BLOCK_RATINGS))
    edges = []
    for side, own, more in zip(Side, sides, asked, strict=True):
        everyone = ids.extended(own.ids, more.ids)
        index = pa.table({"id": everyone, "key": keys_of(everyone, settings.seed)})
        feather.write_feather(index, folder / f"{side.column}s.arrow", "uncompressed", chunksize=len(index))
        work = np.cumsum(own.counts + _ROW_COST)
        edges.append((0, *np.searchsorted(work, work[-1] * np.arange(1, count) / count).tolist(), len(everyone)))
    rated, id_types = tuple(len(own.ids) for own in sides), tuple(own.ids.type for own in sides)
    return Blocks(folder, tuple(edges), rated, id_types, timed)


def _scatter(blocks: Blocks, parts: Iterable[tuple[int, tuple[Path, bool]]], timed: bool) -> Iterator[_Piece]:
    tasks.settle_worker()
    known = [blocks.index(side)["id"].chunk(0) for side in Side]
    for number, (part, asked) in parts:
        table = tables.read([part], ["user", "item", "rating"] + ["time"] * (timed or asked))
        columns = {side.column: ids.positions(table[side.column].combine_chunks(), known[side]) for side in Side}
        if asked:
            columns |= {"answer": table["rating"].to_numpy(), "minute": drift.minutes(table["time"].to_numpy())}
        else:
            columns["rating"] = table["rating"].to_numpy().astype(np.float32)
            if timed:
                columns["time"] = table["time"].to_numpy().view(np.int64)  # no time is the earliest
        yield from _deal(blocks, Side.USER, number, columns)


def _deal(blocks: Blocks, side: Side, origin: int, columns: _Columns) -> Iterator[_Piece]:
    block = np.repeat(np.arange(len(blocks), dtype=np.int32), np.diff(blocks.edges[side]))[columns[side.column]]
    order = stable_order(block)
    for number, rows in enumerate(np.split(order, np.bincount(block, minlength=len(blocks)).cumsum()[:-1])):
        if len(rows):
            yield number, (origin, {name: values[rows] for name, values in columns.items()})


def _gather(pieces: Sequence[_Piece], **types: type) -> _Columns:
    """The pieces that have these columns, joined in the order of their origins, whatever order they arrived in."""
    having = [
        columns for _, (_, columns) in sorted(pieces, key=lambda piece: piece[1][0]) if types.keys() <= {*columns}
    ]
    return {name: np.concatenate([np.empty(0, kind), *(each[name] for each in having)]) for name, kind in types.items()}


def _user_block(blocks: Blocks, block: int, arriving: Iterable[_Piece], cut: bool, holdout: float) -> Iterator[_Piece]:
    tasks.settle_worker()
    pieces, span = list(arriving), blocks.span(Side.USER, block)
    given = _gather(pieces, user=np.int32, item=np.int32, rating=np.float32, **({"time": np.int64} if cut else {}))
    asked = _gather(pieces, user=np.int32, item=np.int32, answer=np.float64, minute=np.int32)
    del pieces

    order = stable_order(given["item"])
    order = order[stable_order(given["user"][order])]
    user, item, rating = (given[name][order] for name in ("user", "item", "rating"))
    pairs = folds.Pairs.of(user, item)
    place = pairs.find(asked["user"], asked["item"])
    is_test = np.bincount(place[place >= 0], minlength=len(pairs.codes)) > 0
    minute = drift.minutes(given["time"][order].view("datetime64[us]")) if blocks.timed else None
    if cut:
        user_key, item_key = (blocks.index(side)["key"].to_numpy() for side in Side)
        key = mix(mix(user_key[user[pairs.starts]]) ^ item_key[item[pairs.starts]])
        latest = np.maximum.reduceat(given["time"][order], pairs.starts)
        fold = pairs.to_ratings(folds.assign(user[pairs.starts] - span.start, latest, key, is_test, holdout))
    else:
        fold = pairs.to_ratings(is_test * np.int8(Fold.TEST))

    if holdout:
        held = fold == Fold.TEST
        when = np.full(held.sum(), drift.NO_TIME, np.int32) if minute is None else minute[held]
        asked = {"user": user[held], "item": item[held], "rating": as_written(rating[held]), "minute": when}
    else:  # a pair that has no rating or no time, as in Netflix's probe, takes the input's
        answer = asked.pop("answer")
        asked["rating"] = np.where(np.isnan(answer), as_written(pairs.means(rating, place)), answer)
        if minute is not None:
            lacking = (asked["minute"] == drift.NO_TIME) & (place >= 0)
            asked["minute"][lacking] = minute[pairs.starts[place[lacking]]]
    blocks.saved("held").write(block, **asked)
    rows = group(span.stop - span.start, user - span.start, fold, item, rating, minute)
    blocks.saved("user").write(block, **rows._asdict())
    columns: _Columns = {"user": user, "item": item, "rating": rating, "fold": fold}
    yield from _deal(blocks, Side.ITEM, block, columns | ({} if minute is None else {"minute": minute}))


def _item_block(blocks: Blocks, block: int, pieces: Iterable[_Piece]) -> Iterator[list[Moments]]:
    tasks.settle_worker()
    span = blocks.span(Side.ITEM, block)
    types = {"user": np.int32, "item": np.int32, "rating": np.float32, "fold": np.int8}
    user, item, rating, fold, *minute = _gather(
        [*pieces], **types, **{"minute": np.int32} if blocks.timed else {}
    ).values()
    rows = group(span.stop - span.start, item - span.start, fold, user, rating, *minute)
    blocks.saved("item").write(block, **rows._asdict())
    yield [Moments.of(rating[fold == each]) for each in Fold]


def as_written(ratings: NDArray[np.float32]) -> NDArray[np.float64]:
    """3.7 again, not the 3.700000047 that float32 holds."""
    return np.asarray(pa.array(ratings).cast(pa.string()).cast(pa.float64()))
