"""The steps on a real Spark session, checked with pandas against the files that they publish."""

import base64
import json
import re
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from foretell.errors import DataError, ModelError, UsageError
from foretell.ratings import als, census, crew, room, shuffle, steps, synthetic
from foretell.ratings.biased import Biased, Penalty
from foretell.ratings.census import Census
from foretell.ratings.rows import Fold
from foretell.run import Run
from foretell.settings import load
from foretell.summary import Summary

QUICK = ["ratings.rank=4", "ratings.reg=0.05", "ratings.reg_base=4", "ratings.sweeps=4"]
TUNED = ["ratings.rank=4", "ratings.choice_rank=6", "ratings.sweeps=3", "ratings.confidence=2"]
HOSTILE = "<script>alert(1)</script> $\\frac{ & \x1b[2J 映画"
PAIR = ["user", "item"]


def frame(publication, name):
    return pd.read_parquet(publication[name])


def by_pair(table):
    return table.sort_values(PAIR, ignore_index=True)


def save(table, path):
    table.to_csv(path, index=False)
    return [path]


@pytest.fixture(scope="module")
def ratings():
    made = synthetic.generate(12_000, 300, 120)
    table = pd.DataFrame({"user": made.user, "item": made.item, "rating": made.stars, "time": made.day})
    return pd.concat([table, table.iloc[::40].assign(rating=3)], ignore_index=True).astype(dict.fromkeys(PAIR, int))


class Fitted:
    """One whole run, and its model as plain tables."""

    def __init__(self, folder, ratings):
        self.store = str(folder / "store")
        items = range(1, 122)
        names = pd.DataFrame({"item": items, "title": [f"Film {item} {HOSTILE * (item % 2)}" for item in items]})
        run = self.run()
        steps.run_all(run, save(ratings, folder / "ratings.csv"), save(names, folder / "titles.csv"), [])
        self.summary, self.trained = run.summary, run.latest("ratings/train")
        self.terms = json.loads(self.trained["model"].read_text())
        self.users, self.items = (frame(self.trained, f"{side}_factors").set_index(side) for side in PAIR)
        alignment = np.stack(self.users["vector"]) @ np.stack(self.items["vector"]).T
        self.alignment = pd.DataFrame(alignment, self.users.index, self.items.index)
        self.scores = (self.alignment + self.items["bias"]).add(self.users["bias"], axis=0) + self.terms["mean"]

    def run(self, *assignments):
        return Run(load(None, [*QUICK, *assignments]), self.store, None, False, Summary())

    def output(self, name):
        return pd.read_parquet(self.summary.outputs[name])


@pytest.fixture(scope="module")
def fitted(spark, tmp_path_factory, ratings):
    return Fitted(tmp_path_factory.mktemp("fitted"), ratings)


def test_the_summary_accounts_for_every_row(fitted, ratings):
    counts = fitted.summary.counts
    assert (counts["read"], counts["accepted"], counts["rejected"]) == (len(ratings), len(ratings), 0)
    pd.testing.assert_frame_equal(fitted.output("ratings"), ratings, check_dtype=False)
    assert list(fitted.output("rejects")) == ["file", "line", "text", "reason"]
    assert set(fitted.output("items")["item"]) == set(range(1, 122))


