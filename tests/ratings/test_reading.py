import datetime
import gzip

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foretell import lines, tables
from foretell.errors import InputError, UsageError
from foretell.ratings import headings, sources
from foretell.ratings.reading import Reader
from foretell.ratings.settings import RatingsSettings
from foretell.tables import Table

JANUARY, MARCH = datetime.datetime(2005, 1, 31), datetime.datetime(2005, 3, 4)
CLEAN = [(7, 1, 3.5, JANUARY), (8, 1, 4.0, MARCH), (7, 20, 1.0, MARCH)]
FORMS = {
    "movielens csv": "userId,movieId,rating,timestamp\n7,1,3.5,1107129600\n8,1,4,1109894400\n7,20,1,1109894400\n",
    "tabs": "7\t1\t3.5\t1107129600\n8\t1\t4\t1109894400\n7\t20\t1\t1109894400",
    "colons": "7::1::3.5::1107129600\n8::1::4::1109894400\n7::20::1::1109894400\n",
    "spaces": "7  1 3.5 2005-01-31\n8  1 4   2005-03-04\n7 20 1   2005-03-04\n",
    "netflix": "1:\n7,3.5,2005-01-31\n8,4,2005-03-04\n5:\n20:\n7,1,2005-03-04\n",
    "netflix saved again": "1:;;\r\n7;3,5;31.01.2005\r\n8;4;04.03.2005\r\n;;\r\n20:;;\r\n7;1;04.03.2005\r\n",
    "title, day first": "Ratings;;;\n\nDate;Stars;Movie ID;USER\n31/01/2005;3,5;1;7\n\n4/3/2005;4;1;8\n4/3/05;1;20;7\n",
    "padded": "user, item, rating, date,\n7, 1, 3.5, 1/31/2005,\n8, 1, 4, 3/4/2005,\n7, 20, 1, 3/4/2005,\n,,,,\n",
    "pandas": ',user,item,rating,time,note\n0,7.0,1.0,3.5,2005-01-31,"a, b"\n1,8.0,1.0,4.0,2005-03-04,\n'
    '2,7.0,20.0,1.0,2005-03-04,""\n',
    "reviews": 'user,item,review,rating,time\r\n7,1,"Slow.\n\nGood, ""really"",\nthough\n",3.5,2005-01-31\r\n'
    '8,1,,4,2005-03-04\r\n7,20,"no\nno",1,2005-03-04\r\n',
    "quoted": '"7";"1";"3.5";"38383"\n"8";"1";"4";"38415"\n"7";"20";"1";"38415"\n',
}


