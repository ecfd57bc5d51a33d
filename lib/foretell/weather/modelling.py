"""The steps that fit, test and use the weather models: read, call, validate, publish."""

import math
from collections import Counter

import pyarrow.compute as pc

from foretell import console, history, tables
from foretell.errors import InputError, ModelError, UsageError
from foretell.run import Draft, Run
from foretell.store import Publication
from foretell.weather import backtesting, fitting, forecasting, planning, records, stored, variables
from foretell.weather.baselines import CLIMATOLOGY, PERSISTENCE, RIDGE
from foretell.weather.baum_welch import Stop
from foretell.weather.planning import FEWEST_DAYS, Plan
from foretell.weather.records import Station, day_number
from foretell.weather.scoreboard import Scoreboard
from foretell.weather.settings import WeatherSettings
from foretell.weather.stored import ENSEMBLE, SINGLE, Period, Stored
from foretell.weather.variables import Display

_FIXED_BY_TRAINING = ("start", "test_from", "end", "neighbours", "members", "states", "single_states")
_SHAPING = ("members", "states", "single_states")
_COMPARED = (ENSEMBLE, SINGLE, RIDGE, PERSISTENCE, CLIMATOLOGY)
_CLEARLY_WORSE = 1.2  # times climatology's RMSE, at lead 1
_FEWEST_TO_JUDGE = 300
_SHOWN = 5  # stations on the console
_CHANCES = {"prcp": "wet", "snow": "snow", "frost": "frost", "cold_wet": "cold and wet"}


def train(run: Run, data: Publication, warm: bool = False) -> Publication:
    settings, before = run.settings.weather, history.last_model(run, "weather", _SHAPING) if warm else None

    def work(draft: Draft) -> None:
        context, stations = draft.spark.sparkContext, records.unpack(draft, data["observations"], settings)
        places, checkpoints = tables.read(data["stations"]), run.checkpoints(data, before and before.folder.name)
        plans = planning.make(context, list(stations.values()), places, settings)
        outcomes = fitting.fit_all(draft, plans, settings, checkpoints, _starts(before, plans) if before else {})
        _require_sound(backtesting.try_out(context, stored.find(draft.folder, stations, Period.BACKTEST), settings))
        checkpoints.clear()
        flagged = sorted((each.station, each.flag) for each in outcomes if each.flag and each.period is Period.FORECAST)
        stops = Counter(tables.read(draft.folder / "members", ["stop"])["stop"].to_pylist())
        draft.counts |= {"fitted": len(plans) - len(flagged), "flagged": len(flagged)}
        console.say(
            f"  stations fitted: {draft.counts['fitted']:,} of {len(plans):,}, "
            f"{sum(bool(plan.neighbours) for plan in plans):,} with neighbours; "
            f"EM converged in {stops[Stop.CONVERGED]:,} of {stops.total():,} fits"
        )
        for station, flag in flagged[:_SHOWN]:
            console.say(f"  {station} gets climatology ({flag})")
        if len(flagged) > _SHOWN:
            console.say(f"  so do {len(flagged) - _SHOWN:,} more: see the `fits` table")
        if silent := len(places) - len(plans):
            console.say(f"  stations with no measurement in the period, and so no forecast: {silent:,}")

    return run.step("weather/train", work, data, options=warm or None, also=[before] if before else [])


def _starts(before: Publication, plans: list[Plan]) -> fitting.Earlier:
    """A backtest's model starts only from one that saw none of its test days."""
    by_id, starts = {plan.station.id: plan for plan in plans}, {}
    parts = {period: stored.parts_of(before.folder, period) for period in Period}
    for row in tables.read(before["fits"]).to_pylist():
        plan, period = by_id.get(row["station"]), Period(row["period"])
        if plan and not row["flag"] and (period is Period.FORECAST or day_number(row["test_from"]) <= plan.test_from):
            starts[row["station"], period] = Stored(plan, period, None, parts[period][row["station"]])
    return starts


def backtest(run: Run, trained: Publication) -> Publication:
    _require_same_settings(run.settings.weather, trained)

    def work(draft: Draft) -> None:
        board = backtesting.backtest_all(draft, _fits(run, draft, trained, Period.BACKTEST), run.settings.weather)
        draft.metrics |= _headlines(board)
        _require_sound(board)
        _show_scores(board, _display(run, trained))
        for note in draft.details["notes"]:
            console.say(f"  {note}")

    return run.step("weather/backtest", work, trained)


def forecast(run: Run, trained: Publication, data: Publication | None = None, variant: str = "") -> Publication:
    """From the days in `data`, which may be newer than the models."""
    _require_same_settings(run.settings.weather, trained)
    newer = [data] if data and run.store.name(data) != trained.manifest.upstream else []

    def work(draft: Draft) -> None:
        fits = _fits(run, draft, trained, Period.FORECAST, *newer)
        forecasting.forecast_all(draft, fits, run.settings.weather)
        draft.counts["forecast"] = len(fits)

    published = run.step("weather/forecast", work, trained, None, [each.folder.name for each in newer], variant, newer)
    _show_tomorrow(published, _display(run, trained))
    console.say(f"  forecasts: {published['forecasts']}")
    return published


