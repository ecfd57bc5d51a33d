import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foretell.errors import InputError
from foretell.ratings import naming
from foretell.ratings.catalogue import Catalogue

NETFLIX = [(1, "Lights, Camera, Action!", 2002), (2, 'Hill "Halfon"', None), (3, "Léon", 1994), (4, "1984", 1984)]
MOVIELENS = [(1, "Matrix, The (1999)", 1999), (2, "Léon (1994)", 1994), (3, "unknown", None)]


def read(tmp_path, text, encoding="cp1252"):
    (tmp_path / "titles").write_text(text, encoding=encoding)
    table, rejects = naming.read(tmp_path / "titles")
    return [tuple(row.values()) for row in table.to_pylist()], rejects


@pytest.mark.parametrize(
    "text",
    [
        '1,2002,Lights, Camera, Action!\n2,NULL,Hill "Halfon"\n3,1994,Léon\n4,1984,1984\n',
        '1,2002,Lights, Camera, Action!\n"2,NULL,Hill ""Halfon"""\n3,1994,Léon\n4,1984,1984\n',
        '1,2002,Lights, Camera, Action!\n2,,"Hill ""Halfon""",,\n3,1994,Léon,,\n,,,,\n4,1984,1984,,\n',
        'Films\n\nName;Year;ID\nLights, Camera, Action!;2002;1\nHill "Halfon";;2\nLéon;1994;3\n1984;1984;4',
    ],
)
def test_netflix_titles_as_published_and_as_saved_again(tmp_path, text):
    assert read(tmp_path, text)[0] == NETFLIX


@pytest.mark.parametrize(
    "text",
    [
        'movieId,title,genres\n1,"Matrix, The (1999)",Action|Sci-Fi\n2,Léon (1994),Crime|Drama\n3,unknown,None\n',
        'movieId,title,plot\n1.0,"Matrix, The (1999)","Neo,\nwakes"\n2.0,"Léon\n(1994)",x\n3.0,unknown,y\n',
        "1::Matrix, The (1999)::Action|Sci-Fi\n2::Léon (1994)::Crime|Drama\n3::unknown::None\n",
        "1|Matrix, The (1999)|31-Mar-1999||0|1\n2|Léon (1994)|14-Sep-1994||1|0\n3|unknown|||0|0\n",
    ],
)
def test_movielens_titles(tmp_path, text):
    assert read(tmp_path, text, "utf-8")[0] == MOVIELENS


def test_parquet_titles(tmp_path):
    pq.write_table(pa.table({"title": ["Up (2009)"], "item": ["007"]}), tmp_path / "titles")
    assert naming.read(tmp_path / "titles")[0].to_pylist() == [{"item": "007", "title": "Up (2009)", "year": 2009}]


def test_repeats_and_blanks_are_rejects(tmp_path):
    found, rejects = read(tmp_path, "1,Up\n2,\n1,Down\n3,Heat\n")
    assert found == [(1, "Up", None), (3, "Heat", None)]
    assert (rejects["line"], rejects["text"]) == ([2, 3], ["2,", "1,Down"])


def test_a_header_with_no_title_is_refused(tmp_path):
    with pytest.raises(InputError, match="named title"):
        read(tmp_path, "movieId,genres\n1,Action\n")


def test_finding_an_item_by_what_a_person_types():
    names = ["Matrix, The (1999)", "Léon", "Hamlet", "Hamlet", "2"]
    items = pa.table({"item": [1, 2, 3, 4, 5], "title": names, "year": [1999, 1994, 1948, 1996, 2000]})
    catalogue = Catalogue(items, modelled=pa.array([4, 2]))
    typed = {"the matrix": 1, "LEON": 2, "Hamlet (1996)": 4, "2": 2, "2 (2000)": 5}
    assert {name: catalogue.ids[catalogue.find(name)].as_py() for name in typed} == typed
    assert "several" in catalogue.find("Hamlet")
    assert "Matrix, The (1999) is 1" in catalogue.find("Matrx")


@pytest.mark.parametrize(("separator", "year"), [(";", "2.003"), ("\t", "2\xa0003"), (",", '"2,003"')])
def test_netflix_titles_that_a_spreadsheet_cut_at_their_commas(tmp_path, separator, year):
    rows = [["1", year, "Up\xa0High", ""], ["2", year, "Good", " Bad and Ugly"], ["3", year, "Heat", ""]]
    (tmp_path / "titles").write_text("\n".join(map(separator.join, rows)))
    items, _ = naming.read(tmp_path / "titles")
    assert items["title"].to_pylist() == ["Up High", "Good, Bad and Ugly", "Heat"]
    assert items["year"].to_pylist() == [2003] * 3


@pytest.mark.parametrize(("header", "rows"), [("movieId,year,title,genres\n", 2), ("", 20)])
def test_a_column_after_the_title_is_no_part_of_it(tmp_path, header, rows):
    (tmp_path / "titles").write_text(header + "".join(f"{item},1995,Heat,Crime\n" for item in range(rows)))
    assert naming.read(tmp_path / "titles")[0]["title"].to_pylist() == ["Heat"] * rows
