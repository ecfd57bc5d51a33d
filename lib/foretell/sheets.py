"""Small tables, read whole on the driver: lists of titles, of items, or of scans and their labels."""

from foretell import fields, lines, tables
from foretell.storage import Location

Row = tuple[int, str, list[str]]  # line number, text, and fields with no padding on the right


def read(path: Location) -> tuple[list[Row], str]:
    """The rows that are not empty, and their separator."""
    if lines.is_parquet(path):
        table = tables.read([path])
        records = [["" if cell is None else str(cell) for cell in row.values()] for row in table.to_pylist()]
        return [(number, ",".join(row), row) for number, row in enumerate([table.column_names, *records])], ""
    text = [line for chunk in lines.read(lines.Split(path), lines.head(path).encoding) for line in chunk.to_pylist()]
    filled = [(number, line) for number, line in enumerate(text, 1) if line.strip(fields.PADDING)]
    separator = fields.find_separator([line for _, line in filled[:200]])
    return [(number, line, split(line, separator)) for number, line in filled], separator


def split(line: str, separator: str) -> list[str]:
    return list(fields.without_padding(fields.split_line(line, separator)))
