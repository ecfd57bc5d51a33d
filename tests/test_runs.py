"""The runs job, through the command line, on stores that hold a small table for each step."""

import datetime
import json
import os
import shutil

import pandas as pd
import pytest

from foretell import cli
from foretell.errors import InputError
from foretell.runs import pruning
from foretell.store import latest

INGEST, TRAIN, LISTS = "ratings/ingest", "ratings/train", "ratings/recommend"


def labelled(text):
    def work(draft):
        (draft.folder / "table").mkdir()
        pd.DataFrame({"label": [text]}).to_parquet(draft.folder / "table/part-0.parquet")
        draft.outputs["table"], draft.metrics["rmse"] = "table", 0.25

    return work


@pytest.fixture
def night(new_run):
    """Publishes a chain of steps for a day of January 2020, after `upstream` if that is given."""

    def publish(day, steps=(INGEST, TRAIN, LISTS), upstream=None, year=2020, **options):
        run, made = new_run(date=datetime.date(year, 1, day), force=True), []
        for step in steps:
            made.append(upstream := run.step(step, labelled(f"{step} {day}"), upstream, **options))
        return made

    return publish


@pytest.fixture
def runs(tmp_path):
    def command(*arguments, code=0):
        summary = tmp_path / "summary.json"
        assert cli.main(["runs", *arguments, "--store", str(tmp_path / "store"), "--summary", str(summary)]) == code
        return json.loads(summary.read_text())

    return command


@pytest.fixture
def label(tmp_path):
    return lambda step: pd.read_parquet(latest(tmp_path / "store", step, "table"))["label"].item()


@pytest.fixture
def all_is_old(monkeypatch):
    monkeypatch.setattr(pruning, "GRACE", datetime.timedelta(0))


def test_a_rollback_withdraws_all_that_was_made_from_it_even_later(night, runs, label, spark, tmp_path):
    night(1)
    _, bad, _ = night(2)
    assert label(LISTS) == f"{LISTS} 2"
    assert runs("rollback", TRAIN)["counts"] == {"rolled_back": 2}
    night(3, [LISTS], bad)  # a job that was already running
    assert [label(step) for step in (INGEST, TRAIN, LISTS)] == [f"{INGEST} 2", f"{TRAIN} 1", f"{LISTS} 1"]
    assert spark.read.parquet(f"file://{latest(tmp_path / 'store', LISTS, 'table')}").first()[0] == f"{LISTS} 1"
    assert runs("rollback", bad.folder.name)["counts"] == {"rolled_back": 0}
    runs("rollback", TRAIN)
    with pytest.raises(InputError, match="no output"):
        label(LISTS)


def test_list_and_show_name_the_latest_and_the_rolled_back(night, runs, capsys):
    (first,), (second,) = night(1, [INGEST]), night(2, [INGEST])
    runs("rollback", f"{INGEST}/{second.folder.name}")
    capsys.readouterr()
    assert runs("list")["counts"] == {"publications": 2, "unpublished": 0}
    lines = capsys.readouterr().out.splitlines()
    assert first.folder.name in lines[0] and lines[0].endswith("latest") and lines[1].endswith("rolled back")
    shown = runs("show", INGEST)
    assert (shown["outputs"], shown["metrics"]) == ({"table": str(first["table"])}, {"rmse": 0.25})
    assert "runs list" in runs("show", "../elsewhere", code=2)["error"]


def test_pruning_keeps_the_latest_dates_and_all_that_they_need(night, runs, label, tmp_path, all_is_old):
    (download,) = night(1, ["weather/download"])
    oldest, needed = night(1), night(2)
    night(3, ["weather/download"])
    night(3, ["weather/ingest"], inputs={"input": [download["table"] / "part-0.parquet"]})
    night(3, [INGEST])
    night(3, [INGEST])
    (tmp_path / "store/ratings/train/my notes").mkdir()

    gone = {each.folder for each in oldest}
    before = set(tmp_path.glob("store/*/*/*"))
    assert runs("prune", "--keep", "1", "--dry-run")["counts"]["pruned"] == 3
    assert set(tmp_path.glob("store/*/*/*")) == before
    runs("prune", "--keep", "1")
    assert set(tmp_path.glob("store/*/*/*")) == before - gone
    assert needed[0].folder.exists() and label(LISTS) == f"{LISTS} 2"
    runs("prune", "--keep", "0", code=2)


