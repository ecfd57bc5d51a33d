"""The same behaviour on a disk and on S3."""

import gzip
import os

import pytest

from foretell import inputs, lines, mirror, storage
from foretell.checkpoints import Checkpoints
from foretell.errors import InputError, UsageError


@pytest.fixture(params=["disk", "s3a"])
def root(request, tmp_path):
    return storage.locate(
        str(tmp_path) if request.param == "disk" else f"s3a://{request.getfixturevalue('bucket')}/top"
    )


def test_folders_globs_and_uris_give_each_data_file_once(root):
    folder = root / "my data [2]"
    for name in ["b.csv", "_a.csv", "licensed.csv", "deep/c.csv", "README.txt", "_SUCCESS", ".x/d.csv", "probe.txt"]:
        storage.write(folder / name, "1")

    def found(*patterns):
        return [storage.relative(file, folder) for file in inputs.list_files(patterns, without=[folder / "probe.txt"])]

    assert found(f"{folder}/b.csv", str(folder), f"{root}/*/*.csv") == ["b.csv", "_a.csv", "deep/c.csv", "licensed.csv"]
    assert found(f"{root}/**/[bc].csv") == ["b.csv", "deep/c.csv"]
    assert found(f"{folder}/*/c.csv") == ["deep/c.csv"]
    with pytest.raises(InputError, match="does not exist"):
        found(f"{root}/nothing*.csv")
    with pytest.raises(InputError, match="no data files"):
        inputs.list_files([str(root)], without=[folder])


@pytest.mark.parametrize("listed", [False, True])
def test_pieces_of_a_file_and_a_packed_one_give_its_lines(root, listed):
    text = [f"line {number}" for number in range(3000)]
    storage.write(root / "a.gz", gzip.compress(content := "\n".join(text).encode()))
    storage.write(root / "b", content)
    packed, plain = inputs.list_files([str(root)]) if listed else (root / "a.gz", root / "b")
    for splits in ([lines.Split(packed)], [lines.Split(plain, 0, 999), lines.Split(plain, 999, len(content))]):
        assert [line for split in splits for chunk in lines.read(split, "utf_8") for line in chunk.to_pylist()] == text


def test_a_write_that_fails_leaves_the_old_content(root):
    storage.write(root / "file", "old")
    with pytest.raises(KeyboardInterrupt), storage.writing(root / "file") as unfinished:
        unfinished.write_text("half")
        raise KeyboardInterrupt
    assert {name: file.read_bytes() for name, file in storage.files_below(root).items()} == {"file": b"old"}


def test_a_checkpoint_comes_back_whole_or_not_at_all(root):
    kept, state, back = Checkpoints(root / "kept"), root / "state", root / "back"
    for content in ("first", "second"):
        storage.write(state, content)
        kept.save("fit", content.upper().encode(), [state])
    kept.save("fit", b"FAILED", [root / "missing"])
    assert (kept.restore("fit", [back]), back.read_bytes(), kept.restore("other")) == (b"SECOND", b"second", None)
    files = storage.files_below(kept.folder).values()
    assert len(files) == 2
    for file in files:
        whole = file.read_bytes()
        for damaged in (whole[:-1] + b"?", whole[:3]):
            storage.write(file, damaged)
            assert kept.restore("fit", [back]) is None
        storage.write(file, whole)
    kept.clear()
    assert not storage.files_below(kept.folder)


def test_copies_of_remote_files_are_dropped_when_unused_and_fetched_again(bucket, monkeypatch):
    old, new = (storage.locate(f"s3://{bucket}/{name}/file") for name in ("old", "new"))
    for file in (old, new):
        storage.write(file, str(file))
    copies = storage.local(old), storage.local(new)
    os.utime(copies[0].parent, (0, 0))
    monkeypatch.setattr(mirror, "_MOST_BYTES", 0)
    mirror._tidy(0)
    assert [copy.exists() for copy in copies] == [False, True]
    assert storage.local(old).read_text() == str(old)


@pytest.mark.parametrize(
    ("uri", "system", "address"),
    [
        ("s3n://bucket/a/../b c/", "s3://bucket", "bucket/b c"),
        ("S3A://bucket", "s3://bucket", "bucket"),
        ("gs://bucket//a", "gs://bucket", "bucket/a"),
        ("hdfs://node:8020/user/a", "hdfs://node:8020", "/user/a"),
        ("hdfs:///user/a", "hdfs://", "/user/a"),
        ("hdfs:/user/a", "hdfs://", "/user/a"),
    ],
)
def test_spellings_of_uris(uri, system, address):
    found = storage.locate(uri)
    assert (found.parts[0], found.address, storage.locate(str(found))) == (system, address, found)


def test_a_file_uri_is_a_path(tmp_path):
    assert storage.locate((tmp_path / "a b").as_uri()) == tmp_path / "a b"


@pytest.mark.parametrize(
    ("uri", "said"),
    [
        ("abfss://box@account/hunter2", "abfss:// is not supported"),
        ("dbfs:/data", "dbfs:// is not supported"),
        ("s3a://key:hunter2@bucket/a", "may not hold credentials"),
        ("s3a://key:hunter2/more@bucket/a", "may not hold credentials"),
        ("gs:///a", "names no bucket"),
    ],
)
def test_other_uris_are_refused(uri, said):
    with pytest.raises(UsageError, match=said) as raised:
        storage.locate(uri)
    assert "hunter2" not in str(raised.value)
