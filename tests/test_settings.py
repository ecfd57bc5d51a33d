import re

import pytest

from foretell import settings
from foretell.errors import UsageError
from foretell.resources import ROOT


def test_set_wins_over_the_file_and_the_file_over_defaults(tmp_path):
    (tmp_path / "own.toml").write_text("[ratings]\nrank = 7\ntop = 3\nscale = [0, 10]\n")
    ratings = settings.load(tmp_path / "own.toml", ["ratings.rank=9", "ratings.reg=0.1"]).ratings
    assert (ratings.rank, ratings.top, ratings.scale, ratings.reg, ratings.seed) == (9, 3, (0, 10), 0.1, 0)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("ratings.rnak=3", "Did you mean ratings.rank"),
        ("rank", "KEY=VALUE"),
        ("ratings.rank=-1", "ratings.rank cannot be '-1'"),
        ("ratings.reg=nan", "ratings.reg cannot be"),
        ("ratings.columns=user,rating", "must name user and item"),
        ("ratings.scale=5,1", "lowest rating comes first"),
    ],
)
def test_mistakes_name_the_key(assignment, message):
    with pytest.raises(UsageError, match=message):
        settings.load(None, [assignment])


def test_an_unknown_key_in_the_file_is_an_error(tmp_path):
    (tmp_path / "own.toml").write_text("[ratings]\nranks = 7\n")
    with pytest.raises(UsageError, match=r"ratings\.ranks"):
        settings.load(tmp_path / "own.toml", [])


def test_the_example_file_loads():
    assert settings.load(ROOT / "conf/example.toml", []).ratings.top == 20


def test_every_setting_is_documented():
    docs = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert set(settings.describe()) <= set(re.findall(r"`(\w+\.\w+)`", docs))