@pytest.fixture
def read(spark, tmp_path_factory):
    """Reads contents, each as a file. Returns the rows, the rejects and the tally."""

    def run(*contents, need_ratings=True, **settings):
        folder = tmp_path_factory.mktemp("read")
        files = [folder / f"file{number}" for number in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            if isinstance(content, pa.Table):
                pq.write_table(content, file, row_group_size=50)
            else:
                file.write_bytes(content.encode() if isinstance(content, str) else content)
        table, rejects = Table.create("ratings", folder), Table.create("rejects", folder)
        tally, _ = Reader(spark.sparkContext, RatingsSettings(**settings), rejects).read(files, table, need_ratings)
        rows = [tuple(row.values()) for row in tables.read(table.folder).to_pylist()]
        refused = pd.read_parquet(rejects.folder) if rejects.folder.exists() else pd.DataFrame()
        assert (tally.ledger.accepted, tally.ledger.rejected) == (len(rows), len(refused))
        return rows, refused, tally

    return run


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(read, form):
    rows, rejects, tally = read(FORMS[form])
    assert (rows, len(rejects)) == (CLEAN, 0)
    assert bool(tally.forms["assumed"]) == (form in ("tabs", "colons", "spaces", "quoted"))


def test_gzip_utf16_parquet_and_empty_files_together(read):
    table = pa.table([*zip(*CLEAN, strict=True)], ["userId", "movieId", "rating", "timestamp"])
    rows, _, tally = read(gzip.compress(FORMS["colons"].encode()), "", table, FORMS["netflix"].encode("utf-16"), "9:\n")
    assert rows == CLEAN * 3
    assert tally.forms["empty"] == 1


def test_headings_and_line_numbers_carry_across_splits(read, monkeypatch):
    monkeypatch.setattr(lines, "TASK_BYTES", 211)
    text, expected, bad = [], [], {}
    for item, count in [(1, 3), (2, 0), (3, 90), (4, 1), (5, 25)]:  # item 3 fills whole splits
        text.append(f"{item}:")
        for user in range(count):
            stars = {40: "99", 70: "x"}.get(user, str(1 + user % 5))
            text.append(f"{user},{stars},2005-01-31")
            if user in (40, 70):
                bad[len(text)] = text[-1]
            else:
                expected.append((user, item, int(stars), JANUARY))
    rows, rejects, _ = read("\n".join(text))
    assert rows == expected
    assert dict(zip(rejects["line"], rejects["text"], strict=True)) == bad


def test_the_search_for_a_heading_goes_back_as_far_as_it_must(tmp_path, monkeypatch):
    monkeypatch.setattr(headings, "_LOOK_BACK", 8)
    size = (tmp_path / "file").write_text("1:\n5,3\n22:\n" + "5,3\n" * 500)
    [batch] = sources.Source([lines.Split(tmp_path / "file", size - 9, size)], None, True).batches()
    assert batch.cells["item"].to_pylist() == [22, 22]


@pytest.mark.parametrize("damaged", ["2x:", "2", "6,3,2005-01-312:"])
def test_rows_under_a_damaged_heading_go_to_no_other_item(read, damaged, monkeypatch):
    monkeypatch.setattr(lines, "TASK_BYTES", 30)
    rows, rejects, _ = read(f"1:\n7,3,2005-01-31\n{damaged}\n" + "8,4,2005-01-31\n" * 3 + "3:\n1488\n9,5,2005-01-31\n")
    assert [row[:2] for row in rows] == [(7, 1), (9, 3)]
    assert list(rejects["line"]) == [3, 4, 5, 6, 8]


def test_words_for_missing_are_never_ids_among_numbers_and_never_times(read):
    rows, rejects, _ = read("user,item,rating,time\n" + "7,1,3,NULL\nNULL,1,3,\n" * 5)
    assert (rows, set(rejects["reason"])) == ([(7, 1, 3, None)] * 5, {"the user is missing"})


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("user,item,grade,score,date\n7,1,3,80,2005-03-04", "user,item,rating"),
        ("user,item,rating,watched\n7,1,3,2005-03-04", "user,item,rating,time"),
        ("user,item,rating,date\n7,1,3,2005-03-04", "item,user,rating"),
        ("user,item,rating,time,date\n7,1,3,1230,2005-03-04", None),
        (",0,1,2,3\n0,7,1,3,2005-03-04", "skip,user,item,rating,time"),
    ],
)
def test_a_header_and_the_columns_setting_together(read, text, columns):
    assert read(text, columns=columns)[0] == [(7, 1, 3, MARCH)]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("1,2,3\nuser,item,rating\n4,5,3\n", "has rows above it"),
        (pa.table({"user": [1], "item": [1], "rating": [3], "time": [datetime.time(12)]}), "time column"),
        ("1,2,3\n".encode("utf-16-le"), "known encoding"),
    ],
)
def test_files_that_cannot_be_read_say_why(read, content, said):
    with pytest.raises(InputError, match=said):
        read(content)


