"""Ids, which are 64-bit integers if that changes none of them, and text otherwise."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foretell import cells


def narrowed(ids: pa.Array) -> pa.Array:
    """Integers if every id is one as it is written. `007` is not."""
    try:
        numbers = ids.cast(pa.int64())
    except pa.ArrowInvalid:
        return ids.cast(pa.string())
    return numbers if not pa.types.is_string(ids.type) or numbers.cast(pa.string()).equals(ids) else ids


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
    return np.asarray(pc.index_in(ids, known).fill_null(-1))


def extended(known: pa.Array, more: pa.Array) -> pa.Array:
    """`known`, then those of `more` that it lacks."""
    return pa.concat_arrays(_alike([known, more.filter(positions(more, known) < 0)]))


def _alike(arrays: Sequence[pa.Array]) -> list[pa.Array]:
    kinds = {array.type for array in arrays if len(array)} or {arrays[0].type}
    kind = kinds.pop() if len(kinds) == 1 else pa.string()
    return [array.cast(kind) for array in arrays]
