"""Start a fit from the last model: its rows, and what its tuning chose.

That model has seen most of today's ratings, and a fit that starts from it remembers them. So only pairs that it never
saw may be held out.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from foretell import history, tables
from foretell.ratings import folds, ids
from foretell.ratings.blocks import Blocks
from foretell.ratings.crew import Crew
from foretell.ratings.factors import Side
from foretell.ratings.model import Model
from foretell.ratings.saved import Saved
from foretell.run import Run
from foretell.store import Publication

_SHAPING = ("model", "rank", "choice_rank", "reg", "reg_base", "confidence")
_MOST_CHANGE = 1.5  # in the number of ratings, since the tuning


@dataclass(frozen=True)
class Start:
    """For each side. A model without that part has None."""

    rating: tuple[Saved | None, ...] = (None, None)
    choice: tuple[Saved | None, ...] = (None, None)


def source(run: Run, data: Publication) -> Publication | None:
    """The latest model, if a fit on `data` can start from it."""
    if not (earlier := history.last_model(run, "ratings", _SHAPING)):
        return None
    then, now = run.store.upstream(earlier).manifest.details, data.manifest.details
    ratings = sum(count for _, count in now["histogram"])
    if then["counted"] != now["counted"] or (not now["counted"] and then["scale"] != now["scale"]):
        history.start_cold("the ratings have another scale")
    elif not 1 / _MOST_CHANGE < ratings / tuned_on(earlier) < _MOST_CHANGE:
        history.start_cold(f"the model was tuned on {tuned_on(earlier):,} ratings, and there are {ratings:,} now")
    else:
        return earlier
    return None


def inherited(earlier: Publication, data: Publication) -> dict[str, Any]:
    """Details of a warm model. With `untraced`, it may remember pairs that are not among its own ratings."""
    grown = str(earlier.manifest.upstream).rpartition("/")[2] in " ".join([data.folder.name, *data.manifest.also])
    return {
        "warm": True,
        "tuned_on": tuned_on(earlier),
        "untraced": earlier.manifest.details.get("untraced") or not grown,
    }


def tuned_on(trained: Publication) -> int:
    made = trained.manifest
    return int(made.details.get("tuned_on", made.counts["trained"] + made.counts["held_out"]))


def seen(model: Model, blocks: Blocks, block: int) -> NDArray[np.int64]:
    """The pairs of a block of users that the model was fitted on, coded by today's numbers."""
    span = blocks.span(Side.USER, block)
    users, items = (blocks.index(side)["id"].chunk(0) for side in Side)
    renumbered, found = ids.positions(model.ids(Side.ITEM), items), [np.empty(0, np.int64)]
    for part in tables.parts(model.table(Side.USER)):
        user = ids.positions(tables.read([part], ["user"])[0].combine_chunks(), users[span])
        if (user >= 0).any():
            rows = tables.read([part], ["count", "rated"]).filter(user >= 0)
            rated, counts = rows["rated"].combine_chunks(), rows["count"].to_numpy()
            row = pc.list_parent_indices(rated).to_numpy()
            fitted = np.arange(len(row)) - rated.offsets.to_numpy()[row] < counts[row]  # those of --test come last
            item = renumbered[rated.flatten().to_numpy()[fitted]]
            found.append(folds.code(user[user >= 0][row[fitted]] + span.start, item)[item >= 0])
    return np.concatenate(found)


def has_seen_the_test(crew: Crew, blocks: Blocks, model: Model) -> bool:
    def any_seen(hand: list[int]) -> bool:
        asked = zip(hand, map(blocks.held_out, hand), strict=True)
        return any(np.isin(folds.code(own["user"], own["item"]), seen(model, blocks, at)).any() for at, own in asked)

    return any(crew.each(any_seen))


def start(crew: Crew, blocks: Blocks, model: Model) -> Start:
    """The model's rows in today's blocks. A new user or item starts at zero."""
    rating, choice = (
        tuple(blocks.new_saved() if wanted else None for _ in Side)
        for wanted in (model.terms.rates, model.terms.choices)
    )
    crew.each(partial(_write, model, blocks, found := Start(rating, choice)))
    return found


def _write(model: Model, blocks: Blocks, into: Start, hand: list[int]) -> None:
    for side in Side:
        for block in hand:
            wanted = blocks.index(side)["id"].chunk(0)[blocks.span(side, block)]
            known = model.load(side, wanted).with_blank()
            row = ids.positions(wanted, known.ids)
            if saved := into.rating[side]:
                saved.write(block, matrix=known.matrix[row], trust=1 / known.noise[row])
            if saved := into.choice[side]:
                saved.write(block, matrix=known.choice[row])
