"""The scans report. The only images that reach the driver are the few small ones on the page."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foretell import page, tables, tasks
from foretell.arrays import Integers
from foretell.page import chart
from foretell.run import Draft
from foretell.scans import charts, evaluation, model
from foretell.scans.model import Terms
from foretell.scans.stack import Stack
from foretell.storage import Location
from foretell.store import Publication

_EXAMPLES, _MISTAKES, _PICTURES, _COPIES = 15, 6, 6, 8


def write(draft: Draft, data: Publication, trained: Publication) -> None:
    terms, rows = Terms.open(trained["model"]), evaluation.held_out(data, trained)
    found, history = evaluation.metrics(rows), trained.manifest.details["history"]
    labels, probability = rows["label"].to_numpy(), rows["probability"].to_numpy()

    figures = {"confusion": chart(partial(charts.confusion, labels=labels, predicted=rows["predicted"].to_numpy()))}
    if "auc" in found:
        columns = {terms.kind: "probability"} | {"perceptron": "baseline_probability", "file metadata": "metadata"}
        curves = {name: rows[column].to_numpy() for name, column in columns.items()}
        point = 1 - found["specificity"], found["sensitivity"]
        figures["roc"] = chart(partial(charts.roc, labels=labels, curves=curves, point=point))
        figures["calibration"] = chart(partial(charts.calibration, labels=labels, probability=probability))
    if terms.kind != "pretrained":
        figures["learning"] = chart(partial(charts.learning, history=history[terms.kind]))

    wrong = rows[rows["predicted"] != rows["label"]].sort_values("probability")
    missed, alarms = wrong[wrong["label"] == 1], wrong[wrong["label"] == 0][::-1]
    worst = pd.concat([each.drop_duplicates("group")[: _MISTAKES // 2] for each in (missed, alarms)])
    shuffled = rows.sample(frac=1, random_state=0)
    examples = shuffled.iloc[np.argsort(shuffled.groupby("group").cumcount().to_numpy(), kind="stable")[:_EXAMPLES]]
    pixels = Stack(data.folder / "pixels")
    cards = _cards(
        draft, pixels, trained["model"], terms, pd.concat([examples.sort_values("probability")[::-1], worst])
    )
    page.write(
        draft,
        "scans.html",
        [data, trained],
        notice=evaluation.NOTICE,
        terms=terms,
        ingest=data.manifest.settings,
        settings=trained.manifest.settings,
        counts=data.manifest.counts | trained.manifest.counts | {"scored": len(rows), "held": rows["group"].nunique()},
        metrics=found,
        scores=evaluation.table(found, terms.kind),
        history_of=history,
        charts=figures,
        examples=cards[: len(examples)],
        mistakes=cards[len(examples) :],
        copies=_copies(draft, pixels, tables.read(data["scans"]).to_pandas()),
    )


def _name(path: str) -> str:
    return "/".join(Path(path).parts[-2:])


def _cards(draft: Draft, pixels: Stack, folder: Location, terms: Terms, rows: pd.DataFrame) -> list[dict[str, Any]]:
    flags = rows["predicted"].tolist()

    def draw(ids: Integers) -> list[dict[str, str]]:
        images = pixels[ids]
        maps = model.score(folder, terms.kind, images)[1]
        return [
            {"scan": charts.picture(image), "heat": charts.picture(charts.tinted(image, evidence, flagged))}
            for image, evidence, flagged in zip(images, maps, flags, strict=True)
        ]

    [drawn] = tasks.each(draft.spark.sparkContext, draw, [rows["id"].to_numpy()])
    return [
        row | images | {"name": _name(row["path"])} for row, images in zip(rows.to_dict("records"), drawn, strict=True)
    ]


def _copies(draft: Draft, pixels: Stack, scans: pd.DataFrame) -> list[dict[str, Any]]:
    """The pictures whose copies disagree on the label, then those with the most copies."""
    pictures = scans.groupby("picture")["label"].agg(["nunique", "size", "sum"]).query("size > 1")
    chosen = pictures.sort_values(["nunique", "size"], ascending=False)[:_PICTURES]
    members = [scans[scans["picture"] == picture].sort_values("label", kind="stable") for picture in chosen.index]
    shown = [each.iloc[np.linspace(0, len(each) - 1, min(len(each), _COPIES), dtype=int)] for each in members]

    def draw(sets: list[Integers]) -> list[list[str]]:
        return [[charts.picture(image, 112) for image in pixels[ids]] for ids in sets]

    [drawn] = tasks.each(draft.spark.sparkContext, draw, [[each["id"].to_numpy() for each in shown]])
    return [
        {"size": size, "positive": positive, "scans": list(zip(images, map(_name, each["path"]), strict=True))}
        for size, positive, images, each in zip(chosen["size"], chosen["sum"], drawn, shown, strict=True)
    ]
