import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from foretell.text import evaluation, intervals

DRAWS = intervals.weights(200)


def mean(values):
    return intervals.estimate(np.column_stack([intervals.ratio(DRAWS, each, np.ones(200)) for each in values]))


def test_auc_is_scikit_learns_with_ties_and_weights():
    random = np.random.default_rng(0)
    truth = random.random(200) < 0.3
    scores = random.integers(5, size=200) + truth
    expected = [roc_auc_score(truth, scores, sample_weight=draw) for draw in DRAWS[:3]]
    assert intervals.auc(DRAWS, scores, truth)[:3] == pytest.approx(expected)


def test_where_only_seeds_differ_it_is_students_interval():
    found, expected = mean(np.ones(200) * [[1], [2], [4]]), stats.ttest_1samp([1, 2, 4], 0)
    assert (found.low, found.high, found.p) == pytest.approx((*expected.confidence_interval(), expected.pvalue))


@pytest.mark.parametrize("of_seeds", [0, 0.07, 0.5])
def test_intervals_cover_the_truth_whichever_noise_is_greater(of_seeds):
    normal = np.random.default_rng(0).normal
    found = [mean(normal(size=200) + of_seeds * normal(size=(3, 1)) + 0.5 * normal(size=(3, 200))) for _ in range(400)]
    assert 0.92 < np.mean([each.low < 0 < each.high for each in found]) < 0.99


def test_gains_are_paired_by_title_and_by_seed():
    titles = pd.DataFrame({"tokens": [[1, 2]] * 200, "genres": [[]] * 200})
    random = np.random.default_rng(0)
    base = random.random(200) / 2
    decodes = pd.concat(
        pd.DataFrame({"model": model, "seed": seed, "correct": right, "similarity": base + seed / 10 + gain})
        for model, gain, right in [("cross_entropy", 0, 1), ("token", 0.002, 1), ("pooled", -0.01, 2)]
        for seed in range(3)
    )
    assert evaluation.verdicts(evaluation.metrics(evaluation.HeldOut(titles, decodes, None, []))) == [
        "The per-token loss raised similarity by 0.002, and made no clear difference to token accuracy.",
        "The pooled loss raised token accuracy by 0.500, and lowered similarity by 0.010.",
    ]


def test_one_interval_of_several_that_just_misses_zero_is_not_a_finding():
    found = {f"{name}_token_gain{end}": 0.5 for name in ("accuracy", "similarity", "auc") for end in ("", "_p")}
    assert "raised" not in evaluation.verdicts(found | {"auc_token_gain_p": 0.02})[0]
    assert "raised genre AUC" in evaluation.verdicts(found | {"auc_token_gain_p": 0.01})[0]
