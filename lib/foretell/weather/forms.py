"""Tell which of NCEI's forms a file has, from its content, and parse it."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretell import fields, lines
from foretell.errors import InputError, UsageError
from foretell.storage import Location
from foretell.weather import archive, orders
from foretell.weather.readings import GHCN_ID, Batch, Rows
from foretell.weather.settings import WeatherSettings

_PREAMBLE = 50  # lines that may come before the header or the data
_EMPTY = rf"^[{fields.PADDING}\x1a]*$"
_LIKE_DATA = r"\W\d{8}\W+[A-Z]{2}\w\w\W|\d{9}[A-Z]{2}\w\w"
_HEADING = r"(?i)\bdate\b"


def read(path: Location, settings: WeatherSettings) -> Iterator[Batch]:
    """Every line that is not empty, a header or a title above it is in the `rows` of one batch."""
    head = lines.head(path)
    sample = [line for line in head.lines if not re.match(_EMPTY, line)]
    if not sample:
        return
    separator = fields.find_separator(sample[:200])
    try:
        for number, line in enumerate(head.lines[:_PREAMBLE], 1):
            if batches := _opened_by(line, number, path, head.encoding, separator, settings):
                break
        else:
            raise InputError(
                f"it is in none of NCEI's daily forms. It starts: {sample[0][:100]}\n"
                "Expected a .dly file, lines of station,date,element,value, "
                "or a header with DATE and one of TMAX, TMIN, PRCP, SNOW, SNWD and AWND."
            )
        yield from batches
    except (InputError, UsageError) as error:
        raise error if str(path) in str(error) else type(error)(f"Cannot use {path}: {error}") from None


def _opened_by(
    line: str, number: int, path: Location, encoding: str, separator: str, settings: WeatherSettings
) -> Iterator[Batch] | None:
    """The file's batches, if this line is its header or its first data."""
    chunks = _chunks(path, encoding, number)
    if re.match(archive.DLY_START, line.strip()):
        return map(archive.dly, chunks)
    if re.match(archive.STATION_LINE, line):
        return map(archive.station_list, chunks)

    row = [cell.strip() for cell in fields.split_line(line, separator)]
    named = fields.find_columns(row, archive.LONG_NAMES)
    if {"station", "date", "element", "value"} <= named.keys():
        below = (rows.where(pc.not_equal(pc.utf8_ltrim(rows.text, "\ufeff"), line)) for rows in chunks)
        return (archive.long(rows, separator, named, settings.day_first) for rows in below if len(rows))
    if len(row) >= 4 and re.fullmatch(GHCN_ID, row[0]) and re.fullmatch(r"[A-Za-z]{2}\w\w", row[2]):
        return (archive.long(rows, separator, archive.LONG_PLACES, settings.day_first) for rows in chunks)
    if orders.header(line, separator):
        return _sections(list(chunks), separator, path.name.partition(".")[0], settings)
    return None


def _chunks(path: Location, encoding: str, opening: int) -> Iterator[Rows]:
    """The lines from the opening one on, and any before it that look like data and so must be accounted for."""
    first = 1
    for text in lines.read(lines.Split(path), encoding):
        numbers = np.arange(first, first + len(text))
        first += len(text)
        wanted = ~np.asarray(pc.match_substring_regex(text, _EMPTY))
        for place in np.flatnonzero(numbers < opening):
            wanted[place] &= bool(re.search(_LIKE_DATA, text[place].as_py()))
        if wanted.any():
            yield Rows(pc.replace_substring(text.filter(wanted), "\N{MINUS SIGN}", "-"), numbers[wanted])


def _sections(chunks: list[Rows], separator: str, unnamed: str, settings: WeatherSettings) -> Iterator[Batch]:
    """Orders that were joined end to end each keep their own columns and units."""
    text = pa.concat_arrays([chunk.text.cast(pa.large_string()) for chunk in chunks])
    numbers = np.concatenate([chunk.numbers for chunk in chunks])
    chunks.clear()
    candidates = np.flatnonzero(np.asarray(pc.match_substring_regex(text, _HEADING))).tolist()
    headers = {
        place: header
        for place in candidates
        if (header := orders.header(text[place].as_py().lstrip("\ufeff"), separator))
    }
    for start, end in pairwise([*headers, len(text)]):
        if end > start + 1:
            yield orders.read(Rows(text[start + 1 : end], numbers[start + 1 : end]), headers[start], unnamed, settings)