def test_neither_a_rollback_nor_a_future_date_gets_the_last_good_output_pruned(night, runs, all_is_old):
    (good,), (bad,), (future,) = night(1, [INGEST]), night(2, [INGEST]), night(3, [INGEST], year=2200)
    runs("rollback", bad.folder.name)
    runs("prune", "--keep", "1")
    assert [each.folder.exists() for each in (good, bad, future)] == [True, False, True]


def test_pruning_leaves_links_copies_and_damaged_manifests_alone(night, runs, tmp_path, all_is_old):
    (moved,), (damaged,), (old,), (new,) = (night(day, [INGEST]) for day in range(1, 5))
    moved.folder.symlink_to(moved.folder.rename(tmp_path / "another disk"))
    (damaged.folder / "manifest.json").write_text("{")
    new.folder.with_name("current").symlink_to(new.folder)
    shutil.copytree(old.folder, old.folder.with_name("keep this"))
    shutil.copytree(old.folder, tmp_path / "store/backup/ingest" / old.folder.name)
    assert runs("prune", "--keep", "1")["counts"]["pruned"] == 1
    assert [(each.folder / "manifest.json").exists() for each in (moved, damaged, old, new)] == [
        True,
        True,
        False,
        True,
    ]


def test_what_was_current_within_a_day_stays(night, runs, new_run):
    (replaced,), (withdrawn,) = night(1, [INGEST]), night(1, [TRAIN])
    for each in (replaced, withdrawn):
        aged = each.manifest.model_copy(update={"finished": each.manifest.finished - datetime.timedelta(3)})
        new_run().store.publish(each.folder, aged)
    night(2, [INGEST])
    runs("rollback", TRAIN)
    assert runs("prune", "--keep", "1")["counts"]["pruned"] == 0
    os.utime(withdrawn.folder / "rolled_back", (0, 0))
    runs("prune", "--keep", "1")
    assert replaced.folder.exists() and not withdrawn.folder.exists()


def test_rolling_back_a_step_withdraws_what_readers_get_even_if_it_is_misdated(night, runs, label):
    night(1, [TRAIN])
    night(2, [TRAIN], year=2200)
    runs("rollback", TRAIN)
    assert label(TRAIN) == f"{TRAIN} 1"


def test_pruning_spares_what_a_running_job_may_be_using(night, runs, new_run):
    night(1)
    night(2)
    running, killed = (new_run().store.new_folder(TRAIN, datetime.date(2020, 1, 3)) for _ in range(2))
    (running / "part").touch()
    for path in (running, killed, *killed.iterdir()):
        os.utime(path, (0, 0))
    assert runs("prune", "--keep", "1")["counts"]["pruned"] == 1
    assert running.exists() and not killed.exists()


def test_a_rollback_reaches_what_was_added_to_it_and_pruning_keeps_no_long_chain(night, runs, label, all_is_old):
    chain = night(1, [INGEST])
    for day in range(2, 6):
        chain += night(day, [INGEST], also=chain[-1:])
    night(5, [TRAIN], chain[-1])
    runs("rollback", chain[3].folder.name)
    assert label(INGEST) == f"{INGEST} 3"
    with pytest.raises(InputError):
        label(TRAIN)
    runs("prune", "--keep", "1")
    assert [each.folder.exists() for each in chain] == [False, True, True, False, False]


def test_pruning_takes_checkpoints_that_nothing_has_resumed_for_a_week(night, runs, tmp_path):
    night(1)
    old, recent = (tmp_path / "store/ratings/checkpoints" / name for name in ("old", "recent"))
    for folder, days in ((old, 8), (recent, 6)):
        folder.mkdir(parents=True)
        os.utime(folder, ((datetime.datetime.now() - datetime.timedelta(days)).timestamp(),) * 2)
    runs("prune")
    assert (old.exists(), recent.exists()) == (False, True)
