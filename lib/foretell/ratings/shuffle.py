"""Shuffle the ratings once into blocks of users, and from there into blocks of items.

Each task leaves its rows in one scratch file, in the order of the blocks that they are for, and a block's task takes
its stretch of every such file. Spark's own shuffle would copy them through the JVM, which costs more than all the rest.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import feather
from pyspark import SparkContext

from foretell import storage, tables, tasks
from foretell.ratings import census, crew, drift, folds, ids, room, warmth
from foretell.ratings.blocks import Blocks, Moments, as_written
from foretell.ratings.census import Census
from foretell.ratings.factors import Side
from foretell.ratings.hashing import keys_of, mix
from foretell.ratings.model import Model
from foretell.ratings.rows import Fold, FoldedRows, counted_order, group, stable_order
from foretell.ratings.saved import Arrays, Saved
from foretell.ratings.settings import ModelName, RatingsSettings
from foretell.storage import Location

BLOCK_RATINGS = 8_000_000
_REUSES, _SMALL_BLOCK = 4, 1_250_000  # a core with several blocks uses the same memory for each
_ROW_COST = 8  # a row costs a half-step as much as this many ratings


class _Piles(NamedTuple):
    """Rows on their way to blocks."""

    given: Saved  # a file for each part of the ratings
    asked: Saved  # and of --test
    folded: Saved  # a file for each block of users


def build(
    context: SparkContext,
    ratings: Location,
    test: Location | None,
    folder: Location,
    settings: RatingsSettings,
    model: ModelName,
    timed: bool,
    earlier: Model | None = None,
) -> tuple[Blocks, list[Moments]]:
    """The blocks, and the moments of the ratings in each fold. No pair that the `earlier` model saw is held out."""
    sides = census.take(context, ratings)
    size = int(sides[0].counts.sum())
    cores = crew.cores(context, size)
    each_core = max(-(-size // (cores * BLOCK_RATINGS)), min(_REUSES, size // (cores * _SMALL_BLOCK)))
    count = settings.partitions or cores * each_core
    sparse = room.plan(context, sides, count, (settings.length(model), settings.choice_length(model)))
    edges = _lay_out(sides, census.take(context, test) if test else sides, folder, settings.seed, count)
    rated, id_types = tuple(len(own.ids) for own in sides), tuple(own.ids.type for own in sides)
    blocks = Blocks(folder, edges, rated, id_types, timed, sparse)
    holdout = 0 if test else settings.holdout
    cut = not test or settings.tunes(model)
    given, asked = tables.parts(ratings), tables.parts(test) if test else []
    piles = _Piles(Saved(folder / "given", len(given)), Saved(folder / "asked", len(asked)), blocks.new_saved())
    parts = [(number, part, own is asked) for own in (given, asked) for number, part in enumerate(own)]
    with tasks.watched(context, "numbering users and items"):
        tasks.each(context, partial(_scatter, blocks, piles, cut), tasks.per_core(context, parts, most=8))
    with tasks.watched(context, "grouping by user"):
        tasks.each(context, partial(_user_block, blocks, piles, cut, holdout, earlier), range(count))
    piles.given.delete()
    with tasks.watched(context, "grouping by item"):
        moments = tasks.each(context, partial(_item_block, blocks, piles.folded), range(count))
    piles.folded.delete()
    return blocks, [sum(fold, Moments()) for fold in zip(*moments, strict=True)]


def _lay_out(
    sides: Sequence[Census], asked: Sequence[Census], folder: Location, seed: int, count: int
) -> tuple[tuple[int, ...], ...]:
    """Write each side's index, and return the edges of blocks that are equal work."""
    edges = []
    for side, own, more in zip(Side, sides, asked, strict=True):
        everyone = ids.extended(own.ids, more.ids)
        index = pa.table({"id": everyone, "key": keys_of(everyone, seed)})
        with storage.writing(folder / f"{side.column}s.arrow") as file:
            feather.write_feather(index, file, "uncompressed", chunksize=len(index))
        work = np.cumsum(own.counts + _ROW_COST)
        edges.append((0, *np.searchsorted(work, work[-1] * np.arange(1, count) / count).tolist(), len(everyone)))
    return tuple(edges)


def _scatter(blocks: Blocks, piles: _Piles, timed: bool, parts: Iterable[tuple[int, Location, bool]]) -> None:
    known = [blocks.index(side)["id"].chunk(0) for side in Side]
    for number, part, asked in parts:
        table = tables.read([part], ["user", "item", "rating"] + ["time"] * (timed or asked))
        columns = {side.column: ids.positions(table[side.column].combine_chunks(), known[side]) for side in Side}
        if asked:
            columns |= {"answer": table["rating"].to_numpy(), "minute": drift.minutes(table["time"].to_numpy())}
        else:
            columns["rating"] = table["rating"].to_numpy().astype(np.float32)
            if timed:
                columns["time"] = table["time"].to_numpy().view(np.int64)  # no time is the earliest
        _deal(blocks, Side.USER, piles.asked if asked else piles.given, number, columns)


