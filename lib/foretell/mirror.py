"""This machine's copies of remote files, for what must be mapped into memory or is read again and again."""

import hashlib
import os
import shutil
import tempfile
import time
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from foretell.remote import Remote

_MOST_BYTES = 20e9
_IN_USE, _BETWEEN_TIDYINGS = 120, 20  # seconds


def place(file: Remote) -> Path:
    """Where its copy is or would be. Files that share a folder there share one here."""
    _tidy(time.time() // _BETWEEN_TIDYINGS)
    folder = folder_of(file.parent)
    folder.mkdir(parents=True, exist_ok=True)
    os.utime(folder)
    return folder / file.name


def folder_of(folder: Remote) -> Path:
    return _root() / hashlib.sha256(str(folder).encode()).hexdigest()[:32]


def _root() -> Path:
    """An executor's Python workers share a folder that Spark deletes when the executor ends."""
    from pyspark import TaskContext

    ours = os.environ["SPARK_LOCAL_DIRS"].split(",")[0] if TaskContext.get() else _temporary().name
    return Path(ours) / "foretell"


@cache
def _temporary() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="foretell-")


@lru_cache(maxsize=1)
def _tidy(_period: float) -> None:
    """Drop the folders that were used longest ago, until they take at most half of the room that they could."""
    with suppress(FileNotFoundError):  # there are none yet, or another worker is tidying
        folders = sorted((folder.stat().st_mtime, folder) for folder in _root().iterdir())
        sizes = [sum(file.stat().st_size for file in folder.iterdir()) for _, folder in folders]
        excess = sum(sizes) - min(_MOST_BYTES, (sum(sizes) + shutil.disk_usage(_root()).free) / 2)
        for (used, folder), size in zip(folders, sizes, strict=True):
            if excess > 0 and used < time.time() - _IN_USE:
                shutil.rmtree(folder)
                excess -= size
