"""What every image reader checks before it decodes, and what it returns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

MAX_PIXELS = 64_000_000  # the largest detectors give about 20 million
MIN_SIDE = 32


class Radiograph(NamedTuple):
    """Grey values (H, W) as a viewer shows them, bone white, and what was odd about the file."""

    pixels: np.ndarray
    warnings: tuple[str, ...] = ()


class UnusableImageError(Exception):
    """The cause alone. `read_radiograph` adds the file's name."""


def check_shape(shape: Sequence[int]) -> None:
    """Refuse a volume, and an image too large to decode or too small to read."""
    sides, described = [side for side in shape if side != 1], " x ".join(map(str, shape))
    if len(sides) > 2:
        raise UnusableImageError(f"is a volume or a series of frames ({described}), not one radiograph")
    if math.prod(sides) > MAX_PIXELS:
        raise UnusableImageError(f"is too large ({described}); the limit is {MAX_PIXELS // 10**6} million pixels")
    if len(sides) < 2 or min(sides) < MIN_SIDE:
        raise UnusableImageError(f"is too small ({described}); each side needs {MIN_SIDE} pixels")
