"""Estimators and models on Spark DataFrames, in the style of Spark ML. Fitting runs the jobs' own steps.

model = Recommender(rank=20).fit(ratings)
model.transform(pairs)
"""

import atexit
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import pyarrow.parquet as pq
from pyarrow import csv
from pyspark import ml
from pyspark.ml.param import Param, Params
from pyspark.sql import DataFrame, functions

from foretell import credentials, frames, session, settings, storage, tables
from foretell.errors import UsageError
from foretell.ratings import scores, serving
from foretell.ratings import steps as ratings_steps
from foretell.ratings.model import Model as Factors
from foretell.run import Run
from foretell.scans import model as scans_model
from foretell.scans import steps as scans_steps
from foretell.storage import Location
from foretell.store import Publication
from foretell.summary import Summary
from foretell.weather import modelling
from foretell.weather import steps as weather_steps
from foretell.weather.variables import CODES, TYPES

_BESIDE = "-frame"  # what a model publishes never becomes a step's latest


class _Settings(Params):
    """A pipeline's settings as Params."""

    def _declare(self, pipeline: str, given: dict[str, Any]) -> None:
        _settings(pipeline, given)
        fields = type(getattr(settings.Settings(), pipeline)).model_fields
        for name, field in fields.items():
            setattr(self, name, Param(self, name, field.description, _listed))
        self._setDefault(**{name: field.default for name, field in fields.items()})
        self._set(**given)

    @property
    def _given(self) -> dict[str, Any]:
        return {param.name: self.getOrDefault(param) for param in self.params if self.isSet(param)}


def _listed(value: Any) -> Any:
    """`explainParams` cannot show a tuple."""
    return list(value) if isinstance(value, tuple) else value


class _Fitted(ml.Model, _Settings):
    """The latest model of a store, whether `fit` or the command line trained it."""

    pipeline: ClassVar[str]

    def __init__(self, store: str | Path, trained: Publication | None = None, **given: Any) -> None:
        super().__init__()
        self._declare(self.pipeline, given)
        self.store = str(store)
        self._trained = trained or self._run().latest(f"{self.pipeline}/train")
        self._setDefault(**{key: value for key, value in self._trained.manifest.settings.items() if self.hasParam(key)})

    @classmethod
    def load(cls, store: str | Path) -> Self:
        return cls(store)

    def _run(self, **more: Any) -> Run:
        return _run(self.pipeline, self.store, self._given | more)


Fitted = TypeVar("Fitted", bound=_Fitted)


class _Estimator(ml.Estimator[Fitted], _Settings):
    """Keywords are the pipeline's settings. Without a `store`, the model lasts until Python ends."""

    _gives: type[Fitted]

    def __init__(self, store: str | Path | None = None, **given: Any) -> None:
        super().__init__()
        self._declare(self._gives.pipeline, given)
        self._store = store

    def _fit(self, dataset: DataFrame) -> Fitted:
        store, given = str(self._store or _temporary_store(dataset)), self._given
        return self._gives(store, self._train(_run(self._gives.pipeline, store, given), dataset), **given)

    def _train(self, run: Run, dataset: DataFrame) -> Publication:
        raise NotImplementedError


class RecommenderModel(_Fitted):
    pipeline = "ratings"

    @property
    def metrics(self) -> dict[str, float]:
        """On the ratings that were held out."""
        return scores.of(
            session.start().sparkContext, self._trained["predictions"], self._trained.manifest.details
        ).metrics

    def recommend(self, top: int = 10) -> DataFrame:
        """The `recommendations` table."""
        run = self._run(top=top)
        return frames.read(run.spark, ratings_steps.recommend(run, self._trained, variant=_BESIDE)["recommendations"])

    def _transform(self, dataset: DataFrame) -> DataFrame:
        added = "prediction double, q10 double, q90 double, known boolean"
        asked = _columns(dataset, ["user", "item"], ["time"])
        return frames.extended(
            dataset, asked, partial(serving.predict_pairs, Factors.open(self._trained.folder)), added
        )


