"""Forecast from the test days with models that never saw them, and score the result, as Spark tasks."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
from pyspark import SparkContext

from foretell import tasks
from foretell.arrays import Integers
from foretell.run import Draft
from foretell.tables import Table
from foretell.weather import baselines, batches, habits, outlook, simulation
from foretell.weather.baselines import CLIMATOLOGY, PERSISTENCE, RIDGE
from foretell.weather.batches import Batches
from foretell.weather.baum_welch import Hmm
from foretell.weather.outlook import Outlook
from foretell.weather.pooled import Pooled
from foretell.weather.scoreboard import Scoreboard
from foretell.weather.settings import WeatherSettings
from foretell.weather.signals import TMAX, Record
from foretell.weather.simulation import Forecaster, Noise
from foretell.weather.stored import ENSEMBLE, Stored
from foretell.weather.variables import NUMERIC, TYPES

DETAILED = 20  # stations: up to here every day is an origin, and this many get the history study and the examples
_WIDEST_STRIDE = 29  # days between origins
_SAMPLES, _FEW_SAMPLES = 256, 32
_LONGEST_HISTORY = 14
_EXAMPLE_DATES, _EXAMPLE_LEADS, _EXAMPLE_SAMPLES = 3, 3, 10
_STREAM = 3  # of random numbers


@dataclass(frozen=True)
class Trial:
    fit: Stored
    origins: range  # positions in the station's record
    detailed: bool


def backtest_all(draft: Draft, fits: list[Stored], settings: WeatherSettings) -> Scoreboard:
    context = draft.spark.sparkContext
    testable = [fit for fit in fits if fit.plan.station.first < fit.plan.test_from < fit.plan.station.last]
    stride = min(max(-(-len(testable) // DETAILED), 1), _WIDEST_STRIDE)
    fitted = [fit.plan.station.id for fit in testable if not fit.flag]
    detailed = [fitted[int(at)] for at in np.linspace(0, len(fitted) - 1, min(DETAILED, len(fitted)))]
    trials = []
    for number, fit in enumerate(testable):
        station = fit.plan.station
        days = range(fit.plan.test_from - station.first, station.last - station.first)
        trials.append(Trial(fit, days[number % min(stride, len(days)) :: stride], station.id in detailed))

    targets = [
        draft.table("backtest"),
        draft.table("station_scores"),
        draft.table("examples", "trajectories"),
    ]
    with tasks.watched(context, "backtesting"):
        hands = list(enumerate(tasks.per_core(context, trials, stride) or [[]]))
        results = tasks.each(context, partial(_backtest_hand, settings, targets), hands)
    board, summaries = Scoreboard(), [draft.table(name) for name in ("scores", "history", "reliability")]
    for _, own in results:
        board.merge(own)
    rows = Batches(summaries)
    for table, columns in board.rows():
        rows.add(table, **columns)
    batches.accept(draft, [*targets, *summaries], [rows.write(0), *(written for written, _ in results)])

    notes = {
        f"With {len(testable):,} stations, each is forecast from one test day in {stride}.": stride > 1,
        f"The history study and the examples use {len(detailed)} of the stations.": len(detailed) < len(fitted),
        f"Flagged stations, left out of the overall scores: {len(testable) - len(fitted):,}.": (
            len(fitted) < len(testable)
        ),
        f"Stations without days both before and after the start of the test: {len(fits) - len(testable):,}.": (
            len(testable) < len(fits)
        ),
    }
    draft.details |= {"notes": [note for note, applies in notes.items() if applies], "detailed": detailed}
    draft.counts |= {"backtested": len(fitted), "origins": sum(len(trial.origins) for trial in trials)}
    return board


def try_out(context: SparkContext, fits: list[Stored], settings: WeatherSettings) -> Scoreboard:
    """Tomorrow's maximum alone, at a few stations: enough to tell that models are not fit to publish."""
    fitted = [fit for fit in fits if not fit.flag]
    board = Scoreboard()
    hands = tasks.per_core(context, fitted[:: -(-len(fitted) // DETAILED) or 1])
    for found in tasks.each(context, partial(_try_hand, settings.seed), hands):
        board.merge(found)
    return board


def _try_hand(seed: int, fits: list[Stored]) -> Scoreboard:
    board = Scoreboard()
    for fit in fits:
        plan, (shared, models) = fit.plan, fit.load()
        if TMAX in shared.emitted:
            record = plan.record()
            origins = np.arange(plan.test_from - plan.station.first, len(record.days) - 1)
            targets, noise = origins[:, None] + 1, Noise(shared, 1, _FEW_SAMPLES, plan.station.random(seed, _STREAM))
            outlooks = {
                ENSEMBLE: Forecaster(shared, record).outlook(models[ENSEMBLE], origins, noise),
                CLIMATOLOGY: baselines.climatology(plan.training(), ["tmax"], record.days[0] + targets),
            }
            for model, forecasts in outlooks.items():
                summary = forecasts.summary("tmax", outlook.observed(record, "tmax", targets))
                board.score(model, "tmax", outlook.scores("tmax", summary), summary)
    return board


def _backtest_hand(
    settings: WeatherSettings, targets: list[Table], hand: tuple[int, list[Trial]]
) -> tuple[Counter[str], Scoreboard]:
    (part, trials), rows, board = hand, Batches(targets), Scoreboard()
    for trial in trials:
        _backtest(trial, settings, rows, board)
    return rows.write(part), board


def _backtest(trial: Trial, settings: WeatherSettings, rows: Batches, board: Scoreboard) -> None:
    plan, origins, leads = trial.fit.plan, np.array(trial.origins), settings.leads
    record, trained = plan.record(), plan.test_from - plan.station.first
    training, targets = habits.dependable(record.before(plan.test_from)), origins[:, None] + np.arange(1, leads + 1)
    variables, outlooks = baselines.available(training), {}
    if not trial.fit.flag:
        shared, models = trial.fit.load()
        forecaster, random = Forecaster(shared, record), plan.station.random(settings.seed, _STREAM)
        noise, short = Noise(shared, leads, _SAMPLES, random), Noise(shared, _EXAMPLE_LEADS, _SAMPLES, random)
        outlooks = {model: forecaster.outlook(members, origins, noise) for model, members in models.items()}
        variables = next(iter(outlooks.values())).variables
        outlooks[RIDGE] = baselines.ridge(shared, record, training, origins, leads)
        if trial.detailed:
            for origin in trained + (np.arange(_EXAMPLE_DATES) + 0.5) * (len(record.days) - trained) / _EXAMPLE_DATES:
                _show(plan.station.id, record, np.array([int(origin)]), forecaster, models, short, rows)
            _study_history(shared, models, record, trained, board)
    outlooks = {CLIMATOLOGY: baselines.climatology(training, variables, record.days[0] + targets)} | outlooks
    outlooks[PERSISTENCE] = baselines.persistence(record, variables, origins, leads)

    for name in variables:
        truth, reference = outlook.observed(record, name, targets), None
        for model, forecasts in outlooks.items():
            if name in forecasts.variables:
                labels = {"station": plan.station.id, "model": model, "variable": name, "flag": trial.fit.flag}
                summary = forecasts.summary(name, truth)
                rows.add_forecasts("backtest", summary, record.days[origins], targets < len(record.days), **labels)
                scores = outlook.scores(name, summary)
                reference = reference or scores  # climatology's, which comes first
                scores["brier_skill"] = outlook.skill(scores, reference)
                rows.add("station_scores", lead=np.arange(1, leads + 1), **scores, **labels)
                if not trial.fit.flag:
                    board.score(model, name, scores, summary)


def _show(
    station: str,
    record: Record,
    origin: Integers,
    forecaster: Forecaster,
    models: dict[str, list[Hmm]],
    noise: Noise,
    rows: Batches,
) -> None:
    """Sampled futures from each model, and the one that came."""
    after = origin[:, None, None] + np.arange(1, _EXAMPLE_LEADS + 1)[:, None]
    futures = {model: forecaster.outlook(members, origin, noise) for model, members in models.items()}
    futures["observed"] = Outlook({name: outlook.observed(record, name, after) for name in (*NUMERIC, *TYPES)}, {})
    for model, sampled in futures.items():
        rows.add_futures(
            "examples", sampled, int(record.days[origin[0]]), _EXAMPLE_SAMPLES, station=station, model=model
        )


def _study_history(shared: Pooled, models: dict[str, list[Hmm]], record: Record, first: int, board: Scoreboard) -> None:
    if TMAX in shared.emitted:
        errors = simulation.errors_by_history(shared, list(models.values()), record, first, _LONGEST_HISTORY)
        for model, own in zip(models, errors, strict=True):
            board.study(model, own)
