import math

import pytest

from foretell.ratings import tuning
from foretell.ratings.choices import Choices


@pytest.mark.parametrize("best", [1.5, 15, 200])
def test_the_search_finds_a_planted_strength(best):
    def error_of(penalty):
        return 1 + math.log((penalty.base + 200 * penalty.each) / best) ** 2

    found = tuning.penalty(error_of, spread=1, base=None)
    assert found.base + 200 * found.each == pytest.approx(best, rel=0.15)


def test_a_given_constant_part_is_kept():
    found = tuning.penalty(lambda penalty: 1 + math.log(penalty.each / 0.2) ** 2, spread=1, base=2)
    assert (found.base, found.each) == (2, pytest.approx(0.2, rel=0.1))


@pytest.mark.parametrize("confidence", [None, 3])
def test_the_search_for_choices_climbs_a_score_and_keeps_what_is_given(confidence):
    def error_of(choices):
        return math.log(choices.confidence / 16) ** 2 + math.log(choices.base / (1 + choices.confidence) / 5) ** 2 - 1

    found = tuning.choices(error_of, Choices(8, 0, 0, 0, 1, 0, True), 20, confidence, None, 0.5)
    assert (found.confidence, found.each) == (confidence or 16, 0.5)
    assert found.base / (1 + found.confidence) == pytest.approx(5, rel=0.2)
