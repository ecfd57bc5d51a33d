import csv
import io

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foretell import fields

ROWS = st.lists(st.lists(st.text('ab,;"é\t', max_size=4), min_size=2, max_size=4), min_size=1, max_size=6)


@given(ROWS, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_what_the_csv_module_writes_splits_back(rows, separator, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    assert fields.split_lines(pa.array(text.getvalue().splitlines()), separator).to_pylist() == rows


@pytest.mark.parametrize(
    ("line", "separator", "expected"),
    [
        ('1,"Weird Al" Yankovic', ",", ["1", '"Weird Al" Yankovic']),
        ('1, "a, b", c', ",", ["1", "a, b", " c"]),
        (r'"1";"\"880\"";"0"', ";", ["1", '"880"', "0"]),
        ('1::"a::b"::c: d', "::", ["1", "a::b", "c: d"]),
        ("  1   2 3 ", " ", ["1", "2", "3"]),
    ],
)
def test_quoting_that_is_not_quite_csv(line, separator, expected):
    assert fields.split_lines(pa.array([line]), separator).to_pylist() == [expected]


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        (["1;2;3,5", "1;3;4,5"], ";"),
        (["1,Heat,Action|Crime", "2,Up,Comedy|Family"], ","),
        (["1::Heat, The::Action|Crime"], "::"),
        (['"a;b",1,2', '"c;d",1,2'], ","),
        (["auth0|1,105,2"], ","),
        (["1 2 3", "4 5 6"], " "),
    ],
)
def test_separator(sample, expected):
    assert fields.find_separator(sample) == expected
