"""Small tables, read whole on the driver: lists of titles, of items, or of scans and their labels."""

import re
from collections.abc import Iterator, Sequence

from foretell import fields, lines, tables
from foretell.storage import Location

_LONGEST_FIELD = 100  # lines

Row = tuple[int, str, list[str]]  # line number, text, and fields with no padding on the right


def read(path: Location) -> tuple[list[Row], str]:
    """The rows that are not empty, and their separator."""
    if lines.is_parquet(path):
        table = tables.read([path])
        records = [["" if cell is None else str(cell) for cell in row.values()] for row in table.to_pylist()]
        return [(number, ",".join(row), row) for number, row in enumerate([table.column_names, *records])], ""
    text = [line for chunk in lines.read(lines.Split(path), lines.head(path).encoding) for line in chunk.to_pylist()]
    filled = [(number, line) for number, line in _records(text) if line.strip(fields.PADDING)]
    separator = fields.find_separator([line for _, line in filled[:200]])
    return [(number, line, split(line, separator)) for number, line in filled], separator


def split(line: str, separator: str) -> list[str]:
    return list(fields.without_padding(fields.split_line(line, separator)))


def _records(text: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Numbered lines, with those that a quoted field runs over joined into one."""
    start = 0
    while start < len(text):
        end = start + 1
        if text[start].count('"') % 2 and re.search(r'[,;\t|]"([^"]|"")*$', text[start]):
            following = enumerate(text[end : end + _LONGEST_FIELD], end + 1)
            end = next((after for after, line in following if re.match(r'([^"]|"")*"($|[,;\t|])', line)), end)
        yield start + 1, " ".join(text[start:end])
        start = end
