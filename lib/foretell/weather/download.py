"""Get stations' daily summaries from NCEI's Access Data Service, as files that `ingest` reads.

https://www.ncei.noaa.gov/support/access-data-service-api-user-documentation
"""

import datetime
import re
from collections.abc import Sequence
from time import sleep

import requests

from foretell import console, storage
from foretell.errors import InputError, UsageError
from foretell.storage import Location
from foretell.weather.readings import ELEMENTS, GHCN_ID
from foretell.weather.settings import WeatherSettings

_PASSING = (408, 429, 500, 502, 503, 504)
_BROKEN = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)
_FIRST_WAIT, _LONGEST_WAIT = 1.0, 120.0  # seconds


def station_ids(given: Sequence[str]) -> list[str]:
    ids = [name.removeprefix("GHCND:") for name in " ".join(given).upper().replace(",", " ").split()]
    for name in ids or [""]:
        if not re.fullmatch(GHCN_ID, name):
            raise UsageError(f"{name!r} is not a GHCN station id. Those have 11 characters, such as USW00004804.")
    return list(dict.fromkeys(ids))


def fetch(
    stations: Sequence[str], first: datetime.date, last: datetime.date, folder: Location, settings: WeatherSettings
) -> dict[str, int]:
    """Write STATION.csv for each station that has data, one request at a time. Returns each station's days."""
    query = {
        "dataset": "daily-summaries",
        "startDate": first.isoformat(),
        "endDate": last.isoformat(),
        "dataTypes": ",".join(ELEMENTS),
        "format": "csv",
        "units": "metric",
        "includeAttributes": "true",
        "includeStationName": "true",
        "includeStationLocation": "true",
    }
    days = {}
    with requests.Session() as session, console.progress("downloading") as show:
        for done, station in enumerate(stations, 1):
            content = _get(session, query | {"stations": station}, settings)
            header, *rows = content.strip().splitlines() or [b""]
            if header and not (b"STATION" in header and b"DATE" in header):
                start = content[:200].decode(errors="replace")
                raise InputError(f"{settings.download_url} did not answer for {station} with daily data, but: {start}")
            if rows:
                storage.write(folder / f"{station}.csv", content)
            days[station] = len(rows)
            show(done, len(stations))
    return days


def _get(session: requests.Session, query: dict[str, str], settings: WeatherSettings) -> bytes:
    """urllib3's Retry would do, but that it never repeats a request whose body stalls or breaks off."""
    tries = 0
    while True:
        wait = _FIRST_WAIT * 2**tries
        tries += 1
        try:
            response = session.get(settings.download_url, params=query, timeout=settings.download_timeout)
        except requests.RequestException as error:
            cause, passing = str(error), isinstance(error, _BROKEN)
        else:
            if response.ok:
                return response.content
            cause, passing = f"HTTP {response.status_code} {response.text[:300]}", response.status_code in _PASSING
            if (asked := response.headers.get("Retry-After", "")).isdecimal():
                wait = int(asked)
        if not passing or tries > settings.download_retries:
            remedy = "Try later, or raise weather.download_timeout." if passing else "Check the id and the dates."
            raise InputError(
                f"Cannot download {query['stations']} from {settings.download_url} "
                f"({tries} {'try' if tries == 1 else 'tries'}): {cause}\nNothing was published. {remedy}"
            )
        sleep(min(wait, _LONGEST_WAIT))
