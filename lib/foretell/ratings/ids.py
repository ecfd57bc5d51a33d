"""Ids, which are 64-bit integers if that changes none of them, and text otherwise."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foretell import cells, strings

_SPARSEST = 4  # entries of a table for each id that it serves


def narrowed(ids: pa.Array) -> pa.Array:
    """Integers if every id is one as it is written. `007` is not."""
    if pa.types.is_string(ids.type):
        numbers = strings.integers(ids)
        return ids if numbers is None else numbers
    try:
        return ids.cast(pa.int64())
    except pa.ArrowInvalid:
        return ids.cast(pa.string())


def as_stored(ids: pa.Array) -> pa.Array:
    """A DataFrame's ids, which may be numbers of any width. Text stays text."""
    return ids.cast(pa.string()) if ids.type in (pa.string(), pa.large_string()) else narrowed(ids)


def like(ids: pa.Array, known: pa.Array) -> pa.Array:
    """Typed ids as integers, where they and `known` all are."""
    return ids if pa.types.is_string(known.type) else narrowed(ids)


def respelled(ids: pa.Array) -> pa.Array:
    """Text ids without what saving them added: the .0 of a column of floats, and macOS's separate accents.

    In a column of numbers, a word for "missing" becomes empty. Among names, "null" is someone's name.
    """
    missing = cells.is_missing(ids)
    present, pointed = ids.filter(~missing), r"^(-?[0-9]+)\.0+$"
    if _nearly_all(pc.match_substring_regex(present, pointed)):
        return pc.if_else(missing, "", pc.replace_substring_regex(ids, pointed, r"\1"))
    return _composed(pc.if_else(missing, "", ids) if _nearly_all(pc.ascii_is_decimal(present)) else ids)


def _nearly_all(flags: pa.Array) -> bool:
    return bool(flags.true_count >= 0.9 * len(flags) > 0)


def _composed(ids: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(ids)).as_py():
        return ids
    encoded = ids.dictionary_encode()  # Arrow's own normalisation does not compose
    spellings = [unicodedata.normalize("NFC", text) for text in encoded.dictionary.to_pylist()]
    return pa.array(spellings, pa.string()).take(encoded.indices)


def positions(ids: pa.Array, known: pa.Array) -> NDArray[np.int32]:
    """Where each id stands among `known`, or -1."""
    ids, known = _alike([ids, known])
    if ids.null_count or not (span := _compact(known, len(ids) + len(known))):
        return np.asarray(pc.index_in(ids, known).fill_null(-1))
    table = np.full(len(span) + 1, -1, np.int32)
    table[known.to_numpy()[::-1] - span.start] = np.arange(len(known))[::-1]
    beyond_start: NDArray[np.uint64] = (ids.to_numpy() - span.start).view(np.uint64)  # a lower id wraps around
    return table.take(np.minimum(beyond_start, np.uint64(len(span))).view(np.int64))


def counted(ids: pa.Array) -> pa.Table:
    """Each distinct `id` and its `count`."""
    if not (span := _compact(ids, len(ids))):
        return pa.table(ids.value_counts().flatten(), ["id", "count"])
    counts = np.bincount(ids.to_numpy() - span.start)
    return pa.table({"id": np.flatnonzero(counts) + span.start, "count": counts[counts > 0]})


def _compact(ids: pa.Array, work: int) -> range | None:
    """Their range, if they are integers so close together that a table over it is quicker than hashing."""
    if ids.type != pa.int64() or ids.null_count or not len(ids):
        return None
    low, high = int(ids.to_numpy().min()), int(ids.to_numpy().max())
    return range(low, high + 1) if high - low < _SPARSEST * work else None


def extended(known: pa.Array, more: pa.Array) -> pa.Array:
    """`known`, then those of `more` that it lacks."""
    return pa.concat_arrays(_alike([known, more.filter(positions(more, known) < 0)]))


def _alike(arrays: Sequence[pa.Array]) -> list[pa.Array]:
    kinds = {array.type for array in arrays if len(array)} or {arrays[0].type}
    kind = kinds.pop() if len(kinds) == 1 else pa.string()
    return [array.cast(kind) for array in arrays]
