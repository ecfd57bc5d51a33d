"""The work of `ratings train`: tune, fit, score the held-out pairs, fit again on everything, and write the model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from foretell import history
from foretell.checkpoints import Checkpoints
from foretell.errors import DataError, UsageError
from foretell.ratings import bayes, held_out, scores, shuffle, warmth
from foretell.ratings.crew import Crew
from foretell.ratings.factors import Side
from foretell.ratings.fitted import Fitted
from foretell.ratings.model import Model
from foretell.ratings.rows import Fold
from foretell.ratings.settings import ModelName, RatingsSettings
from foretell.ratings.trainer import Plan, Trainer
from foretell.run import Draft
from foretell.storage import Location
from foretell.store import Publication


def train(
    draft: Draft,
    data: Publication,
    test: Location | None,
    settings: RatingsSettings,
    checkpoints: Checkpoints,
    earlier: Publication | None,
) -> None:
    """On an ingest, from nothing or from an `earlier` model."""
    context, model = draft.spark.sparkContext, _model(data.manifest.details, settings)
    if model == "implicit" and not settings.choice_length(model):
        raise UsageError("The implicit model is its vectors alone, so its rank cannot be 0.")
    timed = model == "bayes" and bool(data.manifest.details["months"])
    before = Model.open(earlier.folder) if earlier else None
    layout, folds = shuffle.build(context, data["ratings"], test, draft.scratch, settings, model, timed, before)
    if not folds[Fold.FITTED].count:
        raise DataError("No rating is left to train on: --test has every pair of the input.")
    crew = Crew.of(context, len(layout), size := sum(fold.count for fold in folds), checkpoints)
    trainer = Trainer(crew, replace(layout, timed=timed and bayes.times_vary(crew, layout)), folds, settings, model)
    untraced = earlier and earlier.manifest.details.get("untraced")
    if before and test and (untraced or warmth.has_seen_the_test(crew, layout, before)):
        history.start_cold("the earlier model may have seen some pairs of --test")
        before = None
    plan = Plan.of(before.terms, warmth.start(crew, layout, before)) if before else trainer.tune()
    refits = not test and folds[Fold.TEST].count > 0
    outcome = trainer.fit(Fold.VALIDATION, plan, "fit", brief=refits and bool(before))
    draft.details |= warmth.inherited(earlier, data) if before and earlier else {"warm": False, "tuned_on": size}
    held = _score(draft, trainer, outcome.fitted, tested=bool(test))
    draft.counts |= {"trained": folds[Fold.FITTED].count + folds[Fold.VALIDATION].count, "held_out": held}
    draft.details |= {"trials": trainer.trials, "fit": outcome.history}

    if refits:
        if not before:
            outcome.fitted.delete()
        outcome = trainer.fit(Fold.TEST, outcome.plan, "refit on everything")
        draft.details["refit"] = outcome.history
    outcome.fitted.publish(draft)
    if penalty := outcome.plan.choices if model == "implicit" else outcome.plan.penalty:
        draft.metrics |= {"objective": outcome.history["objective"], "reg": penalty.each, "reg_base": penalty.base}
    draft.counts["sweeps"] = len(outcome.history["sweeps"])


def _model(data: Mapping[str, Any], settings: RatingsSettings) -> ModelName:
    if data["counted"] and settings.model in ("als", "bayes"):
        raise UsageError(f"The input has plays or clicks, and no ratings for ratings.model={settings.model} to fit.")
    if settings.model:
        return settings.model
    if data["counted"] or len(data["histogram"]) == 1:
        return "implicit"
    return "als" if settings.penalised else "bayes"


def _score(draft: Draft, trainer: Trainer, fitted: Fitted, tested: bool) -> int:
    """Write the held-out predictions and judge the lists. Returns the number of pairs."""
    terms, predictions = fitted.terms, draft.table("predictions")
    held = held_out.predict(trainer.crew, fitted, trainer.baseline() if terms.rates else None, predictions)
    draft.accept(predictions, held, low=terms.limits[0], high=terms.limits[1])
    ours, most_liked = held_out.relevance(trainer.crew, fitted, [terms.liking], baseline=True)
    items = trainer.blocks.rated[Side.ITEM]
    draft.details |= {
        "mean": terms.mean,
        "model": terms.model,
        "tested": tested,
        "lists": ours.metrics(items) | most_liked.metrics(items, "_most_liked"),
        "judged": {
            "users": ours.people,
            "stride": held_out.stride(fitted),
            "liked": terms.liked if terms.rates else None,
        },
    }
    scores.require_sound(scores.of(draft.spark.sparkContext, predictions.folder, draft.details), draft.details)
    return held
