import gzip
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foretell import lines
from foretell.errors import InputError
from foretell.lines import Split


def read(split):
    return [line for chunk in lines.read(split, lines.head(split.path).encoding) for line in chunk.to_pylist()]


@given(st.lists(st.text("ab,é", max_size=9), min_size=1), st.sampled_from(["\n", "\r\n", "\r"]), st.data())
def test_splits_cut_anywhere_give_each_line_once(tmp_path_factory, written, end, data):
    path = tmp_path_factory.mktemp("lines") / "file"
    size = path.write_bytes("".join(line + end for line in written).encode())
    cuts = sorted({0, size, *data.draw(st.lists(st.integers(0, size)))})
    assert [line for start, stop in pairwise(cuts) for line in read(Split(path, start, stop))] == written


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_encodings(tmp_path, encoding, pack):
    written = [f"{number},Plain" for number in range(40_000)] + ["7,Les Misérables"]
    (tmp_path / "file").write_bytes(pack("\r\n".join(written).encode(encoding)))
    assert read(Split(tmp_path / "file")) == written


def test_valid_utf8_is_never_taken_for_windows_1252(tmp_path):
    written = ["60,1969," + "哗哆禾陈" * 5] + [f"{number},1999,The Quiet Man of the West" for number in range(40)]
    (tmp_path / "file").write_text("\n".join(written), encoding="utf-8")
    assert read(Split(tmp_path / "file")) == written


def test_a_truncated_gzip_is_an_input_error(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b"1,2,3\n" * 1000)[:-12])
    with pytest.raises(InputError, match=r"cut\.gz"):
        read(Split(tmp_path / "cut.gz"))


def test_the_plan_cuts_large_files_and_gathers_small_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "TASK_BYTES", 100)
    contents = {"a": b"1\n" * 20, "b": b"1\n" * 20, "large": b"1\n" * 150, "packed": gzip.compress(bytes(range(256)))}
    contents["old Mac"] = b"1\r" * 150 + b'"a\nb"'
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    plan = lines.plan([tmp_path / name for name in contents], cores=2)
    assert [[(split.path.name, split.start, split.end) for split in task] for task in plan] == [
        [("a", 0, None), ("b", 0, None)],
        [("large", 0, 100)],
        [("large", 100, 200)],
        [("large", 200, 300)],
        [("packed", 0, None)],
        [("old Mac", 0, None)],
    ]
