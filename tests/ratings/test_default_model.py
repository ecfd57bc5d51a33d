"""The Bayesian model, its lists and the implicit model, through the steps, on planted audiences and moods."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import ndcg_score

from foretell.errors import DataError, UsageError
from foretell.ratings import steps, synthetic
from foretell.run import Run
from foretell.settings import load
from foretell.summary import Summary

SMALL = ["ratings.rank=8", "ratings.choice_rank=12"]
PAIR = ["user", "item"]


def save(table, path, **options):
    table.to_csv(path, index=False, **options)
    return [path]


class World:
    """One whole run with a random fifth of the ratings as --test."""

    def __init__(self, folder):
        made, random = synthetic.generate(70_000, 600, 300), np.random.default_rng(0)
        ratings = pd.DataFrame({"user": made.user, "item": made.item, "time": made.day.astype("datetime64[M]")})
        sitting = ratings.groupby(["user", "time"]).ngroup()
        ratings["rating"] = (made.stars + random.normal(0, 0.6, len(sitting))[sitting]).clip(0.5, 5).round(2)
        ratings = ratings[(made.user % 2 == made.item % 2) | (random.random(len(ratings)) < 0.1)]  # two audiences
        held = random.random(len(ratings)) < 0.2
        self.train, self.test, self.folder = ratings[~held], ratings[held], folder
        names = pd.DataFrame({"item": range(1, 301), "title": [f"Film, No. {item}" for item in range(1, 301)]})
        self.files = [save(each, folder / f"{n}.csv") for n, each in enumerate((self.train, names, self.test))]
        run = self.run()
        steps.run_all(run, *self.files)
        self.summary, self.trained = run.summary, run.latest("ratings/train")
        self.terms = json.loads(self.trained["model"].read_text())
        self.users, self.items = (pd.read_parquet(self.trained[f"{side}_factors"]).set_index(side) for side in PAIR)

    def run(self, *assignments, store="store"):
        return Run(
            load(None, [*SMALL, "ratings.sweeps=90", *assignments]), str(self.folder / store), None, False, Summary()
        )

    def output(self, name):
        return pd.read_parquet(self.summary.outputs[name])

    def product(self, column):
        found = np.stack(self.users[column]) @ np.stack(self.items[column]).T
        return pd.DataFrame(found, self.users.index, self.items.index)

    def above_mean(self):
        return (self.product("vector") + self.items["bias"]).add(self.users["bias"], axis=0)

    def scores(self):
        chosen, liking = self.product("choice"), expit(self.above_mean() / (self.terms["spread"] / 2))
        scores = chosen.where(chosen < 0, chosen * liking ** self.terms["liking"])
        scores.loc[~chosen.any(axis=1)] = (self.terms["mean"] + self.items["bias"]).to_numpy()  # they liked nothing
        return scores

    def lists(self, *assignments, **options):
        published = steps.recommend(self.run(*assignments), self.trained, **options)
        return pd.read_parquet(published["recommendations"])


@pytest.fixture(scope="module")
def world(spark, tmp_path_factory):
    return World(tmp_path_factory.mktemp("world"))


def test_bayes_is_the_default_and_beats_tuned_als(world):
    run = world.run("ratings.model=als", "ratings.sweeps=10", "ratings.choice_rank=0", store="als")
    als = steps.evaluate(run, steps.train(run, steps.ingest(run, *world.files))).manifest.metrics
    assert world.terms["model"] == "bayes"
    assert world.summary.metrics["rmse"] < 0.97 * als["rmse"]
    assert world.summary.metrics["ndcg"] > 1.2 * max(als["ndcg"], als["ndcg_most_liked"])


def test_the_planted_mood_of_a_day_is_found(world):
    assert 0.4 < sum(world.terms["posterior"]["user_drift"][:2]) ** 0.5 < 0.65  # 0.6, less what the scale cuts off


def test_intervals_cover_four_in_five_and_are_wider_where_errors_are(world):
    held = world.output("predictions")
    covered = held["rating"].between(held["q10"], held["q90"]).mean()
    assert covered == pytest.approx(world.summary.metrics["interval_coverage"]) and 0.75 < covered < 0.83
    errors = (held["rating"] - held["prediction"]).abs().groupby(pd.qcut(held["deviation"], 3, labels=False)).mean()
    assert errors.is_monotonic_increasing


def test_the_stored_model_predicts_what_was_scored_and_without_a_time_its_plain_terms(world, tmp_path):
    def predict(pairs):
        published = steps.predict(world.run(), world.trained, save(pairs, tmp_path / f"{pairs.shape[1]}.csv"))
        return pd.read_parquet(published["predictions"]).sort_values(PAIR, ignore_index=True)

    scored, columns = world.output("predictions").sort_values(PAIR, ignore_index=True), ["prediction", "deviation"]
    pd.testing.assert_frame_equal(predict(world.test)[columns], scored[columns], atol=1e-5)
    now = predict(pd.concat([world.test[PAIR], pd.DataFrame({"user": [0], "item": [0]})]))
    plain = (world.terms["mean"] + world.above_mean()).stack().clip(0.5, 5)
    known = now[now["known"]]
    np.testing.assert_allclose(known["prediction"], plain[pd.MultiIndex.from_frame(known[PAIR])], atol=1e-5)
    assert (
        now["prediction"][0] == pytest.approx(world.terms["mean"]) and now["deviation"][0] > now["deviation"].median()
    )


def test_which_pairs_are_tested_changes_nothing_in_the_model(world, tmp_path):
    run, few = world.run(store="other"), world.test[:300].assign(item=lambda table: table["item"] + 1000)
    few = pd.concat([few, world.test[-300:]])
    trained = steps.train(run, steps.ingest(run, *world.files[:2], save(few, tmp_path / "few.csv")))
    np.testing.assert_allclose(pd.read_parquet(trained["item_factors"])["bias"], world.items["bias"], atol=2e-3)


def test_lists_are_the_best_unrated_items_and_their_scores_are_true(world):
    scores, lists = world.scores(), world.output("recommendations")
    for user, item in world.train[PAIR].to_numpy():
        scores.loc[user, item] = -9
    np.testing.assert_allclose(lists["score"].to_numpy().reshape(-1, 10), -np.sort(-scores)[:, :10], atol=1e-5)
    np.testing.assert_allclose(lists["score"], scores.stack()[pd.MultiIndex.from_frame(lists[PAIR])], atol=1e-5)

    def liked_in(table):
        liked = table[table["rating"] >= 3.875]
        return pd.crosstab(liked["user"], liked["item"]).reindex(columns=scores.columns, fill_value=0)

    truth, most_liked = liked_in(world.test), liked_in(world.train).sum() - 1e-3 * scores.columns
    ranked = scores.reindex(truth.index).dropna()
    for name, order in (("ndcg", ranked), ("ndcg_most_liked", ranked.where(ranked == -9, most_liked, axis=1))):
        assert world.summary.metrics[name] == pytest.approx(ndcg_score(truth.loc[ranked.index], order, k=10), rel=0.01)


def test_a_new_person_with_a_known_users_ratings_gets_that_users_list_and_reasons(world, tmp_path):
    user = world.users["count"].sort_values().index[450]
    own = world.train[world.train["user"] == user]
    twin = world.lists(new_ratings=save(own[[*PAIR, "rating"]][::-1].assign(user="twin"), tmp_path / "new.csv"))
    original = world.lists(users=[str(user)])
    both = twin.merge(original, on="item")
    assert len(both) >= 8 and (both["prediction_x"] - both["prediction_y"]).abs().mean() < 0.35
    assert both["because_x"].map(list).equals(both["because_y"].map(list))
    liked = {f"Film, No. {item}" for item in own["item"][own["rating"] > own["rating"].min()]}
    assert all(1 <= len(because) <= 3 and set(because) <= liked for because in twin["because"])
    assert world.output("recommendations")["because"].isna().all()


def test_a_disliked_title_does_not_draw_the_titles_that_a_liked_one_does(world, tmp_path):
    first, second = world.items["count"].nlargest(40).index[[20, 39]]
    (tmp_path / "new.csv").write_text(f"a,{first},5\na,{second},0.5\nb,{first},0.5\nb,{second},5\n")
    lists = world.lists(new_ratings=[tmp_path / "new.csv"]).explode("because").dropna(subset="because")
    assert lists.groupby("user")["because"].agg(set).to_dict() == {
        "a": {f"Film, No. {first}"},
        "b": {f"Film, No. {second}"},
    }


@pytest.mark.parametrize(
    "text",
    [
        "3\n5\n\n8\n13\n9999\n",
        'Film, No. 3\n"film, no. 5"\r\n8\n13',
        "In stock\n\nPrice;MovieID\n1,5;3\n2;5\n2;8\n9;13\n9;13",
    ],
)
def test_allow_and_deny_lists_however_they_are_saved(world, tmp_path, text):
    (tmp_path / "allow.csv").write_text(text)
    (tmp_path / "deny.csv").write_text("item\n8\n77777\n")
    limits = {role: [tmp_path / f"{role}.csv"] for role in ("allow", "deny")}
    lists = world.lists(limits=limits)
    expected = {(user, item) for user in world.users.index for item in (3, 5, 13)}
    assert set(map(tuple, lists[PAIR].to_numpy())) == expected - set(map(tuple, world.train[PAIR].to_numpy()))
    similar = steps.similar(world.run(), world.trained, [], ["1"], limits)
    assert set(pd.read_parquet(similar["similar"])["neighbour"]) == {3, 5, 13}


def test_a_misspelled_title_on_a_deny_list_stops_the_job(world, tmp_path):
    (tmp_path / "deny.csv").write_text("".join(f"{item}\n" for item in range(100, 300)) + "Flim No 12\n")
    with pytest.raises(DataError, match="12 is 12"):
        world.lists(limits={"deny": [tmp_path / "deny.csv"]})


def test_a_list_that_allows_nothing_publishes_nothing(world, tmp_path):
    (tmp_path / "allow.csv").write_text("77777\n")
    with pytest.raises(DataError, match="leaves no item"):
        world.lists(limits={"allow": [tmp_path / "allow.csv"]})


def test_someone_who_liked_nothing_gets_the_popular_list(world, tmp_path):
    popular = list(world.output("popular")["item"])
    disliked = world.items["count"].drop(popular).nlargest(5).index
    (tmp_path / "new.csv").write_text("".join(f"me,{item},0.5\n" for item in disliked))
    assert list(world.lists(new_ratings=[tmp_path / "new.csv"])["item"]) == popular


@pytest.mark.parametrize("share", [0.02, 1])
def test_missing_times_and_the_date_of_an_export_do_no_harm(world, new_run, tmp_path, share):
    train, scores = world.train.sample(frac=1, random_state=0), []
    odd = train["time"][: int(share * len(train))] if share < 1 else "2024-05-01"
    for name, ratings in (("plain", train.drop(columns="time")), ("odd", train.assign(time=odd))):
        run = new_run("ratings.rank=4", "ratings.choice_rank=0", "ratings.sweeps=40")
        test = save(world.test.drop(columns="time"), tmp_path / "test.csv")
        trained = steps.train(run, steps.ingest(run, save(ratings, tmp_path / f"{name}.csv"), test=test))
        scores.append(steps.evaluate(run, trained).manifest.metrics["rmse"])
    assert scores[1] == pytest.approx(scores[0], abs=0.004)


@pytest.mark.parametrize(
    ("text", "assignments", "counts"),
    [
        ("7,1,1109894400\n8,1,1109894500\n", [], [1, 1]),
        ("7\t1\t500\n8\t1\t900\n", ["ratings.model=implicit"], [500, 900]),
    ],
)
def test_clicks_and_plays_without_a_header(new_run, tmp_path, text, assignments, counts):
    (tmp_path / "plays.txt").write_text(text)
    data = steps.ingest(new_run(*assignments), [tmp_path / "plays.txt"])
    assert list(pd.read_parquet(data["ratings"])["rating"]) == counts


@pytest.mark.parametrize("columns", [["user", "item"], ["user", "item", "plays"]])
def test_clicks_and_plays_need_no_setting(world, new_run, tmp_path, columns):
    train, test = (each.assign(plays=(3 ** each["rating"]).round())[columns] for each in (world.train, world.test))
    run = new_run("ratings.rank=12")
    steps.run_all(run, save(train, tmp_path / "train.csv"), [], save(test, tmp_path / "test.csv"))
    metrics, outputs = run.summary.metrics, run.summary.outputs
    assert run.summary.counts["rejected"] == 0 and "rmse" not in metrics
    assert metrics["ndcg"] > 1.15 * metrics["ndcg_most_liked"]
    assert pd.read_parquet(outputs["popular"])["item"][0] == train["item"].mode()[0]
    assert f"{metrics['ndcg']:.3f}" in Path(outputs["report"]).read_text()

    user, trained = train["user"].iloc[0], run.latest("ratings/train")
    new = save(train[train["user"] == user].assign(user="twin"), tmp_path / "new.csv")
    twin = pd.read_parquet(steps.recommend(run, trained, new_ratings=new)["recommendations"])
    original = pd.read_parquet(outputs["recommendations"]).query(f"user == {user}")
    np.testing.assert_allclose(twin["score"], original["score"], atol=1e-4)
    with pytest.raises(UsageError, match="no ratings"):
        steps.train(new_run("ratings.model=bayes"), run.latest("ratings/ingest"))


@pytest.mark.parametrize("header", ["user,item,grade", "user,item,grade,quantity", "user,rating", "visitor,page"])
def test_a_column_that_may_be_a_rating_is_not_taken_for_clicks(new_run, tmp_path, header):
    (tmp_path / "ratings.csv").write_text(header + ("\n3" + ",4" * header.count(",")) * 3)
    with pytest.raises(UsageError, match=r"ratings\.columns"):
        steps.ingest(new_run(), [tmp_path / "ratings.csv"])


def test_a_penalty_is_refused_for_the_model_that_learns_its_own():
    with pytest.raises(UsageError, match="own priors"):
        load(None, ["ratings.model=bayes", "ratings.reg=0.1"])
