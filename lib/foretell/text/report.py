"""The text report and its charts."""

from collections.abc import Mapping
from functools import partial

import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from foretell import page, tables
from foretell.page import BLUE, GREY, ORANGE, chart
from foretell.run import Draft
from foretell.store import Publication
from foretell.text import evaluation
from foretell.text.corpus import CODE
from foretell.text.evaluation import BASELINE, MEASURES, MODELS, HeldOut

_EXAMPLES = 15
_COLOURS = {BASELINE: GREY, "token": BLUE, "pooled": ORANGE}
_UNITS = {"accuracy": "share of tokens", "similarity": "cosine", "auc": "area, 0 to 1"}


def write(draft: Draft, data: Publication, trained: Publication, evaluated: Publication) -> None:
    held, settings = HeldOut.read(data, trained), trained.manifest.settings
    trials, found = tables.read(trained["trials"]).to_pandas(), evaluated.manifest.metrics
    first = held.decodes[held.decodes["seed"] == settings["seed"]].set_index(["id", "model"])
    models = [BASELINE, *settings["features"]]
    examples = [
        {"title": row.title, "decodes": [first.loc[row.id, model].to_dict() for model in models]}
        for row in held.titles.sample(_EXAMPLES, random_state=0).itertuples()
    ]
    page.write(
        draft,
        "text.html",
        [data, trained, evaluated],
        verdicts=evaluation.verdicts(found),
        scores=evaluation.table(found),
        metrics=found | trained.manifest.metrics,
        counts=data.manifest.counts | trained.manifest.counts | evaluated.manifest.counts,
        settings=settings,
        code=CODE,
        models=[MODELS[model] for model in models],
        examples=examples,
        chosen=trials[trials["chosen"]].to_dict("records"),
        names=MODELS,
        charts={
            "gains": chart(partial(_gains, found=found, models=settings["features"])),
            "learning": chart(partial(_learning, trials=trials)),
            "similarity": chart(partial(_weights, trials=trials, measure="similarity")),
            "accuracy": chart(partial(_weights, trials=trials, measure="accuracy")),
        },
    )


def _gains(axes: Axes, found: Mapping[str, float], models: list[str]) -> None:
    measures = [name for name in MEASURES if f"{name}_{BASELINE}" in found]
    axes.axvline(0, color=GREY, linestyle=":")
    for place, model in enumerate(models):
        rows = [row + 0.24 * (place - (len(models) - 1) / 2) for row in range(len(measures))]
        values, lows, highs = (
            [found[f"{name}_{model}_gain{end}"] for name in measures] for end in ("", "_low", "_high")
        )
        axes.hlines(rows, lows, highs, color=_COLOURS[model])
        axes.plot(values, rows, "o", color=_COLOURS[model], label=MODELS[model])
    axes.set_yticks(range(len(measures)), [f"{MEASURES[name]}\n({_UNITS[name]})" for name in measures])
    axes.xaxis.set_major_locator(ticker.MaxNLocator(5))
    axes.set(xlabel="gain over cross-entropy alone", ylim=(len(measures) - 0.5, -0.5))
    axes.figure.legend(loc="outside upper center", ncols=2)


def _weights(axes: Axes, trials: pd.DataFrame, measure: str) -> None:
    tried = trials[trials["model"] != BASELINE].sort_values("weight")
    axes.axhline(trials.set_index("model").at[BASELINE, measure], color=GREY, label=MODELS[BASELINE])
    for model, rows in tried.groupby("model"):
        axes.plot(rows["weight"], rows[measure], "o-", color=_COLOURS[model], label=MODELS[model])
    axes.set(xscale="log", xlabel="weight (cross-entropy's is 1)", ylabel=f"{MEASURES[measure]} ({_UNITS[measure]})")
    axes.set_xticks(tried["weight"].unique(), [f"{weight:g}" for weight in tried["weight"].unique()])
    axes.minorticks_off()
    axes.legend()


def _learning(axes: Axes, trials: pd.DataFrame) -> None:
    for row in trials[trials["chosen"] | (trials["model"] == BASELINE)].itertuples():
        axes.plot(range(1, len(row.losses) + 1), row.losses, ".-", color=_COLOURS[row.model], label=MODELS[row.model])
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.set(xlabel="epoch", ylabel="cross-entropy (nats a token)", ylim=(0, None))
    axes.legend()
