"""A model's forecasts from several origins, and how they are summarised and scored."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.weather import signals
from foretell.weather.signals import Record
from foretell.weather.variables import NUMERIC

QUANTILES = {"q10": 0.1, "q50": 0.5, "q90": 0.9}
BINS = 10
Summary = dict[str, Floats]  # columns of the forecast tables, each [origin, lead]; NaN where one does not apply


@dataclass(frozen=True)
class Outlook:
    samples: dict[str, Floats]  # by variable: [origin, lead, sample]
    chances: dict[str, Floats]  # by event: [origin, lead]

    @property
    def variables(self) -> list[str]:
        return [name for name in dict.fromkeys([*NUMERIC, *signals.EVENTS]) if name in self.samples | self.chances]

    def summary(self, variable: str, observed: Floats | None = None) -> Summary:
        """The mean, quantiles and probability; given what was `observed`, that and the CRPS too."""
        chance = self.chances.get(variable)
        if variable not in NUMERIC:
            assert chance is not None
            summary = {"mean": chance} | {name: np.full(chance.shape, np.nan) for name in (*QUANTILES, "crps")}
        else:
            ordered = np.sort(self.samples[variable])
            summary = {name: _quantile(ordered, level) for name, level in QUANTILES.items()}
            summary["mean"] = ordered.mean(axis=2, dtype=np.float64)
            if observed is not None:
                summary["crps"] = crps(ordered, observed)
        summary["probability"] = np.full(summary["mean"].shape, np.nan) if chance is None else chance
        return summary if observed is None else summary | {"observed": observed}


def slices(count: int) -> tuple[Floats, Floats]:
    """The middles of `count` equal slices of the uniform distribution, and of the standard normal one."""
    middles = (np.arange(count) + 0.5) / count
    return middles.astype(np.float32), np.fromiter(map(NormalDist().inv_cdf, middles), np.float32)


def observed(record: Record, variable: str, targets: Integers) -> Floats:
    """What happened at these positions of the record; NaN beyond its end."""
    readings = np.append(record[variable], np.nan).take(targets, mode="clip")
    return readings if variable in NUMERIC else signals.happened(variable, readings)


def crps(ordered: Floats, truth: Floats) -> Floats:
    """E|X - y| - E|X - X'| / 2, for the distribution that gives each of the sorted samples the same weight."""
    count = ordered.shape[-1]
    ranks = ((2 * np.arange(count) + 1 - count) / count**2).astype(ordered.dtype)
    errors = ordered - truth[..., None].astype(ordered.dtype)
    result: Floats = np.abs(errors).mean(axis=-1) - errors @ ranks
    return result


def scores(variable: str, summary: Summary) -> dict[str, Floats]:
    """Each score by lead, over the origins whose outcome is known; NaN where there is none, or it does not apply."""
    truth = summary["observed"]
    known = ~np.isnan(truth)
    count = known.sum(axis=0)

    def mean(values: Floats) -> Floats:
        result: Floats = np.where(known, values, 0).sum(axis=0) / np.where(count, count, np.nan)
        return result

    applies = 1.0 if variable in NUMERIC else np.nan
    errors = applies * (summary["mean"] - truth)
    return {
        "count": count,
        "rmse": np.sqrt(mean(errors**2)),
        "mae": mean(np.abs(errors)),
        "crps": mean(summary["crps"]),
        "coverage": mean(applies * ((summary["q10"] - 1e-4 <= truth) & (truth <= summary["q90"] + 1e-4))),
        "brier": mean((summary["probability"] - _outcomes(variable, truth)) ** 2),
        "events": np.nansum(_outcomes(variable, truth), axis=0),
    }


def skill(own: dict[str, Floats], reference: dict[str, Floats]) -> Floats:
    """Brier skill by lead. Where the event never or always happened, it would be a ratio of two roundings: NaN."""
    varied = (own["events"] > 0) & (own["events"] < own["count"]) & (reference["brier"] > 0)
    return 1 - own["brier"] / np.where(varied, reference["brier"], np.nan)


def reliability(variable: str, summary: Summary) -> Floats:
    """[3, bin] at lead 1: the number of forecasts, the sum of their chances, and the number of events."""
    outcomes = _outcomes(variable, summary["observed"][:, 0])
    chances, outcomes = summary["probability"][~np.isnan(outcomes), 0], outcomes[~np.isnan(outcomes)]
    bins = np.minimum(chances * BINS, BINS - 1).astype(int)
    return np.array([np.bincount(bins, weights, BINS) for weights in (None, chances, outcomes)], float)


def _outcomes(variable: str, truth: Floats) -> Floats:
    return signals.happened(variable, truth) if variable in NUMERIC else truth


def _quantile(ordered: Floats, level: float) -> Floats:
    """Each sample stands for the middle of an equal slice of the distribution."""
    last = ordered.shape[-1] - 1
    position = min(max(level * (last + 1) - 0.5, 0), last)
    low, high = (ordered[..., each].astype(np.float64) for each in (int(position), min(int(position) + 1, last)))
    return low + (high - low) * (position - int(position))
