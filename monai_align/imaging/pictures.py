"""Images and heat maps as small pictures that a page can hold."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from PIL import Image

from monai_align.errors import InputError
from monai_align.imaging.orientation import Orientation
from monai_align.imaging.reading import read_radiograph

PICTURE_SIDE = 768
_GLOW_SIDE = 128


def display_film(pixels: np.ndarray, box: tuple[slice, slice] = (slice(None), slice(None))) -> np.ndarray:
    """Grey values from 0 to 255, stretched over all but the extremes of those within `box`."""
    step = max(1, min(pixels.shape) // 256)
    low, high = np.percentile(pixels[box][::step, ::step] if pixels[box].size else pixels, [0.5, 99.5])
    return np.rint(255 * np.clip((pixels.astype(np.float32) - low) / ((high - low) or 1), 0, 1)).astype(np.uint8)


def fitted(image: Image.Image, side: int) -> Image.Image:
    """The image, made no larger than `side`."""
    image.thumbnail((side, side))
    return image


def glow(heat: np.ndarray) -> Image.Image:
    """A heat map from 0 to 1 as an overlay, from clear through red to yellow."""
    level = np.asarray(fitted(Image.fromarray(heat), _GLOW_SIDE)).clip(0, 1)
    channels = [np.ones_like(level), (2 * level - 1).clip(0, 1), np.zeros_like(level), 0.6 * level**1.5]
    return Image.fromarray((255 * np.stack(channels, axis=-1)).astype(np.uint8))


def data_url(image: Image.Image) -> str:
    """PNG for an overlay, JPEG for an image."""
    kind, content = "png" if image.mode == "RGBA" else "jpeg", io.BytesIO()
    image.save(content, kind, quality=80)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def thumbnails(images: Iterable[tuple[str, Orientation]], side: int) -> list[str]:
    """Data URLs of those files that can be read, each made upright."""
    urls = []
    for file, orientation in images:
        with suppress(InputError):
            pixels = orientation.upright(display_film(read_radiograph(file, side).pixels))
            urls.append(data_url(fitted(Image.fromarray(pixels), side)))
    return urls
