"""Settings: the defaults, then a TOML file, then each --set."""

import difflib
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from foretell.errors import UsageError
from foretell.ratings.settings import RatingsSettings
from foretell.scans.settings import ScansSettings
from foretell.text.settings import TextSettings
from foretell.weather.settings import WeatherSettings


class ChecksSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """How an ingest is compared with the last good one."""

    compare: Literal["auto", "always", "never"] = Field(
        default="auto", description="always, never, or auto: for a run that seems to continue the last"
    )
    volume: float = Field(default=0.5, ge=0, le=1, description="the least share of its rows (default: 0.5)")
    shift: float = Field(
        default=0.2, ge=0, le=1, description="the most that a cumulative distribution may move (default: 0.2)"
    )
    stale_days: int = Field(default=3, ge=0, description="how many days may pass with no newer data (default: 3)")


class Settings(BaseModel, frozen=True, extra="forbid"):
    """One section for each pipeline, and one that they share."""

    checks: ChecksSettings = ChecksSettings()
    ratings: RatingsSettings = RatingsSettings()
    weather: WeatherSettings = WeatherSettings()
    scans: ScansSettings = ScansSettings()
    text: TextSettings = TextSettings()


def describe() -> dict[str, str]:
    """What each key means, by its dotted name."""
    return {
        f"{name}.{key}": field.description or ""
        for name, section in Settings.model_fields.items()
        for key, field in type(section.default).model_fields.items()
    }


def load(file: Path | None, assignments: Sequence[str]) -> Settings:
    given = _read(file) if file else {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, such as ratings.rank=20, but got {assignment!r}.")
        given[key.strip()] = value.strip()
    return of(given)


def of(given: Mapping[str, Any]) -> Settings:
    """From values by dotted name."""
    known = describe()
    sections: dict[str, dict[str, Any]] = {}
    for key, value in given.items():
        if key not in known:
            close = difflib.get_close_matches(key, known, n=1, cutoff=0.4)
            raise UsageError(f"Unknown setting {key}. " + (f"Did you mean {close[0]}?" if close else "See --help."))
        section, name = key.split(".")
        sections.setdefault(section, {})[name] = value
    try:
        return Settings.model_validate(sections)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"][:2]))
        cause = problem["msg"].removeprefix("Value error, ")
        raise UsageError(f"{key} cannot be {given[key]!r}: {cause}.\n{key}: {known[key]}") from None


def _read(file: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {file} as TOML: {error}\nconf/example.toml shows the form.") from None
    given: dict[str, Any] = {}
    for name, entry in document.items():
        given |= {f"{name}.{key}": value for key, value in entry.items()} if isinstance(entry, dict) else {name: entry}
    return given