class Recommender(_Estimator[RecommenderModel]):
    _gives = RecommenderModel

    def _train(self, run: Run, dataset: DataFrame) -> Publication:
        rows = dataset.select(_columns(dataset, ["user", "item"], ["rating", "time"]))
        with _as_files(run, rows, pq.write_table, "parquet") as files:
            return ratings_steps.train(run, ratings_steps.ingest(run, files))


class ForecasterModel(_Fitted):
    pipeline = "weather"

    def _transform(self, dataset: DataFrame) -> DataFrame:
        """The `forecasts` table, from each station's last day in `dataset`."""
        with _as_orders(run := self._run(units="metric"), dataset) as files:
            data = weather_steps.ingest(run, files, variant=_BESIDE)
        issued = modelling.forecast(run, self._trained, data, _BESIDE)
        if unusable := issued.manifest.details["not_continued"]:
            raise UsageError(f"{unusable[0]} needs a model, and a year of days that ends no sooner than its training.")
        wanted = tables.read(data["stations"])["station"].to_pylist()
        return frames.read(run.spark, issued["forecasts"]).where(functions.col("station").isin(wanted))


class Forecaster(_Estimator[ForecasterModel]):
    _gives = ForecasterModel

    def __init__(self, store: str | Path | None = None, **given: Any) -> None:
        super().__init__(store, **{"units": "metric"} | given)

    def _train(self, run: Run, dataset: DataFrame) -> Publication:
        with _as_orders(run, dataset) as files:
            return modelling.train(run, weather_steps.ingest(run, files))


class ScanClassifierModel(_Fitted):
    pipeline = "scans"

    def _transform(self, dataset: DataFrame) -> DataFrame:
        score = partial(scans_model.predict_paths, self._trained["model"])
        added = "probability double, predicted boolean, reason string"
        return frames.extended(dataset, _columns(dataset, ["path"]), score, added)


class ScanClassifier(_Estimator[ScanClassifierModel]):
    _gives = ScanClassifierModel

    def _train(self, run: Run, dataset: DataFrame) -> Publication:
        listed = dataset.select(_columns(dataset, ["path", "label"], ["patient"]))
        with _as_files(run, listed, csv.write_csv, "csv") as files:
            return scans_steps.train(run, scans_steps.ingest(run, files))


def _settings(pipeline: str, given: dict[str, Any]) -> settings.Settings:
    return settings.of({f"{pipeline}.{key}": value for key, value in given.items()})


def _run(pipeline: str, store: str, given: dict[str, Any]) -> Run:
    if spark := session.running():
        credentials.adopt(dict(spark.sparkContext.getConf().getAll()))
    return Run(_settings(pipeline, given), store, None, False, Summary())


def _temporary_store(dataset: DataFrame) -> str:
    if not session.in_process(dataset.sparkSession.sparkContext.master):
        raise UsageError("On a cluster, give `store`: a path or URI that the driver and the executors can reach.")
    folder = tempfile.mkdtemp(prefix="foretell-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _columns(dataset: DataFrame, needed: Sequence[str], optional: Sequence[str] = ()) -> list[str]:
    if missing := [name for name in needed if name not in dataset.columns]:
        raise UsageError(f"The DataFrame has no column named {missing[0]}. It has {', '.join(dataset.columns)}.")
    return [name for name in (*needed, *optional) if name in dataset.columns]


@contextmanager
def _as_files(run: Run, rows: DataFrame, write: frames.Writer, suffix: str) -> Iterator[list[Location]]:
    folder = run.store.new_folder("frames/input", run.today)  # which `runs prune` takes, if this is killed
    try:
        yield frames.write(rows, folder, write, suffix)
    finally:
        storage.remove(folder)


@contextmanager
def _as_orders(run: Run, days: DataFrame) -> Iterator[list[Location]]:
    """`observations` as an order from NCEI, in which a weather type is 1 or blank."""
    station, date, *given = _columns(days, ["station", "date"], list(CODES))
    values = [
        (functions.when(days[name].cast("boolean"), 1) if name in TYPES else days[name]).alias(CODES[name])
        for name in given
    ]
    with _as_files(run, days.select(station, days[date].cast("date"), *values), csv.write_csv, "csv") as files:
        yield files
