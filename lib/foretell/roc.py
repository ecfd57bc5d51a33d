"""The area under the ROC curve, for many weightings of the same cases."""

from collections.abc import Callable

import numpy as np

from foretell.arrays import Flags, Floats, Integers


def area(scores: Floats, labels: Integers | Flags) -> Callable[[Floats], float]:
    """The chance that a positive outscores a negative, a tie counting half; NaN where a class has no weight.

    It sorts once, which scikit-learn would do for each resample.
    """
    _, level = np.unique(scores, return_inverse=True)

    def weighted(weights: Floats) -> float:
        positive, negative = np.bincount(level, weights * labels), np.bincount(level, weights * (1 - labels))
        pairs = positive.sum() * negative.sum()
        return float(positive @ (np.cumsum(negative) - negative / 2) / pairs) if pairs else np.nan

    return weighted
