"""Every way of storing one picture gives that picture, and every bad file gives its reason."""

import io
import struct
import zlib

import numpy as np
import pydicom
import pytest
from PIL import Image

from foretell.scans import decoding, framing, synthetic
from foretell.scans.decoding import Unusable, decode

PICTURE = synthetic.slice_of(np.random.default_rng(0), tumour=True)[:, 10:180]
WIDE = PICTURE.astype(np.uint16) * 16
COLOUR = np.dstack([PICTURE] * 3)


def saved(image, kind, **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, kind, **options)
    return file.getvalue()


def dicom(values, photometric="MONOCHROME2", compress=None, **elements):
    data, file = synthetic.dicom(values, photometric), io.BytesIO()
    for name, value in elements.items():
        setattr(data, name, value)
    if compress:
        data.compress(compress)
    data.save_as(file, enforce_file_format=True)
    return file.getvalue()


def bare_dicom():
    data, file = synthetic.dicom(WIDE), io.BytesIO()
    del data.file_meta
    data.save_as(file, implicit_vr=True, little_endian=True)
    return file.getvalue()


def encapsulated(syntax, frame):
    data, file = synthetic.dicom(PICTURE), io.BytesIO()
    data.PixelData, data.file_meta.TransferSyntaxUID = pydicom.encaps.encapsulate([frame]), syntax
    data.save_as(file, enforce_file_format=True)
    return file.getvalue()


def orientation(value):
    exif = Image.Exif()
    exif[0x0112] = value
    return exif


def reversed_palette():
    image = Image.fromarray(255 - PICTURE)
    image.putpalette([255 - index for index in range(256) for _ in range(3)])
    return image


def dicom_palette():
    table = (np.arange(256)[::-1] * 257).astype("<u2").tobytes()
    elements = {}
    for colour in ("Red", "Green", "Blue"):
        elements[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        elements[f"{colour}PaletteColorLookupTableData"] = table
    return dicom(255 - PICTURE, "PALETTE COLOR", **elements)


def png_header(width, height):
    """It claims a size, and holds no pixels: the size must be refused before any decoding."""
    whole, header = saved(PICTURE, "PNG"), b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]


AIR = PICTURE < 8
GOOD = {
    "jpeg": lambda: saved(PICTURE, "JPEG", quality=95),
    "cmyk jpeg": lambda: saved(Image.fromarray(COLOUR).convert("CMYK"), "JPEG", quality=95),
    "turned jpeg": lambda: saved(np.rot90(PICTURE), "JPEG", quality=95, exif=orientation(6)),
    "mirrored png": lambda: saved(PICTURE[:, ::-1], "PNG", exif=orientation(2)),
    "turned tiff": lambda: saved(np.rot90(WIDE, -1), "TIFF", exif=orientation(8)),
    "turned compressed tiff": lambda: saved(np.rot90(PICTURE), "TIFF", exif=orientation(6), compression="tiff_lzw"),
    "colour png": lambda: saved(COLOUR, "PNG"),
    "palette png": lambda: saved(reversed_palette(), "PNG"),
    "white under alpha": lambda: saved(np.uint8(np.dstack([*[np.where(AIR, 255, PICTURE)] * 3, 255 * ~AIR])), "PNG"),
    "grey with alpha": lambda: saved(Image.fromarray(PICTURE).convert("LA"), "PNG"),
    "16-bit png": lambda: saved(WIDE, "PNG"),
    "big-endian tiff": lambda: saved(WIDE.astype(">u2"), "TIFF"),
    "float tiff": lambda: saved(PICTURE / np.float32(1000), "TIFF"),
    "white-is-zero 16-bit tiff": lambda: saved(65535 - WIDE, "TIFF", tiffinfo={262: 0}),
    "dicom": lambda: dicom(WIDE),
    "signed dicom": lambda: dicom(WIDE.astype(np.int16) - 2000),
    "monochrome1": lambda: dicom(4095 - WIDE, "MONOCHROME1"),
    "rescaled dicom": lambda: dicom(4095 - WIDE, RescaleSlope=-2, RescaleIntercept=100),
    "colour dicom": lambda: dicom(COLOUR, "RGB"),
    "ybr dicom": lambda: dicom(np.dstack([PICTURE, *[np.full_like(PICTURE, 128)] * 2]), "YBR_FULL"),
    "palette dicom": dicom_palette,
    "run-length dicom": lambda: dicom(WIDE, compress=pydicom.uid.RLELossless),
    "jpeg dicom": lambda: encapsulated(pydicom.uid.JPEGBaseline8Bit, saved(PICTURE, "JPEG", quality=95)),
    "dicom with no preamble": bare_dicom,
}
BAD = {
    "empty": (lambda: b"", "empty"),
    "text": (lambda: b"<html>404</html>", "not a JPEG"),
    "gif": (lambda: saved(PICTURE, "GIF"), "not a JPEG"),
    "cut jpeg": (lambda: saved(PICTURE, "JPEG")[:2000], "cut short"),
    "cut png": (lambda: saved(PICTURE, "PNG")[:2000], "cut short"),
    "cut tiff": (lambda: saved(PICTURE, "TIFF")[:2000], "cut short"),
    "cut dicom": (lambda: dicom(WIDE)[:2000], "cut short"),
    "dicom header": (lambda: dicom(WIDE)[:400], "no image"),
    "large": (lambda: png_header(8000, 8000), "million pixels"),
    "bomb": (lambda: png_header(60_000, 60_000), "million pixels"),
    "large dicom": (lambda: dicom(WIDE, Rows=60_000, Columns=60_000), "million pixels"),
    "tiny": (lambda: saved(PICTURE[90:95], "PNG"), "under 16"),
    "blank": (lambda: saved(0 * PICTURE, "PNG"), "blank"),
    "nan": (lambda: saved(np.float32(np.where(AIR, np.nan, PICTURE)), "TIFF"), "not numbers"),
    "pages": (lambda: saved(PICTURE, "TIFF", save_all=True, append_images=[Image.fromarray(PICTURE)]), "frames"),
    "frames": (lambda: dicom(np.stack([WIDE, WIDE])), "frames"),
    "burned in": (lambda: dicom(WIDE, BurnedInAnnotation="YES"), "details"),
    "no decoder": (lambda: encapsulated(pydicom.uid.JPEGLosslessSV1, b"\xff\xd8"), "needs a decoder"),
}


