"""From the paths, globs and URIs that users give to the files they mean."""

import glob
import re
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from foretell import storage
from foretell.errors import InputError
from foretell.storage import Location

_NOT_DATA = re.compile(
    r"\.|_(SUCCESS|metadata|common_metadata|temporary|_MACOSX)$|(?i:(readme|licen[cs]e)(\.txt|\.md|\.html)?$)"
    r"|.*_\$folder\$$"
)


def list_files(patterns: Iterable[str], without: Iterable[Location] = (), resolve: bool = True) -> list[Location]:
    """Each file once, in the order given. Folders and globs leave out `without` and what is plainly not data.

    Unless `resolve`, a link keeps its own path.
    """
    excluded = set(without)
    files: list[Location] = []
    for pattern in patterns:
        path = storage.locate(pattern, resolve)
        try:
            if path.is_file():
                files.append(path)
                continue
            matches = path.iterdir() if path.is_dir() else _matches(path)
            found = [file.resolve() if resolve else file for file in _walk(matches, excluded)]
        except OSError as error:
            raise InputError(f"Cannot list {pattern}: {error}") from None
        if not found:
            raise InputError(f"{pattern} {'holds no data files' if path.is_dir() else 'does not exist'}.")
        files += found
    return list(dict.fromkeys(files))


def own_files(arguments: Namespace) -> list[Location]:
    """What a command keeps or is set up by, which may lie among its data."""
    return [storage.locate(str(each)) for each in (arguments.store, arguments.config, arguments.summary) if each]


def _matches(pattern: Location) -> Sequence[Location]:
    if not glob.has_magic("/".join(pattern.parts[1:])):
        return [pattern] if pattern.exists() else []
    folders = [folder for folder in _matches(pattern.parent) if folder.is_dir()]
    if not glob.has_magic(pattern.name):
        return [folder / pattern.name for folder in folders if (folder / pattern.name).exists()]
    if pattern.name == "**":
        return [each for folder in folders for each in _folders_from(folder)]
    return [
        each
        for folder in folders
        for each in _visible(folder)
        if each.name == pattern.name or fnmatchcase(each.name, pattern.name)
    ]


def _visible(folder: Location) -> list[Location]:
    with suppress(PermissionError):  # as a shell's glob passes over lost+found
        return [each for each in folder.iterdir() if not each.name.startswith(".")]
    return []


def _folders_from(folder: Location) -> Iterator[Location]:
    yield folder
    for each in _visible(folder):
        if each.is_dir():
            yield from _folders_from(each)


def _walk(paths: Iterable[Location], excluded: set[Location]) -> Iterator[Location]:
    for path in sorted(paths):
        if not _NOT_DATA.match(path.name) and path.resolve() not in excluded:
            yield from _walk(path.iterdir(), excluded) if path.is_dir() else [path]
