"""Reading a DICOM radiograph as a viewer would hang it."""

from __future__ import annotations

import numpy as np
import pydicom
from pydicom import pixels, uid

from monai_align.imaging.dicom_headers import Header, Origin
from monai_align.imaging.grey_scale import grey_values
from monai_align.imaging.limits import Radiograph, UnusableImageError, check_shape
from monai_align.imaging.native_decoders import decode_apart, keep_high_bits
from monai_align.imaging.orientation import Orientation
from monai_align.imaging.shutters import visible_pixels

_BY_PILLOW = (uid.JPEGBaseline8Bit, uid.JPEG2000, uid.JPEG2000Lossless)
_LENGTHWAYS = {"H", "F"}
RAW_IMAGE = "it is a raw FOR PROCESSING image, unlike the images that are read and trained on"


def _decoded(path: str, dataset: pydicom.Dataset) -> np.ndarray:
    syntax = dataset.file_meta.TransferSyntaxUID
    if not syntax.is_compressed or syntax == uid.RLELossless:
        return pixels.pixel_array(dataset, decoding_plugin="pydicom" if syntax.is_compressed else "")
    if syntax in _BY_PILLOW:
        return pixels.pixel_array(dataset, decoding_plugin="pillow")
    return decode_apart(path, syntax.name)


def _stored_values(path: str, dataset: pydicom.Dataset) -> np.ndarray:
    """The bits that end at HighBit (PS3.5 8.1.1), which old devices put above BitsStored - 1."""
    bits = dataset.BitsStored
    shift = keep_high_bits(dataset)
    cells = _decoded(path, dataset)
    if not shift:
        return cells
    # Some files only say so: their values fill the low bits, and leave the high ones empty.
    header_is_wrong = int(cells.max()) - int(cells.min()) < 2**bits and (cells % 2**shift).any()
    return cells if header_is_wrong else cells >> shift


def stated_orientation(dataset: pydicom.Dataset, warnings: list[str]) -> Orientation:
    """By PatientOrientation (PS3.3 C.7.6.1.1.1), so that rows run to the patient's left or back, and columns down."""
    stated = dataset.get("PatientOrientation") or []
    directions = [direction.strip().upper()[:1] for direction in stated]
    if not any(directions) or directions == ["L", "P"]:  # what converters write when they know none
        return Orientation()
    frontal = str(dataset.get("ViewPosition")).strip().upper() in ("PA", "AP")
    sideways = {"L", "R"} if frontal else {"L", "R", "A", "P"}
    if len(directions) != 2 or not (sideways & set(directions) and _LENGTHWAYS & set(directions)):
        warnings.append("its PatientOrientation doesn't fit a chest radiograph of its view; it was read as stored")
        return Orientation()
    transposed = directions[0] in _LENGTHWAYS
    across, down = reversed(directions) if transposed else directions
    if transposed or down == "H" or across == "R":  # a lateral radiograph may face either way
        warnings.append("it was turned or mirrored to the standard view, as its PatientOrientation asks")
    return Orientation(transposed, upside_down=down == "H", mirrored=across in ("R", "A"))


def _header_warnings(header: Header) -> list[str]:
    found = []
    if header.other_body_part:
        found.append("its header names a body part other than the chest")
    if header.origin == Origin.FOR_PROCESSING:
        found.append(RAW_IMAGE)
    if header.origin == Origin.TISSUE_IMAGE:
        found.append("its header says that it is a soft-tissue, bone or enhanced image, and not the standard one")
    if header.is_document:
        found.append("its header says that it is a scanned document or a drawing")
    return found


def read_dicom(path: str) -> Radiograph:
    """The one frame of a CR, DX or secondary capture file."""
    dataset = pydicom.dcmread(path, defer_size="64 KB", force=True)
    header = Header.of(dataset)
    if header.has_image and (cause := header.wrong_modality()):
        raise UnusableImageError(cause)
    if "PixelData" not in dataset:
        kind = "or is truncated" if header.has_image else "it is a report or another object"
        raise UnusableImageError(f"is a DICOM file with no pixel data ({kind})")
    check_shape([int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns])
    if "TransferSyntaxUID" not in dataset.file_meta:  # a bare data set, as old scanners write it
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    stored, warnings = _stored_values(path, dataset), _header_warnings(header)
    if stored.shape[:2] != (dataset.Rows, dataset.Columns):
        raise UnusableImageError("holds pixel data that doesn't match its header")
    visible = visible_pixels(stored, dataset, warnings)
    if not visible.any():
        raise UnusableImageError("is blank")
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = pixels.apply_color_lut(stored, dataset)
    if stored.ndim == 3:
        grey = stored[..., :3].mean(-1, dtype=np.float32) * visible
    else:
        grey = grey_values(stored, visible, dataset, warnings)
    orientation = stated_orientation(dataset, warnings)
    return Radiograph(orientation.upright(grey), tuple(warnings), orientation)
