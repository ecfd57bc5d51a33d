"""Fit every station's models as Spark tasks: once on the days before its test, and once on all its days."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from pydantic import TypeAdapter

from foretell import tasks
from foretell.checkpoints import Checkpoints
from foretell.run import Draft
from foretell.tables import Table
from foretell.weather import batches, baum_welch, habits, pooled, regimes, stored
from foretell.weather.batches import Batches
from foretell.weather.planning import FEWEST_DAYS, Plan
from foretell.weather.settings import WeatherSettings
from foretell.weather.signals import FEWEST_READINGS, Normals, Record
from foretell.weather.stored import ENSEMBLE, MODELS, POOLED, SINGLE, Period, Stored
from foretell.weather.variables import NUMERIC

_JOBS_A_TASK = 10
_TABLES = ("parameters", "members", "states", "transitions")


@dataclass(frozen=True)
class Job:
    plan: Plan
    period: Period
    members: tuple[tuple[str, int], ...]  # the model, and the number of its member
    earlier: Stored | None = None  # to start from


@dataclass(frozen=True)
class Outcome:
    station: str
    period: Period
    days: int
    flag: str | None


Earlier = Mapping[tuple[str, Period], Stored]
_RESULT = TypeAdapter(tuple[Counter[str], list[Outcome]])


def fit_all(
    draft: Draft, plans: list[Plan], settings: WeatherSettings, checkpoints: Checkpoints, earlier: Earlier
) -> list[Outcome]:
    """Publish the models, and return what became of each station and period."""
    context = draft.spark.sparkContext
    members = ((SINGLE, 0), *((ENSEMBLE, member) for member in range(settings.members)))
    # Members share their station's regressions, so they are kept together unless that would leave cores idle.
    groups = [members] if len(plans) >= context.defaultParallelism else [(member,) for member in members]
    jobs = [
        Job(plan, period, group, earlier.get((plan.station.id, period)))
        for period in Period
        for plan in plans
        for group in groups
    ]
    targets = [draft.table(name) for name in _TABLES]
    with tasks.watched(context, "fitting"):
        hands = list(enumerate(tasks.per_core(context, jobs, _JOBS_A_TASK)))
        long = len(plans) > _JOBS_A_TASK
        work = partial(_resume_hand, checkpoints, settings, targets) if long else partial(_fit_hand, settings, targets)
        results = tasks.each(context, work, hands)
    batches.accept(draft, targets, [rows for rows, _ in results])

    everything = sorted((each for _, outcomes in results for each in outcomes), key=lambda each: bool(each.flag))
    outcomes = {(each.station, each.period): each for each in everything}  # one failed member flags its station
    table = draft.table("fits")
    rows = Batches([table])
    for plan in plans:
        station = plan.station
        for period, last in ((Period.BACKTEST, min(plan.test_from - 1, station.last)), (Period.FORECAST, station.last)):
            span = {"first": station.first, "last": last} if last >= station.first else {}
            others = [other.id for other in plan.neighbours]
            rows.add("fits", **vars(outcomes[station.id, period]), **span, test_from=plan.test_from, neighbours=others)
    batches.accept(draft, [table], [rows.write(0)])
    return list(outcomes.values())


def _resume_hand(
    checkpoints: Checkpoints, settings: WeatherSettings, targets: list[Table], hand: tuple[int, list[Job]]
) -> tuple[Counter[str], list[Outcome]]:
    """Take the hand's result from an earlier attempt at the step, or else leave it for a later one."""
    part, jobs = hand
    name = repr([part, *((job.plan.station.id, job.period, job.members) for job in jobs)])
    files = [table.file(batches.part_name(part)) for table in targets]
    if notes := checkpoints.restore(name, files):
        return _RESULT.validate_json(notes)
    result = _fit_hand(settings, targets, hand)
    checkpoints.save(name, _RESULT.dump_json(result), files)
    return result


def _fit_hand(
    settings: WeatherSettings, targets: list[Table], hand: tuple[int, list[Job]]
) -> tuple[Counter[str], list[Outcome]]:
    (part, jobs), rows, outcomes = hand, Batches(targets), []
    for job in jobs:
        record = habits.dependable(job.plan.training() if job.period is Period.BACKTEST else job.plan.record())
        try:
            flag = _obstacle(job, record) or _fit(job, record, settings, rows, part)
        except (FloatingPointError, np.linalg.LinAlgError) as error:
            flag = f"the fit failed: {error}"
        outcomes.append(Outcome(job.plan.station.id, job.period, record.reported(), flag))
    return rows.write(part), outcomes


def _obstacle(job: Job, record: Record) -> str | None:
    if job.period is Period.BACKTEST and job.plan.test_from >= job.plan.station.last:
        return "no days to test on"
    if np.isnan(record["tmax"]).all() and habits.skips_dry_days(record):
        return "it reports mostly on wet days, so its chance of one is too high"
    if record.reported() < FEWEST_DAYS:
        return f"too little data: {record.reported()} days, where {FEWEST_DAYS} are needed"
    if all(np.count_nonzero(~np.isnan(record[name])) < FEWEST_READINGS for name in NUMERIC):
        return f"too little data: no variable has {FEWEST_READINGS} readings"
    return None


def _fit(job: Job, record: Record, settings: WeatherSettings, rows: Batches, part: int) -> str | None:
    """Adds rows only once every member is fitted, so that a failure leaves none."""
    station, fits = job.plan.station, []
    shared, outputs = pooled.fit(record, Normals.fit(record))
    before, models = job.earlier.load() if job.earlier else (None, {})
    for model, member in job.members:
        states = settings.single_states if model == SINGLE else settings.states
        start = baum_welch.random_start(outputs, states, station.random(settings.seed, MODELS.index(model), member))
        if before and before.normals.signals == shared.normals.signals:
            start = models[model][member]
        fits.append(baum_welch.fit(start, outputs))

    for (model, member), fit in zip(job.members, fits, strict=True):
        labels = {"station": station.id, "period": job.period, "model": model, "member": member}
        hmm, meanings = regimes.describe(fit, record, outputs)
        state = np.arange(len(hmm.initial))
        stored.save(rows, hmm, **labels)
        if model == SINGLE:
            stored.save(rows, shared, **labels | {"model": POOLED})
        progress = {"iterations": len(fit.log_posteriors) - 1, "log_posterior": fit.log_posteriors[-1] / outputs.days}
        rows.add("members", **labels, **progress, states=len(state), stop=fit.stop, part=batches.part_name(part))
        if job.period is Period.FORECAST:
            rows.add("states", **labels, state=state, **meanings)
            rows.add("transitions", **labels, source=state[:, None], target=state, probability=hmm.transitions)
    return None
