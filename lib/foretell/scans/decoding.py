"""From a JPEG, PNG, TIFF or DICOM file to grey values. The content decides the format, never the name."""

import hashlib
import re
import warnings
from dataclasses import dataclass

import numpy as np
import pydicom
from PIL import Image, ImageOps, UnidentifiedImageError
from pydicom import pixels

from foretell.arrays import Floats
from foretell.storage import Location

MOST_BYTES, MOST_PIXELS, SHORTEST_SIDE = 256 << 20, 50_000_000, 16
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_OVERSIZED = f"it has over {MOST_PIXELS // 10**6} million pixels"
_SEVERAL = "it holds several frames; save each slice as a file"
_NOBODY = re.compile(r"anon[a-z]*|unknown|none|null|n/?a|removed|[0x\W_]*", re.IGNORECASE)
_WHITE_IS_ZERO = 262, 0  # TIFF's tag for the photometric interpretation, and its value


class Unusable(Exception):
    """Why a file is a reject. The words are always ours, since a library's may quote a patient's details."""


@dataclass(frozen=True)
class Decoded:
    grey: Floats  # (height, width); upright, brighter is higher, in any unit
    format: str
    mode: str
    patient: str | None = None  # a digest that is good for grouping, and is never stored


def decode(path: Location) -> Decoded:
    try:
        if not path.is_file():
            raise Unusable("there is no such file")
        if path.stat().st_size > MOST_BYTES:
            raise Unusable(f"it is over {MOST_BYTES >> 20} MB")
        with path.open("rb") as file:
            start = file.read(132)
    except OSError:
        raise Unusable("it cannot be opened") from None
    if not start:
        raise Unusable("it is empty")
    # Older DICOM files have no preamble, and begin with an element of group 2 or 8.
    is_dicom = start[128:] == b"DICM" or start[:2] in (b"\x02\x00", b"\x08\x00")
    try:
        with warnings.catch_warnings(action="ignore"):
            decoded = _dicom(path) if is_dicom else _picture(path)
    except Unusable:
        raise
    except UnidentifiedImageError:
        raise Unusable("it is not a JPEG, PNG, TIFF or DICOM image") from None
    except Image.DecompressionBombError:
        raise Unusable(_OVERSIZED) from None
    except Exception:  # decoders answer damage with errors of every type
        raise Unusable("it is damaged or cut short") from None
    if not np.isfinite(decoded.grey).all():
        raise Unusable("it has pixels that are not numbers")
    if decoded.grey.min() == decoded.grey.max():
        raise Unusable("it is blank")
    return decoded


def _check_size(width: int, height: int, frames: int) -> None:
    if width * height > MOST_PIXELS:
        raise Unusable(_OVERSIZED)
    if min(width, height) < SHORTEST_SIDE:
        raise Unusable(f"it is under {SHORTEST_SIDE} pixels on a side")
    if frames > 1:
        raise Unusable(_SEVERAL)


def _picture(path: Location) -> Decoded:
    # Given a path, Pillow maps an uncompressed TIFF into memory, and then scrambles one that its tags say to turn.
    with path.open("rb") as file, Image.open(file, formats=["JPEG", "PNG", "TIFF"]) as image:
        kind, mode = str(image.format), image.mode
        # A camera's JPEG may carry a preview as a second frame.
        _check_size(*image.size, 1 if kind == "MPO" else getattr(image, "n_frames", 1))
        upright = ImageOps.exif_transpose(image)
        if mode.startswith(("I", "F")):
            grey = np.asarray(upright, np.float32)
            tag, value = _WHITE_IS_ZERO
            if kind == "TIFF" and image.getexif().get(tag) == value:  # Pillow inverts these only up to 8 bits
                grey = -grey
        elif upright.has_transparency_data:
            colours = np.asarray(upright.convert("RGBA"))
            grey = (colours[..., :3] @ _LUMA) * (colours[..., 3] / np.float32(255))  # over black, as air is
        else:
            grey = np.asarray(upright.convert("L"), np.float32)
    return Decoded(grey, kind, mode)


def _dicom(path: Location) -> Decoded:
    with path.open("rb") as file:
        data = pydicom.dcmread(file, force=True)
    if not any(name in data for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise Unusable("it is DICOM with no image, or cut short")
    _check_size(int(data.Columns), int(data.Rows), int(data.get("NumberOfFrames") or 1))
    if str(data.get("BurnedInAnnotation", "")).upper() == "YES":
        raise Unusable("it says that the patient's details are written in the picture")
    data.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
    try:
        values, mode = pixels.pixel_array(data), str(data.PhotometricInterpretation)  # YBR arrives as RGB
    except RuntimeError:  # no installed decoder could read it
        raise Unusable("it is damaged, or needs a decoder: pip install pylibjpeg pylibjpeg-libjpeg") from None
    if mode == "PALETTE COLOR":
        values = pixels.apply_color_lut(values, data)
    elif mode.startswith("MONOCHROME"):
        values = pixels.apply_modality_lut(values, data)
    if values.shape[:2] != (data.Rows, data.Columns):
        raise Unusable(_SEVERAL)
    grey = (values[..., :3] @ _LUMA if values.ndim == 3 else values).astype(np.float32)
    return Decoded(-grey if mode == "MONOCHROME1" else grey, "DICOM", f"{mode} {data.BitsAllocated}", _patient(data))


def _patient(data: pydicom.Dataset) -> str | None:
    """Where an anonymiser gave everyone one placeholder, the study still tells which slices belong together."""
    identity = str(data.get("PatientID") or "").strip()
    if _NOBODY.fullmatch(identity):
        identity = str(data.get("StudyInstanceUID") or "")
    return hashlib.sha256(identity.encode()).hexdigest() if identity else None
