"""Made-up slices in the real file formats, with altered copies among them as in Br35H."""

from pathlib import Path

import numpy as np
import pydicom
from PIL import Image
from scipy import ndimage

from foretell.arrays import Pixels

_SIDE = 192
_SUFFIXES = ("jpg", "png", "tif", "dcm")


def slice_of(random: np.random.Generator, tumour: bool) -> Pixels:
    """A skull, folded tissue and two ventricles, all of this person's own shape."""
    y, x = np.indices((_SIDE, _SIDE)) * 2 / _SIDE - 1

    def waves(size: float) -> np.ndarray:
        noise = ndimage.gaussian_filter(random.normal(size=x.shape), size)
        return np.asarray(noise / noise.std())

    depth = np.hypot(x / random.uniform(0.62, 0.74), y / random.uniform(0.78, 0.88)) + 0.012 * waves(10)
    image = np.where(depth < 0.87, 0.36 + 0.07 * np.tanh(2 * waves(2.5)), 0.1)
    image[np.hypot((np.abs(x) - 0.08 - 0.4 * y**2) / 0.045, y / random.uniform(0.15, 0.3)) < 1] = 0.12
    if tumour:
        reach, angle = random.uniform(0.1, 0.33), random.uniform(0, 2 * np.pi)
        distance = np.hypot(x - reach * np.cos(angle), y - 1.3 * reach * np.sin(angle)) + 0.02 * waves(6)
        image[distance < random.uniform(0.1, 0.22)] += random.uniform(0.25, 0.5)
    image[depth > 0.93] = 0.85
    image[depth > 1] = 0
    image = ndimage.gaussian_filter(image, 0.8) + random.normal(0, 0.01, x.shape)
    return np.asarray(255 * image.clip(0, 1), np.uint8)


def altered(random: np.random.Generator, pixels: Pixels) -> Pixels:
    """Flipped, turned, cropped and brightened."""
    turned = ndimage.rotate(pixels[:, ::-1], random.uniform(-30, 30), reshape=False, order=1)
    top, left = random.integers(0, 12, 2)
    return np.asarray((turned[top:, left:] * random.uniform(0.7, 1.3)).clip(0, 255), np.uint8)


def dicom(values: np.ndarray, photometric: str = "MONOCHROME2") -> pydicom.Dataset:
    data = pydicom.Dataset()
    data.SOPClassUID, data.Modality = pydicom.uid.MRImageStorage, "MR"
    data.set_pixel_data(values, photometric, 8 * values.itemsize)
    return data


def write(folder: Path, pictures: int, seed: int = 0) -> None:
    """Into yes/ and no/, as `scan12.png`. Every fifth picture has a copy, `scan10_copy.jpg`."""
    random = np.random.default_rng(seed)
    for number in range(pictures):
        place = folder / ("no", "yes")[number % 2]
        place.mkdir(parents=True, exist_ok=True)
        pixels = slice_of(random, tumour=bool(number % 2))
        file = place / f"scan{number}.{_SUFFIXES[number // 2 % len(_SUFFIXES)]}"
        if file.suffix == ".dcm":
            dicom(pixels.astype(np.uint16) * 16).save_as(file, enforce_file_format=True)
        else:
            Image.fromarray(pixels).save(file)
        if number % 5 == 0:
            Image.fromarray(altered(random, pixels)).save(place / f"scan{number}_copy.jpg")
