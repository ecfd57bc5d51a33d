"""Netflix's form, in which a line `123:` names the item of the lines below it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foretell import fields, lines
from foretell.lines import Split

_LOOK_BACK = 1 << 18
_NEAR = 20  # items follow each other in order


def find(bare: pa.Array, before: int | None, wide: bool) -> tuple[NDArray[np.bool_], list[int | None]]:
    """Which lines are headings, and their items. `before` is the item that governs the first lines.

    A damaged heading's item is None, so that its rows go to no other item. Where rows are `wide`, with
    several fields, a bare number just above the last item is a heading that lost its colon.
    """
    is_heading = _candidates(bare, wide)
    items = [before]
    for at, line in zip(np.flatnonzero(is_heading), bare.filter(is_heading).to_pylist(), strict=True):
        digits = line.rstrip(": ")
        number = int(digits) if digits.isdecimal() and len(digits) < 19 else None
        if line.endswith(":"):
            items.append(number)
        elif number and items[-1] and 0 < number - items[-1] <= _NEAR:
            items.append(None)
        else:
            is_heading[at] = False
    return is_heading, items[1:]


def before(split: Split, encoding: str, wide: bool) -> int | None:
    """The item that governs a split's first lines. A popular film's heading can lie many splits back."""
    end, reach = split.start, _LOOK_BACK
    seen = pa.array([], pa.string())
    while end > 0 and not pc.any(pc.ends_with(seen, ":")).as_py():
        start = max(0, end - reach)
        texts = (pc.ascii_trim(text, fields.PADDING) for text in lines.read(Split(split.path, start, end), encoding))
        seen = pa.concat_arrays([*(bare.filter(_candidates(bare, wide)) for bare in texts), seen])
        end, reach = start, min(2 * reach, lines.TASK_BYTES)
    return [None, *find(seen, None, wide)[1]][-1]


def _candidates(bare: pa.Array, wide: bool) -> NDArray[np.bool_]:
    colons = pc.ends_with(bare, ":")
    return np.array(pc.or_(colons, pc.ascii_is_decimal(bare)) if wide else colons)
