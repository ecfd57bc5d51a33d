"""A fitted model's answers, as columns: lists for people, neighbours for items, and rows for new people."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foretell.ratings import factors, ranking
from foretell.ratings.factors import Side
from foretell.ratings.half_step import half_step
from foretell.ratings.model import Factors, Terms
from foretell.ratings.ranking import Excluded, Lists
from foretell.ratings.rows import Fold, group
from foretell.ratings.simd import Matrix

_HALF_TRUSTED = 10  # ratings


@dataclass(frozen=True)
class People:
    ids: pa.Array
    matrix: Matrix
    rated: Excluded


@dataclass(frozen=True)
class Recommender:
    terms: Terms
    items: Factors
    titles: pa.Array  # in the order of the items

    def lists(self, people: People, top: int, alignment: float | None) -> Lists:
        """By predicted rating or, with `alignment`, by that weighting."""
        queries = people.matrix if alignment is None else ranking.weighted(people.matrix, alignment)
        lists = ranking.top(queries, self.items.matrix, self.items.counts > 0, people.rated, top)
        return lists._replace(score=lists.score + np.float32(self.terms.mean)) if alignment is None else lists

    def recommend(self, people: People, top: int, alignment: float | None) -> dict[str, Any]:
        lists = self.lists(people, top, alignment)
        return self._columns(lists, "item") | {
            "user": people.ids.take(lists.query),
            "prediction": self.predicted(people, lists),
        }

    def predicted(self, people: People, lists: Lists) -> NDArray[np.float64]:
        terms = self.terms
        return terms.clip(factors.predict(terms.mean, people.matrix, lists.query, self.items.matrix, lists.item))

    def popular(self, top: int) -> dict[str, Any]:
        return self._columns(self.lists(self.strangers(pa.nulls(1)), top, None), "item")

    def similar(self, chosen: NDArray[np.int64], top: int) -> dict[str, Any]:
        directions = ranking.directions(self.items.matrix, self.terms.rank)
        has_vector = np.count_nonzero(directions, axis=1) > 0
        chosen = chosen[has_vector[chosen]]
        # The direction of an item with few ratings is mostly noise, and among thousands of them some point any way.
        trusted = directions * (self.items.counts / (self.items.counts + _HALF_TRUSTED)).astype(np.float32)[:, None]
        itself = Excluded(np.arange(len(chosen) + 1), chosen)
        lists = ranking.top(directions[chosen], trusted, has_vector, itself, top)
        return self._columns(lists, "neighbour") | {"item": self.items.ids.take(chosen[lists.query])}

    def strangers(self, ids: pa.Array) -> People:
        """People of whom nothing is known."""
        return self.fold_in(ids, np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))

    def fold_in(
        self, ids: pa.Array, person: NDArray[np.int32], item: NDArray[np.int32], rating: NDArray[np.float32]
    ) -> People:
        """Fit people to their ratings with the items fixed: the same exact solve that training ends with."""
        rows = group(len(ids), person, np.zeros(len(person), np.int8), item, rating).folds(Fold.FITTED, Fold.TEST)
        matrix, terms = factors.blank(Side.USER, len(ids), self.terms.rank), self.terms
        if len(person):
            half_step(Side.USER, rows, matrix, self.items.matrix, terms.mean, terms.rank, terms.penalty, exact=True)
        return People(ids, matrix, Excluded(np.append(0, rows.ends), rows.other))

    def _columns(self, lists: Lists, name: str) -> dict[str, Any]:
        named = {name: self.items.ids.take(lists.item), "title": self.titles.take(lists.item)}
        return named | {"rank": lists.rank, "score": lists.score}
