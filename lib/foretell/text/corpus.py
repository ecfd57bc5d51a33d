"""Titles as rows of tokens, and their split into training, validation and test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foretell.arrays import Flags, Integers

CODE = 32
POSITIONS = 16  # a title's tokens and the end token
PADDING = -1
MOST_TOKENS = 8192
_TEST, _VALIDATION = 0.2, 0.1


@dataclass(frozen=True)
class Corpus:
    tokens: Integers  # (titles, POSITIONS), in the encoder's ids: a title, `end`, then PADDING
    split: NDArray[np.str_]
    start: int
    end: int

    @classmethod
    def of(cls, titles: Sequence[Sequence[int]], split: Sequence[str], start: int, end: int) -> "Corpus":
        tokens = np.full((len(titles), POSITIONS), PADDING)
        for row, title in zip(tokens, titles, strict=True):
            row[: len(title) + 1] = [*title, end]
        return cls(tokens, np.array(split), start, end)

    def within(self, part: str) -> Flags:
        return np.asarray(self.split == part)

    def vocabulary(self) -> Integers:
        """The commonest tokens of the training titles, which alone the autoencoder can read and write."""
        seen = self.tokens[self.within("train")]
        ids, counts = np.unique(seen[seen != PADDING], return_counts=True)
        return np.asarray(ids[np.argsort(-counts, kind="stable")[:MOST_TOKENS]])

    def lengths(self) -> Integers:
        """Without the end token."""
        return np.asarray((self.tokens != PADDING).sum(1) - 1)

    def cut(self, decoded: Integers) -> Integers:
        """Decodes with PADDING from their first end token on."""
        return np.where((decoded == self.end).cumsum(1) > 0, PADDING, decoded)

    def correct(self, decoded: Integers) -> Integers:
        """How many of each title's tokens its decode has in the right place, before the decode ends."""
        return np.asarray(((self.cut(decoded) == self.tokens) & (self.tokens != PADDING)).sum(1))


def split(titles: int, seed: int) -> NDArray[np.str_]:
    place = np.random.default_rng(seed).permutation(titles)
    test, validation = round(_TEST * titles), round(_VALIDATION * titles)
    return np.where(place < test, "test", np.where(place < test + validation, "validation", "train"))
