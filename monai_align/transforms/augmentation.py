"""Random changes to an image that change none of its findings."""

from __future__ import annotations

import io
import math

import numpy as np
import torch
from monai.transforms import Randomizable, Transform
from PIL import Image

_COARSEST = 96  # pixels a side
_QUALITIES = (50, 96)  # of JPEG


class RandFilm(Randomizable, Transform):
    """Gives each view of an image (views, S, S) another resolution, compression, place and tone.

    Resolution and compression tell hospitals and scanners apart, and so predict labels that they have nothing to do
    with. It works in Pillow, as MONAI's transforms have no JPEG and can't feed a GPU at their speed.

    Args:
        strength: a factor on the ranges: turns of 9 degrees, zooms of 15%, shifts of 6% and gamma from 0.74 to 1.35.
        mirror: also mirror half of the views. Only for tags that name no side, and never for reports.

    Example:
        >>> RandFilm(strength=1.5)(torch.rand(2, 224, 224)).shape
        torch.Size([2, 224, 224])
    """

    def __init__(self, strength: float = 1.0, mirror: bool = False) -> None:
        self.strength, self.mirror = strength, mirror

    def _within(self, limit: float) -> float:
        return self.strength * self.R.uniform(-limit, limit)

    def _degraded(self, film: Image.Image) -> Image.Image:
        if self.R.rand() < 0.4:
            side = self.R.randint(min(_COARSEST, film.width), film.width + 1)
            film = film.resize((side, side), Image.Resampling.BILINEAR)
        if self.R.rand() < 0.4:
            film.save(file := io.BytesIO(), "JPEG", quality=self.R.randint(*_QUALITIES))
            film = Image.open(file)
        return film

    def _moved(self, film: Image.Image, side: int) -> Image.Image:
        angle = self._within(0.15)
        zoom = math.exp(self._within(0.15) - 0.05 * self.strength)  # mostly inwards, so that little is left blank
        stretch = math.exp(self._within(0.08))
        facing = -1 if self.mirror and self.R.rand() < 0.5 else 1
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        matrix = turn @ np.diag([facing * stretch, 1 / stretch]) * zoom * film.width / side
        centre = film.width * np.array([0.5 + self._within(0.06), 0.5 + self._within(0.06)])
        offset = centre - matrix @ np.array([side / 2, side / 2])
        coefficients = np.column_stack([matrix, offset]).ravel().tolist()
        return film.transform((side, side), Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR)

    def _view(self, view: np.ndarray) -> np.ndarray:
        film = Image.fromarray((255 * view).round().astype(np.uint8))
        film = self._moved(self._degraded(film), side=len(view))
        levels = (np.arange(256, dtype=np.float32) + 0.5) / 256  # none is 0, which would mean padding
        tones = levels ** math.exp(self._within(0.3)) * math.exp(self._within(0.15))
        return tones[np.asarray(film)]

    def __call__(self, data: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(np.stack([self._view(view) for view in data.numpy()]))