@pytest.mark.parametrize("name", GOOD)
def test_each_form_gives_the_same_frame_whatever_its_extension(tmp_path, name):
    (file := tmp_path / "scan.JPG").write_bytes(GOOD[name]())
    grey = decode(file).grey
    assert grey.shape == PICTURE.shape
    assert np.abs(framing.frame(grey) - framing.frame(np.float32(PICTURE)).astype(int)).mean() < 3


@pytest.mark.parametrize("name", BAD)
def test_each_bad_file_gives_its_reason(tmp_path, name):
    content, reason = BAD[name]
    (file := tmp_path / "scan.png").write_bytes(content())
    with pytest.raises(Unusable, match=reason):
        decode(file)


def test_missing_and_huge_files_are_not_read(tmp_path):
    with pytest.raises(Unusable, match="no such file"):
        decode(tmp_path / "scan.png")
    with (tmp_path / "scan.png").open("wb") as file:
        file.truncate(decoding.MOST_BYTES + 1)
    with pytest.raises(Unusable, match="256 MB"):
        decode(tmp_path / "scan.png")


def test_patients_are_told_apart_by_id_and_failing_that_by_study(tmp_path):
    def patient(identity, study):
        (tmp_path / "scan").write_bytes(dicom(WIDE, PatientID=identity, StudyInstanceUID=study))
        return decode(tmp_path / "scan").patient

    assert patient("A17", "1.1") == patient("A17", "1.2") != patient("A18", "1.1")
    assert patient("Anonymous", "1.1") == patient("", "1.1") != patient("Anonymous", "1.2")
    assert patient("", "") is None


def test_a_frame_forgets_margins_size_exposure_and_lettering():
    other = np.pad(framing.resized(PICTURE, 340, 384), ((150, 20), (10, 200))) * 3 + 40
    other[20:23, 300:500] = 800
    assert np.abs(framing.frame(other) - framing.frame(np.float32(PICTURE)).astype(int)).mean() < 8


@pytest.mark.parametrize("shape", [(16, 16), (16, 40_000), (500, 500)])
def test_an_image_with_no_head_still_gets_a_frame(shape):
    grey = np.zeros(shape, np.float32)
    grey[5:8, 5:8] = 1
    assert framing.frame(grey).shape == (framing.SIDE, framing.SIDE)
