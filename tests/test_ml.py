"""The estimators on DataFrames, beside the command line on the same data."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline
from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.tuning import ParamGridBuilder, TrainValidationSplit

import servers
from foretell import cli
from foretell.errors import UsageError
from foretell.ml import Forecaster, Recommender, RecommenderModel, ScanClassifier
from foretell.ratings import synthetic as ratings
from foretell.resources import ROOT
from foretell.scans import synthetic as scans
from foretell.store import Store, latest
from foretell.weather import synthetic as weather


def command(text, store):
    assert cli.main([*text.split(), "--store", str(store)]) == 0


def test_the_recommender(spark, tmp_path):
    made = ratings.generate(8000, 200, 100)
    table = pd.DataFrame({"user": made.user, "item": made.item, "rating": made.stars})
    table = table.assign(time=made.day.astype("datetime64[s]").astype(int)).astype("int32")
    asked = pd.concat([table[:300], pd.DataFrame({"user": [-5], "item": [1], "rating": [3], "time": [10**9]})]).assign(
        note="kept"
    )
    given = spark.createDataFrame(table, "user int, item int, rating int, time int")
    model = Pipeline(stages=[Recommender(tmp_path / "store", rank=4, choice_rank=0, sweeps=6)]).fit(given)
    predicted = model.transform(spark.createDataFrame(asked))

    asked.to_csv(tmp_path / "asked.csv", index=False)
    command(f"ratings predict --input {tmp_path}/asked.csv", tmp_path / "store")
    theirs, ours = pd.read_parquet(latest(tmp_path / "store", "ratings/predict", "predictions")), predicted.toPandas()
    np.testing.assert_array_equal(ours[["user", "prediction", "known"]], theirs[["user", "prediction", "known"]])
    assert set(ours["note"]) == {"kept"} and not ours["known"].iloc[-1]
    assert RegressionEvaluator(labelCol="rating").evaluate(predicted) < 0.9 * table["rating"].std()
    loaded = RecommenderModel.load(tmp_path / "store")
    assert loaded.recommend(3).count() == 3 * table["user"].nunique()
    assert loaded.metrics["rmse"] < loaded.metrics["rmse_mean"]
    with pytest.raises(UsageError, match="no column named item"):
        loaded.transform(given.drop("item"))
    with pytest.raises(UsageError, match=r"Did you mean ratings\.rank"):
        Recommender(ranks=3)


def test_a_search_over_params_finds_the_better_setting(spark):
    made = ratings.generate(8000, 200, 100)
    given = spark.createDataFrame(pd.DataFrame({"user": made.user, "item": made.item, "rating": made.stars}))
    estimator = Recommender(rank=2, sweeps=3, reg=0.5)
    grid = ParamGridBuilder().addGrid(estimator.reg, [0.3, 0.1]).build()
    judge = RegressionEvaluator(labelCol="rating")
    search = TrainValidationSplit(estimator=estimator, estimatorParamMaps=grid, evaluator=judge, parallelism=2, seed=0)
    search = search.fit(given)
    assert search.validationMetrics[1] < search.validationMetrics[0]
    used = Store(Path(search.bestModel.store)).latest("ratings/train").manifest.settings
    assert (used["rank"], used["reg"], estimator.getOrDefault("reg")) == (2, 0.1, 0.5)
    assert "(default: 0.1)" in RecommenderModel.load(search.bestModel.store).explainParam("reg")


def test_params_are_explained():
    assert "current: ['a', 'b']" in ScanClassifier(positive=("a", "b")).explainParams()


OWN_SESSION = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pyspark.sql import SparkSession
from foretell import session, tasks

spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
ThreadPoolExecutor().submit(session.start).result()
print(spark.conf.get("spark.sql.shuffle.partitions"), *tasks.each(spark.sparkContext, lambda _: sys.executable, [0]))
"""


def test_a_programs_own_session_keeps_its_settings_and_gets_its_python(tmp_path):
    variables = servers.plain_environment() | {"PYTHONPATH": str(ROOT / "lib")}
    command = [sys.executable, "-c", OWN_SESSION]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == ["200", sys.executable], done.stderr


def test_the_forecaster(spark, tmp_path):
    store = tmp_path / "store"
    weather.write(weather.generate(1, "2020-01-01", "2021-12-31"), tmp_path / "raw")
    for step in (f"ingest --input {tmp_path}/raw", "train", "forecast"):
        command(f"weather {step} --set weather.members=1 weather.single_states=5 weather.leads=2", store)
    days = spark.read.parquet(latest(store, "weather/ingest", "observations"))
    ours = Forecaster(members=1, single_states=5, leads=2).fit(days).transform(days).toPandas()
    theirs = pd.read_parquet(latest(store, "weather/forecast", "forecasts"))
    pd.testing.assert_frame_equal(ours.drop(columns="flag"), theirs.drop(columns="flag"), atol=1e-3)


def test_the_scan_classifier(spark, tmp_path):
    scans.write(tmp_path / "raw", 16)
    listed = pd.DataFrame(
        [(str(file), file.parent.name) for file in tmp_path.glob("raw/*/*")], columns=["path", "label"]
    )
    model = ScanClassifier(tmp_path / "store", model="perceptron").fit(spark.createDataFrame(listed))
    held = pd.read_parquet(latest(tmp_path / "store", "scans/train", "predictions"))
    ours = model.transform(spark.createDataFrame([("gone.png",), *zip(held["path"])], ["path"])).toPandas()
    np.testing.assert_allclose(ours["probability"], [np.nan, *held["probability"]], atol=1e-6)
    assert ours["reason"].tolist() == ["there is no such file", *[None] * len(held)]
