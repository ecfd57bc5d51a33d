"""The training scans as columns: who they are, without their pixels."""

from dataclasses import dataclass

import numpy as np

from foretell.arrays import Flags, Integers
from foretell.scans import splits


@dataclass(frozen=True)
class Roster:
    ids: Integers
    labels: Integers
    pictures: Integers  # shared by copies
    folds: Integers

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Flags | Integers) -> "Roster":
        return Roster(self.ids[rows], self.labels[rows], self.pictures[rows], self.folds[rows])

    def sample(self, copies: int, seed: int) -> "Roster":
        """At most `copies` of each picture: further copies cost time and teach little."""
        return self[splits.sample(self.pictures, self.labels, copies, seed)]

    def cuts(self) -> list[Flags]:
        """For each fold, which scans are in it."""
        return [self.folds == fold for fold in np.unique(self.folds)]
