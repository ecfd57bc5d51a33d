"""Check the command without a JVM, then hand it to spark-submit."""

import importlib.util
import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from foretell import cli, console, credentials, java
from foretell.errors import UsageError
from foretell.resources import ROOT
from foretell.summary import Summary

_OLDEST_SPARK, _UNTRIED_SPARK = (3, 5), (5, 0)
_SPARK_SWITCHES = {"-v", "--verbose", "--supervise", "--load-spark-defaults"}  # the rest take a value


def split(argv: Sequence[str]) -> tuple[list[str], list[str]]:
    """Spark's options, and the job with its own."""
    at = 0
    while at < len(argv) and argv[at].startswith("-") and argv[at] not in ("-h", "--help"):
        at += 1 if argv[at] in _SPARK_SWITCHES or "=" in argv[at] else 2
    return list(argv[:at]), list(argv[at:])


def spark_home() -> Path:
    """The cluster's own Spark, by SPARK_HOME or else by the PATH, and otherwise the one that came with pyspark."""
    if named := os.environ.get("SPARK_HOME"):
        if not _OLDEST_SPARK <= (version := _version(Path(named))) < _UNTRIED_SPARK:
            found = f"has Spark {'.'.join(map(str, version))}" if version else "has no Spark"
            raise UsageError(f"SPARK_HOME ({named}) {found}. foretell needs 3.5 or 4: unset it to use its own.")
        return Path(named)
    if program := shutil.which("spark-submit"):
        home = Path(program).resolve().parents[1]
        if _OLDEST_SPARK <= _version(home) < _UNTRIED_SPARK:
            return home
    pyspark = importlib.util.find_spec("pyspark")
    assert pyspark and pyspark.origin
    return Path(pyspark.origin).parent


def _version(home: Path) -> tuple[int, ...]:
    found = re.search(r"spark-core_[\d.]+-(\d+)\.(\d+)", " ".join(map(str, home.glob("jars/spark-core_*"))))
    return tuple(map(int, found.groups())) if found else ()


def environment() -> dict[str, str]:
    """What Spark needs to start. Spark's own flags and configuration files win over all of it."""
    logging = shlex.quote(f"-Dlog4j2.configurationFile={(ROOT / 'conf/log4j2.properties').as_uri()}")
    defaults = {"PYSPARK_PYTHON": sys.executable, "SPARK_DRIVER_MEMORY": "2g"}
    ours = {
        "SPARK_HOME": str(spark_home()),
        "PYSPARK_DRIVER_PYTHON": sys.executable,  # PYSPARK_PYTHON may name one that only the executors have
        "JAVA_HOME": str(java.home()),
        "SPARK_SUBMIT_OPTS": f"{logging} {os.environ.get('SPARK_SUBMIT_OPTS', '')}",
        console.TERMINAL: "1" if sys.stdout.isatty() else "",
    }
    return defaults | dict(os.environ) | ours


def main() -> int:
    spark_options, command = split(sys.argv[1:])

    def launch(summary: Summary) -> None:
        arguments, settings = cli.parse(command)
        if not cli.JOBS[arguments.job].needs_spark:
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly under `| head`
            pairs = (each.removeprefix("--conf=").partition("=") for each in spark_options)
            credentials.adopt({key: value for key, _, value in pairs})
            cli.execute(arguments, settings, summary)
            return
        variables = environment()
        if arguments.summary and arguments.summary.is_file():
            arguments.summary.unlink()  # if Spark cannot start, the last run's "ok" must not stand
        program = f"{variables['SPARK_HOME']}/bin/spark-submit"
        script = str(ROOT / "jobs" / f"{arguments.job}.py")
        os.execve(program, [program, *spark_options, script, *command[1:]], variables)

    return cli.conclude(command, launch)


if __name__ == "__main__":
    sys.exit(main())
