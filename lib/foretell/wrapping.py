"""Rows that run over several lines, because a quoted cell has line breaks in it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foretell import strings

LONGEST = 1 << 16  # bytes of such a row
_QUOTED = re.compile(r'(?:^|(?<=[,;\t|])) *+"(?:[^"]++|"")*+"(?=$|[,;\t|])')


def unwrapped(lines: pa.Array) -> pa.Array:
    """Each such row on its first line, with spaces for its breaks. Its other lines are left empty, so none moves."""
    offsets, data = strings.buffers(lines)
    unpaired = np.flatnonzero(np.diff(np.searchsorted(np.flatnonzero(data == ord('"')), offsets)) % 2)
    changed, texts = np.zeros(len(lines), np.bool_), list[str]()
    for first, last in zip(unpaired[:-1].tolist(), unpaired[1:].tolist(), strict=True):
        fits = offsets[last + 1] - offsets[first] + last - first <= LONGEST
        if fits and not changed[first] and _is_one_row(pieces := lines[first : last + 1].to_pylist()):
            changed[first : last + 1] = True
            texts += [" ".join(pieces), *[""] * (last - first)]
    return pc.replace_with_mask(lines, changed, pa.array(texts, pa.string())) if texts else lines


def _is_one_row(pieces: list[str]) -> bool:
    """Two stray quotes must not swallow the rows between them, which show by starting as the first does."""
    bare = _QUOTED.sub("", " ".join(pieces))
    if '"' in bare or not bare:
        return False
    start = _shape(pieces[0].rpartition('"')[0])
    return "0" not in start or not any(_shape(piece[:200]).startswith(start) for piece in pieces[1:])


def _shape(text: str) -> str:
    """`ann,12,3.5,` is `a,0,0,`."""
    return re.sub(r"[\w.+-]+", lambda word: "0" if any(map(str.isdigit, word[0])) else "a", text)
