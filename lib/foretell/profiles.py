"""A sketch of an ingest's data, and the ways in which tonight's can be unlike the last good run's."""

import datetime
from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel

from foretell.settings import ChecksSettings
from foretell.store import Check

Histogram = list[tuple[float, int]]  # values, and how often each occurs
_TABLE = "against the last good run"
_CHANCE = 2.2  # Kolmogorov's limit, which samples of one distribution pass once in 10,000 times
_NIGHTS, _COLLAPSE = 7, 0.1  # a week has its weekend


class Profile(BaseModel, frozen=True):
    rows: int
    histograms: dict[str, Histogram]
    newest: datetime.date | None = None  # of the rows, leaving out the future
    grows: bool = True  # it is expected to, from night to night
    added_histograms: dict[str, Histogram] = {}  # of the rows that were added to an earlier ingest's
    oddities: list[str] = []  # expectations of the pipeline's own that the added rows miss
    since: datetime.date | None = None  # the logical date on which it last grew
    nights: list[int] = []  # the rows gained by each of the latest runs that added some

    def after(self, earlier: "Profile | None", today: datetime.date, appended: bool) -> "Profile":
        """With what it inherits from the profile before it."""
        if not earlier:
            return self.model_copy(update={"since": today})
        grew = self.newest != earlier.newest if self.newest else self.rows != earlier.rows
        nights = (
            [*earlier.nights, *[self.rows - earlier.rows] * (self.rows > earlier.rows)][-_NIGHTS:] if appended else []
        )
        return self.model_copy(update={"since": today if grew else earlier.since, "nights": nights})


def histogram(counts: Mapping[float, int]) -> Histogram:
    return sorted((float(value), int(count)) for value, count in counts.items() if count)


def compare(now: Profile, then: Profile, limits: ChecksSettings, today: datetime.date | None) -> list[Check]:
    """Only a scheduled run, which has a `today`, expects new data."""
    found = {
        f"at least {limits.volume:.0%} of its {then.rows:,} rows (there are {now.rows:,})": (
            now.rows >= limits.volume * then.rows
        )
    }
    if (gain := now.rows - then.rows) > 0 and len(then.nights) == len(now.nights) == _NIGHTS:
        words = (
            f"at least {_COLLAPSE:.0%} of the {min(then.nights):,} rows that a quiet night adds (there are {gain:,})"
        )
        found[words] = gain >= _COLLAPSE * min(then.nights)
    for kind, histograms in (("", now.histograms), ("added ", now.added_histograms)):
        for name in sorted(histograms.keys() & then.histograms.keys()):
            if histograms[name] and then.histograms[name]:
                gap, by_chance = _distance(histograms[name], then.histograms[name])
                words = f"the distribution of {kind}{name} to move by at most {limits.shift:g} (it moved by {gap:.2f})"
                found[words] = gap <= max(limits.shift, by_chance)
    if now.newest and then.newest:
        found[f"data up to {then.newest} at least (it ends on {now.newest})"] = now.newest >= then.newest
    if today and now.since and now.grows:
        words = f"newer data every {limits.stale_days} days (the last came on {now.since})"
        found[words] = (today - now.since).days <= limits.stale_days
    found |= dict.fromkeys(now.oddities, False)
    return [Check(table=_TABLE, expectation=words, passed=passed) for words, passed in found.items()]


def _distance(one: Histogram, other: Histogram) -> tuple[float, float]:
    """The widest gap between the cumulative shares, and the widest that chance would make."""
    both = [np.array(each).T for each in (one, other)]
    values = np.union1d(both[0][0], both[1][0])
    shares = [np.r_[0, counts.cumsum()][own.searchsorted(values, "right")] / counts.sum() for own, counts in both]
    return float(np.abs(shares[0] - shares[1]).max()), _CHANCE * sum(1 / counts.sum() for _, counts in both) ** 0.5
