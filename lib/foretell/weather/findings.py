"""The tables of the weather report, as text in the units asked for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from foretell.weather.charts import EVENTS
from foretell.weather.variables import NUMERIC, VARIABLES, Display, unit

MODELS = ("ensemble", "single", "ridge", "persistence", "climatology")
UNUSED = 0.01  # a state with a smaller share of the days says little
_NONE = "–"
_NOTABLE, _STRONG = 1.0, 4.0  # °C from the season's mean


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    rows: list[list[str]]
    words: int = 1  # the columns on the left that are not numbers


def _figure(value: Any, form: str) -> str:
    return _NONE if pd.isna(value) else format(value, form)


def _chance(value: Any) -> str:
    """Never 0% or 100%: a forecast from samples cannot be that sure."""
    return "<1%" if value < 0.005 else ">99%" if value > 0.995 else _figure(value, ".0%")


def amount(value: Any, name: str, display: Display) -> str:
    scale = unit(name, display)
    return _figure(scale.show(value), f"z.{min(scale.decimals, 1 + (name == 'prcp'))}f")


def outlook(forecasts: pd.DataFrame, labels: Mapping[str, str] | None, display: Display) -> Grid:
    """A row for each station and day. Without `labels` for the stations, the rows are one station's."""
    present = set(forecasts.variable)
    temperatures = [name for name in ("tmax", "tmin") if name in present]
    events = [name for name in ("frost", "prcp", "cold_wet", "snow", "fog", "thunder") if name in present]
    days: dict[tuple[str, pd.Timestamp], dict[str, Any]] = {}
    for row in forecasts.itertuples():
        days.setdefault((row.station, row.date), {})[row.variable] = row

    def with_interval(row: Any) -> str:
        mean, low, high = (amount(value, row.variable, display) for value in (row.mean, row.q10, row.q90))
        return f"{mean} ({low} to {high})"

    rows = []
    for (station, day), found in days.items():
        flagged = any(row.model == "climatology" for row in found.values())
        rows.append(
            [
                *([labels[station] + " †" * flagged] if labels else []),
                f"{day:%a %d %b %Y}".replace(" ", "\N{NO-BREAK SPACE}"),
                *(with_interval(found[name]) if name in found else _NONE for name in temperatures),
                *(_chance(found[name].probability) if name in found else _NONE for name in events),
            ]
        )
    headings = [f"{VARIABLES[name].label.split()[0]}, {unit(name, display).symbol}" for name in temperatures]
    left = ["Station", "Day"] if labels else ["Day"]
    return Grid([*left, *headings, *(EVENTS[name].capitalize() for name in events)], rows, len(left))


def errors(scores: pd.DataFrame, display: Display) -> Grid:
    """RMSE and CRPS of every model, one day ahead."""
    rows = []
    for name in NUMERIC:
        own, scale = scores[scores.variable == name].set_index("model").reindex(MODELS), unit(name, display)
        form = ".3f" if scale.symbol == "in" else ".2f"
        for score in ("rmse", "mae", "crps") if name == "tmax" else ("rmse", "crps"):
            if own[score].notna().any():
                figures = (_figure(value, form) for value in scale.show_difference(own[score]))
                rows.append([f"{VARIABLES[name].label}, {scale.symbol}", score.upper(), *figures])
    return Grid(["", "", *MODELS], rows, 2)


def skills(scores: pd.DataFrame) -> Grid:
    table = scores.pivot_table("brier_skill", "variable", "model").reindex(columns=MODELS[:-1])
    rows = [
        [label.capitalize(), *(_figure(value, "+z.3f") for value in table.loc[name])]
        for name, label in EVENTS.items()
        if name in table.index
    ]
    return Grid(["Brier skill", *MODELS[:-1]], rows)


def states(rows: pd.DataFrame, display: Display) -> Grid:
    degrees = unit("tmax", display)
    amounts = [name for name in ("prcp", "snow", "awnd") if rows[name].notna().any()]
    usual_wind = (rows.awnd * rows.share).sum()
    body = [
        [
            str(row.state + 1),
            ", ".join(_describe(row, usual_wind)) or "near normal",
            _figure(row.share, ".0%"),
            _figure(row.stay, ".1f"),
            *(_figure(degrees.show_difference(value), "+z.1f") for value in (row.tmax_anomaly, row.tmin_anomaly)),
            _figure(row.wet, ".0%"),
            *(amount(getattr(row, name), name, display) for name in amounts),
        ]
        for row in rows.sort_values("state").itertuples()
    ]
    headings = [
        "State",
        "Its days are",
        "Share",
        "Stay, days",
        f"Max, {degrees.symbol}",
        f"Min, {degrees.symbol}",
        "Wet",
    ]
    return Grid(headings + [f"{VARIABLES[name].label}, {unit(name, display).symbol}" for name in amounts], body, 2)


def _describe(state: Any, usual_wind: float) -> Iterable[str]:
    if state.share < UNUSED:
        yield "hardly used"
        return
    days, nights = _warmth(state.tmax_anomaly), _warmth(state.tmin_anomaly)
    if days and nights and days[-4:] == nights[-4:]:
        yield _warmth((state.tmax_anomaly + state.tmin_anomaly) / 2)
    else:
        yield from (f"{word} {when}" for word, when in [(days, "by day"), (nights, "at night")] if word)
    if state.wet >= 0.6:
        yield "snowy" if state.snow >= 3 * state.prcp else "wet"
    elif state.wet <= 0.15:
        yield "dry"
    elif state.wet >= 0.35:
        yield "showery"
    if state.awnd >= 1.2 * usual_wind:
        yield "windy"
    elif state.awnd <= 0.75 * usual_wind:
        yield "calm"


def _warmth(anomaly: float) -> str:
    if not abs(anomaly) >= _NOTABLE:
        return ""
    return "very " * bool(abs(anomaly) >= _STRONG) + ("warm" if anomaly > 0 else "cold")


def stations(rows: pd.DataFrame, display: Display) -> Grid:
    degrees = unit("tmax", display)
    body = [
        [
            row.label,
            row.flag if pd.notna(row.flag) else "fitted",
            f"{row.first:%Y-%m-%d}",
            f"{row.last:%Y-%m-%d}",
            f"{row.days / ((row.last - row.first).days + 1):.1%}",
            *(_figure(degrees.show_difference(value), ".2f") for value in (row.ensemble, row.climatology)),
        ]
        for row in rows.itertuples()
    ]
    scored = [f"Ensemble, {degrees.symbol}", f"Climatology, {degrees.symbol}"]
    return Grid(["Station", "Models", "First", "Last", "Days present", *scored], body, 2)
