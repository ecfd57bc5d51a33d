import gzip

import pytest

from foretell.errors import InputError, UsageError
from foretell.text import reading

TITLES = ["Matrix, The", 'Léon "the Pro"', "1984"]
GENRES = [["action", "sci-fi"], ["crime"], []]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "titles").write_text(text, encoding=encoding)
    entries = reading.read([tmp_path / "titles"])
    return [entry.title for entry in entries], [entry.genres for entry in entries]


@pytest.mark.parametrize(
    "text",
    [
        'movieId,title,genres\n1,"Matrix, The (1999)",Action|Sci-Fi\n2,"Léon ""the Pro""",Crime\n3,1984,None',
        '1::Matrix, The (1999)::Action|Sci-Fi\n2::Léon "the Pro" (1994)::Crime\n3::1984 (1984)::(no genres listed)\n',
        'Films\n\nGenre;Name\nSci-Fi, Action;Matrix, The\nCRIME;Léon "the Pro"\n;;\n;1984\n',
        'Matrix, The\tAction|Sci-Fi\nLéon "the Pro"\tCrime\n1984\n',
        'title,Action,Crime,Sci-Fi\n"Matrix, The",1,0,1\n"Léon ""the Pro""",0,1,0\n1984,0,0,0\n',
    ],
)
def test_tables_with_genres(tmp_path, text):
    assert read(tmp_path, text) == (TITLES, GENRES)


def test_the_unnamed_flags_of_u_item(tmp_path):
    text = "1|Matrix, The (1999)|31-Mar-1999||http://a|0|1|1\n2|Léon (1994)|14-Sep-1994||http://b|1|0|0\n"
    assert read(tmp_path, text, "cp1252") == (["Matrix, The", "Léon"], [["column 7", "column 8"], ["column 6"]])


@pytest.mark.parametrize(
    "text",
    [
        '1,1999,Matrix, The\n2,NULL,Léon "the Pro"\n3,1984,1984\n',
        'Matrix,  The (1999)\x1a\nLéon "the Pro"\n\n1984\n',
        'Title\r\n"Matrix, The",,\r\n"Léon ""the Pro""",,\r\n1984,,\r\n',
    ],
)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_netflix_titles_and_plain_lists(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == (TITLES, [[], [], []])


def test_a_list_in_which_every_title_has_a_comma(tmp_path):
    listed = ["Matrix, The", "Paris, Texas", "10,000 BC"]
    assert read(tmp_path, "\n".join(listed))[0] == listed


def test_ratings_are_not_taken_for_titles(tmp_path):
    with pytest.raises(InputError, match="numbers, not titles"):
        read(tmp_path, "userId,movieId,rating\n1,31,2.5\n1,1029,3.0\n")


def test_the_limits_count_all_files_and_unpacked_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MOST_ROWS", 50)
    monkeypatch.setattr(reading, "MOST_BYTES", 100)
    (tmp_path / "long").write_text("a" * 60)
    (tmp_path / "many").write_bytes(gzip.compress(b"Up\n" * 51))
    assert len(reading.read([tmp_path / "long"])) == 1
    for names in ["long", "long"], ["many"]:
        with pytest.raises(UsageError, match="limit of 50 rows"):
            reading.read([tmp_path / name for name in names])
