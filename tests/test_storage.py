import pytest

from foretell import storage
from foretell.errors import InputError, UsageError


def test_folders_globs_and_uris_give_each_data_file_once(tmp_path):
    folder = tmp_path / "my data [2]"
    for name in [
        "b.csv",
        "_a.csv",
        "licensed.csv",
        "deep/c.csv",
        "README.txt",
        "_SUCCESS",
        ".hidden/d.csv",
        "probe.txt",
    ]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("1")
    patterns = [(folder / "b.csv").as_uri(), str(folder), f"{tmp_path}/*/*.csv"]
    found = storage.list_files(patterns, without=[folder / "probe.txt"])
    assert [str(file.relative_to(folder)) for file in found] == ["b.csv", "_a.csv", "deep/c.csv", "licensed.csv"]


def test_missing_input_and_other_schemes_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        storage.list_files([f"{tmp_path}/nothing*.csv"])
    with pytest.raises(InputError, match="no data files"):
        storage.list_files([str(tmp_path)])
    with pytest.raises(UsageError, match="s3a:// is not supported"):
        storage.to_path("s3a://bucket/key")
