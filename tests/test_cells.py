import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foretell import cells


def read_time(text, day_first=False):
    return cells.times(pa.array([text]), cells.find_clock([text]), day_first)[0][0]


@pytest.mark.parametrize("text", ["3.5", "+3.5", "3,5", "35e-1", "3.50", "３.５"])
def test_spellings_of_a_number(text):
    assert cells.numbers(pa.array([text, "4"])).tolist() == [3.5, 4]
    assert cells.number(text) == 3.5


@pytest.mark.parametrize("text", ["", "n/a", "NaN", "inf", "#DIV/0!", "about 3", "1,234", "0x10", "3.5.1"])
def test_what_is_not_a_number(text):
    assert np.isnan(cells.numbers(pa.array([text]))).all()


@pytest.mark.parametrize(
    "text",
    [
        *["2005-01-31", "2005/1/31", "1/31/2005", "1/31/05", "31.01.2005", "31 Jan 2005", "January 31, 2005"],
        *["31-Jan-05", "2005-01-31T02:00:00+02:00", "1/31/2005 12:00 AM", "20050131", "38383"],
        *["1107129600", "1107129600000", "1107129600000000", "1107129600000000000"],
    ],
)
def test_spellings_of_a_date(text):
    assert read_time(text) == np.datetime64("2005-01-31")


@pytest.mark.parametrize("text", ["2005-02-30", "2005-09", "May", "3 pm", "31/1/2005", "1e30", "0001-01-01", ""])
def test_what_is_not_a_date(text):
    assert np.isnat(read_time(text))


def test_dates_say_which_order_they_allow():
    _, orders = cells.times(pa.array(["13/1/2005", "3/4/2005", "5/5/2005", "3.4.2005"]), "s", False)
    assert orders == {"day first": 1, "either": 1}
    assert read_time("3/4/2005", day_first=True) == np.datetime64("2005-04-03")


def test_a_counter_stays_in_order_though_some_of_it_looks_like_spreadsheet_dates():
    counter = [str(number) for number in range(0, 200_000, 1000)]
    found, _ = cells.times(pa.array(counter), cells.find_clock(counter), False)
    assert (np.diff(found) > np.timedelta64(0)).all()


@given(
    st.datetimes(datetime.datetime(1950, 1, 1), datetime.datetime(2100, 1, 1)),
    st.sampled_from(["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%d %b %Y %I:%M:%S %p"]),
)
def test_a_written_time_reads_back(moment, form):
    assert read_time(moment.strftime(form), day_first=True) == np.datetime64(moment.replace(microsecond=0))
