"""A night's work with --append and --warm, beside the same work from nothing.

    ./spark-submit.sh benchmark warm TRAIN.csv TEST.csv [KEY=VALUE...]

A random 2% of the training rows are the night's. Both models are scored by `predict` on the test rows.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from contenders import Contenders

train, test, *settings = sys.argv[1:]
options = ["--set", *settings] if settings else []
with tempfile.TemporaryDirectory() as name:
    folder, ours = Path(name), Contenders(Path(name))
    rows = pd.read_csv(train)
    (night := rows.sample(frac=0.02, random_state=0)).to_csv(folder / "night.csv", index=False)
    rows.drop(night.index).to_csv(folder / "before.csv", index=False)

    def measure(label, ingest, training, fresh=False):
        read = ours.foretell("ratings", "ingest", *ingest, *options, fresh=fresh)["seconds"]["ingest"]
        fitted = ours.foretell("ratings", "train", *training, *options)["seconds"]["train"]
        found = pd.read_parquet(ours.foretell("ratings", "predict", "--input", test)["outputs"]["predictions"])
        rmse = ((found["prediction"] - found["rating"]) ** 2).mean() ** 0.5
        print(f"{label:16}ingest {read:6.1f} s   train {fitted:6.1f} s   test RMSE {rmse:.4f}", flush=True)

    measure("the day before", ["--input", folder / "before.csv"], [])
    measure("append, warm", ["--append", "--input", folder / "night.csv"], ["--warm"])
    measure("from nothing", ["--input", train], [], fresh=True)
