import pytest

from foretell.errors import UsageError
from foretell.ratings import scale
from foretell.ratings.settings import RatingsSettings

STARS = {1: 4600, 2: 10100, 3: 28700, 4: 33600, 5: 23100}


@pytest.mark.parametrize(
    ("histogram", "expected"),
    [
        (STARS, (1, 5)),
        (STARS | {99: 1}, (1, 5)),
        (STARS | {99: 9000, -9999: 3}, (1, 5)),
        (STARS | {0: 2, 6: 1}, (1, 5)),
        (STARS | {0.5: 60}, (0.5, 5)),
        (STARS | {99: 45000}, (1, 5)),
        (STARS | {9: 200}, (1, 5)),
        (STARS | {-1: 20000}, (1, 5)),
        ({1: 8, 9: 400, 10: 600}, (1, 10)),
        ({20: 1, 40: 2, 60: 3, 80: 9, 100: 85}, (20, 100)),
        ({-2: 9, -1: 9, 1: 20, 2: 30}, (-2, 2)),
        ({1: 1, 5: 30}, (1, 5)),
        ({3: 2, 4: 3, 99: 1}, (3, 4)),
        ({-1: 50, 1: 950}, (-1, 1)),
        ({20: 5, 40: 9, 60: 20, 80: 40, 100: 30}, (20, 100)),
        ({step / 10: 3 for step in range(-100, 101)} | {99: 40}, (-10, 10)),
    ],
)
def test_the_scale_leaves_out_strays_only(histogram, expected):
    assert scale.choose(histogram, RatingsSettings()) == expected


def test_dominant_zeros_need_a_setting():
    histogram = {0: 600} | dict.fromkeys(range(1, 11), 40)
    with pytest.raises(UsageError, match=r"ratings\.zeros"):
        scale.choose(histogram, RatingsSettings())
    assert scale.choose(histogram, RatingsSettings(zeros="rating")) == (0, 10)
