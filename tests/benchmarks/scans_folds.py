"""The scans job on Br35H, over three folds that keep given groups together.

./spark-submit.sh benchmark scans_folds GROUPS.csv FOLDER OUT [KEY=VALUE...]

GROUPS.csv has `path` (from FOLDER), `label` and `group`. The groups only cut the folds: the job is never told them.
"""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from foretell.resources import ROOT


def main(groups, folder, out, *settings):
    scans, out, folds = pd.read_csv(groups), Path(out), []
    scans["path"] = [str(Path(folder).resolve() / path) for path in scans["path"]]
    out.mkdir(parents=True, exist_ok=True)
    cuts = StratifiedGroupKFold(3, shuffle=True, random_state=0).split(scans, scans["label"], scans["group"])
    for fold, sides in enumerate(cuts):
        train, test, file = (out / f"{fold}-{name}" for name in ("train.csv", "test.csv", "summary.json"))
        for rows, table in zip(sides, (train, test), strict=True):
            scans.iloc[rows][["path", "label"]].to_csv(table, index=False)
        command = ["scans", "run", "--input", train, "--test", test, "--store", out / f"{fold}-store"]
        subprocess.run(
            [ROOT / "spark-submit.sh", *command, "--summary", file, *(f"--set={each}" for each in settings)], check=True
        )
        summary = json.loads(file.read_text())
        folds.append(pd.read_parquet(summary["outputs"]["predictions"]))
        auc = roc_auc_score(folds[-1]["label"], folds[-1]["probability"])
        print(
            f"FOLD {fold}: AUC {auc:.4f} on all {len(folds[-1]):,} test scans; seconds {summary['seconds']}", flush=True
        )

    pooled = pd.concat(folds).drop(columns="group").merge(scans[["path", "group"]], validate="1:1")
    once = 1 / pooled.groupby("group")["path"].transform("size")
    for name, prefix in (("model", ""), ("perceptron", "baseline_")):
        probability, right = pooled[f"{prefix}probability"], pooled[f"{prefix}predicted"] == pooled["label"]
        print(
            f"POOLED {name}: AUC {roc_auc_score(pooled['label'], probability):.4f}, "
            f"{roc_auc_score(pooled['label'], probability, sample_weight=once):.4f} with each group counted once; "
            f"sensitivity {right[pooled['label'] == 1].mean():.3f}, "
            f"specificity {right[pooled['label'] == 0].mean():.3f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
