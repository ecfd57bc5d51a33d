"""The comparison with the last good run, and runs that overlap, on ingests that only state a profile."""

import datetime
from itertools import accumulate

import pytest

from foretell import arrivals, history, storage
from foretell.errors import DataError, Failure, UsageError
from foretell.profiles import Profile

STEP, STARS = "ratings/ingest", [(1, 500), (2, 1000), (3, 3000), (4, 3500), (5, 2000)]


def day(number):
    return datetime.date(2020, 1, number)


@pytest.fixture
def ingest(new_run, tmp_path):
    def night(number, *settings, file="feed", append=False, meanwhile=None, **changes):
        def work(*_):
            if meanwhile:
                meanwhile()
            usual = {"rows": 10_000, "histograms": {"ratings": STARS}, "newest": day(number or 1)}
            return Profile(**usual | changes)

        (tmp_path / file).write_text(str([number, changes]))
        run = new_run(*settings, date=number and day(number))
        return history.ingest(run, STEP, work, {"input": [tmp_path / file]}, append)

    return night


@pytest.mark.parametrize(
    ("number", "changes", "said"),
    [
        (3, {"rows": 4_999}, "50% of its 10,000 rows"),
        (3, {"histograms": {"ratings": [(value - 1, count) for value, count in STARS]}}, "moved by 0.35"),
        (3, {"added_histograms": {"ratings": [(5, 100)]}}, "added ratings .* moved by 0.80"),
        (3, {"newest": day(1)}, "up to 2020-01-02"),
        (6, {"newest": day(2)}, "the last came on 2020-01-02"),
        (3, {"oddities": ["sense"]}, "sense"),
    ],
)
def test_unlike_data_is_refused_until_it_is_accepted(ingest, new_run, number, changes, said):
    good = ingest(2)
    with pytest.raises(DataError, match=said):
        ingest(number, **changes)
    assert new_run().latest(STEP) == good
    assert ingest(number, "checks.compare=never", **changes) == new_run().latest(STEP)


def test_ordinary_nights_pass_and_staleness_adds_up(ingest):
    ingest(1)
    checks = ingest(2, rows=5_000, added_histograms={"ratings": [(5, 3)]}).manifest.validation
    assert len(checks) == 5 and all(check.passed for check in checks)
    for number in (3, 4, 5):
        ingest(number, newest=day(2))
    with pytest.raises(DataError, match="newer data"):
        ingest(6, newest=day(2))


def test_other_data_by_hand_is_not_compared_but_the_same_file_is(ingest):
    ingest(None)
    ingest(None, file="other", rows=100)
    with pytest.raises(DataError, match="100 rows"):
        ingest(None, file="other", rows=10)


def test_a_night_that_adds_almost_nothing_is_refused(ingest):
    for number, rows in enumerate(accumulate([90_000, 5_000, 5_000, 5_000, 5_000, 300, 400, 5_000]), 1):
        ingest(number, append=True, rows=rows)
    with pytest.raises(DataError, match="300 rows that a quiet night adds"):
        ingest(9, append=True, rows=rows + 29)
    ingest(9, "checks.compare=never", append=True, rows=rows + 2)
    ingest(10, append=True, rows=rows + 4)


def test_nothing_is_added_behind_the_latest(ingest):
    ingest(5)
    with pytest.raises(UsageError, match="ingest for 2020-01-05"):
        ingest(4, append=True)


def test_of_two_runs_that_add_at_once_neither_hides_the_others_rows(ingest, new_run):
    ingest(1)
    with pytest.raises(Failure, match="withdrawn"):
        ingest(2, file="slow", append=True, meanwhile=lambda: ingest(2, file="quick", append=True))
    again = ingest(2, file="slow", append=True)
    assert again == new_run().latest(STEP)
    assert {file.name for file in arrivals.held(again)} == {"feed", "quick", "slow"}


def test_a_backfill_meanwhile_is_no_rival_but_a_rollback_of_the_base_withdraws(ingest, new_run):
    ingest(2)
    good = ingest(3, append=True, meanwhile=lambda: ingest(1, file="old"))
    bad, store = ingest(4, append=True), new_run().store
    with pytest.raises(Failure, match="was rolled back meanwhile"):
        ingest(5, append=True, meanwhile=lambda: store.roll_back(bad))
    assert new_run().latest(STEP) == good


def test_which_files_are_read(new_run, tmp_path):
    def read(number, **options):
        def work(draft, found):
            storage.write(draft.folder / "table", "rows")
            names.extend(str(file.relative_to(tmp_path)) for file in found.new)
            return Profile(rows=1, histograms={}, grows=False)

        names, files = [], sorted(tmp_path.glob("in*/*"))
        history.ingest(new_run(date=day(number), **options), STEP, work, {"input": files}, append=True)
        return names

    for number, name in enumerate(["in/a", "in/b"], 1):
        storage.write(tmp_path / name, name)
        assert read(number) == [name]
    assert read(2) == [] and read(2, force=True) == ["in/b"]
    storage.write(tmp_path / "in/a", "in/a")
    storage.write(tmp_path / "in/copy", "in/b")
    assert read(3) == []
    (tmp_path / "in").rename(tmp_path / "inbox")
    storage.write(tmp_path / "inbox/b", "else")
    storage.write(tmp_path / "inbox2/a", "next")
    assert read(4) == ["inbox/b", "inbox2/a"]
    (new_run().latest(STEP).folder / "table").unlink()
    assert read(5) == ["inbox/b", "inbox2/a"]
