"""The commands as users type them, each in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from foretell import launcher
from foretell.ratings import steps, synthetic
from foretell.resources import ROOT


def launch(folder, *arguments, program=ROOT / "spark-submit.sh", **variables):
    inherited = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "SPARK_SUBMIT_OPTS")}
    command = [program, *arguments, "--summary", "summary.json"]
    done = subprocess.run(command, cwd=folder, env=inherited | variables, capture_output=True, text=True, timeout=600)
    summary = folder / "summary.json"
    return done.returncode, done.stdout + done.stderr, json.loads(summary.read_text()) if summary.exists() else None


def test_spark_options_end_at_the_job():
    spark = ["--name", "ratings", "--conf=a=b", "--verbose", "--conf", "c=d"]
    assert launcher.split([*spark, "ratings", "run", "--force"]) == (spark, ["ratings", "run", "--force"])


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["--help"], 0, "JOB [STEP]"),
        (["ratings", "run", "--help"], 0, "ratings.reg_base"),
        (["ratings", "train", "--set", "ratings.rank=many"], 2, "ratings.rank cannot be"),
        (["scans", "run", "--help"], 0, "scans.backbone"),
        (["ratings", "run"], 2, "--input"),
        (["ratings", "evaluate", "--test", "file"], 2, "--test"),
    ],
)
def test_help_and_mistakes_start_no_jvm(tmp_path, arguments, code, said):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/java").write_text(f"#!/bin/sh\ntouch {tmp_path}/started\n")
    (tmp_path / "bin/java").chmod(0o755)
    ended, output, summary = launch(tmp_path, *arguments, JAVA_HOME=str(tmp_path))
    assert (ended, said in output, (tmp_path / "started").exists()) == (code, True, False)
    assert code == 0 or (summary["status"] == "failed" and said in summary["error"])


@pytest.mark.parametrize(
    ("content", "code", "said"),
    [
        (None, 3, "does not exist"),
        (b"PK\x03\x04\x00\x00\x81", 3, "not text"),
        (b"user,item,rating\n1,2,3\n1,3,high\n", 4, "line 3: 1,3,high"),
    ],
)
def test_failures_end_in_plain_lines_and_publish_nothing(tmp_path, content, code, said):
    if content:
        (tmp_path / "ratings.csv").write_bytes(content)
    ended, output, summary = launch(tmp_path, "ratings", "run", "--input", "ratings.csv")
    assert (ended, summary["status"], summary["outputs"]) == (code, "failed", {})
    assert said in output
    assert "Traceback" not in output and "org.apache" not in output
    assert not list(tmp_path.glob("store/**/manifest.json"))


def test_the_demo(tmp_path):
    ended, output, summary = launch(tmp_path, "demo")
    assert ended == 0, output
    assert summary["metrics"]["rmse"] < summary["metrics"]["rmse_biases"] < summary["metrics"]["rmse_mean"]
    assert {"ingest", "train", "evaluate", "recommend", "report"} <= summary["seconds"].keys()
    assert summary["outputs"]["report"] in output and Path(summary["outputs"]["report"]).is_file()
    assert summary["metrics"]["tmax_rmse"] < summary["metrics"]["tmax_rmse_persistence"]
    assert summary["outputs"]["weather_report"] in output
    assert summary["metrics"]["auc_low"] > 0.5 and summary["outputs"]["scans_report"] in output
    assert " INFO " not in output and " WARN " not in output
    assert [path.name for path in (tmp_path / "store").iterdir()] == ["demo"]


def test_plain_spark_submit_on_executor_processes_matches_local(tmp_path, new_run):
    synthetic.write(synthetic.generate(8000, 200, 100), tmp_path / "raw")
    files, model = sorted(tmp_path.glob("raw/combined_*")), ["ratings.rank=4", "ratings.reg=0.1", "ratings.sweeps=3"]
    run = new_run(*model)
    local = steps.train(run, steps.ingest(run, files))

    # Executors write under SPARK_HOME, so they get one of their own.
    home = tmp_path / "spark"
    home.mkdir()
    for entry in Path(launcher.environment()["SPARK_HOME"]).iterdir():
        (home / entry.name).symlink_to(entry)
    ended, output, summary = launch(
        tmp_path,
        *["--master", "local-cluster[2,1,1024]", ROOT / "jobs/ratings.py", "run", "--store", "cluster"],
        *["--input", *files, "--set", *model],
        program=home / "bin/spark-submit",
        SPARK_HOME=str(home),
        SPARK_LOCAL_IP="127.0.0.1",
        PYSPARK_PYTHON=sys.executable,
    )
    assert ended == 0, output
    assert len(list(home.glob("work/app-*/*/foretell.zip"))) == 2
    tables = [pd.read_parquet(folder) for folder in (local["predictions"], summary["outputs"]["predictions"])]
    pd.testing.assert_frame_equal(*(table.sort_values(["user", "item"], ignore_index=True) for table in tables))
