"""Adding to an ingest, starting from the last model, and going on after a failure."""

import datetime

import numpy as np
import pandas as pd
import pytest

from foretell import cli
from foretell.errors import UsageError
from foretell.ratings import crew, steps, synthetic
from foretell.store import latest

ALS = ["ratings.rank=4", "ratings.reg=0.05", "ratings.reg_base=4"]
BAYES = ["ratings.rank=4", "ratings.choice_rank=6", "ratings.confidence=2", "ratings.sweeps=18"]
PAIR, ROW = ["user", "item"], ["user", "item", "time", "rating"]


def day(number):
    return datetime.date(2020, 1, number)


def frame(publication, name, order=PAIR):
    return pd.read_parquet(publication[name]).sort_values(order, ignore_index=True)


@pytest.fixture
def save(tmp_path):
    def write(name, table):
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def nights():
    made = synthetic.generate(12_000, 300, 120)
    table = pd.DataFrame({"user": made.user, "item": made.item, "rating": made.stars, "time": made.day})
    table = table.astype({"user": int, "item": int, "rating": float, "time": "datetime64[us]"})
    late = table["time"] > table["time"].quantile(0.85)
    return table[~late], table[late]


def test_added_and_revised_ratings_need_no_old_file(new_run, save, nights):
    old, new = nights
    titles = save("titles.csv", pd.DataFrame({"item": [1, 2], "title": ["One", "Two"]}))
    first = save("old.csv", old[["item", "user", "rating", "time"]])
    first.write_text(first.read_text().partition("\n")[2])
    steps.ingest(new_run("ratings.columns=item,user,rating,time", date=day(1)), [first], [titles], append=True)
    first.unlink()

    revised = old[:50].assign(rating=6 - old["rating"][:50])
    added = pd.concat([new, revised, new[:1].assign(user="ann")])
    second = save("new.csv", added[["item", "user", "rating", "time"]])
    second.write_text(second.read_text().partition("\n")[2])
    data = steps.ingest(new_run(date=day(2)), [second], append=True)
    expected = pd.concat([old[50:], added]).astype({"user": str}).sort_values(ROW, ignore_index=True)
    pd.testing.assert_frame_equal(frame(data, "ratings", ROW), expected)
    counts, details = data.manifest.counts, data.manifest.details
    assert (counts["read"], counts["replaced"], counts["ratings"]) == (len(added), 50, len(expected))
    assert dict(details["histogram"]) == expected["rating"].value_counts().to_dict()
    assert details["months"] == expected["time"].dt.strftime("%Y-%m").value_counts().to_dict()
    assert frame(data, "items", "item")["title"].dropna().tolist() == ["One", "Two"]

    assert steps.ingest(new_run(date=day(2)), [second], append=True) == data
    (resent := second.with_name("resent.csv")).write_text("".join(second.read_text().splitlines(True)[:-1]))
    (overlapping := second.with_name("overlapping.csv")).write_text("".join(resent.read_text().splitlines(True)[9:]))
    again = steps.ingest(new_run(date=day(3)), [second, resent, overlapping], append=True)
    assert again.manifest.counts["read"] == again.manifest.counts["replaced"] == 2 * (len(added) - 1) - 9
    pd.testing.assert_frame_equal(frame(again, "ratings", ROW), expected)


def test_a_nights_dates_are_read_in_the_order_of_the_earlier_ones_and_a_quiet_night_keeps_them(new_run, save, tmp_path):
    for number, time in enumerate(["31/01/2005", "01/02/2005"], 1):
        rows = pd.DataFrame({"user": [1], "item": [number], "rating": [3], "time": [time]})
        data = steps.ingest(new_run(date=day(number)), [save(f"{number}.csv", rows)], append=True)
    quiet = steps.ingest(new_run(date=day(3)), [tmp_path / "2.csv"], append=True)
    assert quiet.manifest.counts["read"] == 0
    for each in (data, quiet):
        assert frame(each, "ratings")["time"].astype(str).tolist() == ["2005-01-31", "2005-02-01"]


def test_clicks_with_times_may_repeat_within_a_night_but_not_across_nights(new_run, save):
    clicks = pd.DataFrame({"user": 1, "item": 7, "time": [f"2005-01-31 {hour}:00" for hour in ("00", 13, 13, 15)]})
    for number in (1, 2):
        data = steps.ingest(new_run(date=day(number)), [save("log.csv", clicks[: 2 + number])], append=True)
    assert frame(data, "ratings", "time")["time"].dt.hour.tolist() == [0, 13, 13, 15]


