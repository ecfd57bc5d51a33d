"""Whatever goes wrong, the last good outputs stay whole, and the next run needs no clean-up.

tests/test_cluster.py kills executors, and the pipelines' own tests resume from checkpoints.
"""

import errno
import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from foretell import cli, tasks
from foretell.ratings import synthetic
from foretell.resources import ROOT
from foretell.store import latest

SETTINGS = ["--set", "ratings.rank=4", "ratings.reg=0.1", "ratings.sweeps=2"]
# Publishes a table with no JVM, and dies at its Nth change to the disk.
DOOMED = """
import os, signal, sys
import pyarrow as pa
from foretell.run import Run
from foretell.settings import Settings
from foretell.summary import Summary

def work(draft):
    table = draft.table("rejects")
    for part in "01":
        table.write(part, {"file": [f"run {limit}"], "line": [1], "text": [""], "reason": [""]})
    draft.outputs["rejects"] = "rejects"

def count(event, arguments):
    global changes
    if event in ("os.mkdir", "os.rename", "os.remove") or (event == "open" and "w" in str(arguments[1])):
        if (changes := changes + 1) == limit:
            os.kill(os.getpid(), signal.SIGKILL)

for line in sys.stdin:
    limit, changes = int(line), 0
    if not (child := os.fork()):
        run = Run(Settings(), sys.argv[1], None, True, Summary())
        run.spark, sys.stdout = None, open(os.devnull, "w")
        sys.addaudithook(count)
        run.step("ratings/ingest", work)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def ratings(folder, *command):
    summary = folder / f"{os.urandom(4).hex()}.json"
    code = cli.main(["ratings", *command, "--store", str(folder / "store"), "--summary", str(summary), *SETTINGS])
    return code, json.loads(summary.read_text())["error"]


def table(folder, step="ratings/train", name="predictions"):
    return pd.read_parquet(latest(folder / "store", step, name))


@pytest.fixture(scope="module")
def good(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("good")
    synthetic.write(synthetic.generate(8000, 200, 100), folder / "raw")
    assert ratings(folder, "ingest", "--input", f"{folder}/raw/combined_*") == ratings(folder, "train") == (0, None)
    return folder


@pytest.fixture
def folder(good, tmp_path):
    return shutil.copytree(good, tmp_path / "copy")


def test_a_driver_killed_at_any_point_of_a_write_publishes_all_or_nothing(tmp_path):
    command, variables = (
        [sys.executable, "-c", DOOMED, tmp_path / "store"],
        os.environ | {"PYTHONPATH": str(ROOT / "lib")},
    )
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables) as driver:

        def run(limit):
            print(limit, file=driver.stdin, flush=True)
            code = int(driver.stdout.readline())
            return code, table(tmp_path, "ratings/ingest", "rejects")["file"].tolist()

        assert run(0) == (0, last := ["run 0"] * 2)
        for limit in range(1, 100):
            code, found = run(limit)
            assert found in ([f"run {limit}"] * 2, last) and code in (0, -signal.SIGKILL)
            last = found
            if not code:
                break
    assert limit > 8 and found == [f"run {limit}"] * 2


def test_a_real_driver_killed_while_training_needs_no_clean_up(good, folder):
    command = [ROOT / "spark-submit.sh", "ratings", "train", "--force", "--store", folder / "store", *SETTINGS]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as driver:
        while not list(folder.glob("store/ratings/train/*/scratch/user/*")):
            with pytest.raises(subprocess.TimeoutExpired):
                driver.wait(0.05)
        os.killpg(driver.pid, signal.SIGKILL)
    assert len(list(folder.glob("store/ratings/train/*/manifest.json"))) == 1
    pd.testing.assert_frame_equal(table(folder), table(good))
    assert ratings(folder, "train", "--force") == (0, None)
    pd.testing.assert_frame_equal(table(folder), table(good))


def test_two_runs_at_once_both_finish_with_the_right_result(good, folder):
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(lambda _: ratings(folder, "train", "--force"), "ab")) == [(0, None)] * 2
    made = list(folder.glob("store/ratings/train/*/predictions"))
    assert len(made) == 3
    for each in made:
        pd.testing.assert_frame_equal(pd.read_parquet(each), table(good))


def test_a_full_disk(good, folder, monkeypatch, capsys):
    def fill(file):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), file)

    def filling(context, function, items, barrier=False):
        late = any(folder.glob("store/ratings/train/*/scratch/item"))
        return each(context, fill if late else function, items, barrier)

    each = tasks.each
    with monkeypatch.context() as patch:
        patch.setattr(tasks, "each", filling)
        code, said = ratings(folder, "train", "--force")
    assert code == 1 and "is full" in said and "Traceback" not in capsys.readouterr().out
    assert len(list(folder.glob("store/ratings/train/*"))) == 1
    pd.testing.assert_frame_equal(table(folder), table(good))


def test_a_worker_that_dies_under_a_local_master(folder, monkeypatch, capsys):
    each = tasks.each
    monkeypatch.setattr(tasks, "each", lambda context, _, items: each(context, lambda _: os._exit(1), items))
    code, said = ratings(folder, "train", "--force")
    assert code == 1 and "lost a worker" in said and "Traceback" not in capsys.readouterr().out


@pytest.mark.parametrize("share", [0.001, 0.9])
def test_a_gzip_input_that_is_cut_short(good, folder, share):
    packed = gzip.compress(b"user,item,rating\n" + b"".join(b"%d,%d,3\n" % (n, n * n) for n in range(300_000)))
    (folder / "cut.csv.gz").write_bytes(packed[: int(share * len(packed))])
    code, said = ratings(folder, "ingest", "--input", str(folder / "cut.csv.gz"))
    assert code == 3 and "cut.csv.gz" in said
    assert len(table(folder, "ratings/ingest", "ratings")) == len(table(good, "ratings/ingest", "ratings"))


def flip(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 3] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "damage", "said"),
    [
        ("item_factors/part-00000.parquet", flip, "has changed"),
        ("user_factors/part-00001.parquet", os.unlink, "is missing"),
        ("model.json", lambda file: file.write_text(file.read_text().replace('"mean":3', '"mean":2')), "has changed"),
    ],
)
def test_a_damaged_model_is_not_used_and_is_made_again(good, folder, name, damage, said):
    damage(next(folder.glob(f"store/ratings/train/*/{name}")))
    code, error = ratings(folder, "recommend")
    assert code == 3 and f"{name} {said}" in error and "runs rollback ratings/train" in error
    if damage is flip:
        assert ratings(folder, "train") == ratings(folder, "evaluate") == (0, None)


def test_damage_in_a_file_too_large_to_sum_shows_when_it_is_read(folder):
    manifest = next(folder.glob("store/ratings/train/*/manifest.json"))
    content = json.loads(manifest.read_text())
    manifest.write_text(
        json.dumps(content | {"files": {name: seal.split(":")[0] for name, seal in content["files"].items()}})
    )
    flip(manifest.parent / "item_factors/part-00000.parquet")
    code, error = ratings(folder, "recommend")
    assert code == 3 and "item_factors/part-00000.parquet" in error


def test_a_store_of_a_newer_format_is_left_as_it_is(folder):
    manifest = next(folder.glob("store/ratings/train/*/manifest.json"))
    manifest.write_text(json.dumps({"format": 2}))
    before = sorted(folder.glob("store/**/*"))
    code, error = ratings(folder, "train")
    assert code == 3 and "store format 2" in error and sorted(folder.glob("store/**/*")) == before
