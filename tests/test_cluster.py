"""A standalone cluster with its inputs and its store on S3, which loses an executor during each kind of fit."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import servers
from foretell import cli, launcher
from foretell.ratings import synthetic as ratings
from foretell.resources import ROOT
from foretell.scans import synthetic as scans
from foretell.scans import training
from foretell.store import latest
from foretell.weather import synthetic as weather

SETTINGS = [
    *("ratings.rank=4", "ratings.reg=0.1", "ratings.sweeps=3", "ratings.partitions=2"),
    *("weather.members=1", "weather.single_states=5", "weather.leads=2", "weather.neighbours=0"),
    *("scans.model=reference", "scans.batch=4", "scans.epochs=2", "scans.workers=2"),
]
COMMANDS = [
    ("ratings ingest --input {}/ratings/combined_*.txt", None),
    ("ratings train", "foretell.ratings.als._solve_blocks"),
    ("ratings report", None),
    ("weather ingest --input {}/weather", None),
    ("weather train", "foretell.weather.fitting._fit_hand"),
    ("weather forecast", None),
    ("scans ingest --input {}/scans", None),
    ("scans train", "foretell.workers.together"),
]


def arguments(command, inputs, store):
    return [*command.format(inputs).split(), "--store", str(store), "--set", *SETTINGS]


@pytest.fixture(scope="module")
def night(spark, s3, tmp_path_factory):
    own, machines = tmp_path_factory.mktemp("driver"), tmp_path_factory.mktemp("cluster")
    ratings.write(ratings.generate(8000, 200, 100), own / "raw/ratings")
    weather.write(weather.generate(2, "2020-01-01", "2021-12-31"), own / "raw/weather")
    scans.write(own / "raw/scans", 12)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "_gate", lambda *_: None)  # two epochs on ten scans may lose to anything
        for command, _ in COMMANDS:
            assert "report" in command or cli.main(arguments(command, own / "raw", own / "store")) == 0

    bucket, client = servers.new_bucket(s3), servers.client(s3)
    for file in filter(Path.is_file, own.glob("raw/**/*")):
        client.upload_file(file, bucket, str(file.relative_to(own)))
    # Only the driver has the credentials, and only as Spark users give them.
    given = {"endpoint": s3["AWS_ENDPOINT_URL"], "access.key": servers.KEY, "secret.key": servers.SECRET}
    options = [f"--conf=spark.hadoop.fs.s3a.{key}={value}" for key, value in given.items()]
    options += ["--conf=spark.ui.enabled=false", f"--conf=spark.driver.host={servers.HOST}"]
    options += [f"--conf=spark.executor.extraJavaOptions={servers.QUICK_JVM}"]
    first, *rest = [(arguments(each, f"s3://{bucket}/raw", f"s3a://{bucket}/store"), kill) for each, kill in COMMANDS]
    variables = servers.plain_environment() | {"AWS_REGION": s3["AWS_REGION"]}
    with servers.cluster(machines, own) as master:
        submit = f"{launcher.spark_home()}/bin/spark-submit"
        by_hand = {
            "PYSPARK_PYTHON": sys.executable,
            "PYTHONPATH": str(ROOT / "lib"),
            "SPARK_HOME": str(launcher.spark_home()),
        }
        log = ""
        for program, job, more in [
            (ROOT / "spark-submit.sh", first[0], {}),
            (submit, [ROOT / "tests/driver.py", json.dumps(rest)], by_hand),
        ]:
            command = [program, "--master", master, *options, *job]
            done = subprocess.run(command, cwd=own, env=variables | more, capture_output=True, text=True, timeout=600)
            log += done.stdout + done.stderr
            assert done.returncode == 0, log
    keys = [
        each["Key"]
        for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        for each in page["Contents"]
    ]
    return SimpleNamespace(local=own / "store", bucket=bucket, client=client, keys=keys, log=log, machines=machines)


@pytest.mark.parametrize(
    ("step", "table", "order"),
    [
        ("ratings/train", "predictions", ["user", "item"]),
        ("weather/forecast", "forecasts", ["station", "model", "variable", "lead"]),
        ("scans/train", "predictions", ["probability"]),
    ],
)
def test_the_results_are_those_of_a_local_run(night, bucket, step, table, order):
    both = [pd.read_parquet(latest(store, step, table)) for store in (night.local, f"s3://{night.bucket}/store")]
    local, remote = (each.drop(columns="path", errors="ignore").sort_values(order, ignore_index=True) for each in both)
    assert len(local)
    pd.testing.assert_frame_equal(local, remote, atol=1e-4)


def test_three_executors_were_killed_and_replaced(night):
    assert {f"store-killed/{job}" for job in ("ratings", "weather", "scans")} <= set(night.keys)
    assert len(list(night.machines.glob("*/apps/app-*-0001/*"))) == 2 + 3
    assert "all start again from the checkpoint" in night.log


def test_nothing_is_left_behind(night):
    assert any(key.endswith("data_docs/index.html") for key in night.keys)
    assert not [key for key in night.keys if "/scratch/" in key or ("/checkpoints/" in key and key[-1] != "/")]
    assert not list(night.machines.glob("*/tmp/.cache/numba"))


def test_no_credential_is_in_a_log_a_manifest_or_a_report(night):
    pages = [key for key in night.keys if key.endswith((".json", ".html"))]
    stored = "".join(night.client.get_object(Bucket=night.bucket, Key=key)["Body"].read().decode() for key in pages)
    logs = "".join(file.read_text() for name in ("*.log", "stderr", "stdout") for file in night.machines.rglob(name))
    assert f"s3://{night.bucket}/raw/ratings" in stored and "Executor" in logs
    assert servers.SECRET not in stored + logs + night.log and servers.KEY not in stored + night.log