def test_plays_with_no_time_add_up(new_run, save):
    plays = pd.DataFrame({"user": [1, 1, 2], "item": [7, 8, 7], "plays": [1, 2, 3]})
    for number in (1, 2):
        data = steps.ingest(new_run(date=day(number)), [save(f"{number}.csv", plays[:: 3 - 2 * number])], append=True)
    assert frame(data, "ratings").groupby(PAIR)["rating"].sum().tolist() == [2, 4, 6]
    with pytest.raises(UsageError, match="may have been added before"):
        steps.ingest(new_run(date=day(3)), [save("2.csv", plays[:2])], append=True)


@pytest.mark.parametrize("settings", [ALS, BAYES], ids=["als", "bayes"])
def test_a_warm_fit_is_as_good_and_is_scored_only_on_what_is_new(new_run, save, nights, settings):
    old, new = nights
    test = new.sample(frac=0.5, random_state=0)
    new, run = new.drop(test.index), new_run(*settings)
    earlier = steps.train(run, steps.ingest(run, [save("old.csv", old)]))
    data = steps.ingest(run, [save("new.csv", new)], append=True)
    warm = steps.train(run, data, warm=True)
    assert warm.manifest.also == [run.store.name(earlier)] and not warm.manifest.details["trials"]
    held = frame(warm, "predictions")
    assert len(held) > 100 and len(held.merge(new, on=PAIR)) == len(held)
    assert frame(warm, "user_factors", "user")["count"].sum() == len(old) + len(new)
    assert steps.train(run, data, warm=True) == warm

    cold, pairs = steps.train(run, data), [save("test.csv", test)]
    found = (frame(steps.predict(run, model, pairs), "predictions") for model in (earlier, warm, cold))
    before, ours, theirs = (np.sqrt(((rows["prediction"] - rows["rating"]) ** 2).mean()) for rows in found)
    assert ours < before - 0.01 and ours < theirs + 0.01
    if settings is ALS:
        assert warm.manifest.counts["sweeps"] < cold.manifest.counts["sweeps"]


def test_a_model_that_has_seen_the_test_is_no_start(new_run, save, nights, capsys):
    (old, new), run = nights, new_run(*ALS, "ratings.sweeps=1")
    data = steps.ingest(run, [save("old.csv", old)])
    some = [save("some.csv", old[::20])]
    cold = steps.train(run, data, some)
    assert steps.train(run, data, some, warm=True).manifest.details["warm"]
    steps.train(run, data, [save("new.csv", new)])
    refused = steps.train(run, data, some, warm=True)
    assert "may have seen some pairs of --test" in capsys.readouterr().out
    pd.testing.assert_frame_equal(frame(refused, "predictions"), frame(cold, "predictions"))


def test_a_fit_that_is_cut_short_goes_on_to_the_same_model(new_run, save, nights, monkeypatch, capsys, tmp_path):
    files, test, keep = [save("old.csv", nights[0])], [save("new.csv", nights[1])], crew.Crew._keep
    settings = [*BAYES[:-1], "ratings.sweeps=6"]
    run = new_run(*settings, date=day(1))
    straight = steps.train(run, steps.ingest(run, files), test)

    def failing(self, state, name):
        keep(self, state, name)
        if getattr(state, "sweeps", None) == 6 and state.progress[0] == 7:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            crew, "_round", lambda crew, state: state.advance(crew) if state.last else crew.finish(state, "", "")
        )
        for name in ("_BETWEEN_CHECKPOINTS", "_WORTH_KEEPING"):
            patch.setattr(crew, name, 0)
        patch.setattr(crew.Crew, "_keep", failing)
        run = new_run(*settings, date=day(2))
        steps.train(run, steps.ingest(run, files), test)
    run = new_run(*settings, date=day(3))
    resumed = steps.train(run, steps.ingest(run, files), test)
    output = capsys.readouterr().out
    assert "fit: resuming from the checkpoint, after half-step 7 of 12" in output and "choices: resuming" in output
    pd.testing.assert_frame_equal(frame(resumed, "predictions"), frame(straight, "predictions"), check_exact=True)
    assert not list(tmp_path.glob("store/ratings/checkpoints/*"))


def test_a_small_fit_with_its_store_on_s3_gives_the_same_model(spark, save, nights, bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(spark.sparkContext, "environment", dict(spark.sparkContext.environment))
    given = ["--input", str(save("old.csv", nights[0])), "--test", str(save("new.csv", nights[1]))]
    found = []
    for store in (str(tmp_path / "store"), f"s3://{bucket}/store"):
        for step in (["ingest", *given], ["train"]):
            assert cli.main(["ratings", *step, "--store", store, "--set", *BAYES]) == 0
        found.append(pd.read_parquet(latest(store, "ratings/train", "predictions")))
    pd.testing.assert_frame_equal(*found, check_exact=True)
