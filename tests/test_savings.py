"""Any table of each kind, saved in any of the ways that people and spreadsheets do, reads back as it was."""

import csv
import datetime
import gzip
import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foretell import inputs
from foretell.lines import Split
from foretell.ratings import naming
from foretell.ratings.parsing import Rules, parse
from foretell.ratings.sources import Source
from foretell.scans import listing
from foretell.scans.classes import Classes
from foretell.text import reading
from foretell.weather import forms, synthetic
from foretell.weather.readings import ELEMENTS
from foretell.weather.settings import WeatherSettings

STATION = "USW00000001"


@dataclass(frozen=True)
class Saving:
    separator: str
    decimal_commas: bool
    case: object
    dates: str
    title: bool
    empty_rows: bool
    quoting: int
    line_end: str
    encoding: str
    packed: bool

    def cell(self, value):
        if isinstance(value, datetime.date):
            return value.strftime(self.dates)
        if isinstance(value, float):
            return f"{value:.1f}".replace(".", "," if self.decimal_commas else ".")
        return value

    def save(self, folder, header, rows):
        blank, text = [[""] * len(header)] * self.empty_rows, io.StringIO()
        above = [["Exported for the team", *[""] * (len(header) - 1)], *blank] * self.title
        body = [each for row in rows for each in ([*map(self.cell, row)], *blank * (row is rows[0]))]
        writer = csv.writer(text, delimiter=self.separator, quoting=self.quoting, lineterminator=self.line_end)
        writer.writerows([*above, [*map(self.case, header)], *body, *blank])
        content = text.getvalue().encode(self.encoding)
        (folder / "table.csv").write_bytes(gzip.compress(content) if self.packed else content)
        return inputs.list_files([str(folder / "*.csv")])[0]


SAVINGS = st.builds(
    Saving,
    separator=st.sampled_from(",;\t|"),
    case=st.sampled_from([str, str.upper, str.lower, str.title]),
    dates=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%m/%d/%y", "%d %b %Y", "%d-%b-%y", "%Y%m%d"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
DAYS = st.dates(datetime.date(1999, 1, 1), datetime.date(2020, 12, 31))
RATINGS = st.lists(
    st.tuples(st.integers(0, 10**12), st.integers(1, 99_999), st.integers(1, 10).map(lambda halves: halves / 2), DAYS),
    min_size=1,
    max_size=8,
)
WORDS = st.sampled_from(["Amélie", "Good,", "Bad;", '"Weird"', "Don't", "300", "M*A*S*H", "II:", "a|b", "Up"])
TITLES = st.lists(
    st.lists(WORDS, max_size=3).map(lambda words: " ".join(["The", *words, "End"])), min_size=2, max_size=6
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    (made := tmp_path_factory.mktemp("savings") / "My Data (2)").mkdir()
    return made


def ratings_of(splits):
    parsed = [parse(batch, Rules(True, False)) for split in splits for batch in Source([split], None, True).batches()]
    assert not any(each.rejects["reason"] for each in parsed)
    rows = [row for each in parsed for row in pa.table(each.rows).to_pylist()]
    return [(row["user"], row["item"], row["rating"], row["time"].date()) for row in rows]


@given(RATINGS, SAVINGS, st.permutations(range(4)))
def test_ratings(folder, rows, saving, order):
    header = ["userId", "movieId", "rating", "date"]
    file = saving.save(folder, [header[at] for at in order], [[row[at] for at in order] for row in rows])
    assert ratings_of([Split(file)]) == rows


@given(RATINGS, st.sampled_from(["\n", "\r\n"]), st.data())
def test_netflix_headings_wherever_the_file_is_cut(folder, rows, line_end, data):
    rows, file = sorted(rows, key=lambda row: row[1]), folder / "combined.txt"
    text = [
        line
        for at, (user, item, stars, day) in enumerate(rows)
        for line in [f"{item}:"] * (not at or item != rows[at - 1][1]) + [f"{user},{stars},{day}"]
    ]
    size = file.write_bytes(line_end.join(text).encode())
    cut = data.draw(st.integers(1, size - 1))
    assert ratings_of([Split(file, 0, cut), Split(file, cut, size)]) == rows


@given(TITLES, SAVINGS)
def test_titles_for_both_jobs_that_read_them(folder, titles, saving):
    rows = [[number, f"{title} (1999)", "Comedy|Drama"] for number, title in enumerate(titles)]
    file = saving.save(folder, ["movieId", "title", "genres"], rows)
    items, rejects = naming.read(file)
    assert [[*row.values()] for row in items.to_pylist()] == [[*row[:2], 1999] for row in rows] and not rejects["line"]
    assert [(each.title, each.genres) for each in reading.read([file])] == [
        (each, ["comedy", "drama"]) for each in titles
    ]


@given(st.lists(st.sampled_from(["a.png", "b, c.png", "é 1;2.jpg", "sub/d.dcm"]), min_size=2, unique=True), SAVINGS)
def test_labels_of_scans(folder, names, saving):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    rows = [[name, saving.case(["no", "yes"][at % 2]), f"p{at // 2}"] for at, name in enumerate(names)]
    entries, _ = listing.for_training([saving.save(folder, ["path", "label", "patient"], rows)], [], Classes())
    expected = [(folder / name, at % 2, f"p{at // 2}", None) for at, name in enumerate(names)]
    assert [(each.path, each.label, each.patient, each.fault) for each in entries] == expected


@st.composite
def weather(draw):
    days = pd.date_range(draw(DAYS), periods=draw(st.integers(1, 40)))
    tenths = st.lists(st.none() | st.integers(0, 300), min_size=len(days), max_size=len(days))
    tmax, prcp = (np.array(draw(tenths), float) for _ in range(2))
    tmax[0] = 123
    return pd.DataFrame({"tmax": tmax, "tmin": tmax - 155, "prcp": prcp}, days) / 10


def assert_reads_as(file, days, **settings):
    batches = list(forms.read(file, WeatherSettings(**settings)))
    assert all(batch.rows.good.all() for batch in batches)
    rows = pa.concat_tables(batch.readings for batch in batches).to_pylist()
    found = {(row["station"], row["date"], ELEMENTS[row["element"]].lower()): row["value"] for row in rows}
    assert found == pytest.approx({(STATION, day.date(), name): value for (day, name), value in days.stack().items()})


@given(weather(), SAVINGS)
def test_an_order_of_weather(folder, days, saving):
    rows = [
        [saving.case(STATION), "NORTH FIELD, OH US", day.date(), *("" if np.isnan(each) else each for each in values)]
        for day, *values in days.itertuples()
    ]
    file = saving.save(folder, ["STATION", "NAME", "DATE", "TMAX", "TMIN", "PRCP"], rows)
    assert_reads_as(file, days, units="metric", day_first=False)


@given(weather(), SAVINGS)
def test_weather_with_a_row_a_value(folder, days, saving):
    rows = [[STATION, day.date(), saving.case(name), round(10 * value)] for (day, name), value in days.stack().items()]
    assert_reads_as(saving.save(folder, ["ID", "DATE", "ELEMENT", "DATA_VALUE"], rows), days, day_first=False)


@given(weather(), SAVINGS, st.booleans())
def test_dly(folder, days, saving, trimmed):
    text = [line.rstrip() if trimmed else line for line in synthetic.dly(STATION, days)]
    (folder / "station").write_bytes((saving.line_end * (1 + saving.empty_rows)).join(text).encode(saving.encoding))
    assert_reads_as(folder / "station", days)
