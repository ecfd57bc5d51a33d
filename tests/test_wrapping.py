import csv
import io
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foretell import lines
from foretell.lines import Split

NOTES = st.lists(st.text('ab ,"é\n', max_size=8), min_size=2, max_size=2)
STRAYS = st.sampled_from(['"', '"Open', 'my 55"', 'He said, "no', '"say ""hi', "fine", "Toy Story", ""])


def read(split):
    return [line for chunk in lines.read(split, "utf_8") for line in chunk.to_pylist()]


@given(st.lists(NOTES, min_size=1, max_size=8), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"]), st.data())
def test_cells_with_line_breaks_read_back_wherever_the_file_is_cut(tmp_path_factory, notes, separator, end, data):
    rows = [["note", "item", "rating", "other"]]
    rows += [[note, str(number), "4", other] for number, (note, other) in enumerate(notes)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    path = tmp_path_factory.mktemp("lines") / "file"
    size = path.write_bytes(text.getvalue().encode())
    cuts = sorted({0, size, *data.draw(st.lists(st.integers(0, size)))})
    found = [line for start, stop in pairwise(cuts) for line in read(Split(path, start, stop))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "TASK_BYTES", 60)
        assert read(Split(path)) == found
    assert len(found) == text.getvalue().count("\n")
    assert list(csv.reader(filter(None, found), delimiter=separator)) == [
        [cell.replace("\n", " ") for cell in row] for row in rows
    ]


@given(
    st.lists(STRAYS, min_size=2, max_size=9), st.sampled_from([",", ";", "\t", "::"]), st.integers(0, 3), st.booleans()
)
def test_stray_quotes_swallow_no_row(tmp_path_factory, notes, separator, column, named):
    rows = [["user", "item", "rating"]]
    rows += [["ann", "The Big Sleep"[: 3 + row], "4"] if named else [str(row), "12", "4"] for row in range(len(notes))]
    for row, note in zip(rows, ["note", *notes], strict=True):
        row.insert(column, note.replace(separator, ""))
    path = tmp_path_factory.mktemp("lines") / "file"
    path.write_text("\n".join(written := [separator.join(row) for row in rows]))
    assert read(Split(path)) == written


@pytest.mark.parametrize(
    ("text", "joined"),
    [
        ('id,title,year\n1,"Blade Runner\n2049, The Final Cut",2017', True),
        ('id,plot,title\n1,"A heist.\n10,000 extras took part",Heat', True),
        ('path,note,label\nY1.jpg,"mass, left\nT2, axial",yes', True),
        ('id,title,note,form\n1,Heat,"a\nb",12" disc', True),
        ('STATION,DATE,TMAX,PRCP,NOTE\nUSW1,2020-01-02,55,0.1,"\nUSW1,2020-01-03,55,,"', False),
        ('1,2003,Hello, "Dolly\n2,2004,Heat\n4,1998,The 12"', False),
        ('"7";"1";"3\n"8";"1";"4"\n"9";"1', False),
        ('"Weird\nHeat\nThe 12"', False),
    ],
)
def test_quotes_that_could_be_either(tmp_path, text, joined):
    (tmp_path / "file").write_text(text)
    first, *rest = text.split("\n")
    assert read(Split(tmp_path / "file")) == [first, *([" ".join(rest), ""] if joined else rest)]
