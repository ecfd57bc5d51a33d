"""An earlier ingest's observations as readings again, so that new and revised days can join them."""

import numpy as np
import pyarrow as pa

from foretell.weather.readings import SCHEMA
from foretell.weather.variables import CODES, TYPES

_DECIMALS = 4  # of a reading


def readings(days: pa.Table) -> pa.Table:
    """A weather type's "no" is no reading, as in NCEI's files. It is its bit in the `types` of the day's others."""
    values = np.array([days[name].cast(pa.float64()).to_numpy() for name in CODES]).T
    answered = ~np.isnan(values[:, -len(TYPES) :]) @ (1 << np.arange(len(TYPES)))
    kept = ~np.isnan(values)
    kept[:, -len(TYPES) :] &= values[:, -len(TYPES) :] > 0
    row, element = np.nonzero(kept)
    columns = {name: days[name].take(row) for name in ("station", "date")}
    columns |= {"element": element, "value": values[row, element].round(_DECIMALS), "types": answered[row]}
    blank = {"flag": np.uint8, "line": np.int64, "coarse": np.bool_}
    return pa.table(columns | {name: np.zeros(len(row), kind) for name, kind in blank.items()}, SCHEMA)
