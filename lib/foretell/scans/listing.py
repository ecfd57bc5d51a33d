"""The scans that an input names, with their classes: from class folders, or from a CSV of path, label and patient."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from foretell import cells, fields, inputs, sheets, storage
from foretell.errors import InputError
from foretell.scans.classes import Classes, folded, spelling
from foretell.storage import Location

MOST_FILES = 200_000
# Rejects that were set aside on purpose, and are no sign of bad data.
EXCUSED = _UNLABELLED, _UNLISTED, _REPEATED, _TESTED = (
    "it is in neither class",
    "the table of labels does not list it",
    "it is listed twice",
    "it is given to --test",
)
_NAMES = {
    "path": "path filepath imagepath imgpath file filename imagefile imagename image img scan slice imageid name id",
    "label": "label class diagnosis target tumor tumour hastumor hastumour category y",
    "patient": "patient patientid patientno patientnumber patientname patientcode patientuid patientnum patid "
    "subject subjectid participant participantid person personid case caseid pid mrn group",
}
_TABLE = re.compile(r".*\.(csv|tsv|txt)(\.gz)?", re.IGNORECASE | re.DOTALL)
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "dicomdir"}  # hidden by Windows, or an index
_MOST_TABLE_BYTES = 256 << 20
_TITLE_ROWS = 30
Item = TypeVar("Item")


def _exists(file: Location) -> bool:
    """Unlike `Path.is_file`, it takes a name that is too long for no file."""
    return os.path.isfile(file) if isinstance(file, Path) else file.is_file()  # noqa: PTH113


class _NoTable(InputError):
    """Beside images, such a file is only a reject."""


@dataclass(frozen=True)
class Entry:
    path: Location
    name: str = ""  # of its class, as the user wrote it
    patient: str | None = None
    table: Location | None = None  # that lists it
    line: int = 1
    fault: str | None = None  # why it is a reject, where that is known without opening it
    label: int | None = None


def list_files(patterns: Iterable[str], without: Iterable[Location] = ()) -> list[Location]:
    """Links keep their own names, since the folder that a link is in gives its class."""
    files = inputs.list_files(patterns, without, resolve=False)
    for file in files:
        if re.search("[\ud800-\udfff]", str(file)):
            raise InputError(f"The name of {str(file)!a} is not UTF-8. Rename it.")
    return _within_limit([file for file in files if file.name.lower() not in _SYSTEM_FILES])


def _within_limit(items: list[Item]) -> list[Item]:
    if len(items) > MOST_FILES:
        raise InputError(f"There are {len(items):,} scans, and one run takes at most {MOST_FILES:,}. Give it fewer.")
    return items


def for_training(
    files: Sequence[Location], test: Sequence[Location], classes: Classes
) -> tuple[list[Entry], list[Entry]]:
    """The labelled entries of --input and of --test."""
    entries = _entries(files, classes, need_labels=True)
    settled = classes.settled(entry.name for entry in entries if entry.name)
    patients = {entry.path: entry.patient for entry in entries if entry.patient}
    held = [replace(each, patient=each.patient or patients.get(each.path)) for each in _entries(test, settled, True)]
    tested = {entry.path for entry in held if not entry.fault}

    def labelled(entry: Entry, fault: str | None = None) -> Entry:
        label = settled.label(entry.name)
        if label is None:
            # A third folder is there on purpose. A third label in a table may be a slip, unless both were named.
            slip = entry.table and entry.name and not classes.negative
            fault = "its label is neither class; see scans.positive and scans.negative" if slip else _UNLABELLED
        return replace(entry, label=label, fault=entry.fault or fault)

    return [labelled(entry, _TESTED if entry.path in tested else None) for entry in entries], [*map(labelled, held)]


def for_prediction(files: Sequence[Location], classes: Classes) -> list[Entry]:
    return [replace(entry, label=classes.label(entry.name)) for entry in _entries(files, classes, need_labels=False)]


def sources(entries: Iterable[Entry]) -> list[Location]:
    """The files that decide what the entries give."""
    files = dict.fromkeys(file for entry in entries for file in (entry.table, entry.path) if file)
    return list(filter(_exists, files))


def _entries(files: Sequence[Location], classes: Classes, need_labels: bool) -> list[Entry]:
    """A table of labels among the files decides which scans there are. Without one, the folders give the classes."""
    texts = {file for file in files if _TABLE.fullmatch(file.name)}
    images = [file for file in files if file not in texts]
    finder = _Finder(images)
    listed: list[Entry] = []
    folders, others = classes.folders(images), []
    for file in sorted(texts, key=str):
        try:
            rows = _read_table(file, finder, need_labels)
            if not any(_exists(row.path) for row in rows):
                raise _NoTable(
                    f"No file that {file} lists exists, such as {rows[0].path}. Paths start from its folder."
                )
            listed += rows
        except _NoTable:
            if not images or (need_labels and len(texts) == len(set(folders)) == 1):  # no other source of labels
                raise
            others.append(Entry(file, fault="it is neither an image nor a table that lists some"))
    if not listed:
        return [*map(Entry, images, folders), *others]
    known = {entry.path for entry in listed}
    # A table beside new scans may label some of them, but all are there to be predicted.
    rest = [Entry(file, fault=_UNLISTED if need_labels else None) for file in images if file not in known]
    return _within_limit([*_once_each(listed), *rest, *others])


class _Finder:
    """From a table's cell to a file: by its path from the table's folder, or else by the end of an input's path."""

    def __init__(self, images: Sequence[Location]) -> None:
        self._by_name: dict[str, list[Location]] = defaultdict(list)
        self._listed = {image: image for image in images}  # a remote one knows its size, and that it exists
        for image in images:
            for name in {image.name, image.stem}:
                self._by_name[folded(name)].append(image)

    def find(self, cell: str, folder: Location) -> Location:
        written = cell.replace("\\", "/").replace("\0", "")
        path = self._at(written, folder)
        # macOS and the rest spell accents in file names differently.
        for form in (written, unicodedata.normalize("NFC", written), unicodedata.normalize("NFD", written)):
            if _exists(found := self._at(form, folder)):
                return found
        end = "/" + folded(written.removeprefix("./"))
        matches = [
            image
            for image in self._by_name.get(folded(path.name), [])
            if any(folded(str(form)).endswith(end) for form in (image, image.parent / image.stem))
        ]
        return matches[0] if len(matches) == 1 else path

    def _at(self, written: str, folder: Location) -> Location:
        is_uri = written.startswith(("file:/", *(f"{scheme}://" for scheme in storage.SCHEMES)))
        path = storage.locate(written if is_uri else str(folder / written), resolve=False)
        return self._listed.get(path, path)


