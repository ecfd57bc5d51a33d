"""Arrays with one row for each scan, in files that tasks write side by side and map into memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foretell import storage
from foretell.arrays import Integers
from foretell.storage import Location

PART = 256  # the most rows in a file. A scan's id is PART × its file's number + its row there.


@dataclass(frozen=True)
class Stack:
    folder: Location

    def write(self, part: int, rows: Sequence[NDArray[Any]] | NDArray[Any]) -> Integers:
        """Returns the rows' ids."""
        with storage.writing(self._file(part)) as unfinished, unfinished.open("wb") as file:
            np.save(file, np.asarray(rows))
        return part * PART + np.arange(len(rows))

    def __getitem__(self, ids: Integers) -> NDArray[Any]:
        parts, rows = np.divmod(ids, PART)
        found = np.empty(0)
        for part in np.unique(parts):
            stored = np.load(storage.local(self._file(part)), mmap_mode="r")
            if not len(found):
                found = np.empty((len(ids), *stored.shape[1:]), stored.dtype)
            found[parts == part] = stored[rows[parts == part]]
        return found

    def _file(self, part: int) -> Location:
        return self.folder / f"part-{part:05}.npy"


def runs(ids: Integers, cores: int) -> list[Integers]:
    """The work of each task: within a part's size, and short enough to show progress and keep every core busy."""
    most = min(PART, max(16, len(ids) // (8 * cores)))
    return np.array_split(ids, -(-len(ids) // most)) if len(ids) else []
