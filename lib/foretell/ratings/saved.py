"""Named arrays in the scratch folder, which is how tasks pass data to one another.

A block's arrays share one file: a line of JSON with their types and shapes, then each on its own cache line. A
sweep of the sampler touches some hundred arrays, and opening an .npy for each took longer than the arithmetic.
"""

import json
import mmap
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foretell import storage
from foretell.simd import LINE, aligned_zeros
from foretell.storage import Location

Arrays = dict[str, NDArray[Any]]
Needed = NDArray[np.integer] | None  # rows of all blocks end to end, in order; None is all of them
_MOST_OPEN = 200  # a mapping holds a file descriptor


@dataclass(frozen=True)
class Saved:
    folder: Location
    blocks: int

    def write(self, block: int, **arrays: NDArray[Any]) -> None:
        with storage.writing(self.file(block)) as unfinished, unfinished.open("wb") as file:
            file.write(
                json.dumps({name: (each.dtype.str, each.shape) for name, each in arrays.items()}).encode() + b"\n"
            )
            for each in arrays.values():
                file.write(bytes(_padding(file.tell())))
                file.write(np.ascontiguousarray(each).data)

    def file(self, block: int) -> Location:
        return self.folder / str(block)

    def map(self, block: int) -> Arrays:
        """Without reading them. They can be changed, which leaves the file as it is."""
        with storage.local(self.file(block)).open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        arrays, header, at = {}, json.loads(data.readline()), data.tell()
        for name, (kind, shape) in header.items():
            at += _padding(at)
            arrays[name] = np.ndarray(shape, kind, data, at)
            at += arrays[name].nbytes
        return arrays

    def read(self, *names: str, block: int | None = None, rows: Needed = None) -> list[NDArray[Any]]:
        """Copies of one block's arrays, or of all blocks' end to end, or of some of those `rows`."""
        first = 0

        def chosen(arrays: Arrays) -> list[NDArray[Any]]:
            nonlocal first
            own = [arrays[name] for name in names]
            if rows is None:
                return own
            start, first = first, first + len(own[0])
            low, high = np.searchsorted(rows, np.array([start, first], rows.dtype))
            return [each.take(rows[low:high] - start, axis=0) for each in own]

        return self.join(chosen, block)

    def join(self, choose: Callable[[Arrays], list[NDArray[Any]]], block: int | None = None) -> list[NDArray[Any]]:
        """What `choose` takes from one block, or from each in turn, copied end to end."""
        pieces: list[list[NDArray[Any]]] = []
        for own in map(choose, map(self.map, range(self.blocks) if block is None else [block])):
            pieces.append(own if len(pieces) < _MOST_OPEN else [each.copy() for each in own])
        return [_join(each) for each in zip(*pieces, strict=True)]

    def delete(self) -> None:
        """Without waiting: deleting what the system is still writing to disk can take seconds."""
        threading.Thread(target=storage.remove, args=[self.folder]).start()


def _padding(at: int) -> int:
    return -at % (4 * LINE)


def _join(pieces: Sequence[NDArray[Any]]) -> NDArray[Any]:
    if pieces[0].ndim == 2 and pieces[0].shape[1] % LINE == 0:
        return np.concatenate(pieces, out=aligned_zeros(sum(map(len, pieces)), pieces[0].shape[1]))
    return np.concatenate(pieces)
