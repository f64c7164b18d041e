"""Reading a DICOM radiograph: modality LUT, then VOI LUT or window, then one inversion if it is due."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
import pydicom
from pydicom import pixels, uid

from monai_align.data import dicom_headers as headers
from monai_align.data.images.limits import Radiograph, UnusableImageError, check_shape
from monai_align.data.images.native_decoders import decode_apart

_BY_PILLOW = (uid.JPEGBaseline8Bit, uid.JPEG2000, uid.JPEG2000Lossless)


def _stored_values(path: str, dataset: pydicom.Dataset) -> np.ndarray:
    syntax = dataset.file_meta.TransferSyntaxUID
    if not syntax.is_compressed or syntax == uid.RLELossless:
        return pixels.pixel_array(dataset, decoding_plugin="pydicom" if syntax.is_compressed else "")
    if syntax in _BY_PILLOW:
        return pixels.pixel_array(dataset, decoding_plugin="pillow")
    return decode_apart(path, syntax.name)


def _windowed(values: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    if dataset.get("VOILUTSequence"):
        return pixels.apply_voi(np.rint(values).astype(np.int64), dataset)
    return pixels.apply_windowing(values, dataset)


def _display_values(
    stored: np.ndarray, sample: np.ndarray, dataset: pydicom.Dataset, warnings: list[str]
) -> np.ndarray:
    """`sample` is some of the image's own pixels, on which the window is tried first."""
    values, sample = (pixels.apply_modality_lut(array, dataset) for array in (stored, sample))
    with suppress(AttributeError, IndexError, TypeError, ValueError):
        shown = _windowed(sample, dataset)
        if np.ptp(np.percentile(shown, [10, 90])) or not np.ptp(np.percentile(sample, [10, 90])):
            return _windowed(values, dataset)
    warnings.append("its window is not valid, or hides the image, and was left out")
    return values


def _header_warnings(dataset: pydicom.Dataset) -> list[str]:
    found = []
    if headers.other_body_part(dataset):
        found.append("its header names a body part other than the chest")
    if headers.for_processing(dataset):
        found.append("it is a raw FOR PROCESSING image, unlike the films that are read and trained on")
    orientation = list(dataset.get("PatientOrientation") or ())
    if len(orientation) == 2 and str(orientation[1])[:1] in ("H", "L", "R", "A"):
        found.append("its header says that it is not stored upright; it was read as stored")
    return found


def read_dicom(path: str) -> Radiograph:
    """The one frame of a CR, DX or secondary capture file."""
    dataset = pydicom.dcmread(path, defer_size="64 KB", force=True)
    if not headers.holds_no_image(dataset) and not headers.is_radiograph(dataset):
        raise UnusableImageError(headers.not_a_radiograph(dataset))
    if "PixelData" not in dataset:
        kind = f"it is a {headers.modality(dataset)} object" if headers.holds_no_image(dataset) else "or is truncated"
        raise UnusableImageError(f"is a DICOM file with no pixel data ({kind})")
    check_shape([int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns])
    if "TransferSyntaxUID" not in dataset.file_meta:  # a bare data set, as old scanners write it
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    stored, warnings = _stored_values(path, dataset), _header_warnings(dataset)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = pixels.apply_color_lut(stored, dataset)
    if stored.shape[:2] != (dataset.Rows, dataset.Columns):
        raise UnusableImageError("holds pixel data that doesn't match its header")
    if stored.ndim == 3:
        return Radiograph(stored[..., :3].mean(-1, dtype=np.float32), tuple(warnings))

    # The curves are applied to the range of stored values, not to millions of pixels.
    low, high = int(stored.min()), int(stored.max())
    as_table = high - low < 2**16
    levels = np.arange(low, high + 1) if as_table else stored
    values = _display_values(levels, stored[::8, ::8], dataset, warnings).astype(np.float64)
    # A MONOCHROME1 DX file also says INVERSE, and both describe the same one inversion.
    if dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE":
        values = -values
    if as_table:
        table = np.rint((values - values.min()) * 65535 / (np.ptp(values) or 1)).astype(np.uint16)
        values = table[stored.astype(np.int32) - low]
    return Radiograph(values, tuple(warnings))
