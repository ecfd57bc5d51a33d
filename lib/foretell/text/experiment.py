"""The experiment as Spark tasks: each trains one autoencoder, or scores some decodes. Encoders come by broadcast."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import torch
from pyspark import Broadcast, SparkContext

from foretell import tasks, workers
from foretell.arrays import Flags, Floats, Integers
from foretell.text import autoencoder, meanings, probe
from foretell.text.corpus import PADDING, Corpus
from foretell.text.encoders import Encoder
from foretell.text.perceptual import PerceptualLoss
from foretell.text.probe import Probe
from foretell.text.settings import Features, TextSettings

_JUDGED_TOKENS = 62


@dataclass(frozen=True)
class Trial:
    features: Features | None  # None for cross-entropy alone
    weight: float
    seed: int


@dataclass(frozen=True)
class Outcome:
    """Arrays have a row for every title."""

    decoded: Integers
    genre_scores: Floats
    losses: list[float]


@dataclass(frozen=True)
class Experiment:
    titles: list[str]
    corpus: Corpus
    probe: Probe
    settings: TextSettings
    encoder: "Broadcast[Encoder]"
    judge: "Broadcast[Encoder]"

    def train(self, context: SparkContext, trials: Sequence[Trial], label: str) -> dict[Trial, Outcome]:
        with tasks.watched(context, label):
            return dict(zip(trials, tasks.each(context, self._train, trials), strict=True))

    def _train(self, trial: Trial) -> Outcome:
        device, settings, term = workers.device(), self.settings, None
        if trial.features:
            loss = PerceptualLoss(
                self.encoder.value.network(max(settings.layers)),
                settings.layers,
                trial.features,
                straight_through=settings.tokens == "straight_through",
                vocabulary=torch.tensor(self.corpus.vocabulary()),
                start=self.corpus.start,
            )
            term = autoencoder.Term(loss.to(device), trial.weight, settings.sample)
        fit = autoencoder.fit(self.corpus, settings.width, settings.epochs, trial.seed, term, device)
        return Outcome(fit.decoded, self.probe.scores(fit.codes), fit.losses)

    def similarities(self, context: SparkContext, rows: Flags, decodes: Sequence[Sequence[str]]) -> Floats:
        """The judge's cosine between those titles and each list of their decodes, as (lists, titles)."""
        texts = [list(compress(self.titles, rows)), *decodes]

        def judge(hand: list[int]) -> Floats:
            vectors = _embed(self.judge.value, [each[row] for each in texts for row in hand])
            vectors = vectors.reshape(len(texts), len(hand), -1)
            return np.asarray((vectors[1:] * vectors[0]).sum(-1).clip(-1, 1))

        hands = tasks.per_core(context, range(rows.sum()), most=2000)
        with tasks.watched(context, "judging"):
            found = np.hstack(tasks.each(context, judge, hands))
        return found[:, np.argsort(np.concatenate(hands))]

    def reference(self, context: SparkContext) -> Floats:
        """The probe's scores from the encoder's own features, reduced to the size of the code."""

        def score(titles: list[str]) -> Floats:
            features = _embed(self.encoder.value, titles)
            return self.probe.scores(probe.reduced(features, self.corpus.within("train")))

        return tasks.each(context, score, [self.titles])[0]


def spelled(encoder: Encoder, decoded: Integers) -> list[str]:
    return [encoder.tokenizer.decode(row[row != PADDING].tolist()) for row in decoded]


def _embed(encoder: Encoder, texts: Sequence[str]) -> Floats:
    start, end = encoder.ends()
    marked = [[start, *tokens, end] for tokens in encoder.tokens(texts, _JUDGED_TOKENS)]
    return meanings.embed(encoder.network().to(workers.device()), marked)
