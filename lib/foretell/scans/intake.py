"""The ingest step: decode the scans, group their copies and patients, and split them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from foretell import console, profiles
from foretell.errors import DataError
from foretell.profiles import Profile
from foretell.rejects import Gate
from foretell.run import Draft
from foretell.scans import copies, listing, reading, splits
from foretell.scans.copies import Index
from foretell.scans.listing import Entry
from foretell.scans.reading import Reader
from foretell.scans.settings import ScansSettings
from foretell.scans.stack import Stack


def ingest(draft: Draft, entries: Sequence[Entry], test: Sequence[Entry], settings: ScansSettings) -> Profile:
    context, gate = draft.spark.sparkContext, Gate(draft, settings.max_rejected, "scans.max_rejected")
    pixels, index = Stack(draft.folder / "pixels"), Index.at(draft.scratch)

    def keep(reader: Reader) -> list[dict[str, Any]]:
        if not (images := list(reader.images())):
            return []
        index.write(reader.part, images)
        return [row | {"id": at} for row, at in zip(reader.accepted, pixels.write(reader.part, images), strict=True)]

    rows: list[dict[str, Any]] = []
    parts = 0
    for split, what, prefix, listed in [("train", "scans", "", entries), ("test", "test scans", "test_", test)][
        : 1 + bool(test)
    ]:
        found, ledger = reading.each(context, listed, keep, gate.table, parts)
        gate.admit(what, ledger, prefix, listing.EXCUSED)
        rows += [row | {"split": split} for part in found for row in part]
        parts += len(found)
    gate.close()

    scans = pd.DataFrame(rows)
    scans["picture"] = copies.find(context, index, scans["id"].to_numpy(), settings.likeness)
    links = [splits.sharing(scans[key].tolist()) for key in ("picture", "patient")]
    # A table's patients stand in for DICOM's, except where some scan is known only by its DICOM id.
    relied_on = set(scans["patient"])
    links.append(splits.sharing([each if each in relied_on else None for each in scans["dicom_patient"]]))
    scans["group"] = splits.connected(len(scans), np.vstack(links))
    _describe(draft, scans)
    _split(draft, scans, settings)
    table = draft.table("scans")
    draft.accept(table, table.write("00000", scans))
    draft.details["classes"] = {
        side: sorted({entry.name for entry in entries if entry.label == label})
        for side, label in (("positive", 1), ("negative", 0))
    }
    labels = profiles.histogram(scans["label"].value_counts().to_dict())
    return Profile(rows=len(scans), histograms={"labels": labels}, grows=False)


def _describe(draft: Draft, scans: pd.DataFrame) -> None:
    counts = {
        "positive": scans["label"].sum(),
        "pictures": scans["picture"].nunique(),
        "patients": scans["patient"].nunique(),
        "groups": scans["group"].nunique(),
        "contradicted": (scans.groupby("picture")["label"].nunique() > 1).sum(),
    }
    draft.counts |= {name: int(count) for name, count in counts.items()}
    console.say(
        f"  {counts['positive']:,} of {len(scans):,} are positive. They are {counts['pictures']:,} pictures and their "
        f"copies, of {counts['patients'] or 'no'} known patients, in {counts['groups']:,} groups"
    )
    if counts["contradicted"]:
        console.say(
            f"  Warning: {counts['contradicted']:,} pictures have copies under both labels; the report has them"
        )


def _split(draft: Draft, scans: pd.DataFrame, settings: ScansSettings) -> None:
    """Set `split`, `scored` and `fold`."""
    grouped, labels = settings.split == "groups", scans["label"].to_numpy()
    units = scans["group" if grouped else "id"].to_numpy()
    held = (scans["split"] == "test").to_numpy()
    if not held.any():
        held = splits.hold_out(units, labels, settings.holdout, settings.seed)
    seen = held & scans["group"].isin(scans["group"][~held]).to_numpy()
    scans["split"], scans["scored"] = np.where(held, "test", "train"), ~(seen & grouped)
    draft.counts |= {"held_out": int(held.sum()), "test_copies": int(seen.sum())}

    negative, positive = (len(np.unique(units[~held & (labels == label)])) for label in (0, 1))
    if min(negative, positive) < splits.FEWEST or not held.any():
        raise DataError(
            f"Training needs {splits.FEWEST} groups of each class and some more to hold out, but has {positive:,} "
            f"positive and {negative:,} negative. A group is a patient, or a picture with its copies.\n"
            "Add scans. If different patients share an id, name them in a CSV. If different pictures were taken for "
            "copies, raise scans.likeness."
        )
    if not scans["scored"][held].any():
        raise DataError(
            "Every test scan is a copy of a training scan, or is of a training patient, so none is left to score.\n"
            "Give other scans to --test, or leave it out to hold out some of the groups."
        )
    scans["fold"] = pd.Series(splits.folds(units[~held], labels[~held], settings.seed), scans.index[~held], "Int64")
    console.say(f"  {(~held).sum():,} to train on, {held.sum():,} held out")
    if seen.any():
        outcome = "They are left out of the scores" if grouped else "With scans.split=random the scores reward memory"
        console.say(f"  Warning: {seen.sum():,} test scans are copies of training scans or share a patient. {outcome}.")
