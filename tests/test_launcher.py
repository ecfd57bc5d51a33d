"""The commands as users type them, each in a process of its own."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import servers
from foretell import launcher
from foretell.errors import UsageError
from foretell.resources import ROOT


def launch(folder, *arguments, program=ROOT / "spark-submit.sh", **variables):
    inherited = servers.plain_environment()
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


def test_a_secret_among_misplaced_options_is_not_repeated(tmp_path):
    ended, output, summary = launch(tmp_path, "runs", "list", "--conf", "spark.hadoop.fs.s3a.secret.key=hunter2")
    assert ended == 2 and "s3a.secret.key=***" in output and "hunter2" not in output + str(summary)


def test_the_clusters_own_spark_is_preferred(tmp_path, monkeypatch):
    def install(version):
        home = tmp_path / version
        for name in ("bin/spark-submit", f"jars/spark-core_2.12-{version}.jar"):
            (home / name).parent.mkdir(parents=True)
            (home / name).touch(0o755)
        return home

    monkeypatch.delenv("SPARK_HOME", raising=False)
    recent, old = install("3.5.1"), install("3.3.2")
    monkeypatch.setenv("PATH", str(old / "bin"))
    assert launcher.spark_home().name == "pyspark"
    monkeypatch.setenv("PATH", str(recent / "bin"))
    assert launcher.spark_home() == recent
    monkeypatch.setenv("SPARK_HOME", str(old))
    with pytest.raises(UsageError, match=r"has Spark 3\.3"):
        launcher.spark_home()


def test_the_wheel_is_one_package_that_needs_no_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site := tmp_path / "site", "zip")
    assert [each.name for each in site.iterdir() if each.suffix != ".dist-info"] == ["foretell"]
    for name in ("conf/spark.toml", "jobs/demo.py", "schemas/ratings.toml", "templates/base.html"):
        assert (site / "foretell" / name).is_file()
    where = [sys.executable, "-c", "from foretell.resources import ROOT; print(ROOT)"]
    assert subprocess.run(where, cwd=site, capture_output=True, text=True).stdout.strip() == str(site / "foretell")
