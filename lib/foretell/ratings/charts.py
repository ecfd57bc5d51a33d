"""The figures of the ratings report. Each draws on the axes that it is given."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from foretell.console import plain
from foretell.page import BLUE, GREEN, GREY, ORANGE

Points = NDArray[np.floating]  # (n, 2)
_THOUSANDS = "{x:,.0f}"
_MOST_BARS, _MOST_NAMES, _LONGEST_NAME = 25, 36, 34


class Marked(NamedTuple):
    name: str
    points: Points
    marks: Sequence[str]


def histogram(axes: Axes, counts: Sequence[Sequence[float]]) -> None:
    values, heights = np.array(counts).T
    if len(values) > _MOST_BARS:
        axes.hist(values, _MOST_BARS, weights=heights, color=BLUE)
    else:
        axes.bar(values, heights, 0.8 * np.diff(values).min(initial=np.ptp(values) or 1), color=BLUE)
    _label(axes, "rating", "ratings")


def months(axes: Axes, counts: Mapping[str, int]) -> None:
    starts = np.array(list(counts), "datetime64[M]")
    edges = np.arange(starts.min(), starts.max() + 2)
    axes.stairs(
        [counts.get(str(month), 0) for month in edges[:-1]], edges.astype("datetime64[D]"), fill=True, color=BLUE
    )
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    _label(axes, "month", "ratings")


def activity(axes: Axes, counts: NDArray[np.int64], what: str) -> None:
    edges = 2 ** np.arange(int(counts.max()).bit_length() + 1)
    axes.stairs(np.histogram(counts, edges)[0], edges, fill=True, color=BLUE)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(_THOUSANDS)
    axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    _label(axes, f"ratings (median {np.median(counts):,.0f}, most {counts.max():,})", what)


def learning(axes: Axes, sweeps: Sequence[Mapping[str, float]], ratings: int) -> None:
    numbers = np.arange(1, len(sweeps) + 1)
    axes.plot(numbers, [point["objective"] / ratings for point in sweeps], "o-", color=BLUE, ms=4, label="objective")
    axes.plot(numbers, [point["rmse"] ** 2 for point in sweeps], "o-", color=GREY, ms=4, label="its squared error")
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.set(xlabel="sweep", ylabel="for each training rating (points²)")
    axes.legend()


def trials(axes: Axes, tried: Sequence[Mapping[str, float]], chosen: tuple[float, float]) -> None:
    ordered = sorted(tried, key=lambda trial: -trial["rmse"])
    for place, trial in enumerate(ordered):
        axes.plot(trial["rmse"], place, "o", color=ORANGE if (trial["base"], trial["each"]) == chosen else GREY)
    axes.set_yticks(range(len(ordered)), [f"{trial['base']:g} + {trial['each']:g} n" for trial in ordered])
    axes.xaxis.set_major_locator(ticker.MaxNLocator(5))
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.grid(axis="y", color="#eceff2")
    axes.set(xlabel="validation RMSE (the choice in orange)", ylabel="penalty, for n ratings")


def cloud(axes: Axes, points: Points, shares: Sequence[float], colour: str = GREY) -> None:
    axes.scatter(points[:, 0], points[:, 1], s=6, color=colour, alpha=0.35, linewidths=0, rasterized=True)
    axes.axhline(0, color="#d8dde3", lw=0.8, zorder=0)
    axes.axvline(0, color="#d8dde3", lw=0.8, zorder=0)
    axes.set_xlabel(f"first direction ({shares[0]:.0%} of the items' variance)")
    axes.set_ylabel(f"second direction ({shares[1]:.0%})")


def item_map(axes: Axes, points: Points, shares: Sequence[float], named: Marked) -> None:
    cloud(axes, points, shares)
    names = [name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…" for name in named.marks]
    shown = _annotate(axes, named.points, names, ["#1c2430"] * len(names), [(4, 3), (-4, 3)], _MOST_NAMES)
    axes.scatter(named.points[shown, 0], named.points[shown, 1], s=16, color=BLUE)


def person_map(axes: Axes, points: Points, shares: Sequence[float], groups: Sequence[Marked]) -> None:
    """`groups` are the rated titles, then the recommended, the aligned and the popular."""
    cloud(axes, points, shares)
    styles: list[dict[str, Any]] = [
        {"color": "#1c2430", "marker": "o", "s": 22},
        {"color": ORANGE, "marker": "o", "s": 130, "facecolors": "none"},
        {"color": BLUE, "marker": "^", "s": 40},
        {"color": GREEN, "marker": "s", "s": 26},
    ]
    for group, style in zip(groups, styles, strict=True):
        axes.scatter(*group.points.T, label=group.name, **style)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
    colours = [style["color"] for group, style in zip(groups, styles, strict=True) for _ in group.marks]
    places = np.concatenate([group.points[: len(group.marks)] for group in groups])
    around = [(6, 3), (-6, 3), (6, -11), (-6, -11), (1, 9), (1, -17), (20, 3), (-20, 3)]
    _annotate(axes, places, [mark for group in groups for mark in group.marks], colours, around, len(colours))


def _annotate(
    axes: Axes,
    points: Points,
    texts: Sequence[str],
    colours: Sequence[str],
    offsets: Sequence[tuple[int, int]],
    most: int,
) -> list[int]:
    """Label points in order, each at the first offset where it covers no other label. Returns those that fitted."""
    axes.figure.draw_without_rendering()  # type: ignore[union-attr]
    frame = axes.get_window_extent()
    taken: list[Bbox] = []
    shown: list[int] = []
    for index, (point, text, colour) in enumerate(zip(points, texts, colours, strict=True)):
        for offset in offsets if len(shown) < most else []:
            side = "left" if offset[0] > 0 else "right"
            label = axes.annotate(
                plain(text), tuple(point), offset, textcoords="offset points", ha=side, size=9, color=colour
            )
            box = label.get_window_extent().padded(2)
            if frame.x0 <= box.x0 and box.x1 <= frame.x1 and not box.count_overlaps(taken):
                taken.append(box)
                shown.append(index)
                break
            label.remove()
    return shown


def _label(axes: Axes, across: str, counted: str) -> None:
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter(_THOUSANDS)
    axes.set(xlabel=across, ylabel=counted)
