"""From the paths, globs and URIs that users give to the files they mean."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from foretell.errors import InputError, UsageError

_NOT_DATA = re.compile(
    r"\.|_(SUCCESS|metadata|common_metadata|temporary|_MACOSX)$|(?i:(readme|licen[cs]e)(\.txt|\.md|\.html)?$)"
)


def to_path(uri: str, resolve: bool = True) -> Path:
    if uri.startswith("file:"):
        uri = unquote(re.sub(r"^file:(//(localhost)?)?", "", uri))
    elif re.match(r"[a-zA-Z][\w+.-]*://", uri):
        scheme = uri.partition(":")[0]
        raise UsageError(f"{scheme}:// is not supported. Give a path that the driver and every executor can reach.")
    path = Path(uri).expanduser()
    return path.resolve() if resolve else Path(os.path.abspath(path))  # noqa: PTH100


def list_files(patterns: Iterable[str], without: Iterable[Path] = (), resolve: bool = True) -> list[Path]:
    """Each file once, in the order given. Folders and globs leave out `without` and what is plainly not data.

    Unless `resolve`, a link keeps its own path.
    """
    excluded = set(without)
    files: list[Path] = []
    for pattern in patterns:
        path = to_path(pattern, resolve)
        if path.is_file():
            files.append(path)
            continue
        matches = path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        try:
            found = [file.resolve() if resolve else file for file in _walk(matches, excluded)]
        except OSError as error:
            raise InputError(f"Cannot list {pattern}: {error}") from None
        if not found:
            raise InputError(f"{pattern} {'holds no data files' if path.is_dir() else 'does not exist'}.")
        files += found
    return list(dict.fromkeys(files))


def _walk(paths: Iterable[Path], excluded: set[Path]) -> Iterator[Path]:
    for path in sorted(paths):
        if not _NOT_DATA.match(path.name) and path.resolve() not in excluded:
            yield from _walk(path.iterdir(), excluded) if path.is_dir() else [path]


def fingerprint(file: Path) -> str:
    """Size and time of last change: enough to tell that a file was replaced, without reading it."""
    status = file.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def spark_path(path: Path) -> str:
    """The path as Spark's readers need it: on the local file system, and never taken for a glob."""
    return "file://" + re.sub(r"([][{}*?\\])", r"\\\1", str(path))
