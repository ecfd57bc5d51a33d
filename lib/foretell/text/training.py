"""Try each weight on the first seed, choose on validation, train the other seeds, and decode the test titles."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from foretell import console, tables
from foretell.arrays import Flags
from foretell.run import Draft
from foretell.storage import Location
from foretell.text.corpus import PADDING, Corpus
from foretell.text.encoders import Encoder
from foretell.text.evaluation import BASELINE, REFERENCE
from foretell.text.experiment import Experiment, Outcome, Trial, spelled
from foretell.text.probe import Probe
from foretell.text.settings import TextSettings


def train(draft: Draft, titles: Location, encoder: Encoder, judge: Encoder, settings: TextSettings) -> None:
    context, rows = draft.spark.sparkContext, tables.read(titles).to_pydict()
    corpus = Corpus.of(rows["tokens"], rows["split"], *encoder.ends())
    probe = Probe.of(rows["genres"], corpus.within("train"))
    experiment = Experiment(rows["title"], corpus, probe, settings, *map(context.broadcast, (encoder, judge)))
    if probe.names:
        _write_reference(draft, experiment)

    first, *others = seeds = range(settings.seed, settings.seed + settings.seeds)
    tried = [Trial(features, weight, first) for features in settings.features for weight in settings.weights]
    plain = [Trial(None, 0, seed) for seed in seeds]
    outcomes = experiment.train(context, tried + plain, "trying weights")  # the slow ones first
    chosen = _choose(draft, experiment, encoder, {trial: outcomes[trial] for trial in [plain[0], *tried]})
    again = [Trial(trial.features, trial.weight, seed) for trial in chosen for seed in others]
    outcomes |= experiment.train(context, again, "other seeds")
    _write_decodes(draft, experiment, encoder, {trial: outcomes[trial] for trial in plain + chosen + again})

    tested = corpus.tokens[corpus.within("test")]
    tested = tested[(tested != PADDING) & (tested != corpus.end)]
    draft.metrics["accuracy_ceiling"] = float(np.isin(tested, corpus.vocabulary()).mean())
    draft.counts["vocabulary"] = len(corpus.vocabulary())
    draft.details["genres"] = probe.names


def _choose(draft: Draft, experiment: Experiment, encoder: Encoder, outcomes: Mapping[Trial, Outcome]) -> list[Trial]:
    """For each form of the loss, the weight whose validation decodes the judge finds most like their titles."""
    corpus, rows = experiment.corpus, experiment.corpus.within("validation")
    judged = experiment.similarities(draft.spark.sparkContext, rows, _texts(corpus, encoder, outcomes, rows))
    similarity = dict(zip(outcomes, judged.mean(1).tolist(), strict=True))
    chosen = [
        max((trial for trial in outcomes if trial.features == features), key=similarity.__getitem__)
        for features in experiment.settings.features
    ]
    table, tokens = draft.table("trials"), corpus.lengths()[rows].sum()
    columns = {
        "model": [trial.features or BASELINE for trial in outcomes],
        "weight": [trial.weight for trial in outcomes],
        "chosen": [trial in chosen for trial in outcomes],
        "accuracy": [corpus.correct(outcome.decoded)[rows].sum() / tokens for outcome in outcomes.values()],
        "similarity": list(similarity.values()),
        "losses": [outcome.losses for outcome in outcomes.values()],
    }
    draft.accept(table, table.write("00000", columns))
    console.say("  weights chosen: " + ", ".join(f"{trial.weight:g} for {trial.features}" for trial in chosen))
    return chosen


def _write_decodes(draft: Draft, experiment: Experiment, encoder: Encoder, outcomes: Mapping[Trial, Outcome]) -> None:
    corpus, rows = experiment.corpus, experiment.corpus.within("test")
    ids, texts = np.flatnonzero(rows), _texts(corpus, encoder, outcomes, rows)
    strangers = [experiment.titles[row] for row in np.random.default_rng(0).permutation(ids)]
    *judged, floor = experiment.similarities(draft.spark.sparkContext, rows, [*texts, strangers])
    draft.metrics["similarity_floor"] = float(floor.mean())
    table, written = draft.table("decodes"), 0
    for part, (trial, outcome) in enumerate(outcomes.items()):
        columns = {
            "id": ids,
            "model": pa.repeat(trial.features or BASELINE, len(ids)),
            "seed": pa.repeat(trial.seed, len(ids)),
            "decode": texts[part],
            "correct": corpus.correct(outcome.decoded)[rows],
            "similarity": judged[part],
            "genre_scores": outcome.genre_scores[rows].tolist(),
        }
        written += table.write(f"{part:05}", columns)
    draft.accept(table, written)


def _write_reference(draft: Draft, experiment: Experiment) -> None:
    table, rows = draft.table(REFERENCE), experiment.corpus.within("test")
    scores = experiment.reference(draft.spark.sparkContext)[rows]
    draft.accept(table, table.write("00000", {"id": np.flatnonzero(rows), "genre_scores": scores.tolist()}))


def _texts(corpus: Corpus, encoder: Encoder, outcomes: Mapping[Trial, Outcome], rows: Flags) -> list[list[str]]:
    return [spelled(encoder, corpus.cut(outcome.decoded[rows])) for outcome in outcomes.values()]
