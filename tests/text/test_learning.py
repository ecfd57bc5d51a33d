from dataclasses import replace

import numpy as np
import torch

from foretell.text import autoencoder, meanings, probe
from foretell.text.corpus import POSITIONS, Corpus
from foretell.text.perceptual import PerceptualLoss
from foretell.text.probe import Probe

TITLES = [[4, 5], [5, 4, 6], [7], [6, 6, 8, 4], [9, 5], [4, 10]]
CORPUS = Corpus.of(TITLES, ["train"] * 4 + ["validation", "test"], start=2, end=3)


def fit(corpus=CORPUS, term=None, epochs=3):
    return autoencoder.fit(corpus, 8, epochs, 0, term, torch.device("cpu"))


def test_it_learns_its_titles_and_where_they_end():
    decoded = CORPUS.cut(fit(epochs=50).decoded)
    assert [[token for token in row if token >= 0] for row in decoded[:4]] == TITLES[:4]


def test_only_tokens_in_place_and_before_the_end_are_correct():
    decoded = np.full((6, POSITIONS), 3)
    decoded[:4, :4] = [[4, 5, 3, 3], [4, 5, 6, 9], [7, 7, 7, 7], [6, 3, 8, 4]]
    assert CORPUS.correct(decoded).tolist() == [2, 1, 1, 1, 0, 0]


def test_the_term_is_all_that_differs_and_held_out_titles_change_nothing(tiny_encoder):
    loss = PerceptualLoss(tiny_encoder(), [1], vocabulary=torch.tensor(CORPUS.vocabulary()), start=2)
    term, plain = autoencoder.Term(loss, 5, 2), fit()
    added = fit(term=term)
    np.testing.assert_array_equal(fit(term=replace(term, weight=0)).codes, plain.codes)
    assert added.losses[0] == plain.losses[0] and added.losses[1:] != plain.losses[1:]
    other = Corpus.of([*TITLES[:4], [8, 8, 8, 8, 8, 8], [30]], CORPUS.split, start=2, end=3)
    np.testing.assert_array_equal(fit(other, term).codes[:4], added.codes[:4])


def test_the_probe_and_the_axes_are_fitted_on_training_titles_alone():
    random, training = np.random.default_rng(0), np.arange(200) < 150
    features = random.normal(size=(200, 40)) * np.r_[3, np.ones(39)]
    genres = [["war"] if row[0] > 0 else ["comedy"] for row in features]
    found = Probe.of(genres, training).scores(probe.reduced(features, training))
    assert np.mean((found[150:, 1] > 0) == (features[150:, 0] > 0)) > 0.8
    features[150:], genres[150:] = 9 * random.normal(size=(50, 40)), [["western"]] * 50
    again = Probe.of(genres, training).scores(probe.reduced(features, training))
    np.testing.assert_allclose(again[:150], found[:150], atol=1e-6)


def test_a_meaning_is_that_of_the_text_encoded_alone(tiny_encoder):
    network, texts = tiny_encoder().eval(), [*TITLES, TITLES[0]]
    alone = np.array([network(torch.tensor([text])).last_hidden_state[0].mean(0).tolist() for text in texts])
    np.testing.assert_allclose(
        meanings.embed(network, texts), alone / np.linalg.norm(alone, axis=1)[:, None], atol=1e-5
    )
