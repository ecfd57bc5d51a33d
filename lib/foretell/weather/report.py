"""Gather what the weather report shows: all stations in summary, and a few in detail."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from foretell import page, tables
from foretell.console import plain
from foretell.errors import UsageError
from foretell.run import Draft
from foretell.store import Publication
from foretell.weather import charts, findings
from foretell.weather.settings import WeatherSettings
from foretell.weather.variables import TYPES, Display, unit

_DETAILED = 3
_MOST_LISTED = 2000  # stations in a table; all are in the Parquet
_RECENT = 21  # days before the fan
_HMMS = ["ensemble", "single"]
_PUBLISHED = ["ensemble", "climatology"]  # a station's forecasts have one or the other
_TEMPERATURES = ("tmax", "tmin")
_SMALL, _WIDE = (3.2, 2.5), 10.2


@dataclass(frozen=True)
class Sources:
    data: Publication
    trained: Publication
    tested: Publication | None
    issued: Publication | None


def write(draft: Draft, sources: Sources, recent: Publication, settings: WeatherSettings) -> None:
    """`recent` is the ingest that the forecast started from."""
    data = sources.data
    display: Display = settings.display or data.manifest.details["display"]
    stations = _stations(sources)
    listed = stations[:_MOST_LISTED]
    tomorrow = None
    if sources.issued:
        rows = _read(sources.issued, "forecasts", lead=[1], model=_PUBLISHED, station=[*listed.index])
        tomorrow = findings.outlook(rows.sort_values("station"), dict(listed.label), display)
    members = _read(sources.trained, "members", ["stop"])
    page.write(
        draft,
        "weather.html",
        [each for each in vars(sources).values() if each],
        counts=data.manifest.counts,
        details=data.manifest.details,
        models=sources.trained.manifest.settings,
        degrees=unit("tmax", display).symbol,
        tomorrow=tomorrow,
        stations=findings.stations(listed, display),
        flagged=int(stations.flag.notna().sum()),
        stops=members.stop.value_counts().to_dict(),
        reporting=_chart(charts.stations_reporting, _WIDE, 2, stations=stations) if len(stations) > 1 else None,
        backtest=_backtest(sources.tested, stations, display) if sources.tested else None,
        chosen=[_station(sources, recent, stations, each, display) for each in _choose(stations, settings)],
    )


def _read(publication: Publication, table: str, columns: list[str] | None = None, **among: list[Any]) -> pd.DataFrame:
    """The rows whose columns have one of the given values. Parts that hold none are not read."""
    filters = [(column, "in", values) for column, values in among.items()] or None
    found = tables.select(tables.parts(publication[table]), filters, columns)
    return found.to_pandas(date_as_object=False)


def _chart(draw: Callable[..., None], width: float = 4.8, height: float = 3.0, **values: Any) -> str:
    return page.chart(partial(draw, **values), width, height)


def _stations(sources: Sources) -> pd.DataFrame:
    """By id: what ingest, training and the backtest found of each."""
    stations = _read(sources.data, "stations").set_index("station")
    fits = _read(sources.trained, "fits", period=["forecast"]).set_index("station")
    stations = stations.join(fits[["flag", "neighbours"]])
    stations.loc[~stations.index.isin(fits.index), "flag"] = "no days between weather.start and weather.end"
    stations["label"] = [plain(f"{name} ({key})" if name else key) for key, name in stations["name"].items()]
    stations["examples"], errors = False, pd.DataFrame()
    if sources.tested:
        stations["examples"] = stations.index.isin(sources.tested.manifest.details["detailed"])
        scores = _read(sources.tested, "station_scores", lead=[1], variable=["tmax"])
        errors = scores.pivot_table("rmse", "station", "model")
    return stations.join(errors.reindex(stations.index, columns=_PUBLISHED).astype(float))


def _choose(stations: pd.DataFrame, settings: WeatherSettings) -> list[str]:
    """Those asked for, or those with the most to show, and among them the most recent and the longest."""
    ids = {station.upper(): station for station in stations.index}
    if unknown := [station for station in settings.report_stations if station.upper() not in ids]:
        raise UsageError(f"weather.report_stations names {unknown[0]}, which is not in the data.")
    if settings.report_stations:
        return [ids[station.upper()] for station in dict.fromkeys(settings.report_stations)]
    ranks = stations.assign(
        fitted=stations.flag.isna(), scored=stations.ensemble.notna(), year=stations["last"].dt.year
    )
    return [*ranks.sort_values(["fitted", "examples", "scored", "year", "days"], ascending=False).index[:_DETAILED]]


def _backtest(tested: Publication, stations: pd.DataFrame, display: Display) -> dict[str, Any]:
    scores, history, bins = (_read(tested, table) for table in ("scores", "history", "reliability"))
    degrees, first = unit("tmax", display), scores[scores.lead == 1]
    by_lead, by_history = {}, {}
    for name, which in zip(_TEMPERATURES, ("maximum", "minimum"), strict=True):
        for score in ("rmse", "crps"):
            if len(rows := scores[scores.variable == name]):
                shown = rows.assign(error=degrees.show_difference(rows[score]))
                labels = {"xlabel": "days ahead", "ylabel": f"{score.upper()}, {degrees.symbol}"}
                figure = _chart(charts.by_model, 4.8, 3.2, rows=shown, across="lead", score="error", **labels)
                by_lead[f"{score.upper()} of the {which} temperature. Lower is better."] = figure
        if len(rows := history[history.variable == name]):
            shown = rows.assign(error=degrees.show_difference(rows.rmse))
            labels = {"xlabel": "days of history given", "ylabel": f"RMSE, {degrees.symbol}"}
            figure = _chart(charts.by_model, 4.8, 3, rows=shown, across="days", score="error", **labels)
            by_history[f"Error of the next day's {which} temperature."] = figure
    for name in ("prcp", "frost"):
        rows = scores[(scores.variable == name) & (scores.model != "persistence")]
        if rows.brier_skill.notna().any():
            labels = {"xlabel": "days ahead", "ylabel": "Brier skill"}
            figure = _chart(charts.by_model, 4.8, 3.2, rows=rows, across="lead", score="brier_skill", **labels)
            by_lead[f"Skill of the chance of {'a ' * (name == 'prcp')}{charts.EVENTS[name]}. Higher is better."] = (
                figure
            )
    if len(rows := scores[(scores.variable == "tmax") & scores.model.isin(_HMMS)]):
        by_lead["How often the maximum fell inside its 80% interval."] = _chart(charts.coverage, rows=rows)
    if len(scored := stations.dropna(subset=_PUBLISHED)) > 1:
        errors = degrees.show_difference(scored[_PUBLISHED])
        figure = _chart(charts.each_station, errors=errors, label=f"RMSE, {degrees.symbol}")
        by_lead["The next day's maximum at each station. Below the line, the ensemble is better."] = figure

    happened = (bins.observed * bins["count"])[bins.model == "ensemble"].groupby(bins.variable).sum()
    common = [name for name in ("prcp", "frost", "cold_wet", "snow", *TYPES) if happened.get(name, 0) >= 20][:6]
    tmax = first[first.variable == "tmax"].set_index("model")
    return {
        "notes": tested.manifest.details["notes"],
        "stations": int(scores.stations.max()) if len(scores) else 0,
        "rmse": degrees.show_difference(tmax.rmse).to_dict(),
        "coverage": tmax.coverage.get("ensemble"),
        "errors": findings.errors(first, display),
        "skills": findings.skills(first),
        "by_lead": by_lead,
        "by_history": by_history,
        "reliability": {
            f"{charts.EVENTS[name].capitalize()}.": _chart(charts.reliability, 3.2, 3, rows=bins[bins.variable == name])
            for name in common
        },
    }


def _station(
    sources: Sources, recent: Publication, stations: pd.DataFrame, station: str, display: Display
) -> dict[str, Any]:
    about = stations.loc[station]
    days = _read(sources.data, "observations", station=[station]).set_index("date")
    latest = _read(recent, "observations", station=[station]).set_index("date").combine_first(days)
    seasons = {}
    if days[list(_TEMPERATURES)].notna().any(axis=None):
        caption = "Temperature through the year: the median, and the band that holds 80% of days."
        seasons[caption] = _chart(charts.seasons, days=days, scale=unit("tmax", display))
    if days[["prcp", "snow"]].resample("MS").count().max(axis=None) >= charts.WHOLE_MONTH:
        seasons["Wet and snowy days in each month."] = _chart(charts.wet_seasons, days=days)
    neighbours = about.neighbours if pd.api.types.is_list_like(about.neighbours) else []
    return {
        "label": about.label,
        "flag": about.flag if pd.notna(about.flag) else None,
        "neighbours": [stations.label[each] for each in neighbours],
        "seasons": seasons,
        "gaps": _chart(charts.gaps, _WIDE, 0.8 + 0.17 * days.notna().any().sum(), days=days),
        "forecast": _forecast(sources.issued, station, latest, display) if sources.issued else None,
        "members": _members(sources.trained, station, display),
        "examples": _examples(sources.tested, station, display) if sources.tested else {},
    }


def _forecast(issued: Publication, station: str, days: pd.DataFrame, display: Display) -> dict[str, Any] | None:
    rows = _read(issued, "forecasts", station=[station], model=_PUBLISHED).sort_values("lead")
    if rows.empty:
        return None
    last = rows.issued.iloc[0]
    recent = days.reindex(pd.date_range(end=last, periods=_RECENT))
    fans = {}
    for caption, group in [("Temperature.", _TEMPERATURES), ("Precipitation.", ["prcp"])]:
        if names := [name for name in group if name in set(rows.variable)]:
            fans[caption] = _chart(charts.fan, recent=recent, forecast=rows, names=names, scale=unit(names[0], display))
    events = rows.dropna(subset="probability").variable.nunique()
    return {
        "issued": f"{last:%d %B %Y}",
        "fans": fans,
        "chances": _chart(charts.chances, _WIDE, 0.6 + 0.25 * events, forecast=rows) if events else None,
        "table": findings.outlook(rows, None, display),
    }


def _members(trained: Publication, station: str, display: Display) -> list[dict[str, Any]]:
    states, transitions = (_read(trained, table, station=[station]) for table in ("states", "transitions"))
    members = []
    for (model, member), rows in states.groupby(["model", "member"]):
        moves = transitions[(transitions.model == model) & (transitions.member == member)]
        placed = rows[rows.share >= findings.UNUSED].dropna(subset=["tmax_anomaly", "wet"])
        mapped = model == "single" and len(placed)
        members.append(
            {
                "name": "The single model" if model == "single" else f"Ensemble member {member + 1}",
                "single": model == "single",
                "states": findings.states(rows, display),
                "transitions": _chart(
                    charts.transitions, *((4.8, 3.8) if model == "single" else (2.4, 2.3)), rows=moves
                ),
                "map": _chart(charts.states, 4.8, 3.8, rows=placed, scale=unit("tmax", display)) if mapped else None,
            }
        )
    return members


def _examples(tested: Publication, station: str, display: Display) -> dict[str, list[str]]:
    rows = _read(tested, "examples", station=[station])
    figures = {}
    for heading, group in [("Maximum and minimum temperature", _TEMPERATURES), ("Precipitation", ["prcp"])]:
        if names := [name for name in group if rows[name][rows.model != "observed"].notna().any()]:
            figures[heading] = [
                _chart(charts.sampled, *_SMALL, rows=own, model=model, names=names, display=display)
                for model in _HMMS
                for _, own in rows.groupby("issued")
            ]
    return figures
