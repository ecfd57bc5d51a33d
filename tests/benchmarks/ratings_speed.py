"""The ratings job on the stand-in for Netflix's data: each step beside its peers, a default run, and odd shapes."""

import shutil
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import stand_in
from contenders import by_step, line
from pyarrow import csv

RANK, SWEEPS, REG = 50, 10, 0.08
CHOICE_RANK, CHOICE_PENALTY, CONFIDENCE = 64, 100, 4
JUDGED_USERS, TOP = 20_000, 10
PAIR = ("user", "item")
NIGHT = 0.15  # of the probe's size


def _settings(**values):
    return ["--set", *(f"ratings.{key}={value}" for key, value in values.items())]


def _netflix(contenders, scale):
    """The options that name the ratings, and then those for the titles and the probe."""
    stand_in.make(contenders.folder, scale)
    raw = contenders.folder / "netflix"
    return ["--input", raw / "combined_data_*.txt", "--titles", raw / "movie_titles.csv", "--test", raw / "probe.txt"]


def ingest(contenders, scale):
    yield ", ".join(f"{name} {value:,}" for name, value in stand_in.make(contenders.folder, scale).items())
    ours = contenders.foretell("ratings", "ingest", *_netflix(contenders, scale)[:2], fresh=True)
    peer, seconds = contenders.peer("spark_csv", spark=True), ours["seconds"]["ingest"]
    yield line("foretell ingest", seconds, ours["peak"], remark=f"{ours['counts']['accepted']:,} rows")
    yield line("Spark's CSV reader", peer["seconds"], peer["peak"], seconds, f"{peer['rows']:,} rows")

    night = pd.read_parquet(contenders.folder / "probe.parquet").sample(frac=NIGHT, random_state=0)
    night.assign(time="2006-01-01").to_csv(contenders.folder / "night.csv", index=False)
    added = contenders.foretell("ratings", "ingest", "--append", "--input", contenders.folder / "night.csv")
    yield line("foretell ingest --append", added["seconds"]["ingest"], added["peak"], remark=f"{len(night):,} rows")


def _median(contenders, step, *options):
    """The middle one of three runs, which is never the one that compiled the kernels."""
    runs = sorted(
        (contenders.foretell("ratings", step, *options) for _ in range(3)), key=lambda run: run["seconds"][step]
    )
    return runs[1] | {"range": f"{runs[0]['seconds'][step]:.1f} to {runs[2]['seconds'][step]:.1f} s"}


def als(contenders, scale):
    contenders.foretell("ratings", "ingest", *_netflix(contenders, scale), fresh=True)
    ours = _median(contenders, "train", *_settings(model="als", rank=RANK, sweeps=SWEEPS, reg=REG))
    seconds, held = ours["seconds"]["train"], pd.read_parquet(ours["outputs"]["predictions"])
    rmse = np.sqrt(np.mean((held["rating"] - held["prediction"]) ** 2))
    yield line("foretell train", seconds, ours["peak"], remark=f"RMSE {rmse:.4f}; {ours['range']}")
    peers = {name: contenders.peer(name, RANK, SWEEPS, REG, spark=name == "mllib") for name in ("mllib", "cmfrec")}
    for name, peer in peers.items():
        yield line(name, peer["seconds"], peer["peak"], seconds, f"RMSE {peer['rmse']:.4f}")
    ours = _median(contenders, "recommend")
    seconds = ours["seconds"]["recommend"]
    yield line("foretell recommend", seconds, ours["peak"], remark=ours["range"])
    yield line("mllib recommendForAllUsers", peers["mllib"]["top_seconds"], peers["mllib"]["peak"], seconds)


