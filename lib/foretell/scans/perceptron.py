"""The linear baseline: Rosenblatt's perceptron, trained on the whole batch at each step.

With one column of X for each of N examples, and y in {0, 1}:

    f = step(WX + b)        W -= rate × (f − y)Xᵀ / N        b -= rate × mean(f − y)

That is gradient descent on the perceptron loss, mean((f − y) × (WX + b)): how far the mistakes lie on the wrong side.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from foretell.arrays import Floats

_START = 0.01  # the deviation of the first weights


class Perceptron(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of two classes. `loss_` and `accuracy_` are those of the training data by epoch."""

    def __init__(self, rate: float = 0.01, epochs: int = 50, random_state: int | None = None) -> None:
        self.rate = rate
        self.epochs = epochs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if self.rate <= 0 or self.epochs < 1:
            raise ValueError(f"rate and epochs must be positive, but are {self.rate} and {self.epochs}.")
        rows, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        self.classes_, truth = np.unique(labels, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(f"Only binary classification is supported, and y has {len(self.classes_)} class(es).")
        weights = check_random_state(self.random_state).normal(0, _START, rows.shape[1]).astype(rows.dtype)
        bias, truth = 0.0, truth.astype(rows.dtype)
        self.loss_: list[float] = []
        self.accuracy_: list[float] = []
        error = (rows @ weights >= 0) - truth
        for _ in range(self.epochs):
            weights -= self.rate * (error @ rows) / len(rows)
            bias -= self.rate * float(error.mean())
            sums = rows @ weights + bias
            error = (sums >= 0) - truth
            self.loss_.append(float(np.mean(error * sums)))
            self.accuracy_.append(float(np.mean(error == 0)))
        self.coef_, self.intercept_ = weights[None], np.array([bias])
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False) @ self.coef_[0] + self.intercept_[0])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        fired = self.decision_function(X) >= 0
        return np.asarray(self.classes_[fired.astype(int)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
