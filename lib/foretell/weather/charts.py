"""The figures of the weather report. Each draws stored values, in the units asked for, on the axes that it is given."""

import calendar
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from foretell.page import BLUE, GREEN, GREY, ORANGE
from foretell.weather.variables import NUMERIC, TYPES, VARIABLES, WET, Display, Unit, unit

RED = "#b8323a"
_TEMPERATURES = {"tmax": (RED, "maximum"), "tmin": (BLUE, "minimum")}
_MODELS: dict[str, dict[str, Any]] = {
    "ensemble": {"color": BLUE, "lw": 3, "zorder": 3},
    "single": {"color": ORANGE, "lw": 1, "zorder": 4},
    "ridge": {"color": GREEN, "lw": 1},
    "climatology": {"color": "#566170", "ls": "--"},
    "persistence": {"color": GREY, "ls": ":"},
}
_EVENTS = {"prcp": "wet day", "snow": "snowfall", "snwd": "snow on the ground", "frost": "frost"}
EVENTS = _EVENTS | {"cold_wet": "cold wet day"} | {name: name.replace("_", " ") for name in TYPES}
_PERCENT = ticker.PercentFormatter(1, decimals=0)
_MONTHS = [name[0] for name in calendar.month_name[1:]]
_MOST_NUMBERED = 8  # states
WHOLE_MONTH = 24  # days
_FEW = 10  # forecasts in a bin of the reliability diagram


def _legend(axes: Axes, columns: int) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0, columnspacing=1, fontsize=9
        )


def _date_axis(axes: Axes) -> None:
    locator = dates.AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def stations_reporting(axes: Axes, stations: pd.DataFrame) -> None:
    changes = pd.concat([pd.Series(1, stations["first"]), pd.Series(-1, stations["last"] + pd.Timedelta(days=1))])
    running = changes.groupby(level=0).sum().cumsum()
    axes.fill_between(running.index, running, step="post", color=BLUE, lw=0)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.set(ylabel="stations", ylim=(0, None))
    _date_axis(axes)


