"""Rows that run over several lines, because a quoted cell has line breaks in it.

Two stray quotes, such as ditto or inch marks, look the same as one such cell, and would swallow the rows between them.
So lines are joined only if at most one of them could be a row of the file on its own.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from foretell import fields

LONGEST = 1 << 17  # bytes of such a row; the csv module takes no longer cell
_SEPARATORS = ",;\t|"
_QUOTED = r'"(?:[^"]++|"")*+"'
_BARE = str.maketrans("", "", f'{_SEPARATORS}"\n')
_FIGURE = re.compile(r"\s*+[^\s\d]*+\d\S*+\s*")  # a number, a date or an id
_SAMPLE = 200  # rows


@dataclass(frozen=True)
class Shape:
    """What a file's rows are usually like."""

    separator: str
    width: int
    figures: tuple[int, ...]  # the columns that hold them

    @classmethod
    def of(cls, start: str) -> "Shape":
        sample = [line for line in _flat(start, _SEPARATORS).split("\n") if line.strip(fields.PADDING)][:_SAMPLE]
        separator = fields.find_separator(sample)
        rows = [_cells(line, separator) for line in sample or [""]]
        [(width, count)] = Counter(map(len, rows)).most_common(1)
        columns = enumerate(zip(*(row for row in rows if len(row) == width), strict=True))
        return cls(separator, width, tuple(at for at, cells in columns if 2 * _figures(cells) >= count))

    def fits(self, line: str) -> bool:
        cells = _cells(_flat(line, self.separator), self.separator)
        return len(cells) >= self.width and 2 * _figures(tuple(cells[at] for at in self.figures)) >= len(self.figures)


def unwrapped(text: str, shape: Callable[[], Shape]) -> str:
    """Each such row on its first line, with spaces for its breaks. Its other lines are left empty, so none moves."""
    data, pieces, done = f"{text}\n".encode(), [], 0
    for start, end in _wrapped(data, shape):
        breaks = data.count(b"\n", start, end)
        pieces += [data[done:start], data[start:end].replace(b"\n", b" "), b"\n" * breaks]
        done = end
    return b"".join([*pieces, data[done:-1]]).decode() if pieces else text


def _wrapped(data: bytes, shape: Callable[[], Shape]) -> Iterator[tuple[int, int]]:
    """Where each begins and ends. `shape` is asked only if some line has an odd number of quotes."""
    codes = np.frombuffer(data, np.uint8)
    edges = np.r_[0, np.flatnonzero(codes == ord("\n")) + 1]
    odd = np.diff(np.searchsorted(np.flatnonzero(codes == ord('"')), edges)) % 2 == 1
    if not odd.any() or (usual := shape()).separator not in _SEPARATORS:
        return
    cell = rf'(?:{_QUOTED}|(?!")[^{usual.separator}\n]*+)'
    row, end = re.compile(rf"{cell}(?:[{usual.separator}]{cell})*+(?=\n)".encode()), 0
    for start in edges[:-1][odd].tolist():
        if start >= end and (found := row.match(data, start, start + LONGEST)) and b"\n" in found[0]:
            wide = (line for line in found[0].decode().split("\n") if line.count(usual.separator) >= usual.width - 1)
            if sum(map(usual.fits, wide)) < 2:
                end = found.end()
                yield start, end


def _flat(text: str, separators: str) -> str:
    """With nothing in its quoted cells that could end a cell or a row."""
    return re.sub(f"(?<![^{separators}\n]){_QUOTED}(?![^{separators}\n])", lambda cell: cell[0].translate(_BARE), text)


def _cells(line: str, separator: str) -> list[str]:
    """A comma before a space and a letter is prose."""
    return re.split(rf"{re.escape(separator)}(?! [^\W\d])", line)


def _figures(cells: tuple[str, ...]) -> int:
    return sum(bool(_FIGURE.fullmatch(cell)) for cell in cells)
