"""Files wherever they are: on a disk, S3, GCS or HDFS. Nothing here renames a folder, or anything remote."""

import os
import re
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from foretell import mirror
from foretell.errors import InputError, UsageError
from foretell.remote import SCHEMES as SCHEMES
from foretell.remote import Remote

Location = Path | Remote
_THREADS = 8  # for many small requests


def locate(uri: str, resolve: bool = True) -> Location:
    """Unless `resolve`, a link keeps its own path."""
    if uri.startswith("file:"):
        uri = unquote(re.sub(r"^file:(//(localhost)?)?", "", uri))
    elif found := re.fullmatch(r"([a-zA-Z][\w+.-]*)://([^/]*)(.*)|(hdfs|dbfs):()(/.*)", uri, re.DOTALL):
        scheme, authority, key = (part for part in found.groups() if part is not None)
        return _remote(scheme.lower(), authority, key)
    path = Path(uri).expanduser()
    return path.resolve() if resolve else Path(os.path.abspath(path))  # noqa: PTH100


def _remote(scheme: str, authority: str, key: str) -> Remote:
    if scheme not in SCHEMES:
        raise UsageError(f"{scheme}:// is not supported. Give a path, or a URI of {', '.join(SCHEMES)} or file.")
    if "@" in authority or (scheme != "hdfs" and ":" in authority):
        raise UsageError(
            f"A {scheme}:// URI may not hold credentials or an endpoint, since it is recorded with the outputs.\n"
            "Put them in the environment: for S3, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        )
    if not authority and scheme != "hdfs":
        raise UsageError(f"{scheme}://{key} names no bucket.")
    return Remote(SCHEMES[scheme], authority, PurePosixPath("/"), scheme) / key.lstrip("/")


@contextmanager
def reading(file: Location) -> Iterator[None]:
    """Turn a failure to read the file into an error that names it."""
    try:
        yield
    except (OSError, EOFError, zlib.error, pa.ArrowInvalid) as error:
        raise InputError(f"Cannot read {file}: {error}\nCheck that it is whole and readable.") from None


def for_arrow(file: Location) -> tuple[str, Any]:
    """A path and a file system, as Arrow's readers take them."""
    return (file.address, file.files) if isinstance(file, Remote) else (str(file), fs.LocalFileSystem())


def for_spark(path: Path) -> str:
    """The path as Spark's readers need it: on the local file system, and never taken for a glob."""
    return "file://" + re.sub(r"([][{}*?\\])", r"\\\1", str(path))


def local(file: Location) -> Path:
    """The file on this machine's disk. It must be one that never changes."""
    if isinstance(file, Path):
        return file
    if not (copy := mirror.place(file)).exists():
        with writing(copy) as unfinished:
            _fetch(file, unfinished)
    return copy


def local_folder(folder: Location) -> Path:
    return folder if isinstance(folder, Path) else [local(file) for file in folder.iterdir()][0].parent  # noqa: RUF015


@contextmanager
def writing(file: Location) -> Iterator[Path]:
    """Yield a path to fill. Only then does it become the file, so a second attempt never cuts the first's short."""
    if isinstance(file, Remote):
        with writing(mirror.place(file)) as unfinished:
            yield unfinished
            _upload(unfinished, file)
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.parent / f".{secrets.token_hex(8)}"
    try:
        yield unfinished
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)


def write(file: Location, content: str | bytes) -> None:
    with writing(file) as unfinished:
        unfinished.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def filling(folder: Location) -> Iterator[Path]:
    """Yield a folder on this machine, for code that writes nowhere else. Its files end up in `folder`."""
    if isinstance(folder, Path):
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="foretell-") as name, ThreadPoolExecutor(_THREADS) as threads:
        yield Path(name)
        made = files_below(Path(name))
        list(threads.map(lambda each: _upload(Path(name, each), folder / each), made))


def _upload(source: Path, target: Remote) -> None:
    with source.open("rb") as file, target.files.open_output_stream(target.address, compression=None) as stream:
        stream.upload(file)


def copy(source: Location, target: Location) -> None:
    if isinstance(source, Remote) and isinstance(target, Remote) and source.system == target.system != "hdfs":
        source.files.copy_file(source.address, target.address)  # on the server
        return
    with writing(target) as unfinished:
        _fetch(source, unfinished)


def _fetch(source: Location, target: Path) -> None:
    if isinstance(source, Path):
        shutil.copyfile(source, target)
        return
    with source.files.open_input_file(source.address) as file:
        file.download(str(target))


def remove(folder: Location) -> None:
    """With all that is in it. Another thread or job may be removing it too."""
    with suppress(FileNotFoundError):
        if isinstance(folder, Path):
            shutil.rmtree(folder, onerror=_unless_gone)
        else:
            remove(mirror.folder_of(folder))
            if folder.exists():
                folder.files.delete_dir(folder.address)


def _unless_gone(_call: object, _path: str, raised: tuple[Any, BaseException, Any]) -> None:
    if not isinstance(raised[1], FileNotFoundError):
        raise raised[1]


def children(folder: Location) -> list[Location]:
    """In order. What is not a folder has none."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return sorted(folder.iterdir())
    return []


def files_below(folder: Location) -> dict[str, Location]:
    """At any depth, by their paths from the folder."""
    with suppress(FileNotFoundError):
        found: Iterator[Location] = folder.iterdir(recursive=True) if isinstance(folder, Remote) else folder.rglob("*")
        return {relative(file, folder): file for file in sorted(found, key=str) if file.is_file()}
    return {}


def relative(inner: Location, folder: Location) -> str:
    return "/".join(inner.parts[len(folder.parts) :])


def fingerprint(file: Location) -> str:
    """Size and time of last change: enough to tell that a file was replaced, without reading it."""
    status = file.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"
