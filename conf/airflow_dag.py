"""foretell every night, for Airflow 3. Copy this into the DAGs folder, make the store, and set the variables below."""

import datetime
import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from airflow.sdk import dag, task
from airflow.sdk.exceptions import AirflowFailException

COMMAND = shlex.split(os.environ.get("FORETELL", "foretell"))  # with Spark's options, such as --master yarn
INCOMING = os.environ.get("FORETELL_INCOMING", "/srv/foretell/incoming")  # has ratings/ and weather/
STORE = os.environ.get("FORETELL_STORE", "/srv/foretell/store")
_LASTING = (2, 4, 5)  # exit codes that another try would only repeat


@task(retries=2, retry_delay=datetime.timedelta(minutes=15))
def foretell(arguments: list[str], ds: str | None = None) -> dict[str, str]:
    """Returns where the outputs are. A retry skips the steps that are published, and resumes a long fit."""
    with tempfile.TemporaryDirectory() as folder:
        summary = Path(folder, "summary.json")
        dated = ["--date", ds] if ds else []
        code = subprocess.run([*COMMAND, *arguments, *dated, "--store", STORE, "--summary", summary]).returncode
        outcome = json.loads(summary.read_text()) if summary.exists() else {"error": "Spark did not finish."}
    if code:
        raise (AirflowFailException if code in _LASTING else RuntimeError)(outcome["error"])
    return outcome["outputs"]


@dag(schedule="30 2 * * *", start_date=datetime.datetime(2027, 1, 1), catchup=False, max_active_runs=1)
def foretell_nightly() -> None:
    foretell.override(task_id="prune")(["runs", "prune"])  # on its own, so that a failing job cannot fill the disk
    for job in ("ratings", "weather"):
        foretell.override(task_id=job)([job, "run", "--append", "--warm", "--input", f"{INCOMING}/{job}"])


foretell_nightly()
