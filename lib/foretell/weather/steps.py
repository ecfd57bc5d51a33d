"""The steps of the weather job: read, call, validate, publish."""

import datetime
from argparse import Namespace
from collections.abc import Sequence

from foretell import console, history, inputs
from foretell.arrivals import Arrivals
from foretell.errors import InputError, UsageError
from foretell.profiles import Profile
from foretell.run import Draft, Run
from foretell.storage import Location
from foretell.store import Publication
from foretell.weather import download as service
from foretell.weather import intake, modelling


def execute(run: Run, arguments: Namespace) -> None:
    files = inputs.list_files(arguments.input or [], inputs.own_files(arguments))
    match arguments.step:
        case "run":
            run_all(run, files, arguments.append, arguments.warm)
        case "ingest":
            ingest(run, files, arguments.append)
        case "train":
            modelling.train(run, run.latest("weather/ingest"), arguments.warm)
        case "backtest":
            modelling.backtest(run, run.latest("weather/train"))
        case "forecast":
            modelling.forecast(run, run.latest("weather/train"), run.latest("weather/ingest"))
        case "report":
            report(run, run.latest("weather/train"))
        case "download":
            last = arguments.until or arguments.date or datetime.date.today()
            download(run, arguments.stations, vars(arguments)["from"], last)


def run_all(run: Run, files: Sequence[Location], append: bool = False, warm: bool = False) -> None:
    trained = modelling.train(run, ingest(run, files, append), warm)
    modelling.backtest(run, trained)
    modelling.forecast(run, trained)
    report(run, trained)


def ingest(run: Run, files: Sequence[Location], append: bool = False, variant: str = "") -> Publication:
    def work(draft: Draft, found: Arrivals) -> Profile:
        settings = run.settings.weather
        if found.base:
            draft.settings = settings = history.inherit(settings, found.base, ("units", "day_first"))
        return intake.ingest(draft, found.new, settings, found.base, run.today)

    return history.ingest(run, f"weather/ingest{variant}", work, {"input": files}, append)


def report(run: Run, trained: Publication) -> Publication:
    tested, issued = (run.store.latest(f"weather/{step}", made_from=trained) for step in ("backtest", "forecast"))

    def work(draft: Draft) -> None:
        from foretell.weather.report import Sources, write  # matplotlib takes a second to import

        seen = issued.manifest.also if issued else []  # a refreshed forecast's ingest is newer than the model's
        data = run.store.named(seen[0]) if seen else run.store.upstream(trained)
        write(draft, Sources(run.store.upstream(trained), trained, tested, issued), data, run.settings.weather)

    shown = [each for each in (tested, issued) if each]
    page = run.step("weather/report", work, trained, options=[each.folder.name for each in shown], also=shown)
    console.say(f"  {page['report']}")
    return page


def download(run: Run, names: Sequence[str], first: datetime.date, last: datetime.date) -> Publication:
    stations = service.station_ids(names)
    if first > last:
        raise UsageError(f"--from {first} is after the last day, {last}.")

    def work(draft: Draft) -> None:
        days = service.fetch(stations, first, last, draft.folder / "files", run.settings.weather)
        empty = [station for station in stations if not days[station]]
        absent = f"NCEI has no data from {first} to {last} for {', '.join(empty)}"
        if len(empty) == len(stations):
            raise InputError(f"{absent}. Check the ids and the dates.")
        if empty:
            console.say(f"  {absent}")
        draft.outputs["files"] = "files"
        draft.counts |= {"stations": len(stations) - len(empty), "days": sum(days.values()), "empty": len(empty)}

    fetched = run.step("weather/download", work, options=[stations, first, last])
    counts = fetched.manifest.counts
    console.say(f"  {counts['days']:,} days of {counts['stations']:,} of the {len(stations):,} stations")
    console.say(f"  next: weather run --input {fetched['files']}")
    return fetched
