"""Whether two framed scans show the same slice, whatever flip, turn, stretch, crop or brightness lies between them.

Each scan becomes a small *sketch* of the head warped to a disc, in two layers: coarse shapes, which find and align a
pair, and fine folds, which differ between people. Three comparisons follow, each dearer and given fewer pairs:

1. `signature`: the strength of each angular frequency on each ring, which no turn or flip changes.
2. `best_turns`: the correlation of the rings at every turn and flip at once, by Fourier transform.
3. `same`: the correlation after an affine warp is fitted from the best turn (Lucas-Kanade, inverse compositional).
"""

import numpy as np
from scipy import fft, ndimage, stats

from foretell.arrays import Flags, Floats, Pixels
from foretell.scans import framing

SIDE = 84
_RADIUS = 36  # of the head, in a sketch
_INSIDE = 0.85  # of the radius, where the brain ends
_RINGS, _ANGLES, _FREQUENCIES = 12, 64, 12
_STEPS = 12
_ALIGNED, _ALIKE = 0.55, 0.7  # coarse correlations: worth a look at the folds, and at the skull

_GRID = (np.indices((SIDE, SIDE)) - (SIDE - 1) / 2) / _RADIUS  # (y and x, SIDE, SIDE), the head's edge at 1
_DISTANCE = np.hypot(*_GRID)
_RING = np.unique((2 * _RADIUS * _DISTANCE).round(), return_inverse=True)[1].reshape(SIDE, SIDE)
_BRAIN, _SKULL = _DISTANCE < _INSIDE, (_DISTANCE > _INSIDE) & (_DISTANCE < 1.12)
_SOME_BRAIN = _BRAIN & (np.indices((SIDE, SIDE)) % 2 == 0).all(axis=0)
_RADII = np.linspace(0.12, _INSIDE, _RINGS)[:, None]
_TURNS = np.arange(_ANGLES) * 2 * np.pi / _ANGLES
_POLAR = np.stack(np.broadcast_arrays(_RADII * np.sin(_TURNS), _RADII * np.cos(_TURNS), 1.0))

# A crop moves the head's centre, and a faint scalp is in one copy's outline but not in the next. So a scan that
# searches is seen at several sizes and places. The first view is the sketch as it is.
VIEWS = np.array(
    [
        [[zoom, 0, y], [0, zoom, x], [0, 0, 1]]
        for zoom in (1, 0.88, 1.13, 0.78, 1.28)
        for y, x in ((0, 0), (0.09, 0), (-0.09, 0), (0, 0.09), (0, -0.09))[: 5 if 0.8 < zoom < 1.2 else 1]
    ]
)


def sketch(pixels: Pixels) -> Floats:
    """(coarse and fine, SIDE, SIDE)."""
    small = framing.resized(pixels, 96, 96)
    inside = np.argwhere(framing.head(small))
    spread, axes = np.linalg.eigh(np.cov(inside.T) + 1e-3 * np.eye(2))
    to_ellipse = axes * (2 * np.sqrt(spread)) @ axes.T  # a filled ellipse reaches two deviations from its centre
    places = np.tensordot(to_ellipse, _GRID, 1) + inside.mean(axis=0)[:, None, None]
    disc = ndimage.map_coordinates(small, places, order=1)
    coarse = _band(stats.rankdata(disc).reshape(disc.shape) / disc.size, 1.4, 4.5)  # no exposure changes the ranks
    fine = _band(disc, 0.8, 1.45)
    fine /= np.sqrt(ndimage.gaussian_filter(fine**2, 3) + 0.02 * fine.var() + 1e-9)  # faint folds count as much
    fine -= (np.bincount(_RING.ravel(), fine.ravel()) / np.bincount(_RING.ravel()))[_RING]  # every skull is a ring
    return np.array([coarse, fine], np.float16)


def _band(image: Floats, finest: float, coarsest: float) -> Floats:
    return np.asarray(ndimage.gaussian_filter(image, finest) - ndimage.gaussian_filter(image, coarsest))


def _at(layer: Floats, places: Floats) -> Floats:
    return np.asarray(ndimage.map_coordinates(layer, places * _RADIUS + (SIDE - 1) / 2, order=1))