def seasons(axes: Axes, days: pd.DataFrame, scale: Unit) -> None:
    weeks = days.groupby(np.minimum((days.index.dayofyear - 1) // 7, 51))
    for name, (colour, label) in _TEMPERATURES.items():
        low, middle, high = (scale.show(weeks[name].quantile(q).reindex(range(52))) for q in (0.1, 0.5, 0.9))
        months = (middle.index + 0.5) * 12 / 52
        axes.fill_between(months, low, high, color=colour, alpha=0.18, lw=0)
        axes.plot(months, middle, color=colour, label=label)
    axes.set_xticks(np.arange(12) + 0.5, _MONTHS)
    axes.set(ylabel=scale.symbol, xlim=(0, 12))
    _legend(axes, 2)


def wet_seasons(axes: Axes, days: pd.DataFrame) -> None:
    for name, happened, shift, colour in [("prcp", days.prcp >= WET, -0.2, BLUE), ("snow", days.snow > 0, 0.2, GREY)]:
        # Some stations note snow only when it falls, so a month counts only if it is nearly whole.
        # Snow is left out unless every month has a share, since a missing bar would read as no snow.
        known = days[name].notna() & (days[name].groupby(days.index.to_period("M")).transform("count") >= WHOLE_MONTH)
        if known.any() and (name == "prcp" or set(days.index[known].month) == set(days.index.month)):
            share = happened[known].groupby(days.index[known].month).mean()
            axes.bar(share.index + shift, share, 0.4, color=colour, label=EVENTS[name])
    axes.set_xticks(range(1, 13), _MONTHS)
    axes.yaxis.set_major_formatter(_PERCENT)
    axes.set(ylabel="share of days", ylim=(0, max(0.05, axes.get_ylim()[1])), xlim=(0.4, 12.6))
    _legend(axes, 2)


def gaps(axes: Axes, days: pd.DataFrame) -> None:
    names = [name for name in (*NUMERIC, *TYPES) if days[name].notna().any()]
    share = days[names].asfreq("D").notna().resample("MS").mean()
    edges = share.index.append(share.index[-1:] + pd.offsets.MonthBegin())
    mesh = axes.pcolormesh(edges, np.arange(len(names) + 1), share.T, cmap="Blues", vmin=0, vmax=1, rasterized=True)
    labels = [VARIABLES[name].label.lower() if name in NUMERIC else EVENTS[name] for name in names]
    axes.set_yticks(np.arange(len(names)) + 0.5, labels, fontsize=9)
    axes.invert_yaxis()
    axes.figure.colorbar(mesh, format=_PERCENT, pad=0.01)
    _date_axis(axes)


def fan(axes: Axes, recent: pd.DataFrame, forecast: pd.DataFrame, names: Sequence[str], scale: Unit) -> None:
    for name in names:
        colour, label = _TEMPERATURES.get(name, (GREEN, "mean"))
        rows = forecast[forecast.variable == name]
        axes.plot(recent.index, scale.show(recent[name]), ".", color=colour, ls="-" if name != "prcp" else "", lw=0.6)
        axes.fill_between(rows.date, scale.show(rows.q10), scale.show(rows.q90), color=colour, alpha=0.2, lw=0)
        axes.plot(rows.date, scale.show(rows["mean"]), color=colour, lw=2, marker="o", ms=2.5, label=label)
    axes.axvline(forecast.issued.iloc[0] + pd.Timedelta(hours=12), color=GREY, lw=0.8)
    low, high = axes.get_ylim()
    if names[0] in _TEMPERATURES and low < scale.show(0) < high:
        axes.axhline(scale.show(0), color=GREY, lw=0.8, ls="--", label="freezing")
    axes.set_ylabel(scale.symbol)
    _date_axis(axes)
    _legend(axes, 3)


def chances(axes: Axes, forecast: pd.DataFrame) -> None:
    table = forecast.pivot_table("probability", "variable", "date")
    table = table.loc[[name for name in EVENTS if name in table.index]]
    _heat(axes, table.to_numpy(), len(table.columns) <= 21)
    every = -(-len(table.columns) // 14)
    axes.set_xticks(range(0, len(table.columns), every), table.columns[::every].strftime("%a\n%d %b"))
    axes.set_yticks(range(len(table)), [EVENTS[name] for name in table.index])
    axes.tick_params(length=0, labelsize=9)


def _heat(axes: Axes, shares: np.ndarray, numbered: bool) -> None:
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1 if numbered else None, aspect="auto", interpolation="none")
    axes.spines[:].set_visible(False)
    if not numbered:
        axes.figure.colorbar(image, format=_PERCENT, pad=0.02)
        return
    for (row, column), share in np.ndenumerate(shares):
        colour = "white" if share > 0.55 else "black"
        axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", fontsize=9, color=colour)


def transitions(axes: Axes, rows: pd.DataFrame) -> None:
    table = rows.pivot_table("probability", "source", "target")
    _heat(axes, table.to_numpy(), len(table) <= _MOST_NUMBERED)
    marks = range(0, len(table), -(-len(table) // 10))
    axes.set_xticks(marks, [str(mark + 1) for mark in marks])
    axes.set_yticks(marks, [str(mark + 1) for mark in marks])
    axes.set(xlabel="state tomorrow", ylabel="state today")


def states(axes: Axes, rows: pd.DataFrame, scale: Unit) -> None:
    anomaly = scale.show_difference(rows.tmax_anomaly)
    axes.scatter(anomaly, rows.wet, s=60 + 1200 * rows.share, color=ORANGE, alpha=0.35, lw=0, clip_on=False)
    for number, x, y in zip(rows.state + 1, anomaly, rows.wet, strict=True):
        axes.annotate(str(number), (x, y), ha="center", va="center", fontsize=8)
    axes.axvline(0, color=GREY, lw=0.8)
    axes.yaxis.set_major_formatter(_PERCENT)
    axes.set(xlabel=f"maximum, {scale.symbol} from the season's mean", ylabel="wet days", ylim=(-0.08, 1.08))


def by_model(axes: Axes, rows: pd.DataFrame, across: str, score: str, xlabel: str, ylabel: str) -> None:
    for model, style in _MODELS.items():
        own = rows[rows.model == model].dropna(subset=score).sort_values(across)
        if len(own):
            axes.plot(own[across], own[score], label=model, marker="o", ms=2.5, **style)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(axis="y", color="#eceff2")
    axes.set(xlabel=xlabel, ylabel=ylabel)
    _legend(axes, 3)


def coverage(axes: Axes, rows: pd.DataFrame) -> None:
    by_model(axes, rows, "lead", "coverage", "days ahead", "days inside the interval")
    axes.axhline(0.8, color="black", lw=0.8)
    axes.yaxis.set_major_formatter(_PERCENT)
    axes.set_ylim(min(0.7, rows.coverage.min() - 0.01), max(0.9, rows.coverage.max() + 0.01))


def reliability(axes: Axes, rows: pd.DataFrame) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, lw=0.8)
    for model in ("ensemble", "single"):
        own = rows[(rows.model == model) & (rows["count"] >= _FEW)].sort_values("bin")
        colour = _MODELS[model]["color"]
        axes.plot(own.forecast, own.observed, color=colour, lw=1, label=model)
        axes.scatter(own.forecast, own.observed, 8 + 150 * own["count"] / own["count"].sum(), colour, clip_on=False)
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.yaxis.set_major_formatter(_PERCENT)
    axes.set(xlabel="chance given", ylabel="how often it happened")
    _legend(axes, 2)


def each_station(axes: Axes, errors: pd.DataFrame, label: str) -> None:
    top = 1.05 * errors[["ensemble", "climatology"]].max(axis=None)
    axes.plot([0, top], [0, top], color=GREY, lw=0.8)
    many = len(errors) > 100
    axes.scatter(errors.climatology, errors.ensemble, 6 if many else 24, BLUE, alpha=0.6, lw=0, rasterized=many)
    axes.set(xlabel=f"climatology's {label}", ylabel=f"ensemble's {label}")


def sampled(axes: Axes, rows: pd.DataFrame, model: str, names: Sequence[str], display: Display) -> None:
    """One model's sampled futures from one day, on a scale that holds the other model's too."""
    scale = unit(names[0], display)
    for name in names:
        colour = _TEMPERATURES.get(name, (GREEN, ""))[0]
        futures = scale.show(rows[rows.model == model].pivot(index="date", columns="sample", values=name))
        axes.plot(futures.index, futures.to_numpy(), color=colour, alpha=0.45, lw=1)
        observed = rows[rows.model == "observed"].sort_values("date")
        axes.plot(observed.date, scale.show(observed[name]), "o-", color="black", lw=2, ms=4)
    shown = scale.show(rows[list(names)])
    axes.update_datalim([(axes.get_xlim()[0], edge) for edge in (shown.min(axis=None), shown.max(axis=None))], False)
    axes.autoscale_view()
    days = sorted(set(rows.date))
    axes.set_xticks(days, [f"{day:%d %b}" for day in days])
    axes.set_ylabel(scale.symbol)
    axes.set_title(f"{model}, from {rows.issued.iloc[0]:%d %b %Y}", fontsize=10)
