"""Give every scan one form: the head, centred in a square, with its brightness stretched to the full range.

This also takes away margins, size and exposure, which tell where a picture came from rather than what it shows.
"""

import numpy as np
from PIL import Image
from scipy import ndimage

from foretell.arrays import Flags, Floats, Pixels

SIDE = 224
_MASK_SIDE = 96
_LONGEST = 2048  # the square around a long strip would not fit in memory
_TISSUE = 0.15  # of the way from the background's brightness to the head's
_MARGIN = 1.04


def resized(image: Floats | Pixels, width: int, height: int) -> Floats:
    picture = Image.fromarray(image.astype(np.float32))
    return np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))


def _scaled(image: Floats, longest: int) -> Floats:
    height, width = (max(1, round(side * longest / max(image.shape))) for side in image.shape)
    return resized(image, width, height)


def head(small: Floats) -> Flags:
    """The largest bright region with all that it encloses. Lettering and frames are too thin to count."""
    dark, bright = np.percentile(ndimage.median_filter(small, 3), [5, 90])
    lit = small > dark + _TISSUE * (bright - dark)
    solid = ndimage.binary_opening(lit, iterations=2)
    regions, count = ndimage.label(solid)
    if not count:
        return np.ones(small.shape, bool)
    sizes = np.bincount(regions.ravel())[1:]
    # Dark fluid can part the hemispheres, so every region of some size belongs.
    kept = np.isin(regions, 1 + np.flatnonzero(sizes >= sizes.max() / 4))
    return _spanned(kept, 0) & _spanned(kept, 1)


def _spanned(mask: Flags, axis: int) -> Flags:
    """Everything between the first and the last pixel of the mask along an axis."""
    before = np.logical_or.accumulate(mask, axis)
    return before & np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis)


def frame(grey: Floats) -> Pixels:
    """(SIDE, SIDE), whatever the size and the unit of `grey`."""
    if max(grey.shape) > _LONGEST:
        grey = _scaled(grey, _LONGEST)
    small = _scaled(grey, _MASK_SIDE)
    mask = head(small)
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    top, bottom = np.array([rows[0], rows[-1] + 1]) * grey.shape[0] / small.shape[0]
    left, right = np.array([columns[0], columns[-1] + 1]) * grey.shape[1] / small.shape[1]
    side = max(2, round(_MARGIN * max(bottom - top, right - left)))
    x, y = round((left + right - side) / 2), round((top + bottom - side) / 2)

    dark, bright = np.percentile(small, 2), np.percentile(small[mask], 99.5)
    span = bright - dark if bright > dark else np.ptp(grey) or 1
    stretched = Image.fromarray(((grey - dark) * (255 / span)).astype(np.float32))
    square = stretched.crop((x, y, x + side, y + side)).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    return np.asarray(square).clip(0, 255).round().astype(np.uint8)
