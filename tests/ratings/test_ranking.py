import numpy as np
import pytest

from foretell.ratings import ranking


@pytest.mark.parametrize("length", [1, 7, 100])
def test_lists_equal_a_full_sort(length, monkeypatch):
    monkeypatch.setattr(ranking, "_SCORES_AT_ONCE", 1)
    random = np.random.default_rng(0)
    queries, items = (random.integers(-3, 4, (count, 4)).astype(np.float32) for count in (70, 40))  # many ties
    eligible, rated = random.random(40) < 0.8, random.random((70, 40)) < 0.3
    rated[5] = True
    excluded = ranking.Excluded(np.append(0, rated.sum(axis=1).cumsum()), rated.nonzero()[1])
    expected = [
        (query, rank, item, scores[item])
        for query, scores in enumerate(queries @ items.T)
        for rank, item in enumerate(sorted(np.flatnonzero(eligible & ~rated[query]), key=lambda at: -scores[at]), 1)
        if rank <= length
    ]
    assert list(zip(*ranking.top(queries, items, eligible, excluded, length), strict=True)) == expected
