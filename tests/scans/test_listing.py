"""From folders and tables to labelled paths. Nothing here opens an image."""

import pytest

from foretell.errors import InputError, UsageError
from foretell.scans import listing
from foretell.scans.classes import Classes


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def entries(*inputs, **classes):
    return listing.for_training(listing.list_files(map(str, inputs)), [], Classes(**classes))[0]


def labels(*inputs, **classes):
    return {entry.path.name: entry.fault or entry.label for entry in entries(*inputs, **classes)}


@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("yes", "no"),
        ("Brain Tumor", "Healthy"),
        ("tumour", "no_tumour"),
        ("1", "0"),
        ("train/YES", "test/No"),
        ("yes/0", "no/1"),
        ("0/yes", "001/no"),
        ("train/1", "val/0"),
    ],
)
def test_evident_class_folders(tmp_path, positive, negative):
    make(tmp_path / "tumor", f"{positive}/a.jpg", f"{negative}/b.jpg", f"{negative}/._b.jpg", f"{negative}/Thumbs.db")
    make(tmp_path / "tumor", f"{positive}/.ipynb_checkpoints/a-checkpoint.jpg", "pred/c.jpg")
    assert labels(tmp_path / "tumor") == {"a.jpg": 1, "b.jpg": 0, "c.jpg": "it is in neither class"}


def test_other_class_names_are_asked_for(tmp_path):
    make(tmp_path, "glioma/p1/a.jpg", "other/p2/b.jpg")
    with pytest.raises(UsageError, match=r"(?s)glioma \(1\), other \(1\).*scans.positive"):
        labels(tmp_path)
    assert labels(tmp_path, positive=["Glioma"]) == {"a.jpg": 1, "b.jpg": 0}
    make(tmp_path, "cyst/c.jpg")
    with pytest.raises(UsageError, match=r"scans\.negative"):
        labels(tmp_path, positive=["glioma"])
    assert labels(tmp_path, positive=["glioma"], negative=["cyst", "other"]) == {"a.jpg": 1, "b.jpg": 0, "c.jpg": 0}
    with pytest.raises(UsageError, match="only cyst"):
        labels(tmp_path / "cyst")


@pytest.mark.parametrize(
    "names", [["malignant/0/a", "benign/1/b"], ["0/a", "1/b", "2/c"], ["train/-1/a", "train/0/b", "test/1/c"]]
)
def test_numbers_of_patients_and_grades_are_not_taken_for_classes(tmp_path, names):
    make(tmp_path, *names)
    with pytest.raises(UsageError, match="not clear"):
        labels(tmp_path)


def test_patients_are_never_dropped(tmp_path):
    make(tmp_path, "yes/a", "no/b", "test/yes/c")
    (tmp_path / "labels.csv").write_text("path,label,pat_id\nyes/a,yes,7\nno/b,no,8\ntest/yes/c,yes,7\n")
    training, test = listing.for_training([tmp_path / "labels.csv"], [tmp_path / "test/yes/c"], Classes())
    assert test[0].patient == training[0].patient is not None
    (tmp_path / "labels.csv").write_text("path,patient\nyes/a,7\nno/b,8\n")
    with pytest.raises(InputError, match="no column of labels"):
        entries(tmp_path)


def test_a_link_takes_the_class_of_its_own_folder(tmp_path):
    make(tmp_path, "no/blob", "no/other", "data/no/b.jpg")
    (tmp_path / "data/yes").mkdir()
    (tmp_path / "data/yes/a.jpg").symlink_to(tmp_path / "no/blob")
    assert labels(tmp_path / "data") == labels(tmp_path / "data/yes/a.jpg", tmp_path / "data/no")
    assert labels(tmp_path / "data") == {"a.jpg": 1, "b.jpg": 0}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("path,label,patient\nimg/é a.png,yes,7\nimg/b.png,no,7\nimg/c.png,no,\n", "utf-8"),
        ("img/é a.png,1,7\nimg/b.png,0,7.0\nimg/c.png,0\n", "utf-8-sig"),
        (
            "Scans 2024;;\r\n;;\r\nPatient ID;Class;File Name\r\nP7;YES;img\\é a.png\r\n\r\np7;No;B.PNG\r\nNA;no;c\r\n",
            "cp1252",
        ),
        (
            '"image"\t"tumor"\t"subject"\n"./img/é a.png"\tTRUE\t7\n img/b.png \tFALSE\t7\nimg/c.png\tFALSE\t\n',
            "utf-16",
        ),
    ],
)
def test_a_table_as_people_save_it(tmp_path, text, encoding):
    make(tmp_path, "img/é a.png", "img/b.png", "img/c.png")
    (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
    a, b, c = entries(tmp_path)
    assert [(each.path, each.label, each.fault) for each in (a, b, c)] == [
        (tmp_path / "img" / name, label, None) for name, label in [("é a.png", 1), ("b.png", 0), ("c.png", 0)]
    ]
    assert a.patient == b.patient != c.patient is None


def test_accents_match_however_they_are_composed(tmp_path):
    make(tmp_path, "e\u0301.png", "\u00e0.png")
    (tmp_path / "labels.csv").write_text("\u00e9.png,yes\na\u0300.png,no", encoding="utf-8")
    assert [entry.path.exists() for entry in entries(tmp_path / "labels.csv")] == [True, True]


def test_every_row_and_file_is_accounted_for(tmp_path):
    make(tmp_path, *"abcdef")
    (tmp_path / "labels.csv").write_text("path,label\na,yes\nb,no\nb,No\nc,yes\nc,no\nd,yse\ne,\n,no\n")
    found = [(entry.line, entry.fault) for entry in entries(tmp_path)]
    said = [None, None, "twice", "two labels", "two labels", "label is neither", "in neither", "no path", "not list"]
    assert [line for line, _ in found] == [*range(2, 10), 1]
    assert all(words in fault if words else not fault for words, (_, fault) in zip(said, found, strict=True))


@pytest.mark.parametrize(
    ("text", "said"),
    [("what,verdict\na,yes\n", "header"), ("path,label\n", "no rows"), ("path,label\nz,yes\n", "No file")],
)
def test_a_table_that_cannot_be_used_is_named(tmp_path, text, said):
    make(tmp_path, "a")
    (tmp_path / "labels.csv").write_text(text)
    for given in (tmp_path, tmp_path / "labels.csv"):
        with pytest.raises(InputError, match=said):
            entries(given)


def test_a_file_given_to_both_is_only_tested(tmp_path):
    make(tmp_path, "yes/a", "yes/b", "no/c")
    files = listing.list_files([str(tmp_path)])
    training, test = listing.for_training(files, [tmp_path / "yes/b"], Classes())
    assert [entry.path.name for entry in training if not entry.fault] == ["c", "a"]
    assert [(entry.label, entry.fault) for entry in test] == [(1, None)]


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    make(tmp_path, "yes/a", "yes/b", "no/c")
    monkeypatch.setattr(listing, "MOST_FILES", 2)
    with pytest.raises(InputError, match="at most 2"):
        entries(tmp_path)
