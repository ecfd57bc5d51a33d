"""Scores over all stations. Each station counts the same, and only sums are kept, so boards can be merged."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foretell.arrays import Floats
from foretell.weather import outlook
from foretell.weather.baselines import CLIMATOLOGY
from foretell.weather.outlook import Summary
from foretell.weather.signals import EVENTS

_Key = tuple[str, str, str]  # table, model, variable
_TOTALS = ("count", "events")  # the other scores are averaged


@dataclass
class Scoreboard:
    sums: dict[_Key, dict[str, Floats]] = field(default_factory=dict)  # by column: [sum or stations, row]

    def score(self, model: str, variable: str, scores: dict[str, Floats], summary: Summary) -> None:
        """Add one station's scores by lead, and the forecasts that they came from."""
        self._add(("scores", model, variable), scores)
        if variable in EVENTS:
            columns = zip(("count", "forecast", "observed"), outlook.reliability(variable, summary), strict=True)
            self._add(("reliability", model, variable), dict(columns))

    def study(self, model: str, errors: Floats) -> None:
        """Add one station's errors of the maximum temperature: [days of history - 1, target]."""
        known = errors[:, ~np.isnan(errors).any(axis=0)]
        if known.size:
            scores = {"rmse": np.sqrt((known**2).mean(axis=1)), "mae": np.abs(known).mean(axis=1)}
            self._add(("history", model, "tmax"), scores | {"count": np.full(len(known), known.shape[1])})

    def merge(self, other: "Scoreboard") -> None:
        for key, columns in other.sums.items():
            own = self.sums.setdefault(key, {})
            own |= {name: own.get(name, 0) + column for name, column in columns.items()}

    def means(self, model: str, variable: str, table: str = "scores") -> dict[str, Floats]:
        """By lead, or by days of history. Empty where the model or the variable was not tested."""
        return {
            name: total if name in _TOTALS else _ratio(total, stations)
            for name, (total, stations) in self.sums.get((table, model, variable), {}).items()
        }

    def rows(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Batches of the `scores`, `history` and `reliability` tables."""
        for (table, model, variable), sums in sorted(self.sums.items()):
            count = sums["count"][0]
            columns: dict[str, Any] = {"model": model, "variable": variable, "count": count}
            position = np.arange(len(count))
            if table == "reliability":
                columns |= {name: _ratio(sums[name][0], count)[count > 0] for name in ("forecast", "observed")}
                columns |= {"bin": position[count > 0], "count": count[count > 0]}
            else:
                columns |= self.means(model, variable, table) | {"lead": position + 1, "days": position + 1}
                columns["stations"] = np.max([sums[name][1] for name in ("rmse", "brier") if name in sums], axis=0)
            if table == "scores":
                columns["pooled_skill"] = outlook.skill(columns, self.means(CLIMATOLOGY, variable))
            yield table, columns

    def _add(self, key: _Key, columns: dict[str, Floats]) -> None:
        sums = {name: np.array([np.nan_to_num(column), ~np.isnan(column)], float) for name, column in columns.items()}
        self.merge(Scoreboard({key: sums}))


def _ratio(total: Floats, count: Floats) -> Floats:
    return total / np.where(count > 0, count, np.nan)
