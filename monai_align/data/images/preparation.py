"""From an image's grey values to the square image that the network takes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from monai_align.errors import InputError
from monai_align.files import PathLike
from monai_align.imaging.borders import Box, content_box
from monai_align.imaging.limits import MIN_SIDE, Radiograph
from monai_align.imaging.orientation import Corners
from monai_align.imaging.reading import read_radiograph

_BLANK_SHARE = 0.98  # of pixels with one value; a burnt-in label doesn't make a blank a radiograph


class PreparedFilm(NamedTuple):
    """One file as the network takes it."""

    image: np.ndarray  # (size, size), float32 from 0 to 1
    crop: Corners  # the part of the image that it shows
    warnings: tuple[str, ...]  # what was odd about the file


def read_for_size(path: PathLike, size: int) -> Radiograph:
    """The file's pixels with the detail that an image of this size needs, which for a large JPEG is not all."""
    return read_radiograph(os.fspath(path), enough=2 * size)


def box_corners(box: Box, shape: Sequence[int]) -> Corners:
    """Rows and columns of an image with this shape, as fractions of it."""
    (rows, columns), (height, width) = box, shape
    return columns.start / width, rows.start / height, columns.stop / width, rows.stop / height


def box_slices(corners: Corners, shape: Sequence[int]) -> Box:
    """The reverse of `box_corners`."""
    (x0, y0, x1, y1), (height, width) = corners, shape
    return slice(round(y0 * height), round(y1 * height)), slice(round(x0 * width), round(x1 * width))


def _histogram(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's bin, and each bin's count. A bin holds one value, and bins rise with it."""
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2:
        return pixels, np.bincount(pixels.ravel())
    _, bins, counts = np.unique(pixels, return_inverse=True, return_counts=True)
    return bins.reshape(pixels.shape), counts


def square_image(path: PathLike, pixels: np.ndarray, size: int, equalize: bool) -> tuple[np.ndarray, Box]:
    """The network's image, and the part of the file's pixels that it shows."""
    box = content_box(pixels)
    area, pixels = pixels.size, pixels[box]
    if min(pixels.shape) < MIN_SIDE // 2 or pixels.size < area * (1 - _BLANK_SHARE):
        raise InputError(f"{path}: is blank")
    bins, counts = _histogram(pixels)
    if counts.max() > _BLANK_SHARE * pixels.size:
        raise InputError(f"{path}: is blank")
    if equalize:
        scaled = ((counts.cumsum() - counts / 2) / pixels.size).astype(np.float32)[bins]
    else:
        low, high = float(pixels.min()), float(pixels.max())
        scaled = (pixels.astype(np.float32) - low) / np.float32(high - low)
    return np.array(Image.fromarray(scaled).resize((size, size), Image.Resampling.BILINEAR)), box


def prepare_film(path: PathLike, size: int = 224, equalize: bool = True) -> PreparedFilm:
    """Read a file exactly as `LoadRadiograph` does, whose arguments these are, but without torch."""
    pixels, warnings, _ = read_for_size(path, size)
    image, box = square_image(path, pixels, size, equalize)
    return PreparedFilm(image, box_corners(box, pixels.shape), warnings)
