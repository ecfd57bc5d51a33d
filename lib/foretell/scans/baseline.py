"""The perceptron on thumbnails: what a straight line through the pixels can do."""

import numpy as np

from foretell.arrays import Flags, Floats, Pixels
from foretell.scans import framing
from foretell.scans.perceptron import Perceptron
from foretell.scans.roster import Roster

SIDE = 32
_EPOCHS = 200
Line = dict[str, Floats]  # the `weights` of a thumbnail's distance from the `centre`, and the `bias`


def thumbnails(pixels: Pixels) -> Floats:
    block = framing.SIDE // SIDE
    return np.asarray(pixels.reshape(-1, SIDE, block, SIDE, block).mean(axis=(2, 4), dtype=np.float32) / 255)


def score(line: Line, small: Floats) -> tuple[Floats, Floats]:
    """Each thumbnail's score, and what each pixel adds to it."""
    added = (small - line["centre"]) * line["weights"]
    return added.sum(axis=(1, 2)) + line["bias"], added


def fit(small: Floats, scans: Roster, seed: int) -> tuple[Line, Floats, list[dict[str, float]]]:
    """The line through all the scans, the out-of-fold scores, and the loss and accuracy by epoch."""

    def through(rows: Flags) -> tuple[Line, Perceptron]:
        centre, spread = small[rows].mean(axis=0), small[rows].std() + 1e-6
        standard = ((small[rows] - centre) / spread).reshape(-1, SIDE * SIDE)
        model = Perceptron(epochs=_EPOCHS, random_state=seed).fit(standard, scans.labels[rows])
        length = np.linalg.norm(model.coef_)  # as distances from the boundary, the folds' scores have one scale
        weights = model.coef_.reshape(SIDE, SIDE) / (spread * length)
        return {"centre": centre, "weights": weights, "bias": model.intercept_ / length}, model

    found = np.empty(len(scans))
    for held in scans.cuts():
        found[held] = score(through(~held)[0], small[held])[0]
    line, model = through(np.ones(len(scans), bool))
    return (
        line,
        found,
        [{"loss": loss, "accuracy": right} for loss, right in zip(model.loss_, model.accuracy_, strict=True)],
    )
