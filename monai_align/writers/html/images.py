"""Images as the pages' viewer takes them: upright, at their own resolution, and with a window to start from."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict

import numpy as np
from PIL import Image

from monai_align.imaging.borders import content_box
from monai_align.imaging.orientation import Orientation
from monai_align.imaging.reading import read_upright
from monai_align.records import View

PICTURE_BYTES = 400_000  # of one image in a page
_QUALITIES = (85, 60)
_SAMPLE_SIDE = 256
_PICTURE_MARGIN = 0.15  # of the window, kept on each side of it where 8 bits can't hold an image's whole range


class Film(NamedTuple):
    """Unsigned grey values (H, W), and those that are shown as black and as white at first."""

    values: np.ndarray
    window: list[float]


class Picture(TypedDict):
    """An image that a page holds."""

    url: str
    window: list[float]
    name: str


def views_of(prediction: Mapping[str, Any]) -> list[View | None]:
    """What each of a prediction's images was taken to be, or None where it doesn't say."""
    views = prediction.get("views") or ()
    return list(views) if len(views) == len(prediction["image"]) else [None] * len(prediction["image"])


def film_name(number: int, view: View | None) -> str:
    """Such as "Frontal, turned upright", for the view with this index."""
    if view is None:
        return f"View {number + 1}"
    remarks = {"turned": "turned upright", "inverted": "stored as a negative", "mirrored": "may be mirrored"}
    name = {"frontal": "Frontal", "lateral": "Lateral"}.get(view["projection"], "No chest radiograph")
    return ", ".join([name, *(text for key, text in remarks.items() if view.get(key))])


def prior_name(number: int) -> str:
    return f"Prior study, view {number + 1}"


def _window(pixels: np.ndarray) -> tuple[float, float]:
    """All but the extremes of what lies inside the image's borders."""
    step = max(1, min(pixels.shape) // _SAMPLE_SIDE)
    sample = pixels[::step, ::step]
    inside = sample[content_box(sample)]
    low, high = np.percentile(inside if inside.size else sample, [0.5, 99.5])
    return float(low), float(high)


def _scaled(pixels: np.ndarray, kind: type[np.unsignedinteger], margin: float) -> Film:
    """The window and up to `margin` windows on each side of it, spread over all the values of `kind`."""
    low, high = _window(pixels)
    darkest = max(float(pixels.min()), low - margin * (high - low))
    brightest = min(float(pixels.max()), high + margin * (high - low))
    top = np.iinfo(kind).max
    scale = top / ((brightest - darkest) or 1)
    values = np.rint(((pixels - darkest) * scale).clip(0, top)).astype(kind, order="C")
    return Film(values, [round((level - darkest) * scale, 1) for level in (low, high)])


def read_film(path: str, turned: int = 0, inverted: bool = False) -> Film:
    """The image in 16 bits, with the turn and inversion in which it was found undone."""
    return _scaled(read_upright(path, Orientation.undoing(turned, inverted)), np.uint16, margin=4)


def _jpeg(image: Image.Image, quality: int) -> bytes:
    content = io.BytesIO()
    image.save(content, "jpeg", quality=quality, optimize=True)
    return content.getvalue()


def _jpeg_within(image: Image.Image, most_bytes: int) -> tuple[bytes, float]:
    """The picture, and the fraction of the resolution that it keeps. Quality gives way before resolution does."""
    for quality in _QUALITIES:
        if len(content := _jpeg(image, quality)) <= most_bytes:
            return content, 1.0
    share = 1.0
    while len(content) > most_bytes:
        share *= 0.97 * (most_bytes / len(content)) ** 0.5
        size = max(1, round(share * image.width)), max(1, round(share * image.height))
        content = _jpeg(image.resize(size, Image.Resampling.BILINEAR), _QUALITIES[-1])
    return content, share


def film_picture(path: str, number: int, view: View | None, most_bytes: int = PICTURE_BYTES) -> Picture:
    """The upright image as a JPEG. Its name says so if it had to be made smaller."""
    pixels = read_upright(path, Orientation.of_view(view))
    film = _scaled(pixels, np.uint8, _PICTURE_MARGIN)
    content, share = _jpeg_within(Image.fromarray(film.values), most_bytes)
    name = film_name(number, view) + ("" if share == 1 else f", at {share:.0%} of its size")
    return {"url": f"data:image/jpeg;base64,{base64.b64encode(content).decode()}", "window": film.window, "name": name}
