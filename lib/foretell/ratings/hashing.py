"""Randomness that the seed and the ids decide, wherever and in whatever order it is drawn."""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray


def mix(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scramble 64-bit keys, one to one."""
    return np.asarray(pd.util.hash_array(keys))


def keys_of(ids: pa.Array, seed: int) -> NDArray[np.uint64]:
    """A key for each id, the same whether the id is held as a number or as text."""
    text = ids.cast(pa.string()).to_numpy(zero_copy_only=False)
    return np.asarray(pd.util.hash_array(text, hash_key=f"{seed:016x}", categorize=False))
