"""The figures of the scans report. Each chart draws on the axes that it is given."""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colors, ticker
from matplotlib.axes import Axes
from PIL import Image
from scipy import ndimage
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, roc_curve

from foretell.arrays import Floats, Integers, Pixels
from foretell.page import BLUE, GREEN, GREY, ORANGE
from foretell.scans import framing


def roc(axes: Axes, labels: Integers, curves: Mapping[str, Floats], point: tuple[float, float]) -> None:
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    for (name, probability), colour in zip(curves.items(), (BLUE, GREEN, GREY), strict=False):
        axes.plot(*roc_curve(labels, probability)[:2], color=colour, label=name)
    axes.plot(*point, "o", color=ORANGE, label="the threshold")
    axes.set(xlabel="1 − specificity", ylabel="sensitivity")
    axes.legend(loc="lower right")


def confusion(axes: Axes, labels: Integers, predicted: Integers) -> None:
    counts = confusion_matrix(labels, predicted, labels=[1, 0])
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, f"{count:,}", ha="center", va="center", size=16, color=colour)
    axes.set_xticks([0.5, 1.5], ["flagged", "not flagged"])
    axes.set_yticks([0.5, 1.5], ["positive", "negative"])
    axes.invert_yaxis()


def calibration(axes: Axes, labels: Integers, probability: Floats) -> None:
    bins = int(np.clip(len(labels) // 20, 2, 10))
    observed, expected = calibration_curve(labels, probability, n_bins=bins, strategy="quantile")
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    axes.plot(expected, observed, "o-", color=BLUE)
    axes.set(xlabel="mean probability", ylabel="share that is positive")


def learning(axes: Axes, history: Sequence[Mapping[str, float]]) -> None:
    names = {"loss": "training loss", "accuracy": "training accuracy", "auc": "validation AUC"}
    for key, colour in zip(history[0], (BLUE, ORANGE), strict=True):
        values = [epoch[key] for epoch in history]
        axes.plot(range(1, len(values) + 1), values, ".-" if len(values) < 40 else "-", color=colour, label=names[key])
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.set(xlabel="epoch", ylim=(0, None))
    axes.legend()


def tinted(pixels: Pixels, evidence: Floats, flagged: bool) -> Pixels:
    """The scan, coloured where its map of evidence stands highest above the map's median."""
    smooth = ndimage.gaussian_filter(framing.resized(evidence, *pixels.shape), 5)
    heat = (smooth - np.median(smooth)).clip(0)
    opacity = 0.65 * (heat[..., None] / (heat.max() + 1e-12)) ** 2
    colour = 255 * np.array(colors.to_rgb("#ff6a00" if flagged else "#1e90ff"))
    return np.asarray((1 - opacity) * pixels[..., None] + opacity * colour, np.uint8)


def picture(pixels: Pixels, side: int = framing.SIDE) -> str:
    """The source of an <img>."""
    file = io.BytesIO()
    Image.fromarray(pixels).resize((side, side)).save(file, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