def test_a_partitioned_table_has_a_column_in_its_folders(tmp_path):
    pq.write_to_dataset(pa.table({"user": [7], "item": [12], "rating": [3]}), tmp_path, partition_cols=["item"])
    [batch] = sources.Source([lines.Split(next(tmp_path.glob("*/*")))], None, True).batches()
    assert pa.table(batch.cells).to_pylist() == [{"user": 7, "item": 12, "rating": 3}]


def test_each_bad_row_has_its_line_and_reason(read):
    bad = {
        "1,2": "fewer than 4",
        "1,2,3,5,2005-01-31": "more than 4",
        ",2,3,2005-01-31": "user is missing",
        "1,NULL,3,2005-01-31": "item is missing",
        "1,2,,2005-01-31": "rating is missing",
        "1,2,good,2005-01-31": "not a number",
        "1,2,99,2005-01-31": "outside the scale of 1 to 5",
        "1,2,3,2005-02-30": "not a date",
        "1.23E+15,2,3,2005-01-31": "rounded by a spreadsheet",
    }
    good = [f"{number},1,{1 + number % 5}," for number in range(50)]
    rows, rejects, _ = read("\n".join(["user,item,rating,date", *good, "", *bad]))
    assert rows == [(number, 1, 1 + number % 5, None) for number in range(50)]
    assert list(zip(rejects["line"], rejects["text"], strict=True)) == list(enumerate(bad, 53))
    assert all(reason in found for reason, found in zip(bad.values(), rejects["reason"], strict=True))


def test_parquet_is_read_in_parallel_with_its_row_numbers(read, monkeypatch):
    monkeypatch.setattr(lines, "TASK_BYTES", 1500)
    ratings = [None if number == 170 else 1 + number % 5 for number in range(200)]
    rows, rejects, _ = read(pa.table({"user": range(200), "item": ["12"] * 200, "rating": ratings}))
    assert rows == [(user, "12", rating, None) for user, rating in enumerate(ratings) if rating]
    assert (list(rejects["line"]), list(rejects["text"])) == ([171], ["170,12,"])


def test_ids_stay_as_given_even_where_only_one_split_shows_that_they_are_text(read, monkeypatch):
    monkeypatch.setattr(lines, "TASK_BYTES", 300)
    large = 2**63 - 1
    rows, _, _ = read("".join(f"{user},{large},3\n" for user in [*range(40), "007"]))
    assert [row[:2] for row in rows] == [(str(user), large) for user in [*range(40), "007"]]


def test_names_that_look_like_something_else_stay_names(read):
    names = ["null", "NA", "7", "7.0", "1e3", str(2**64), "Zoë"]
    rows, _, _ = read("user,item,rating\n" + "".join(f"{name},1,3\n" for name in [*names, "Zoe\u0308"]))
    assert [row[0] for row in rows] == [*names, "Zoë"]


def test_probe_and_qualifying_are_pairs(read):
    rows, _, tally = read("1:\n7\n8\n", "2:\n9,2005-01-31\n", need_ratings=False)
    assert rows == [(7, 1, None, None), (8, 1, None, None), (9, 2, None, JANUARY)]
    assert tally.forms["probe"] == 1
    with pytest.raises(InputError, match="--test"):
        read("1:\n7\n8\n")


@pytest.mark.parametrize(
    ("text", "setting", "answer", "first"),
    [
        ("7,1,3,3/4/2005\n", "day_first", False, (7, 1, 3, MARCH)),
        ("a,b,c\n1,7,3\n", "columns", "item,user,rating", (7, 1, 3, None)),
        ("7,1,1109894400,3\n", "columns", "user,item,time,rating", (7, 1, 3, MARCH)),
        ("7,1,0\n7,2,0\n7,3,8\n", "zeros", "unrated", (7, 3, 8, None)),
    ],
)
def test_what_a_file_leaves_open_names_the_setting_that_settles_it(read, text, setting, answer, first):
    with pytest.raises(UsageError, match=f"ratings.{setting}"):
        read(text)
    assert read(text, **{setting: answer})[0] == [first]
