"""The train step: fit the model and its baseline, calibrate both on validation data, and predict the held-out scans."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit

from foretell import console, hub, roc, tables, tasks
from foretell.arrays import Floats, Integers
from foretell.checkpoints import Checkpoints
from foretell.errors import ModelError
from foretell.run import Draft
from foretell.scans import calibration, model, scores, splits
from foretell.scans.fitting import Fit, Fitter
from foretell.scans.model import Terms
from foretell.scans.roster import Roster
from foretell.scans.settings import Kind, ScansSettings
from foretell.scans.stack import Stack, runs
from foretell.store import Publication

MOST_IN_MEMORY = 20_000  # scans in the sample, whose features one task holds
_CLEARLY = 0.05  # of AUC


def train(
    draft: Draft, data: Publication, settings: ScansSettings, backbone: list[Path], checkpoints: Checkpoints
) -> None:
    context, pixels, kind = draft.spark.sparkContext, Stack(data.folder / "pixels"), settings.model
    everything = tables.read(data["scans"]).to_pandas().set_index("id", drop=False)
    scans = _roster(everything[everything["split"] == "train"], data.manifest.settings["split"] == "groups")
    whole = scans.sample(settings.copies, settings.seed)
    sample = whole[splits.sample(whole.folds, whole.labels, MOST_IN_MEMORY // (2 * splits.FOLDS), settings.seed)]
    rarer = float(logit(whole.labels.mean()) - logit(sample.labels.mean()))  # the cap falls on the larger class
    console.say(f"  {kind}, from {len(scans):,} scans; {len(sample):,} once surplus copies are left out")
    folder = draft.folder / "model"

    fitter = Fitter(pixels, scans, sample, settings, folder, draft.scratch)
    fits: dict[Kind, Fit] = {"perceptron": fitter.perceptron(context)}
    if kind == "pretrained":
        hub.copy(backbone, folder / "backbone")
        fits[kind] = fitter.pretrained(context)
    elif kind == "reference":
        fits[kind] = fitter.reference(context, checkpoints)
    validated = everything.loc[sample.ids[fits[kind].validated]]
    validation = {name: fit.scores if name == kind else fit.scores[fits[kind].validated] for name, fit in fits.items()}
    _gate(draft, validation[kind], validation["perceptron"], validated)

    calibrations = {
        name: calibration.fit(fit.scores, sample.labels[fit.validated], settings.threshold, settings.sensitivity, rarer)
        for name, fit in fits.items()
    }
    Terms(kind=kind, calibration=calibrations[kind], **data.manifest.details["classes"]).save(folder)

    def publish(name: str, rows: pd.DataFrame, found: dict[Kind, Floats]) -> None:
        own, other = (calibrations[each].decide(found[each]) for each in (kind, "perceptron"))
        table = draft.table(name, "scan_predictions")
        known = {column: rows[column] for column in ("path", "label", "group", "scored")}
        draft.accept(table, table.write("00000", known | own | {f"baseline_{key}": other[key] for key in other}))

    def predict(ids: Integers) -> dict[Kind, Floats]:
        return {name: model.score(folder, name, pixels[ids])[0] for name in calibrations}

    held = everything[everything["split"] == "test"]
    with tasks.watched(context, "predicting"):
        parts = tasks.each(context, predict, runs(held["id"].to_numpy(), context.defaultParallelism))
    publish("predictions", held, {name: np.concatenate([part[name] for part in parts]) for name in fits})
    publish("validation", validated, validation)
    draft.outputs["model"] = folder.name
    draft.counts |= {"trained": len(scans), "validated": len(validated)}
    draft.metrics["threshold"] = calibrations[kind].threshold
    draft.details["history"] = {name: fit.history for name, fit in fits.items()}


def _roster(rows: pd.DataFrame, grouped: bool) -> Roster:
    return Roster(*(rows[name].to_numpy(np.int64) for name in ("id", "label", "picture" if grouped else "id", "fold")))


def _gate(draft: Draft, own: Floats, other: Floats, rows: pd.DataFrame) -> None:
    """Stop if the perceptron is ahead on validation data, by much and by more than chance."""
    ours, theirs = (roc.area(found, rows["label"].to_numpy()) for found in (own, other))
    gap, _, at_best = scores.estimate(lambda weights: ours(weights) - theirs(weights), rows["group"].to_numpy())
    auc = draft.metrics["validation_auc"] = ours(np.ones(len(rows)))
    console.say(f"  validation AUC {auc:.3f}, and the perceptron's {auc - gap:.3f}")
    if gap < -_CLEARLY and at_best < 0:
        raise ModelError(
            f"The model's validation AUC of {auc:.3f} is clearly below the perceptron's {auc - gap:.3f}. "
            "Nothing was published.\nGive it more scans or more epochs, or choose another scans.model."
        )