def _fits(
    run: Run, draft: Draft, trained: Publication, period: Period, newer: Publication | None = None
) -> list[Stored]:
    as_trained = WeatherSettings.model_validate({name: trained.manifest.settings[name] for name in _FIXED_BY_TRAINING})
    stations = records.unpack(draft, run.store.upstream(trained).whole()["observations"], as_trained)
    if newer:
        latest = records.unpack(draft, newer["observations"], as_trained)
        stations |= (usable := _continuations(stations, latest, newer))
        draft.details["not_continued"] = sorted(latest.keys() - usable.keys())
    return stored.find(trained.folder, stations, period)


def _continuations(known: dict[str, Station], latest: dict[str, Station], data: Publication) -> dict[str, Station]:
    """The stations whose newer records a forecast can start from: as recent, and as long or a year long."""
    usable = {
        key: new
        for key, new in latest.items()
        if (old := known.get(key)) and new.last >= old.last and new.first <= max(old.first, new.last - FEWEST_DAYS)
    }
    if not usable:
        raise InputError(
            f"The latest ingest, {data.folder.name}, continues none of the stations that the models were trained on.\n"
            "Add new days with `weather ingest --append`, or run `weather train` on that ingest."
        )
    console.say(f"  {len(usable):,} of the {len(known):,} stations start from {data.folder.name}, with no new fit")
    if unknown := len(latest.keys() - known.keys()):
        console.say(f"  {unknown:,} of its stations have no forecast until `weather train` runs")
    return usable


def _require_same_settings(settings: WeatherSettings, trained: Publication) -> None:
    given = settings.model_dump(mode="json", exclude_unset=True)
    for name in _FIXED_BY_TRAINING:
        if name in given and given[name] != (then := trained.manifest.settings[name]):
            raise UsageError(
                f"weather.{name} is {given[name]}, but the models were trained with {'none' if then is None else then}."
                "\nRun `weather train` with the new setting first."
            )


def _headlines(board: Scoreboard) -> dict[str, float]:
    """At lead 1, of the ensemble unless the name says otherwise."""
    wanted = {f"tmax_{score}": (ENSEMBLE, "tmax", score) for score in ("rmse", "crps", "coverage")}
    wanted |= {"tmin_coverage": (ENSEMBLE, "tmin", "coverage"), "wet_brier_skill": (ENSEMBLE, "prcp", "brier_skill")}
    wanted |= {f"tmax_rmse_{model}": (model, "tmax", "rmse") for model in _COMPARED[1:]}
    found = {name: _first(board, *where) for name, where in wanted.items()}
    return {name: value for name, value in found.items() if not math.isnan(value)}


def _first(board: Scoreboard, model: str, variable: str, score: str) -> float:
    return float(board.means(model, variable).get(score, [math.nan])[0])


def _require_sound(board: Scoreboard) -> None:
    rmse, baseline = (_first(board, model, "tmax", "rmse") for model in (ENSEMBLE, CLIMATOLOGY))
    if _first(board, ENSEMBLE, "tmax", "count") >= _FEWEST_TO_JUDGE and rmse > _CLEARLY_WORSE * baseline + 0.1:
        raise ModelError(
            f"The ensemble's RMSE for tomorrow's maximum is {rmse:.2f} °C, against {baseline:.2f} from climatology. "
            "Nothing was published.\nLook for a break in the data, and set weather.start after it."
        )


def _display(run: Run, trained: Publication) -> Display:
    display: Display = run.settings.weather.display or run.store.upstream(trained).manifest.details["display"]
    return display


def _show_scores(board: Scoreboard, display: Display) -> None:
    if not board.sums:
        console.say("  no station has both a fitted model and days to test it on")
        return
    unit = variables.unit("tmax", display)
    console.say(
        f"  {'a day ahead':13}{'max RMSE ' + unit.symbol:>13}{'CRPS':>8}{'in 80% range':>14}{'wet-day skill':>15}"
    )
    for model in _COMPARED:
        rmse, crps, coverage = (_first(board, model, "tmax", score) for score in ("rmse", "crps", "coverage"))
        skill = _first(board, model, "prcp", "brier_skill")
        cells = f"{unit.show_difference(rmse):13.2f}{unit.show_difference(crps):8.2f}{coverage:14.1%}{skill:15.3f}"
        console.say(f"  {model:13}{cells.replace('nan%', '   -').replace('nan', '  -')}")


def _show_tomorrow(published: Publication, display: Display) -> None:
    unit, lines = variables.unit("tmax", display), dict[str, list[str]]()
    first = tables.read(tables.parts(published["forecasts"])[:_SHOWN])
    for row in first.filter((pc.field("lead") == 1) & (pc.field("model") != SINGLE)).to_pylist():
        words = lines.setdefault(f"{row['station']} on {row['date']}{' (climatology)' * bool(row['flag'])}", [])
        if row["variable"] in ("tmax", "tmin"):
            mean, low, high = (round(unit.show(row[column])) for column in ("mean", "q10", "q90"))
            words.append(f"{row['variable'][1:]} {mean} {unit.symbol} ({low} to {high})")
        elif label := _CHANCES.get(row["variable"]):
            words.append(f"{label} {row['probability']:.0%}")
    for heading in sorted(lines)[:_SHOWN]:
        console.say(f"  {heading}: {', '.join(lines[heading])}")
