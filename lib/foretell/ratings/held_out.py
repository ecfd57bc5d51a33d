"""Try a fitted model on the fold after its last: the validation rows, or the pairs that are scored."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foretell.ratings import drift, ranking, terms
from foretell.ratings.crew import Crew
from foretell.ratings.factors import Side
from foretell.ratings.fitted import Fitted
from foretell.ratings.posterior import COVERAGE, HALF_WIDTH
from foretell.ratings.recommender import People, Recommender
from foretell.ratings.relevance import LENGTH, Relevance
from foretell.ratings.rows import Fold
from foretell.tables import Table

MOST_USERS = 10_000  # about so many, by a hash, stand for all where lists are judged or a setting is chosen

_Pairs = dict[str, NDArray[Any]]


def stride(fitted: Fitted) -> int:
    """One user in so many is judged."""
    return -(-fitted.blocks.rated[Side.USER] // MOST_USERS)


def predict(crew: Crew, fitted: Fitted, baseline: Fitted | None, table: Table) -> int:
    return sum(crew.each(partial(_predict, fitted, baseline, table)))


def rmse(crew: Crew, fitted: Fitted) -> float:
    errors = np.concatenate(crew.each(partial(_errors, fitted)), axis=1)[0]
    return float(np.sqrt(np.mean(errors**2)))


def stretch(crew: Crew, fitted: Fitted) -> float:
    """The factor on the deviations with which the intervals would have covered as they should."""
    errors, deviations = np.concatenate(crew.each(partial(_errors, fitted)), axis=1)
    return float(np.quantile(np.abs(errors) / deviations, COVERAGE) / HALF_WIDTH)


def relevance(crew: Crew, fitted: Fitted, likings: Sequence[float], baseline: bool = False) -> list[Relevance]:
    """Of its lists with each power of liking, and then, as a `baseline`, of the most liked items."""
    most_liked = np.sum(crew.each(partial(_count_likes, fitted)), axis=0) if baseline else None
    found = crew.each(partial(_relevance, fitted, likings, most_liked))
    return [sum(each, Relevance()) for each in zip(*found, strict=True)]


def _pairs(fitted: Fitted, block: int) -> _Pairs:
    """Users count from the block's first."""
    if fitted.last is Fold.VALIDATION:
        pairs = fitted.blocks.held_out(block)
        return pairs | {"user": pairs["user"] - fitted.blocks.span(Side.USER, block).start}
    rows = fitted.blocks.rows(Side.USER, block)
    user, at = rows.folds(Fold.VALIDATION, Fold.VALIDATION).positions()
    minute = rows.minute[at] if fitted.blocks.timed else np.full(len(at), drift.NO_TIME, np.int32)
    return {"user": user, "item": rows.other[at], "rating": rows.rating[at], "minute": minute}


def _sample(fitted: Fitted, block: int, least: float = -np.inf) -> _Pairs:
    """The judged users' pairs with a rating of at least that."""
    pairs = _pairs(fitted, block)
    judged = fitted.blocks.keys(Side.USER, block) % np.uint64(stride(fitted)) == 0
    kept = judged[pairs["user"]] & (pairs["rating"] >= least)
    return {name: values[kept] for name, values in pairs.items()}


def _columns(fitted: Fitted, items: terms.Factors, block: int, pairs: _Pairs) -> dict[str, Any]:
    users = fitted.factors(Side.USER, block)
    found = terms.predict(fitted.terms, users, pairs["user"], items, pairs["item"], pairs["minute"])
    return found | {"user": users.ids.take(pairs["user"]), "item": items.ids.take(pairs["item"])}


def _predict(fitted: Fitted, baseline: Fitted | None, table: Table, hand: list[int]) -> int:
    items, rows = fitted.factors(Side.ITEM), 0
    baseline_items = baseline.factors(Side.ITEM) if baseline else None
    for block in hand:
        pairs = _pairs(fitted, block)
        columns = _columns(fitted, items, block, pairs) | {"baseline": pa.nulls(len(pairs["user"]))}
        if baseline and baseline_items:
            columns["baseline"] = _columns(baseline, baseline_items, block, pairs)["prediction"]
        rows += table.write(f"{block:05}", columns | {"rating": pa.array(pairs["rating"], from_pandas=True)})
    return rows


def _errors(fitted: Fitted, hand: list[int]) -> NDArray[np.float64]:
    """[error or deviation, pair]"""
    items, found = fitted.factors(Side.ITEM), []
    for block in hand:
        pairs = _sample(fitted, block)
        columns = _columns(fitted, items, block, pairs)
        found.append(np.array([pairs["rating"] - columns["prediction"], np.asarray(columns["deviation"])], float))
    return np.concatenate(found, axis=1)


def _count_likes(fitted: Fitted, hand: list[int]) -> NDArray[np.int64]:
    likes = np.zeros(fitted.blocks.edges[Side.ITEM][-1], np.int64)
    for block in hand:
        rows = fitted.rows(Side.ITEM, block)
        likes[fitted.blocks.span(Side.ITEM, block)] = rows.tally(rows.rating >= fitted.terms.liked)
    return likes


def _relevance(
    fitted: Fitted, likings: Sequence[float], most_liked: NDArray[np.int64] | None, hand: list[int]
) -> list[Relevance]:
    items = fitted.factors(Side.ITEM)
    recommender = Recommender(fitted.terms, items, pa.nulls(len(items.ids)), items.counts > 0)
    totals = [Relevance()] * (len(likings) + (most_liked is not None))
    for block in hand:
        liked = _sample(fitted, block, fitted.terms.liked)
        users, person = np.unique(liked["user"], return_inverse=True)
        rows = fitted.rows(Side.USER, block).of(users)
        people = People(fitted.factors(Side.USER, block).some(users), rows, rows)
        lists = [
            replace(recommender, terms=fitted.terms.model_copy(update={"liking": liking})).lists(people, LENGTH, None)
            for liking in likings
        ]
        if most_liked is not None:
            lists.append(ranking.shared(most_liked, recommender.offered, rows, LENGTH))
        totals = [total + Relevance.of(each, person, liked["item"]) for total, each in zip(totals, lists, strict=True)]
    return totals