def _unit(values: Floats, axes: tuple[int, ...] = (-1,)) -> Floats:
    return np.asarray(values / np.sqrt(np.square(values).sum(axes, keepdims=True) + 1e-20))


def rings(drawn: Floats, views: Floats) -> Floats:
    """(views, rings, angles), each of length 1. A ring loses its mean, and counts by the area that it stands for."""
    values = _at(drawn[0].astype(np.float32), np.tensordot(views[:, :2], _POLAR, 1).swapaxes(0, 1))
    return _unit((values - values.mean(axis=-1, keepdims=True)) * np.sqrt(_RADII), (-2, -1)).astype(np.float32)


def signature(polar: Floats) -> Floats:
    """(..., rings, angles) to (..., features), of length 1: the more alike, the greater the dot product."""
    strength = np.sqrt(np.abs(fft.rfft(polar)[..., 1 : _FREQUENCIES + 1]))
    # What a ring or a frequency has throughout is much the same in every head.
    strength -= strength.mean(axis=-1, keepdims=True)
    strength -= strength.mean(axis=-2, keepdims=True)
    return _unit(strength.reshape(*polar.shape[:-2], -1))


def best_turns(polar: Floats, others: Floats) -> tuple[Floats, Floats]:
    """For each of the others, its best correlation with any of our VIEWS, and the (3, 3) warp from us to it."""
    ours = fft.rfft(polar).transpose(2, 1, 0)  # (frequencies, rings, views)
    products = fft.rfft(others).transpose(2, 0, 1) @ np.concatenate([ours.conj(), ours], axis=2)
    correlations = fft.irfft(products.transpose(1, 2, 0), _ANGLES).reshape(len(others), -1)
    flipped, view, turn = np.unravel_index(correlations.argmax(axis=1), (2, len(VIEWS), _ANGLES))
    cos, sin, sign = np.cos(_TURNS[turn]), np.sin(_TURNS[turn]), 1 - 2 * flipped
    warps = np.tile(np.eye(3), (len(others), 1, 1))
    warps[:, :2, :2] = np.moveaxis(np.array([[cos * sign, sin], [-sin * sign, cos]]), -1, 0)
    return correlations.max(axis=1), warps @ np.linalg.inv(VIEWS)[view]


def same(drawn: Floats, other: Floats, warp: Floats, threshold: float) -> bool:
    """Whether the folds agree, as in a copy, or the shapes and the skull, as in another sequence of the same slice."""
    drawn, other = drawn.astype(np.float32), other.astype(np.float32)
    coarse, warp = _fit(drawn[0], other[0], _SOME_BRAIN, warp)
    if coarse < _ALIGNED:
        return False
    if _fit(drawn[1], other[1], _BRAIN, warp)[0] >= threshold:
        return True
    return coarse >= _ALIKE and _fit(drawn[1], other[1], _SKULL, warp)[0] >= (1 + threshold) / 2


def _fit(layer: Floats, other: Floats, region: Flags, warp: Floats) -> tuple[float, Floats]:
    """The best correlation in the region under an affine warp near `warp`, and that warp."""
    points = np.vstack([_GRID[:, region], np.ones(region.sum())])  # (y, x and 1, points)
    values = layer[region] - layer[region].mean()
    target = _unit(values)
    slopes = np.array(np.gradient(layer))[:, region] * (_RADIUS / (np.linalg.norm(values) + 1e-9))
    jacobian = (slopes[:, None] * points).reshape(6, -1)
    solve = np.linalg.inv(jacobian @ jacobian.T + 1e-3 * np.eye(6)) @ jacobian
    best = -1.0, warp
    for _ in range(_STEPS):
        seen = _at(other, warp[:2] @ points)
        seen = _unit(seen - seen.mean())
        correlation = float(seen @ target)
        if correlation < best[0] + 2e-3:
            break
        best = correlation, warp
        step = np.eye(3)
        step[:2] += (solve @ (seen / max(correlation, 0.3) - target)).reshape(2, 3).clip(-0.3, 0.3)
        warp = warp @ np.linalg.inv(step)
    return best
