"""What a text means to an encoder: the mean of its last hidden state, at unit length."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from foretell.arrays import Floats

_BATCH = 128


def embed(network: Any, texts: Sequence[Sequence[int]]) -> Floats:
    """(texts, features). Each distinct text is encoded once, beside others of its length, so none is padded."""
    by_length = defaultdict(list)
    for text in dict.fromkeys(map(tuple, texts)):
        by_length[len(text)].append(text)
    found: dict[tuple[int, ...], Floats] = {}
    for alike in by_length.values():
        for first in range(0, len(alike), _BATCH):
            batch = alike[first : first + _BATCH]
            with torch.no_grad():
                hidden = network(input_ids=torch.tensor(batch, device=network.device)).last_hidden_state
            found |= zip(batch, functional.normalize(hidden.mean(1)).numpy(force=True), strict=True)
    return np.array([found[tuple(text)] for text in texts])
