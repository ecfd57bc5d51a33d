"""Score the test titles' decodes and probes, and each model's gain over cross-entropy alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foretell import tables
from foretell.arrays import Flags, Floats
from foretell.store import Publication
from foretell.text import intervals, probe

BASELINE, REFERENCE = "cross_entropy", "reduced_encoder"
MODELS = {
    BASELINE: "cross-entropy alone",
    "token": "with per-token loss",
    "pooled": "with pooled loss",
    REFERENCE: "the encoder, reduced",
}
MEASURES = {"accuracy": "token accuracy", "similarity": "similarity", "auc": "genre AUC"}
_FEWEST = 5  # test titles with a genre, and without it


@dataclass(frozen=True)
class HeldOut:
    titles: pd.DataFrame  # the test titles, by id
    decodes: pd.DataFrame  # in the same order, for each model and seed
    reference: pd.DataFrame | None
    genres: list[str]

    @classmethod
    def read(cls, data: Publication, trained: Publication) -> "HeldOut":
        genres = trained.manifest.details["genres"]
        return cls(
            tables.read(data["titles"]).to_pandas().query("split == 'test'"),
            tables.read(trained["decodes"]).to_pandas().sort_values("id", kind="stable"),
            tables.read(trained[REFERENCE]).to_pandas() if genres else None,
            genres,
        )

    def labels(self) -> tuple[Flags, Flags, Flags]:
        """Which titles have a genre, which genres can be scored, and the truth for both."""
        known = self.titles["genres"].map(len).to_numpy() > 0
        truth = probe.labels(self.titles["genres"].tolist(), self.genres)[known]
        scored = np.minimum(truth.sum(0), (~truth).sum(0)) >= _FEWEST
        return known, scored, truth[:, scored]


def metrics(held: HeldOut) -> dict[str, float]:
    """MEASURE_MODEL and MEASURE_MODEL_gain, each also with _low and _high, and a gain with _p."""
    found: dict[str, float] = {}
    draws = intervals.weights(len(held.titles))
    lengths, (known, scored, truth) = held.titles["tokens"].map(len).to_numpy(), held.labels()

    def measure(name: str, rows: pd.DataFrame) -> Floats:
        if name == "accuracy":
            return intervals.ratio(draws, rows["correct"].to_numpy(), lengths)
        if name == "similarity":
            return intervals.ratio(draws, rows["similarity"].to_numpy(), np.ones(len(rows)))
        scores, weights = np.stack(rows["genre_scores"].tolist())[known][:, scored], draws[:, known]
        return np.asarray(np.mean([intervals.auc(weights, *genre) for genre in zip(scores.T, truth.T, strict=True)], 0))

    for name in list(MEASURES)[: None if scored.any() else -1]:
        measured = {
            model: np.column_stack([measure(name, rows) for _, rows in seeds.groupby("seed")])
            for model, seeds in held.decodes.groupby("model")
        }
        if name == "auc":
            measured[REFERENCE] = measure(name, held.reference)[:, None]
        measured |= {f"{model}_gain": own - measured[BASELINE] for model, own in measured.items() if model != BASELINE}
        for model, own in measured.items():
            estimate, key, gain = intervals.estimate(own), f"{name}_{model}", model.endswith("_gain")
            low, high = max(estimate.low, -1 if gain or name == "similarity" else 0), min(estimate.high, 1)
            found |= {key: estimate.value, f"{key}_low": low, f"{key}_high": high}
            if gain:
                found[f"{key}_p"] = estimate.p
    return found


def table(found: Mapping[str, float]) -> list[list[str]]:
    """A row of headings, then each model's row and that of its gain."""

    def cell(key: str, sign: str) -> str:
        ends = [f"{found[key + end]:{sign}.3f}" for end in ("", "_low", "_high") if key in found]
        return "{} ({} to {})".format(*ends) if ends else ""

    measures = [name for name in MEASURES if f"{name}_{BASELINE}" in found]
    rows = [["", *(MEASURES[name] for name in measures)]]
    for model, words in MODELS.items():
        rows.append([words, *(cell(f"{name}_{model}", "") for name in measures)])
        rows.append(["  gain", *(cell(f"{name}_{model}_gain", "+") for name in measures)])
    return [row for row in rows if any(row[1:])]


def verdicts(found: Mapping[str, float]) -> list[str]:
    """A sentence for each form of the loss. A change is clear only if it survives Bonferroni's correction."""
    keys = {
        form: {words: key for name, words in MEASURES.items() if (key := f"{name}_{model}_gain") in found}
        for model, form in (("token", "per-token"), ("pooled", "pooled"))
    }
    level, sentences = 0.05 / sum(map(len, keys.values())), []
    for form, own in keys.items():
        changes = [
            f"{'raised' if found[key] > 0 else 'lowered'} {words} by {abs(found[key]):.3f}"
            for words, key in own.items()
            if found[f"{key}_p"] < level
        ]
        if unclear := [words for words, key in own.items() if found[f"{key}_p"] >= level]:
            listed = ", ".join([*unclear[:-2], " or ".join(unclear[-2:])])
            changes.append(f"made no clear difference to {listed}")
        if changes:
            sentences.append(f"The {form} loss {', and '.join(changes)}.")
    return sentences
