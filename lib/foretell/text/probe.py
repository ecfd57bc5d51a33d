"""A linear probe from a title's code to its genres: one logistic regression a genre, fitted on training titles."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from foretell.arrays import Flags, Floats
from foretell.text.corpus import CODE

_FEWEST, _MOST_GENRES = 20, 40


def common(genres: Sequence[Sequence[str]]) -> list[str]:
    """The genres that enough of these titles have, and that enough of those with any genre lack."""
    counts, known = Counter(name for names in genres for name in names), sum(len(names) > 0 for names in genres)
    usable = [name for name, count in counts.most_common() if _FEWEST <= count <= known - _FEWEST]
    return sorted(usable[:_MOST_GENRES])


def labels(genres: Sequence[Sequence[str]], names: Sequence[str]) -> Flags:
    return np.array([[name in own for name in names] for own in genres], bool)


@dataclass(frozen=True)
class Probe:
    names: list[str]
    fitted_on: Flags  # the training titles that have a genre
    truth: Flags  # (those titles, genres)

    @classmethod
    def of(cls, genres: Sequence[Sequence[str]], training: Flags) -> "Probe":
        fitted_on = training & np.array([len(own) > 0 for own in genres])
        seen = list(compress(genres, fitted_on))
        names = common(seen)
        return cls(names, fitted_on, labels(seen, names))

    def scores(self, codes: Floats) -> Floats:
        """Log-odds, as (titles, genres)."""
        if not self.names:
            return np.empty((len(codes), 0))
        scaled = StandardScaler().fit(codes[self.fitted_on]).transform(codes)
        lines = [LogisticRegression(max_iter=1000).fit(scaled[self.fitted_on], truth) for truth in self.truth.T]
        return np.column_stack([line.decision_function(scaled) for line in lines])


def reduced(features: Floats, training: Flags) -> Floats:
    """As many numbers as the code has, along the principal axes of the training titles."""
    axes = PCA(min(CODE, features.shape[1]), svd_solver="covariance_eigh").fit(features[training])
    return np.asarray(axes.transform(features))
