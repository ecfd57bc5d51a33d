"""What every form of file is parsed into: one row for each value, in stored units, with where it came from."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foretell.weather.variables import CODES, MEASURED, TYPES, Units, unit

ELEMENTS = (*CODES.values(), "MDPR")  # a reading's `element` is a place in this
COLUMNS = (*CODES, "prcp")  # the column of `observations` that each element speaks of
MULTIDAY = ELEMENTS.index("MDPR")
EVERY_TYPE = (1 << len(TYPES)) - 1
GHCN_ID = r"[A-Za-z]{2}[0-9A-Za-z][0-9A-Za-z_-]{8}"
MISSING = (-9999, 9999, -999.9, 999.9)

SCHEMA = pa.schema(
    {
        "station": pa.string(),
        "date": pa.date32(),
        "element": pa.int8(),
        "value": pa.float64(),  # NaN where the cell was not a number
        "flag": pa.uint8(),  # the quality flag's letter in ASCII, or 0
        "line": pa.int64(),
        "coarse": pa.bool_(),  # rounded to standard units
        "types": pa.uint16(),  # a bit for each weather type that the file has room for
    }
)


class Place(NamedTuple):
    name: str | None = None
    latitude: float | None = None
    longitude: float | None = None

    def over(self, other: "Place") -> "Place":
        return Place(*(mine if mine is not None else theirs for mine, theirs in zip(self, other, strict=True)))  # type: ignore[arg-type]


class Rows:
    """Numbered lines that should each hold data, and why some of them cannot be used."""

    def __init__(self, text: pa.Array, numbers: NDArray[np.int64]) -> None:
        self.text, self.numbers = text, numbers
        self.good = np.ones(len(text), bool)
        self._reasons = np.empty(len(text), object)

    def __len__(self) -> int:
        return len(self.numbers)

    def where(self, chosen: Any) -> "Rows":
        chosen = np.asarray(chosen)
        return Rows(self.text.filter(chosen), self.numbers[chosen])

    def reject(self, faulty: Any, reason: str) -> None:
        """A row keeps its first reason."""
        faulty = np.asarray(faulty) & self.good
        self._reasons[faulty] = reason
        self.good &= ~faulty

    def rejects(self) -> dict[str, list[Any]]:
        bad = self.where(~self.good)
        return {"line": bad.numbers.tolist(), "text": bad.text.to_pylist(), "reason": [*self._reasons[~self.good]]}


@dataclass(frozen=True)
class Batch:
    form: str
    rows: Rows
    readings: pa.Table = field(default_factory=SCHEMA.empty_table)
    units: Units | None = None
    places: dict[str, Place] = field(default_factory=dict)


def tabulate(units: Units, types: int = EVERY_TYPE, **columns: Any) -> pa.Table:
    """Readings from their station, date, element, value in `units`, flag and line."""
    value = np.array(columns["value"], float)
    for element, column in enumerate(COLUMNS):
        if column in MEASURED:
            chosen = columns["element"] == element
            value[chosen] = unit(column, units).store(value[chosen])
    everywhere = {"coarse": np.full(len(value), units == "standard"), "types": np.full(len(value), types, np.uint16)}
    return pa.table(columns | everywhere | {"value": value.round(4) + 0.0}, SCHEMA)


def station_ids(cells: pa.Array) -> pa.Array:
    """GHCN ids in capitals and without the older orders' prefix. Any other name is kept as it is."""
    encoded = cells.dictionary_encode()
    names = pc.replace_substring_regex(pc.utf8_trim_whitespace(encoded.dictionary), r"^(?i:GHCND:)", "")
    is_ghcn = pc.and_(pc.match_substring_regex(names, f"^{GHCN_ID}$"), pc.match_substring_regex(names, r"\d"))
    return pc.if_else(is_ghcn, pc.utf8_upper(names), names).take(encoded.indices)


def element_numbers(cells: pa.Array) -> NDArray[np.int8]:
    """-1 for the elements that the pipeline has no use for."""
    found = pc.index_in(pc.ascii_upper(cells), pa.array(ELEMENTS))
    return np.asarray(found.fill_null(-1), np.int8)


def flag_letters(cells: pa.Array) -> NDArray[np.uint8]:
    encoded = cells.fill_null("").dictionary_encode()
    spellings = [cell.strip().upper() for cell in encoded.dictionary.to_pylist()]
    # No flag has two letters, so a longer cell is a program's word for an empty one, such as NA.
    letters = [ord(cell) if len(cell) == 1 and "A" <= cell <= "Z" else 0 for cell in spellings]
    return np.asarray(pa.array(letters, pa.uint8()).take(encoded.indices))


def column(fields: pa.Array, place: int) -> pa.Array:
    """One field of each split line, empty where the line is too short."""
    starts = fields.offsets.to_numpy()
    wanted = starts[:-1] + place
    return fields.values.take(pa.array(wanted, mask=wanted >= starts[1:])).fill_null("")
