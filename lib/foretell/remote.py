"""A path on S3, GCS or HDFS, with the part of `Path`'s interface that the jobs use. Only `storage` makes one."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import PurePosixPath
from typing import BinaryIO, Literal, NamedTuple, cast

from pyarrow import fs

from foretell.errors import InputError, briefly

SCHEMES = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs", "hdfs": "hdfs"}  # Spark's, and Arrow's for each
_AT_ONCE = 1 << 20  # bytes of a request


class Status(NamedTuple):
    st_size: int
    st_mtime_ns: int
    is_file: bool


@dataclass(frozen=True, order=True)
class Remote:
    system: str  # a value of SCHEMES
    authority: str  # the bucket, or the name node
    key: PurePosixPath  # from the root
    scheme: str = field(compare=False)  # as the user spelled it
    listed: Status | None = field(default=None, compare=False)  # spares a request for each file of a folder

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}{self.key}"

    def __truediv__(self, name: str) -> "Remote":
        """`..` is resolved here, since an object store takes it for a name."""
        return replace(self, key=PurePosixPath(os.path.normpath(self.key / name)), listed=None)

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def stem(self) -> str:
        return self.key.stem

    @property
    def parts(self) -> tuple[str, ...]:
        return (f"{self.system}://{self.authority}", *self.key.parts[1:])

    @property
    def parent(self) -> "Remote":
        return self / ".."

    @property
    def files(self) -> fs.FileSystem:
        return connect(self.system, self.authority)

    @property
    def address(self) -> str:
        """As `files` knows it."""
        return str(self.key) if self.system == "hdfs" else f"{self.authority}{self.key}".rstrip("/")

    def resolve(self) -> "Remote":
        return self

    def stat(self) -> Status:
        if status := self._status():
            return status
        raise FileNotFoundError(f"{self} does not exist")

    def exists(self) -> bool:
        return self._status() is not None

    def is_file(self) -> bool:
        return bool((status := self._status()) and status.is_file)

    def is_dir(self) -> bool:
        return bool((status := self._status()) and not status.is_file)

    def is_symlink(self) -> bool:
        return False

    def iterdir(self, recursive: bool = False) -> Iterator["Remote"]:
        """Nothing, if it does not exist. On GCS, Arrow shows a folder only through the files in it."""
        selector, found = fs.FileSelector(self.address, True, recursive or self.system == "gs"), {}
        for entry in self.files.get_file_info(selector):
            inside = entry.path.partition(self.address)[2].strip("/")  # HDFS may put its scheme and host first
            name = inside if recursive else inside.partition("/")[0]
            found[name] = _status_of(entry) if name == inside else Status(0, 0, is_file=False)
        return (replace(self / name, listed=status) for name, status in found.items() if name)

    def open(self, _mode: Literal["rb"]) -> BinaryIO:
        if self.listed and self.listed.st_size <= _AT_ONCE:  # a reader opens a file several times, to tell its form
            return io.BytesIO(_small_file(self, self.listed))
        return cast(BinaryIO, io.BufferedReader(self.files.open_input_file(self.address), _AT_ONCE))

    def read_bytes(self) -> bytes:
        with self.files.open_input_file(self.address) as file:
            return bytes(file.read())

    def unlink(self, missing_ok: Literal[True]) -> None:
        if self.exists():
            self.files.delete_file(self.address)

    def _status(self) -> Status | None:
        return self.listed or _status_of(self.files.get_file_info(self.address))


@cache
def connect(system: str, authority: str) -> fs.FileSystem:
    """Arrow finds the credentials, the region and any other endpoint in the environment."""
    if system == "hdfs":
        try:
            return fs.FileSystem.from_uri(f"hdfs://{authority}/")[0] if authority else fs.HadoopFileSystem("default", 0)
        except OSError as error:
            raise InputError(
                f"Cannot reach HDFS: {briefly(error)}\nThe driver and the executors need libhdfs, JAVA_HOME, "
                "HADOOP_HOME and CLASSPATH=$(hadoop classpath --glob)."
            ) from None
    patience = "?retry_limit_seconds=60" * (system == "gs")  # or it tries for 15 minutes with no credentials
    return fs.FileSystem.from_uri(f"{system}://{authority}/{patience}")[0]


@lru_cache(maxsize=2)
def _small_file(file: Remote, _version: Status) -> bytes:
    return file.read_bytes()


def _status_of(found: fs.FileInfo) -> Status | None:
    return None if found.type == fs.FileType.NotFound else Status(found.size or 0, found.mtime_ns or 0, found.is_file)
