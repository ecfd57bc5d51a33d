"""What a job tells the command line about itself. Declaring one imports nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

NIGHTLY = {
    "--append": {"action": "store_true", "help": "add the new or changed files to the latest ingest"},
    "--warm": {"action": "store_true", "help": "start from the latest model"},
}


def several(metavar: str, about: str) -> dict[str, Any]:
    """An option that takes one value or more."""
    return {"action": "extend", "nargs": "+", "metavar": metavar, "help": about}


@dataclass(frozen=True)
class Step:
    about: str
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()


@dataclass(frozen=True)
class Job:
    about: str
    module: str  # has `execute(run, arguments)`, and is imported only when there is work to do
    steps: Mapping[str, Step] = field(default_factory=dict)
    options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # argparse's keywords, by flag
    needs_spark: bool = True
