"""Bring the titles through the gate, each once, and split them."""

from collections.abc import Sequence

from foretell import rejects, titles
from foretell.errors import DataError
from foretell.rejects import Gate
from foretell.run import Draft
from foretell.text import corpus
from foretell.text.encoders import Encoder
from foretell.text.reading import Entry
from foretell.text.settings import TextSettings

_FEWEST = 100
_REPEATED, _EMPTY = "the title came before", "it has no title"


def ingest(draft: Draft, entries: Sequence[Entry], encoder: Encoder, settings: TextSettings) -> None:
    """A title repeats another if a person would say so, or if the autoencoder would see the same tokens."""
    kept: list[tuple[Entry, list[int]]] = []
    refused: list[tuple[Entry, str]] = []
    seen: set[str | tuple[int, ...]] = set()
    encoded = encoder.tokens([entry.title for entry in entries], corpus.POSITIONS - 1)
    for entry, tokens in zip(entries, encoded, strict=True):
        keys: set[str | tuple[int, ...]] = {titles.key(entry.title) or entry.title, tuple(tokens)}
        if not tokens or keys & seen:
            refused.append((entry, _REPEATED if tokens else _EMPTY))
        else:
            kept.append((entry, tokens))
        seen |= keys

    gate = Gate(draft, settings.max_rejected, "text.max_rejected")
    columns = {name: [getattr(entry, name) for entry, _ in refused] for name in ("file", "line", "text")}
    ledger = rejects.enter(gate.table, "00000", len(kept), columns | {"reason": [reason for _, reason in refused]})
    gate.admit("titles", ledger, excused=[_REPEATED])
    gate.close()
    if len(kept) < _FEWEST:
        raise DataError(f"There are {len(kept)} different titles, and the experiment needs {_FEWEST}. Give more.")

    table, split = draft.table("titles"), corpus.split(len(kept), settings.seed).tolist()
    rows = {
        "id": range(len(kept)),
        "title": [entry.title for entry, _ in kept],
        "genres": [entry.genres for entry, _ in kept],
        "tokens": [tokens for _, tokens in kept],
        "split": split,
    }
    draft.accept(table, table.write("00000", rows))
    draft.counts |= {part: split.count(part) for part in ("train", "validation", "test")}
