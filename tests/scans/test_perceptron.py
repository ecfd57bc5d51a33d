import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import check_estimator

from foretell.scans.perceptron import Perceptron


def test_it_is_a_scikit_learn_estimator():
    results = check_estimator(Perceptron(), on_skip=None)
    assert {each["check_name"] for each in results if each["status"] != "passed"} <= {"check_array_api_input"}


def test_it_follows_the_formula():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(3, 40)), random.integers(2, size=40)  # a column for each example
    W, b, losses, accuracies = np.random.RandomState(5).normal(0, 0.01, 3), 0, [], []
    for _ in range(7):
        f = np.heaviside(W @ X + b, 1)
        W, b = W - 0.3 * (f - y) @ X.T / 40, b - 0.3 * np.mean(f - y)
        wrong = np.heaviside(W @ X + b, 1) != y
        losses.append(np.abs(W @ X + b)[wrong].sum() / 40)
        accuracies.append(1 - wrong.mean())
    model = Perceptron(0.3, 7, random_state=5).fit(X.T, y)
    assert [*model.coef_[0], *model.intercept_] == pytest.approx([*W, b])
    assert (model.loss_, model.accuracy_) == (pytest.approx(losses), pytest.approx(accuracies))


@pytest.mark.parametrize(
    ("centres", "low", "high"), [([(0, 0), (1, 1)], 0.97, 1), ([(0, 0), (0, 1), (1, 1), (1, 0)], 0.3, 0.75)]
)
def test_it_parts_two_blobs_and_fails_on_xor(centres, low, high):
    X, blob = make_blobs(1000, centers=centres, cluster_std=0.3, random_state=0)
    X_train, X_test, y_train, y_test = train_test_split(X, blob % 2, test_size=0.2, random_state=0)
    assert low <= Perceptron(0.01, 50, random_state=0).fit(X_train, y_train).score(X_test, y_test) <= high