def implicit(contenders, scale):
    settings = _settings(
        model="implicit", rank=CHOICE_RANK, sweeps=SWEEPS, reg=0, reg_base=CHOICE_PENALTY, confidence=CONFIDENCE
    )
    contenders.foretell("ratings", "ingest", *_netflix(contenders, scale), *settings, fresh=True)
    ours = contenders.foretell("ratings", "train", *settings)
    peer = contenders.peer("implicit", CHOICE_RANK, SWEEPS, CHOICE_PENALTY, CONFIDENCE)
    users, items = (pd.read_parquet(ours["outputs"][f"{side}_factors"], columns=[side, "choice"]) for side in PAIR)
    own = {
        "users": users["user"],
        "x": np.stack(users["choice"]),
        "items": items["item"],
        "y": np.stack(items["choice"]),
    }
    seconds = ours["seconds"]["train"]
    yield line("foretell train", seconds, ours["peak"], remark=f"NDCG {_ndcg(contenders.folder, **own):.4f}")
    ndcg = _ndcg(contenders.folder, **np.load(contenders.folder / "implicit.npz"))
    yield line("implicit", peer["seconds"], peer["peak"], seconds, f"NDCG {ndcg:.4f}")


def _ndcg(folder, users, x, items, y):
    """Of the top 10 unrated items, for the first users of the probe. Every probe pair is a hit."""
    probe = pd.read_parquet(folder / "probe.parquet")
    last = np.unique(probe["user"])[:JUDGED_USERS][-1]
    hits = probe[probe["user"] <= last].groupby("user")["item"].agg(set)
    rated = pq.read_table(folder / "training", filters=[("user", "<=", last)]).to_pandas().groupby("user")["item"]
    users, items, gains, found = pd.Index(users), pd.Index(items), 1 / np.log2(np.arange(TOP) + 2), []
    for user, seen in rated:
        if user in hits:
            scores = y @ x[users.get_loc(user)]
            scores[items.get_indexer(seen)] = -np.inf
            best = np.argpartition(-scores, range(TOP))[:TOP]
            found.append(gains @ [item in hits[user] for item in items[best]] / gains[: len(hits[user])].sum())
    return np.mean(found)


def whole_run(contenders, scale):
    ours = contenders.foretell("ratings", "run", *_netflix(contenders, scale), fresh=True)
    yield by_step("default", ours)
    yield ", ".join(
        f"{name} {ours['metrics'][name]:.4f}" for name in ("rmse", "rmse_biases", "ndcg", "ndcg_most_liked")
    )


def shapes(contenders, scale):
    """`run` with plain ALS, where one thing differs from Netflix's data."""
    stand_in.make(contenders.folder, scale)
    rows, folder = pq.read_table(contenders.folder / "training"), contenders.folder / "shape"
    user, item = (rows[side].to_numpy().astype(np.int64) for side in PAIR)
    everyone = pa.table(
        {"user": (users := pc.unique(rows["user"])), "item": [0] * len(users), "rating": [4] * len(users)}
    )
    texts = {side: pc.binary_join_element_wise(f"{side}-", rows[side].cast(pa.string()), "") for side in PAIR}
    for name, rank, table in [
        ("as it is", RANK, rows),
        ("rank 10", 10, rows),
        ("rank 200", 200, rows),
        ("an item rated by everyone", RANK, pa.concat_tables([rows, everyone.cast(rows.schema)])),
        ("a million items", RANK, rows.set_column(1, "item", [(item * 7919 + user % 1024 * 104_729) % 10**6])),
        ("string ids", RANK, pa.table(texts | {"rating": rows["rating"]})),
        ("a file for each film", RANK, None),
    ]:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if table:
            csv.write_csv(table, folder / "ratings.csv", csv.WriteOptions(quoting_style="none"))
        else:
            edges = np.flatnonzero(np.diff(item, prepend=-1, append=-1))
            for start, end in pairwise(edges):
                ratings = zip(user[start:end].tolist(), rows["rating"][start:end].to_pylist(), strict=True)
                text = "".join(f"{who},{stars},2005-01-01\n" for who, stars in ratings)
                (folder / f"mv_{item[start]:07}.txt").write_text(f"{item[start]}:\n{text}")
        settings = _settings(model="als", rank=rank, sweeps=SWEEPS, reg=REG, reg_base=10)
        yield by_step(name, contenders.foretell("ratings", "run", "--input", folder, *settings, fresh=True))
