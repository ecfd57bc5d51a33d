"""Read --new-ratings: a small file, on the driver, whose items may be titles."""

from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from foretell import rejects
from foretell.errors import UsageError
from foretell.lines import Split
from foretell.ratings import ids, layout
from foretell.ratings.catalogue import Catalogue
from foretell.ratings.parsing import UNRATED, Rules, parse
from foretell.ratings.recommender import People, Recommender
from foretell.ratings.settings import RatingsSettings
from foretell.ratings.sources import Batch, Source
from foretell.rejects import Gate, Ledger
from foretell.storage import Location

MOST_BYTES = 50_000_000
_UNMODELLED = "nobody in the training data rated this item"
_MOST_HINTS = 50  # each one compares a name with every title


def fold_in(
    file: Location, recommender: Recommender, catalogue: Catalogue, settings: RatingsSettings, gate: Gate
) -> People:
    if file.stat().st_size > MOST_BYTES:
        raise UsageError(f"{file} is over {MOST_BYTES // 10**6} MB. Add so many ratings to --input, and train again.")
    rates, text_ids = recommender.terms.rates, frozenset({"user", "item"})
    scale = settings.scale or (recommender.terms.scale if rates else (0, np.inf))
    rules = Rules(rates, settings.zeros == "unrated", scale=scale, text_ids=text_ids, counted=not rates)

    @cache
    def find(name: str) -> int | str:
        found = catalogue.find(name, hints=find.cache_info().currsize < _MOST_HINTS)
        return _UNMODELLED if isinstance(found, int) and found >= catalogue.modelled else found

    ledger, rows, named = Ledger(), [], []
    for number, batch in enumerate(_batches(file, rates)):
        cells = {role: column for role, column in batch.cells.items() if role != "time"}
        names = ids.respelled(cells["item"].cast(pa.string()).fill_null("")).to_pylist()
        found = np.array([find(name) for name in names], object)
        faults = {reason: found == reason for reason in set(found) if isinstance(reason, str)}
        parsed = parse(replace(batch, cells=cells, faults={**batch.faults, **faults}), rules)
        ledger += rejects.enter(gate.table, f"new-{number:04}", len(parsed.rows["user"]), parsed.rejects)
        rows.append(pa.table(parsed.rows))
        named.append(cells["user"].cast(pa.string()).filter(faults.get(_UNMODELLED, np.zeros(len(found), bool))))
    gate.admit("new ratings", ledger, excused=(UNRATED, _UNMODELLED))

    table = pa.concat_tables(rows)
    user = table["user"].combine_chunks()
    people = pa.concat_arrays([user, *named]).drop_null().unique()
    item = np.array([find(name) for name in table["item"].to_pylist()], np.int32)
    rating = table["rating"].to_numpy().astype(np.float32)
    return recommender.fold_in(ids.narrowed(people), ids.positions(user, people), item, rating)


def _batches(file: Location, need_ratings: bool) -> list[Batch]:
    """The form is always user,item,rating, whatever ratings.columns says of the training files."""
    try:
        return list(Source([Split(file)], None, need_ratings).batches())
    except UsageError as error:
        remedy = 'Write user,item,rating, with quotes around a title that has a comma: me,"Godfather, The",5'
        raise UsageError(str(error).replace(layout.REMEDY, remedy).removesuffix(layout.CLICKS)) from None
