"""How well copies are found: against given groups, and on copies made here from one scan of each group.

./spark-submit.sh benchmark scans_copies GROUPS.csv FOLDER SCANS_TABLE

GROUPS.csv has `path` (from FOLDER) and `group`. SCANS_TABLE is the `scans` output of an ingest of FOLDER.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from foretell import session
from foretell.scans import copies, decoding, framing, splits
from foretell.scans.settings import ScansSettings

PICTURES = 100
CHANGES = {
    "flipped, turned 37°": lambda grey: ndimage.rotate(grey[:, ::-1], 37, order=1),
    "brightened 1.6x, clipped": lambda grey: (1.6 * grey).clip(0, 255),
    "half the size": lambda grey: framing.resized(grey, grey.shape[1] // 2, grey.shape[0] // 2),
    "10% cropped from every side": lambda grey: grey[tuple(slice(side // 10, -side // 10) for side in grey.shape)],
    "20% cropped from the top": lambda grey: grey[len(grey) // 5 :],
    "35% cropped from the top": lambda grey: grey[len(grey) * 35 // 100 :],
}


def main(groups, folder, table):
    given = pd.read_csv(groups)
    given = pd.DataFrame(
        {"path": [str(Path(folder).resolve() / path) for path in given["path"]], "given": given["group"]}
    )
    scans = pd.read_parquet(table).merge(given, validate="1:1")

    def leak(held):
        return 100 * scans["given"][held].isin(scans["given"][~held]).mean()

    ours, labels = scans["group"].to_numpy(), scans["label"].to_numpy()
    leaks = [leak(splits.hold_out(ours, labels, 1 / 3, seed)) for seed in range(100)]
    print(
        f"{len(set(ours))} groups. Test scans whose given group is in training: {leak(scans['split'] == 'test'):.2f}%"
    )
    print(f"Over 100 seeds: mean {np.mean(leaks):.2f}%, worst {max(leaks):.2f}%")

    chosen = scans.drop_duplicates("group").sample(PICTURES, random_state=0)["path"]
    originals = [decoding.decode(Path(path)).grey for path in chosen]
    context = session.start().sparkContext
    for name, change in CHANGES.items():
        with tempfile.TemporaryDirectory() as scratch:
            index = copies.Index.at(Path(scratch))
            index.write(0, [framing.frame(grey) for grey in [*originals, *map(change, originals)]])
            found = copies.find(context, index, np.arange(2 * PICTURES), ScansSettings().likeness).reshape(2, -1)
        print(f"{name:30}{np.sum(found[0] == found[1]):4} of {PICTURES} found, {PICTURES - len(set(found[0]))} merged")


if __name__ == "__main__":
    main(*sys.argv[1:])
