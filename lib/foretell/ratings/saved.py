"""Named arrays in the scratch folder, a file for each block. They are how tasks pass data to one another."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foretell.ratings.simd import LANE, aligned_zeros


@dataclass(frozen=True)
class Saved:
    folder: Path
    blocks: int

    def write(self, block: int, **arrays: NDArray[Any]) -> None:
        self.folder.mkdir(exist_ok=True)
        for name, values in arrays.items():
            np.save(self.folder / f"{name}-{block}.npy", values)

    def map(self, name: str, block: int) -> NDArray[Any]:
        """Without reading it. Copy-on-write, because numba would compile the kernels again for read-only arrays."""
        return np.asarray(np.load(self.folder / f"{name}-{block}.npy", mmap_mode="c"))

    def read(self, name: str, block: int | None = None) -> NDArray[Any]:
        """One block's array, or all of them end to end."""
        pieces = [self.map(name, each) for each in (range(self.blocks) if block is None else [block])]
        if pieces[0].ndim == 2 and pieces[0].shape[1] % LANE == 0:
            return np.concatenate(pieces, out=aligned_zeros(sum(map(len, pieces)), pieces[0].shape[1]))
        return np.concatenate(pieces)
