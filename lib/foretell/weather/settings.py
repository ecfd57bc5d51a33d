"""The settings under `weather.`"""

import datetime
from typing import Any

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from foretell.weather.variables import Display, Units

NCEI = "https://www.ncei.noaa.gov/access/services/data/v1"
_DATES = ("start", "test_from", "end")


class WeatherSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    units: Units | None = Field(
        default=None, description="standard (°F, in, mph), metric or tenths, for a file that leaves its units open"
    )
    display: Display | None = Field(
        default=None,
        description="the units of the report and the console, standard or metric (default: as the input had)",
    )
    day_first: bool | None = Field(default=None, description="whether 3/4/2005 is in April (default: from the data)")
    max_rejected: float = Field(
        default=0.01, ge=0, le=1, description="the share of the input's rows that may be rejected (default: 0.01)"
    )

    start: datetime.date | None = Field(
        default=None, description="the first day that the models see (default: the data's)"
    )
    test_from: datetime.date | None = Field(
        default=None, description="the backtest trains before this day (default: two years before the end)"
    )
    end: datetime.date | None = Field(
        default=None, description="the last day that the models see (default: the data's)"
    )
    neighbours: int = Field(
        default=4, ge=0, le=20, description="how many other stations may inform a forecast; 0 for none (default: 4)"
    )
    members: int = Field(default=4, ge=1, le=64, description="the models in the ensemble (default: 4)")
    states: int = Field(default=5, ge=1, le=64, description="the states of each model in the ensemble (default: 5)")
    single_states: int = Field(default=20, ge=1, le=64, description="the states of the single model (default: 20)")
    leads: int = Field(default=14, ge=1, le=60, description="how many days ahead to forecast (default: 14)")
    trajectories: int = Field(
        default=10, ge=0, le=1000, description="sampled futures kept for each forecast (default: 10)"
    )
    seed: int = Field(default=0, ge=0, lt=2**63, description="decides the random starts and the samples (default: 0)")

    report_stations: tuple[str, ...] = Field(
        default=(),
        description="ids of the stations that the report shows in detail (default: up to three, from the data)",
    )

    download_url: str = Field(
        default=NCEI,
        pattern=r"^https?://[^\s?#@]+$",
        description="the address that `download` asks (default: NCEI's service); a login goes in ~/.netrc",
    )
    download_timeout: float = Field(
        default=120, gt=0, le=3600, description="seconds of silence after which a request is given up (default: 120)"
    )
    download_retries: int = Field(
        default=4, ge=0, le=10, description="further tries of a request that failed (default: 4)"
    )

    @field_validator("report_stations", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        return value.upper().replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("test_from", "end")
    @classmethod
    def _keep_order(cls, day: datetime.date | None, info: ValidationInfo) -> datetime.date | None:
        for name in _DATES[: _DATES.index(str(info.field_name))]:
            if day and (earlier := info.data.get(name)) and day <= earlier:
                raise ValueError(f"it must come after weather.{name}, which is {earlier}")
        return day
