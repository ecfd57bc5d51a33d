import datetime
import json

import pyarrow as pa
import pytest

from foretell import tables
from foretell.errors import DataError, InputError

STEP = "ratings/ingest"


def writing(ratings, claimed=None):
    def work(draft):
        table, numbers = draft.table("ratings"), pa.array(range(len(ratings)))
        columns = {"user": numbers, "item": numbers, "rating": ratings, "time": pa.nulls(len(ratings))}
        rows = table.write("0", columns)
        draft.accept(table, claimed or rows, low=1, high=5)

    return work


def nothing(draft):
    pass


def test_a_publication_has_its_table_checks_and_data_docs(new_run, tmp_path, caplog):
    run = new_run()
    run.store = type(run.store)(tmp_path / "a store [1] {x} 100%")
    published = run.step(STEP, writing([1.0, 5.0]))
    assert tables.read(published["ratings"])["rating"].to_pylist() == [1, 5]
    assert "rating to be between 1 and 5" in [check.expectation for check in published.manifest.validation]
    assert list(published["data_docs"].parent.glob("validations/**/*.html"))
    assert "Exception" not in caplog.text
    assert not (published.folder / "scratch").exists()
    assert run.latest(STEP) == published


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (writing([1.0, 6.0]), "rating to be between"),
        (writing([1.0, float("nan")]), "rating to be between"),
        (writing([1.0, None]), "rating to not be null"),
        (writing([1.0, 2.0], claimed=3), "row count to equal 3"),
    ],
)
def test_a_table_that_fails_its_suite_leaves_nothing(new_run, work, expected):
    run = new_run()
    with pytest.raises(DataError, match=expected):
        run.step(STEP, work)
    assert list((run.store.root / STEP).iterdir()) == []
    assert run.summary.outputs == {}


def test_a_finished_step_is_redone_only_when_something_changed(new_run, tmp_path):
    file = tmp_path / "input"
    file.write_text("1")

    def folder(*assignments, **options):
        return new_run(*assignments, **options).step(STEP, nothing, inputs={"input": [file]}).folder

    seen = [folder()]
    assert folder() == seen[0]
    seen += [folder(force=True), folder("ratings.rank=3"), folder()]
    file.write_text("22")
    seen.append(folder())
    assert len(set(seen)) == 5


def test_a_backfill_does_not_become_the_latest(new_run):
    march, january = (new_run(date=datetime.date(2020, month, 1)).step(STEP, nothing) for month in (3, 1))
    new_run(date=datetime.date(2999, 1, 1)).step(STEP, nothing)
    assert new_run().latest(STEP) == march
    assert new_run(date=datetime.date(2020, 2, 1)).latest(STEP) == january
    with pytest.raises(InputError, match="Run that first"):
        new_run(date=datetime.date(2019, 1, 1)).latest(STEP)


def test_a_cut_manifest_is_no_publication_and_a_newer_format_is_refused(new_run):
    first, second = (new_run(force=True).step(STEP, nothing) for _ in range(2))
    manifest = second.folder / "manifest.json"
    whole = manifest.read_text()
    manifest.write_text(whole[:50])
    assert new_run().latest(STEP) == first
    manifest.write_text(json.dumps(json.loads(whole) | {"format": 2}))
    with pytest.raises(InputError, match="store format 2"):
        new_run().latest(STEP)
