"""Gather what the ratings report shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import functions
from sklearn.decomposition import PCA

from foretell import frames, page, tables
from foretell.errors import UsageError
from foretell.page import BLUE, chart
from foretell.ratings import charts, factors, ids, scores
from foretell.ratings.catalogue import Catalogue
from foretell.ratings.charts import Marked
from foretell.ratings.factors import Side
from foretell.ratings.ranking import Lists
from foretell.ratings.recommender import People, Recommender
from foretell.ratings.serving import Stored
from foretell.ratings.settings import RatingsSettings
from foretell.ratings.terms import Factors
from foretell.run import Draft
from foretell.simd import Matrix
from foretell.store import Publication

_LISTED = 10
_MOST_POINTS = 4000
_NAME_CANDIDATES = 150
_ENOUGH_TO_SHOW = 30  # ratings of the person who is shown
_MAP_SIZE = {"width": 10.4, "height": 6.4}


def write(draft: Draft, history: Sequence[Publication], stored: Stored, settings: RatingsSettings) -> None:
    data, trained = history[:2]
    recommender, catalogue = stored.open()
    users = tables.read(stored.model.table(Side.USER), ["user", "count"])
    training, terms, items = trained.manifest.details, recommender.terms, recommender.items
    found = scores.of(draft.spark.sparkContext, trained["predictions"], training)
    most_rated = np.argsort(-items.counts, kind="stable")
    person = _Person.find(draft, data, stored, recommender, _choose_user(users, settings.report_user), settings)

    figures = {
        "histogram": chart(partial(charts.histogram, counts=data.manifest.details["histogram"])),
        "per_user": chart(partial(charts.activity, counts=users["count"].to_numpy(), what="users")),
        "per_item": chart(partial(charts.activity, counts=items.counts, what="items")),
        "learning": chart(
            partial(charts.learning, sweeps=training["fit"]["sweeps"], ratings=trained.manifest.counts["trained"])
        ),
    }
    if months := data.manifest.details["months"]:
        figures["months"] = chart(partial(charts.months, counts=months))
    for name, chosen, score in (("penalty", terms.penalty, "RMSE"), ("choices", terms.choices, "NDCG")):
        if chosen and (tried := training["trials"].get(name)):
            figures[name] = chart(partial(charts.trials, tried=tried, chosen=(chosen.base, chosen.each), score=score))
    figures |= _maps(stored, recommender, catalogue, users["user"], most_rated, person)

    popular = recommender.lists(recommender.strangers(pa.nulls(1)), _LISTED, None)
    page.write(
        draft,
        "ratings.html",
        history,
        terms=terms,
        training=training,
        counts=data.manifest.counts,
        metrics=found.metrics,
        sheets=scores.sheets(found, training),
        charts=figures,
        popular=_listing(catalogue, "", popular.item, terms.clip(popular.score), ".2f"),
        most_rated=_listing(catalogue, "", most_rated, items.counts[most_rated], ","),
        person={
            "id": person.row.factors.ids[0].as_py(),
            "rated": len(person.rated),
            "favourites": _listing(catalogue, "", person.rated, person.ratings, "g"),
            "recommended": _listing(catalogue, "R", person.recommended.item, person.predictions, ".2f", person.because),
            "aligned": _listing(catalogue, "A", person.aligned.item, person.aligned.score, "+.2f"),
            "popular": _listing(catalogue, "P", person.popular.item, person.popular.score, "+.2f"),
        },
    )


@dataclass(frozen=True)
class _Person:
    row: People
    rated: NDArray[np.int32]  # the highest rated first
    ratings: list[float]
    recommended: Lists
    predictions: NDArray[np.floating]
    because: list[list[str] | None]
    aligned: Lists
    popular: Lists

    @classmethod
    def find(
        cls,
        draft: Draft,
        data: Publication,
        stored: Stored,
        recommender: Recommender,
        user: pa.Array,
        settings: RatingsSettings,
    ) -> "_Person":
        row = stored.people(_user_rows(stored, user))
        ratings = frames.read(draft.spark, data["ratings"])
        own = ratings.where(functions.col("user") == user[0].as_py()).select("item", "rating").collect()
        rated = ids.positions(pa.array([each["item"] for each in own]), recommender.items.ids)
        order = np.lexsort((-recommender.items.counts[rated], [-each["rating"] for each in own]))
        rates = recommender.terms.rates
        recommended = recommender.lists(row, _LISTED, settings.alignment if rates else None)
        aligned, popular = (recommender.lists(row, _LISTED, weight) for weight in (1, 0))
        predictions = recommender.predicted(row, recommended) if rates else recommended.score
        because = recommender.because(row, recommended, int(settings.alignment is None)).to_pylist()
        values = [own[at]["rating"] for at in order]
        return cls(row, rated[order], values, recommended, predictions, because, aligned, popular)


def _choose_user(users: pa.Table, named: str | None) -> pa.Array:
    known, counts = users["user"].combine_chunks(), users["count"].to_numpy()
    if named is None:
        return known.take([np.argmin(np.abs(counts - max(np.median(counts), _ENOUGH_TO_SHOW)))])
    place = ids.positions(pa.array([named]), known)
    if place[0] < 0:
        raise UsageError(f"ratings.report_user is {named}, whom the model does not know.")
    return known.take(place)


def _user_rows(stored: Stored, wanted: pa.Array) -> pa.RecordBatch:
    rows = tables.select(tables.parts(stored.model.table(Side.USER)), [("user", "in", wanted)])
    return rows.combine_chunks().to_batches()[0]


def _listing(
    catalogue: Catalogue,
    prefix: str,
    items: NDArray[np.integer],
    values: Iterable[Any],
    form: str,
    because: Sequence[list[str] | None] = (),
) -> list[dict[str, str]]:
    return [
        {
            "mark": f"{prefix}{rank}",
            "label": catalogue.label(item),
            "value": format(value, form),
            "because": "; ".join(why or []),
        }
        for rank, (item, value, why) in enumerate(
            zip(items[:_LISTED], values, chain(because, repeat(None)), strict=False), 1
        )
    ]


def _maps(
    stored: Stored,
    recommender: Recommender,
    catalogue: Catalogue,
    users: pa.ChunkedArray,
    most_rated: NDArray[np.int64],
    person: _Person,
) -> dict[str, str]:
    terms = recommender.terms

    def vectors_of(own: Factors) -> Matrix:
        return factors.vectors(own.matrix, terms.rank) if terms.rates else own.choice

    vectors, shown = vectors_of(recommender.items), most_rated[:_MOST_POINTS]
    if min(vectors.shape[1], len(shown)) < 2 or vectors[shown].var(axis=0).sum() < 1e-8:
        return {}
    analysis = PCA(2, svd_solver="full").fit(vectors[shown])
    shares, axes = analysis.explained_variance_ratio_, analysis.components_.T
    points = vectors @ axes  # not centred, so that a direction from the origin means the same for users and items
    sample = users.take(np.linspace(0, len(users) - 1, min(len(users), _MOST_POINTS), dtype=np.int64))
    people = stored.people(_user_rows(stored, sample.combine_chunks()))

    def marked(name: str, prefix: str, items: NDArray[np.integer]) -> Marked:
        return Marked(name, points[items], [f"{prefix}{rank}" for rank in range(1, len(items[:_LISTED]) + 1)])

    candidates = most_rated[:_NAME_CANDIDATES]
    named = Marked("", points[candidates], [catalogue.label(item) for item in candidates])
    groups = [
        marked("rated", "", person.rated),
        marked("recommended (R)", "R", person.recommended.item),
        marked("by alignment alone (A)", "A", person.aligned.item),
        marked("by popularity alone (P)", "P", person.popular.item),
    ][: 4 if terms.rates else 2]
    user_points = vectors_of(people.factors) @ axes
    return {
        "items": chart(partial(charts.item_map, points=points[shown], shares=shares, named=named), **_MAP_SIZE),
        "users": chart(partial(charts.cloud, points=user_points, shares=shares, colour=BLUE), 10.4, 4),
        "person": chart(partial(charts.person_map, points=points[shown], shares=shares, groups=groups), **_MAP_SIZE),
    }
