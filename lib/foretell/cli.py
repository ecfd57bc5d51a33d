"""The command line of every job, and how a job ends: its summary file and exit code."""

import argparse
import datetime
import importlib
import os
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from foretell import console, credentials, mishaps, settings
from foretell.errors import Failure, UsageError
from foretell.job import Job
from foretell.ratings.job import RATINGS
from foretell.runs.job import RUNS
from foretell.scans.job import SCANS
from foretell.summary import Summary
from foretell.text.job import TEXT
from foretell.weather.job import WEATHER

JOBS = {
    "demo": Job("run the pipelines on generated files", "foretell.demo"),
    "ratings": RATINGS,
    "weather": WEATHER,
    "scans": SCANS,
    "text": TEXT,
    "runs": RUNS,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee {self.prog} --help. Spark's own options go before the job's name.")


def parse(argv: Sequence[str]) -> tuple[argparse.Namespace, settings.Settings]:
    parser = _Parser(
        prog=os.environ.get("FORETELL_COMMAND", "foretell"),
        usage="%(prog)s [SPARK OPTIONS] JOB [STEP] [OPTIONS]",
        description="Batch jobs on Spark that turn raw files into predictions. "
        "Spark options (--master, --conf, ...) go to spark-submit untouched.",
    )
    jobs = parser.add_subparsers(dest="job", required=True, metavar="JOB", prog=parser.prog)
    for name, job in JOBS.items():
        sections = (f"{name}.", *["checks."] * ("ingest" in job.steps))
        keys = [f"  {key:26}{about}" for key, about in settings.describe().items() if key.startswith(sections)]
        epilog = "\n".join(["settings:", *keys]) if keys else None
        layout = argparse.RawDescriptionHelpFormatter
        job_parser = jobs.add_parser(name, help=job.about, epilog=epilog, formatter_class=layout, allow_abbrev=False)
        if not job.steps:
            _add_common_options(job_parser)
            continue
        steps = job_parser.add_subparsers(dest="step", required=True, metavar="STEP")
        for step_name, step in job.steps.items():
            step_parser = steps.add_parser(
                step_name, help=step.about, epilog=epilog, formatter_class=layout, allow_abbrev=False
            )
            step_parser.set_defaults(**{flag.lstrip("-").replace("-", "_"): None for flag in job.options})
            for flag in step.required + step.optional:
                required: dict[str, Any] = {"required": flag in step.required} if flag.startswith("-") else {}
                step_parser.add_argument(flag, **required | dict(job.options[flag]))
            _add_common_options(step_parser)
    arguments = parser.parse_args(argv)
    return arguments, settings.load(arguments.config, arguments.set)


def _add_common_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--store", default="store", metavar="URI", help="where outputs live (default: ./store)")
    add("--config", type=Path, metavar="FILE", help="settings in TOML")
    add("--set", action="extend", nargs="+", default=[], metavar="KEY=VALUE", help="a setting; wins over --config")
    add("--date", type=datetime.date.fromisoformat, metavar="YYYY-MM-DD", help="the logical date (default: today)")
    add("--force", action="store_true", help="redo steps that are already published")
    add("--summary", type=Path, metavar="FILE", help="write the outcome here as JSON, on failure too")


def conclude(argv: Sequence[str], work: Callable[[Summary], None]) -> int:
    """Do the work, report how it ended, and return the exit code."""
    summary, code = Summary(), 0
    try:
        work(summary)
    except (Exception, KeyboardInterrupt) as error:
        if failure := error if isinstance(error, Failure) else mishaps.explain(error):
            words, code = credentials.hidden(str(failure)), failure.exit_code
            console.say(f"\nError: {words}")
        else:
            words, code = credentials.hidden("".join(traceback.format_exception_only(error)).strip()), 1
            console.say(credentials.hidden(traceback.format_exc()))
        summary.status, summary.error = "failed", words

    # Read apart from the other options, so that a mistake in them is reported in the summary too.
    finder = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    finder.add_argument("--summary", type=Path, nargs="?")
    if file := finder.parse_known_args(argv)[0].summary:
        try:
            summary.write(file)
        except OSError as error:
            console.say(f"Error: cannot write --summary: {error}")
            return code or UsageError.exit_code
    return code


def main(argv: Sequence[str]) -> int:
    """Run a job inside spark-submit."""

    def work(summary: Summary) -> None:
        from foretell import session

        arguments, resolved = parse(argv)
        credentials.adopt(dict(session.submitted().getAll()))
        execute(arguments, resolved, summary)

    return conclude(argv, work)


def execute(arguments: argparse.Namespace, resolved: settings.Settings, summary: Summary) -> None:
    from foretell.run import Run  # only now, so that a wrong command is answered at once

    run = Run(resolved, arguments.store, arguments.date, arguments.force, summary)
    importlib.import_module(JOBS[arguments.job].module).execute(run, arguments)