def test_the_latest_pairs_are_held_out_whole(fitted, ratings):
    held = fitted.output("predictions")
    marked = ratings.merge(held[PAIR].drop_duplicates(), how="left", indicator=True)
    is_held = marked["_merge"] == "both"
    assert is_held.sum() == len(held)
    pairs = ratings.groupby("user")["item"].nunique()
    assert (held.groupby("user")["item"].nunique() == -(-pairs[pairs > 1] // 10)).all()
    earliest_held = marked[is_held].groupby("user")["time"].min()
    assert (earliest_held >= marked[~is_held].groupby("user")["time"].max()[earliest_held.index]).all()


def test_scores_come_from_a_fit_that_never_saw_the_held_out_pairs(fitted, ratings, new_run, tmp_path):
    held, run = by_pair(fitted.output("predictions")), new_run(*QUICK)
    rest = ratings[~ratings.set_index(PAIR).index.isin(held.set_index(PAIR).index)]
    data = steps.ingest(run, save(rest, tmp_path / "rest.csv"))
    apart = steps.train(run, data, save(held[[*PAIR, "rating"]], tmp_path / "test.csv"))
    np.testing.assert_allclose(by_pair(frame(apart, "predictions"))["prediction"], held["prediction"], atol=1e-4)

    error, metrics = held["rating"] - held["prediction"], fitted.summary.metrics
    assert (metrics["rmse"], metrics["mae"]) == pytest.approx((np.sqrt((error**2).mean()), error.abs().mean()))
    assert metrics["rmse_mean"] == pytest.approx(np.sqrt(((held["rating"] - rest["rating"].mean()) ** 2).mean()))
    assert metrics["rmse"] < metrics["rmse_biases"] < metrics["rmse_mean"]


def test_the_published_model_is_fitted_on_everything_and_reports_its_objective(fitted, ratings):
    assert (fitted.users["count"] == ratings.groupby("user").size()).all()
    predicted = fitted.scores.stack().loc[list(zip(ratings["user"], ratings["item"], strict=True))].to_numpy()
    paid = sum(
        ((4 + 0.05 * side["count"]) * (side["bias"] ** 2 + side["norm"] ** 2)).sum()
        for side in (fitted.users, fitted.items)
    )
    expected = ((ratings["rating"] - predicted) ** 2).sum() + paid
    assert fitted.summary.metrics["objective"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("weight", [None, 0.8])
def test_lists_are_the_best_unrated_items(fitted, ratings, weight):
    if weight is None:
        lists, scores = fitted.output("recommendations"), fitted.scores
    else:
        lists = frame(steps.recommend(fitted.run(f"ratings.alignment={weight}"), fitted.trained), "recommendations")
        scores = weight * fitted.alignment + (1 - weight) * fitted.items["bias"]
    assert set(lists["user"]) == set(ratings["user"])
    for user, own in lists.groupby("user"):
        best = scores.loc[user].drop(ratings["item"][ratings["user"] == user]).nlargest(10)
        assert list(own["rank"]) == list(range(1, len(best) + 1))
        np.testing.assert_allclose(own["score"], best, atol=1e-5)
        np.testing.assert_allclose(own["score"], scores.loc[user, own["item"]], atol=1e-5)
        np.testing.assert_allclose(own["prediction"], fitted.scores.loc[user, own["item"]].clip(1, 5), atol=1e-5)
    assert all(title.split()[1] == str(item) for item, title in zip(lists["item"], lists["title"], strict=True))


def test_some_users_and_a_stranger_leave_the_full_lists_as_the_latest(fitted):
    user, run = fitted.users.index[7], fitted.run()
    lists = frame(steps.recommend(run, fitted.trained, users=[str(user), "stranger"]), "recommendations")
    full, highest = fitted.output("recommendations"), list(fitted.items["bias"].nlargest(10).index)
    assert lists.groupby("user")["item"].agg(list).to_dict() == {
        str(user): list(full["item"][full["user"] == user]),
        "stranger": highest,
    }
    assert list(fitted.output("popular")["item"]) == highest
    assert len(frame(run.latest("ratings/recommend"), "recommendations")) == len(full)


def test_folding_in_a_known_user_reproduces_that_user(fitted, ratings, tmp_path):
    user = fitted.users["count"].sort_values().index[200]
    own = ratings[ratings["user"] == user][[*PAIR, "rating"]].assign(user="twin")
    own["item"] = [item if item % 2 else f"FILM {item}" for item in own["item"]]
    own.loc[-1] = ["twin", 121, 5]  # it has a title and no ratings, so it tells nothing
    published = steps.recommend(fitted.run(), fitted.trained, new_ratings=save(own, tmp_path / "new.csv"))
    twin, original = frame(published, "recommendations"), fitted.output("recommendations").query(f"user == {user}")
    assert list(twin["item"]) == list(original["item"])
    np.testing.assert_allclose(twin["score"], original["score"], atol=1e-4)
    assert list(frame(published, "rejects")["text"]) == ["twin,121,5"]


def test_a_misspelled_title_stops_with_a_hint(fitted, tmp_path):
    (tmp_path / "new.csv").write_text("me,Flim 12,5\nme,14,4\n")
    with pytest.raises(DataError, match="Film 12 is 12"):
        steps.recommend(fitted.run(), fitted.trained, new_ratings=[tmp_path / "new.csv"])


def test_predictions_keep_their_order_and_fall_back_to_the_known_terms(fitted, tmp_path):
    user, mean = fitted.users.index[3], fitted.terms["mean"]
    (tmp_path / "qualifying.txt").write_text(
        f"999:\n{user},2005-12-19\n0,2005-12-19\n5:\n0,2005-12-01\n{user},2005-12-01"
    )
    found = frame(steps.predict(fitted.run(), fitted.trained, [tmp_path / "qualifying.txt"]), "predictions")
    assert found[[*PAIR, "known"]].to_numpy().tolist() == [[user, 999, 0], [0, 999, 0], [0, 5, 0], [user, 5, 1]]
    expected = [mean + fitted.users["bias"][user], mean, mean + fitted.items["bias"][5], fitted.scores.loc[user, 5]]
    np.testing.assert_allclose(found["prediction"], np.clip(expected, 1, 5), atol=1e-5)


def test_neighbours(fitted):
    found = frame(steps.similar(fitted.run(), fitted.trained, [], ["film 12"]), "similar")
    items = fitted.items
    cosine = np.stack(items["vector"]) @ items["vector"][12] / items["norm"] / items["norm"][12]
    best = (cosine * items["count"] / (items["count"] + 10)).drop(12).nlargest(10)
    assert (set(found["item"]), list(found["neighbour"])) == ({12}, list(best.index))
    assert len(frame(steps.similar(fitted.run(), fitted.trained, [], []), "similar")) == 10 * len(items)


def test_the_report_stands_alone_and_titles_stay_text(fitted):
    page = Path(fitted.summary.outputs["report"]).read_text(encoding="utf-8")
    assert f"{fitted.summary.metrics['rmse']:.4f}" in page
    assert "&lt;script&gt;alert(1)" in page and "<script" not in page and "http:" not in page
    images = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'src="data:[^,]+,([^"]+)', page)]
    assert len(images) == page.count("src=") == 8
    assert not any(element.tag.endswith("script") for image in images for element in image.iter())
    assert any("<script>" in "".join(image.itertext()) for image in images)


@pytest.mark.parametrize("model", ["als", "bayes"])
def test_1_and_7_partitions_and_any_row_order_agree(ratings, new_run, tmp_path, monkeypatch, model):
    results = []
    for count, rows in [(1, ratings), (7, ratings.sample(frac=1, random_state=0))]:
        run = new_run(f"ratings.model={model}", *TUNED, f"ratings.partitions={count}")
        monkeypatch.setattr(crew, "SMALL", crew.SMALL * (count == 1))  # inside one task, then a job a half-step
        monkeypatch.setattr(room, "MOST_WHOLE", room.MOST_WHOLE * (count == 1))  # all factors, then those needed
        trained = steps.train(
            run, steps.ingest(run, save(rows.drop(columns=["time"] * (model == "als")), tmp_path / "ratings.csv"))
        )
        assert trained.manifest.details["trials"]["choices"]
        held = frame(trained, "predictions").sort_values([*PAIR, "rating"], ignore_index=True)
        results.append((held, np.stack(frame(trained, "item_factors")["vector"])))
    pd.testing.assert_frame_equal(results[0][0], results[1][0], atol=1e-3)
    np.testing.assert_allclose(results[0][1], results[1][1], atol=1e-3)


@pytest.mark.parametrize("model", ["als", "bayes"])
def test_probe_pairs_reach_neither_training_nor_tuning(new_run, tmp_path, model):
    made, found = synthetic.generate(8000, 200, 100), []
    for name in ("true", "altered"):
        synthetic.write(made, tmp_path / name)
        run = new_run(f"ratings.model={model}", *TUNED)
        data = steps.ingest(run, sorted(tmp_path.glob(f"{name}/combined_*")), test=[tmp_path / name / "probe.txt"])
        trained = steps.train(run, data)
        found.append((by_pair(frame(trained, "predictions")), trained.manifest.details["trials"]))
        probe = pd.DataFrame({"user": made.user, "item": made.item, "rating": made.stars})[made.in_probe]
        pd.testing.assert_frame_equal(found[-1][0][list(probe)], by_pair(probe), check_dtype=False)
        made.stars[made.in_probe] = 6 - made.stars[made.in_probe]
    assert found[0][1] == found[1][1] and found[0][1]["choices"]
    assert found[0][0]["prediction"].equals(found[1][0]["prediction"])
    assert steps.evaluate(run, trained).manifest.metrics["rmse_cinematch"] == 0.9525


def test_100_sweeps_run_and_no_half_step_raises_the_objective(fitted, spark, tmp_path):
    context, run = spark.sparkContext, fitted.run()
    layout, moments = shuffle.build(
        context, run.latest("ratings/ingest")["ratings"], None, tmp_path, run.settings.ratings, model="als", timed=False
    )
    objective, before = Biased(moments[0].mean, 1, 4, Penalty(2, 0.02, 2, 0.02)), set(tmp_path.iterdir())
    workers = crew.Crew.of(context, len(layout), moments[0].count)
    fit = workers.finish(als.Fit(layout, Fold.FITTED, objective, 100), "fit", "long")
    assert len(fit.sweeps) == 100
    assert all(later.objective <= earlier.objective * (1 + 1e-6) for earlier, later in pairwise(fit.points[1:]))
    assert len(set(tmp_path.iterdir()) - before) == 2  # only the last factors of each side are kept

    early = workers.finish(als.Fit(layout, Fold.FITTED, objective, None), "fit", "early")
    assert early.stop == "settled" and len(early.sweeps) < 30
    assert early.points[-1].objective == pytest.approx(fit.points[-1].objective, rel=0.01)


def test_the_census_of_many_tasks_counts_every_id(ratings, spark, tmp_path, monkeypatch):
    for part in range(5):
        ratings[part::5].to_parquet(tmp_path / f"part-{part}.parquet")
    monkeypatch.setattr(census.tasks, "per_core", lambda _, parts: [[part] for part in parts])
    monkeypatch.setattr(census, "_MERGED_AT_ONCE", 2)
    for side, found in zip(PAIR, census.take(spark.sparkContext, tmp_path), strict=True):
        expected = ratings[side].value_counts().sort_index()
        assert (found.ids.to_pylist(), found.counts.tolist()) == (list(expected.index), list(expected))


def test_factors_that_cannot_fit_a_worker_are_refused_before_the_shuffle(spark, monkeypatch):
    def plan(users, items, blocks, memory, fans=0):
        sides = [Census(range(users), None), Census(range(items), np.r_[fans, np.full(items - 1, 10**10 // items)])]
        monkeypatch.setattr(room, "_memory_of_a_task", lambda _: memory)
        return room.plan(spark.sparkContext, sides, blocks, (50, 128))

    assert 1e8 < room._memory_of_a_task(spark.sparkContext) < 1e14
    assert plan(480_000, 17_770, 2000, 8e9) == (False, False)
    assert plan(48_000_000, 17_770, 2400, 8e9) == (False, True)  # 10 billion ratings
    with pytest.raises(
        UsageError, match=r"users in a block of items would take 4\.8 GB.*\n.*raise ratings\.partitions"
    ):
        plan(48_000_000, 17_770, 2400, 2e9)
    with pytest.raises(UsageError, match=r"23,000,000 users who rated one item would take 26\.5 GB"):
        plan(48_000_000, 17_770, 2400, 8e9, fans=23_000_000)
    with pytest.raises(UsageError, match=r"6,000,000 items would take 9\.3 GB a task, which has 8\.0 GB"):
        plan(480_000, 6_000_000, 2000, 8e9)


def test_a_model_clearly_worse_than_biases_is_not_published(ratings, new_run, tmp_path):
    run = new_run("ratings.rank=20", "ratings.reg=0.0001", "ratings.sweeps=4")
    with pytest.raises(ModelError, match="biases alone"):
        steps.train(run, steps.ingest(run, save(ratings, tmp_path / "ratings.csv")))
    assert run.store.latest("ratings/train") is None


@pytest.mark.parametrize(
    ("text", "assignments"),
    [
        ("ann,007,4\n", []),
        ("ann,007,4\n", ["ratings.model=als"]),
        ("ann,007,4\n", ["ratings.model=bayes"]),
        ("ann,007,4.7\nann,x,0.3\nbob,007,2.1\n", ["ratings.rank=0", "ratings.partitions=5", "ratings.scale=0,5"]),
    ],
)
def test_the_smallest_inputs_run_to_a_report(new_run, tmp_path, text, assignments):
    (tmp_path / "ratings.csv").write_text(text)
    run = new_run("ratings.sweeps=1", *assignments)
    steps.run_all(run, [tmp_path / "ratings.csv"], [], [])
    assert "007" in set(pd.read_parquet(run.summary.outputs["popular"])["item"])
    assert set(pd.read_parquet(run.summary.outputs["predictions"])["rating"]) <= {4.7, 0.3}
    assert "report" in run.summary.outputs


@pytest.mark.parametrize(("bad", "passes"), [(1, True), (3, False)])
def test_the_gate(new_run, tmp_path, bad, passes):
    (tmp_path / "ratings.csv").write_text(
        "".join(f"{user},1,{1 + user % 5}\n" for user in range(200)) + "1,1,99\n" * bad
    )
    run = new_run()
    try:
        steps.ingest(run, [tmp_path / "ratings.csv"])
    except DataError as error:
        assert "line 201: 1,1,99" in str(error)
    assert bool(run.store.latest("ratings/ingest")) == passes
    assert run.summary.counts.items() >= {"read": 200 + bad, "accepted": 200, "rejected": bad}.items()
    assert len(pd.read_parquet(next(run.store.root.glob("ratings/ingest/*/rejects")))) == bad


@pytest.mark.parametrize("text", ["", "user,item,rating\n", "1:\n2:\n"])
def test_empty_input_fails_validation(new_run, tmp_path, text):
    (tmp_path / "ratings.csv").write_text(text)
    with pytest.raises(DataError, match="no rows"):
        steps.ingest(new_run(), [tmp_path / "ratings.csv"])


@pytest.mark.parametrize("users", [range(1000, 1030), range(1, 31)])
def test_titles_that_fit_the_first_column_stop_a_file_with_no_header(new_run, tmp_path, users):
    (tmp_path / "titles.csv").write_text("".join(f"{item},Film\n" for item in range(1, 61)))
    (tmp_path / "ratings.csv").write_text("".join(f"{item},{user},3\n" for item in range(1, 61) for user in users))
    files = [tmp_path / "ratings.csv"], [tmp_path / "titles.csv"]
    with pytest.raises(UsageError, match=r"ratings\.columns"):
        steps.ingest(new_run(), *files)
    data = steps.ingest(new_run("ratings.columns=item,user,rating"), *files)
    assert data.manifest.counts["items"] == 60

    (tmp_path / "pairs.csv").write_text(f"9,{users[0]}\n")
    later = new_run(*QUICK)  # it reads such files as the ingest was told to
    found = frame(steps.predict(later, steps.train(later, data), [tmp_path / "pairs.csv"]), "predictions")
    assert found[PAIR].to_numpy().tolist() == [[users[0], 9]]
