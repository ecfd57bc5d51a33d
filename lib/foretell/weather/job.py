"""The steps and options of the weather job."""

import datetime

from foretell.job import NIGHTLY, Job, Step, several

_DAY = {"type": datetime.date.fromisoformat, "metavar": "YYYY-MM-DD"}

WEATHER = Job(
    about="forecast weather from NCEI's daily files",
    module="foretell.weather.steps",
    steps={
        "run": Step("ingest, train, backtest, forecast and report", ("--input",), (*NIGHTLY,)),
        "ingest": Step("raw files to validated Parquet", ("--input",), ("--append",)),
        "train": Step("fit the hidden Markov models", optional=("--warm",)),
        "backtest": Step("forecast past days, and score that beside the baselines"),
        "forecast": Step("forecast the days after the latest ingest, with no new fit"),
        "report": Step("one HTML page on the data, the forecasts and the models"),
        "download": Step("get stations' daily files from NCEI", ("--stations", "--from"), ("--until",)),
    },
    options={
        **NIGHTLY,
        "--input": several("PATH", "files, folders or globs"),
        "--stations": several("ID", "GHCN ids, such as USW00004804"),
        "--from": _DAY | {"help": "the first day"},
        "--until": _DAY | {"help": "the last day (default: the logical date)"},
    },
)