def _deal(blocks: Blocks, side: Side, pile: Saved, number: int, columns: Arrays) -> None:
    """Write the rows in the order of the blocks that they are for."""
    block = np.repeat(np.arange(len(blocks), dtype=np.int32), np.diff(blocks.edges[side])).take(columns[side.column])
    order, bounds = counted_order(block, len(blocks))
    pile.write(number, bounds=bounds, **{name: values.take(order) for name, values in columns.items()})


def _gather(pile: Saved, block: int, **types: type) -> Arrays:
    """A block's rows from every file of the pile, in the order of the files."""
    if not pile.blocks:
        return {name: np.empty(0, kind) for name, kind in types.items()}
    found = pile.join(lambda own: [own[name][own["bounds"][block] : own["bounds"][block + 1]] for name in types])
    return dict(zip(types, found, strict=True))


def _user_block(blocks: Blocks, piles: _Piles, cut: bool, holdout: float, earlier: Model | None, block: int) -> None:
    span, timing = blocks.span(Side.USER, block), {"time": np.int64} if cut else {}
    given = _gather(piles.given, block, user=np.int32, item=np.int32, rating=np.float32, **timing)
    asked = _gather(piles.asked, block, user=np.int32, item=np.int32, answer=np.float64, minute=np.int32)

    if (given["item"][1:] < given["item"][:-1]).any():
        order = stable_order(given["item"])
        given = {name: values.take(order) for name, values in given.items()}
    order = stable_order(given["user"])
    given = {name: values.take(order) for name, values in given.items()}
    user, item, rating = given["user"], given["item"], given["rating"]
    codes, fold = folds.code(user, item), np.zeros(len(user), np.int8)
    tested = folds.find(codes, asked["user"], asked["item"], rating)
    fold[tested.positions()[1]] = Fold.TEST
    minute = drift.minutes(given["time"].view("datetime64[us]")) if blocks.timed else None
    if cut:
        starts = np.flatnonzero(np.diff(codes, prepend=-1))  # of each pair's ratings
        user_key, item_key = (blocks.index(side)["key"].to_numpy() for side in Side)
        key = mix(mix(user_key[user[starts]]) ^ item_key[item[starts]])
        latest = np.maximum.reduceat(given["time"], starts)
        by_pair = folds.assign(user[starts] - span.start, latest, key, fold[starts] == Fold.TEST, holdout)
        fold = np.repeat(by_pair, np.diff(starts, append=len(codes)))

    if holdout and earlier:
        at = np.flatnonzero(fold == Fold.TEST)
        fold[at[np.isin(codes[at], warmth.seen(earlier, blocks, block))]] = Fold.VALIDATION
    if holdout:
        held = fold == Fold.TEST
        when = np.full(held.sum(), drift.NO_TIME, np.int32) if minute is None else minute[held]
        asked = {"user": user[held], "item": item[held], "rating": as_written(rating[held]), "minute": when}
    else:  # a pair that has no rating or no time, as in Netflix's probe, takes the input's
        answer = asked.pop("answer")
        asked["rating"] = np.where(np.isnan(answer), as_written(folds.means(tested)), answer)
        if minute is not None:
            lacking = (asked["minute"] == drift.NO_TIME) & (tested.counts > 0)
            asked["minute"][lacking] = minute[tested.starts[lacking]]
    blocks.saved("held").write(block, **asked)
    rows = group(span.stop - span.start, user - span.start, fold, item, rating, minute)
    _write(blocks, Side.USER, block, rows)
    columns: Arrays = {"user": user, "item": item, "rating": rating, "fold": fold}
    _deal(blocks, Side.ITEM, piles.folded, block, columns | ({} if minute is None else {"minute": minute}))


def _item_block(blocks: Blocks, pile: Saved, block: int) -> list[Moments]:
    span, timing = blocks.span(Side.ITEM, block), {"minute": np.int32} if blocks.timed else {}
    types = {"user": np.int32, "item": np.int32, "rating": np.float32, "fold": np.int8}
    user, item, rating, fold, *minute = _gather(pile, block, **types, **timing).values()
    rows = group(span.stop - span.start, item - span.start, fold, user, rating, *minute)
    _write(blocks, Side.ITEM, block, rows)
    return [Moments.of(rating[fold == each.value]) for each in Fold]


def _write(blocks: Blocks, side: Side, block: int, rows: FoldedRows) -> None:
    blocks.saved(side.column).write(block, **rows._asdict())
    if blocks.sparse[side]:
        needed, place = np.unique(rows.other, return_inverse=True)
        blocks.saved(f"{side.column}-needs").write(block, rows=needed, place=place.astype(np.int32))
