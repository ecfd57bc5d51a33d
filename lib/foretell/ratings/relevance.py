"""How good lists are, judged by the held-out items that people liked.

NDCG is a list's Σ_hits 1 / log₂(1 + rank), over the best that it could be. Recall is the share of a person's liked
items that the list has. Both are means over the people who liked any. Coverage is the share of the items in any list.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foretell.ratings import folds
from foretell.ratings.ranking import Lists

LENGTH = 10  # of the lists that are judged


@dataclass(frozen=True)
class Relevance:
    """Sums, so that blocks add up."""

    people: int = 0
    ndcg: float = 0.0
    recall: float = 0.0
    listed: frozenset[int] = frozenset()

    @classmethod
    def of(cls, lists: Lists, person: NDArray[np.integer], item: NDArray[np.integer]) -> "Relevance":
        """(person[i], item[i]) are the liked pairs, and every person from 0 to the last has one."""
        liked = np.unique(folds.code(person, item))
        counts, gains = np.bincount(liked >> 32), 1 / np.log2(np.arange(LENGTH) + 2)
        hit = np.isin(folds.code(lists.query, lists.item), liked)
        available = counts[lists.query[hit]]
        ndcg = (gains[lists.rank[hit] - 1] / gains.cumsum()[available.clip(max=LENGTH) - 1]).sum()
        return cls(len(counts), float(ndcg), float((1 / available).sum()), frozenset(np.unique(lists.item).tolist()))

    def __add__(self, other: "Relevance") -> "Relevance":
        sums = self.people + other.people, self.ndcg + other.ndcg, self.recall + other.recall
        return Relevance(*sums, self.listed | other.listed)

    def metrics(self, items: int, suffix: str = "") -> dict[str, float]:
        if not self.people:
            return {}
        found = {"ndcg": self.ndcg / self.people, "recall": self.recall / self.people}
        return {name + suffix: value for name, value in (found | {"coverage": len(self.listed) / items}).items()}
