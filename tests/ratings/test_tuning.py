import math

import pytest

from foretell.ratings import tuning


@pytest.mark.parametrize("best", [1.5, 15, 200])
def test_the_search_finds_a_planted_strength(best):
    def error_of(penalty):
        return 1 + math.log((penalty.base + 200 * penalty.each) / best) ** 2

    found = tuning.search(error_of, spread=1, base=None)
    assert found.base + 200 * found.each == pytest.approx(best, rel=0.15)


def test_a_given_constant_part_is_kept():
    found = tuning.search(lambda penalty: 1 + math.log(penalty.each / 0.2) ** 2, spread=1, base=2)
    assert (found.base, found.each) == (2, pytest.approx(0.2, rel=0.1))
