"""Splits, scores and calibration, against scikit-learn, enumeration and known truths."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from foretell import roc
from foretell.scans import calibration, scores, splits

SCANS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 1)), min_size=2, max_size=200).map(np.transpose)


@given(SCANS, st.integers(0, 100))
def test_no_group_crosses_a_split(scans, seed):
    groups, labels = scans
    for sides in (splits.hold_out(groups, labels, 1 / 3, seed), folds := splits.folds(groups, labels, seed)):
        assert all(len(set(sides[groups == group])) == 1 for group in groups)
    if min(len(set(groups[labels == label])) for label in (0, 1)) >= splits.FEWEST:
        assert set(labels[folds == 0]) == {0, 1}
        assert all(set(labels[folds != fold]) == {0, 1} for fold in folds)


def test_a_third_of_each_class_is_held_out_and_the_seed_decides_which():
    groups = np.repeat(np.arange(90), np.arange(90) % 7 + 1)
    labels = (groups < 30).astype(int)
    held, other = (splits.hold_out(groups, labels, 1 / 3, seed) for seed in (0, 1))
    assert [len(set(groups[held & (labels == label)])) for label in (0, 1)] == [20, 10]
    assert (held != other).any()


@given(SCANS)
def test_a_sample_keeps_some_of_every_picture(scans):
    kept = splits.sample(*scans, 2, 0)
    for group, label in scans.T:
        members = (scans[0] == group) & (scans[1] == label)
        assert kept[members].sum() == min(2, members.sum())


def test_copies_and_patients_chain():
    links = [splits.sharing([1, 1, 2, 3, 4]), splits.sharing([None, "a", "a", None, None])]
    assert splits.connected(5, np.vstack(links)).tolist() == [0, 0, 0, 1, 2]


def test_weighted_auc_with_ties_is_scikit_learns():
    found, labels, weights = np.random.default_rng(0).integers([[6], [2], [4]], size=(3, 100))
    assert roc.area(found, labels)(weights) == pytest.approx(roc_auc_score(labels, found, sample_weight=weights))


def test_copies_do_not_narrow_an_interval():
    predicted, labels = (np.arange(200) < 160).astype(int), np.ones(200, int)
    copied = scores.recall(np.repeat(predicted, 10), np.repeat(labels, 10), 1)
    margin = 1.96 * np.sqrt(0.8 * 0.2 / 200)
    expected = pytest.approx((0.8, 0.8 - margin, 0.8 + margin), abs=0.01)
    assert scores.estimate(copied, np.repeat(np.arange(200), 10)) == expected
    assert np.isnan(scores.estimate(scores.recall(predicted, labels, 0), np.arange(200))).all()


def test_no_mistake_in_a_few_groups_is_not_certainty():
    labels = np.ones(60, int)
    exact = binomtest(12, 12).proportion_ci()
    assert scores.proportion(scores.recall(labels, labels, 1), np.arange(60) % 12, 12) == pytest.approx((1, *exact))


def test_calibration_recovers_the_true_probability():
    random = np.random.default_rng(0)
    found = random.normal(50, 10, 20_000)
    truth = expit(0.2 * found - 11)
    fitted = calibration.fit(found, (random.random(len(found)) < truth).astype(int), "youden", 0.95)
    assert np.abs(fitted.probability(found) - truth).max() < 0.02


@pytest.mark.parametrize("seed", range(5))
def test_thresholds_are_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=150)
    probability = expit(random.normal(2 * labels - 1)).round(2)

    def rates(cut):
        return np.mean(probability[labels == 1] >= cut), np.mean(probability[labels == 0] < cut)

    every = [rates(cut) for cut in probability]
    sensitivity, specificity = rates(calibration.threshold(probability, labels, "sensitivity", 0.95))
    assert (specificity, sensitivity) == max((clear, caught) for caught, clear in every if caught >= 0.95)
    assert sum(rates(calibration.threshold(probability, labels, "youden", 0.95))) == pytest.approx(max(map(sum, every)))


def test_classes_that_do_not_overlap_are_parted_in_the_middle_without_certainty():
    found, labels = np.r_[np.linspace(-3, -1, 40), np.linspace(1, 3, 40)], np.repeat([0, 1], 40)
    fitted = calibration.fit(found, labels, "sensitivity", 0.95)
    assert fitted.threshold == pytest.approx(0.5, abs=0.01)
    assert 0.9 < fitted.probability(found).max() < 0.9999