def _read_table(file: Location, finder: _Finder, need_labels: bool) -> list[Entry]:
    if _exists(file) and file.stat().st_size > _MOST_TABLE_BYTES:
        raise InputError(f"{file} is over {_MOST_TABLE_BYTES >> 20} MB, which is too large for a table of labels.")
    try:
        rows = [(number, [cell.strip() for cell in row]) for number, _, row in sheets.read(file)[0] if row]
    except InputError as error:
        raise _NoTable(error) from None
    places, start = _columns(file, [row for _, row in rows[:_TITLE_ROWS]], finder, need_labels)
    rows = [(number, row) for number, row in rows[start:] if not start or row != rows[start - 1][1]]
    if not _within_limit(rows):
        raise _NoTable(f"{file} has no rows below its header.")

    def column(role: str) -> list[str]:
        place = places.get(role)
        found = [row[place] if place is not None and place < len(row) else "" for _, row in rows]
        if role == "path":
            return found
        return ["" if missing else cell for cell, missing in zip(found, cells.is_missing(pa.array(found)), strict=True)]

    return [
        Entry(
            finder.find(cell, file.parent), name, spelling(patient) or None, file, number, None if cell else "no path"
        )
        for (number, _), cell, name, patient in zip(rows, *map(column, _NAMES), strict=True)
    ]


def _columns(
    file: Location, rows: Sequence[list[str]], finder: _Finder, need_labels: bool
) -> tuple[dict[str, int], int]:
    """The place of each role, and the first row of data."""
    needed = {"path", "label"} if need_labels else {"path"}
    for index, row in enumerate(rows):
        if needed <= (places := fields.find_columns(row, _NAMES)).keys():
            return places, index + 1
    if any({"path", "patient"} <= fields.find_columns(row, _NAMES).keys() for row in rows):
        raise InputError(f"{file} names patients, but has no column of labels. Add one, so that the patients count.")
    fits = rows and len(needed) <= len(rows[0]) <= len(_NAMES)
    if fits and _exists(finder.find(rows[0][0], file.parent)):
        return {role: place for place, role in enumerate(_NAMES)}, 0
    raise _NoTable(
        f"{file} is not a table of scans. It needs a header that names the columns path and label, and may name "
        "patient. Paths start from the table's folder."
    )


def _once_each(listed: Sequence[Entry]) -> Iterator[Entry]:
    names = defaultdict(set)
    for entry in listed:
        names[entry.path].add(spelling(entry.name))
    seen = set()
    for entry in listed:
        conflict = "it is listed under two labels" if len(names[entry.path]) > 1 else None
        yield replace(entry, fault=entry.fault or conflict or (_REPEATED if entry.path in seen else None))
        seen.add(entry.path)
