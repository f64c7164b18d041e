"""Labelled examples for the image check, made of whole upright chest radiographs.

Whatever is not a label is done to every class alike: blur, noise, tone, frames and markers. Else the blur of a
magnified part, say, would give it away, and a sharp hip radiograph would pass for a chest.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from monai_align.networks.film_check import FRONTAL, LATERAL, equalized, reoriented
from monai_align.training.image_check.drawing import Canvas, drawn_chests, limbs, scenes
from monai_align.training.image_check.sample import UNKNOWN, Radiographs

_LATERALS = 0.3  # their fraction of the examples, where the data has enough
_MOST_REPEATS = 4  # how much oftener than another image a lateral may be drawn for that


class Examples(NamedTuple):
    """Images (N, SIZE, SIZE), and for each the labels of a `Look`, which may be UNKNOWN."""

    images: Tensor
    other: Tensor
    lateral: Tensor
    turns: Tensor
    inverted: Tensor
    mirrored: Tensor


def _window(
    canvas: Canvas, images: Tensor, x: Tensor, y: Tensor, width: Tensor, height: Tensor, angle: Tensor
) -> Tensor:
    """A part of each image, in another physique, squeezed square. Beyond the edge is more of that edge, or one grey."""
    right, down = canvas.x * width, canvas.y * height
    columns = x + right * angle.cos() - down * angle.sin()
    rows = y + right * angle.sin() + down * angle.cos()
    grid = torch.stack(_physique(canvas, columns, rows), -1)
    image = F.grid_sample(images[:, None] / 255, grid, padding_mode="border", align_corners=False)[:, 0]
    beyond = grid.abs().amax(-1) > 1
    ground = torch.where(canvas.chance(0.7), 0, canvas.uniform(0, 1.5).clamp(max=1))
    return torch.where(beyond & canvas.chance(0.5), ground, image)


def _physique(canvas: Canvas, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Where to sample an erect adult's radiograph for it to have a child's proportions, or a bedside view's."""
    strength = canvas.chance(0.5) * canvas.uniform(0, 1.5).clamp(max=1)
    across, along = (1 - x.square()).clamp(min=0), (1 - y.square()).clamp(min=0)
    bell_shape = 1 - canvas.uniform(-0.08, 0.25) * y.clamp(-1, 1)
    wide_mediastinum = 1 - canvas.uniform(0, 0.45) * (-(x / 0.5).square()).exp()
    rotation = canvas.around(0.15) * across
    high_diaphragm = canvas.uniform(-0.05, 0.25) * along
    flat_ribs = canvas.uniform(-0.1, 0.2) * (0.6 - across)
    return x.lerp(x * bell_shape * wide_mediastinum + rotation, strength), y + strength * (high_diaphragm + flat_ribs)


def _opacified(canvas: Canvas, images: Tensor) -> Tensor:
    """Some with a lung filled in, which leaves one dark field as a lateral has; some with a thymus; some hazy."""
    x, y = canvas.sign() * canvas.uniform(0.35, 0.55), canvas.uniform(-0.2, 0.3)
    lung = canvas.ellipse(x, y, canvas.uniform(0.4, 0.55), canvas.uniform(0.6, 1), softness=0.4)
    x, y = canvas.around(0.15), canvas.uniform(-0.55, -0.2)
    thymus = canvas.ellipse(x, y, canvas.uniform(0.25, 0.5), canvas.uniform(0.3, 0.55), softness=0.35)
    patches = (canvas.uniform(0.2, 0.6) + 0.35 * canvas.noise(7)).clamp(0, 1)
    for probability, shape in ((0.12, lung), (0.15, thymus), (0.15, patches)):
        filled = canvas.chance(probability) * canvas.uniform(0.5, 0.95) * shape
        images = images + filled * (canvas.uniform(0.6, 0.85) - images).clamp(min=0)
    return images


def _wholes(canvas: Canvas, images: Tensor) -> Tensor:
    """Whole chests, from tightly collimated to as small in the field as a child's, and a little askew."""
    strength = canvas.uniform(0, 1.5).clamp(max=1)
    size = 1 + strength * torch.where(canvas.chance(0.3), canvas.uniform(0, 0.5), canvas.uniform(-0.17, 0.05))
    width, height = (size * (1 + strength * canvas.around(0.12)) for _ in range(2))
    x, y = (canvas.around(0.6 * (side - 1).abs() + 0.05 * strength) for side in (width, height))
    lungs_alone = canvas.chance(0.15)  # collimated at the apices and the diaphragm
    height = torch.where(lungs_alone, canvas.uniform(0.72, 0.85), height)
    y = torch.where(lungs_alone, canvas.uniform(0.6, 0.75) - height, y)
    angle = strength * canvas.around(torch.where(canvas.chance(0.2), 0.45, 0.15))
    return _opacified(canvas, _window(canvas, images, x, y, width, height, angle))


def _halves(canvas: Canvas, images: Tensor) -> Tensor:
    """The left, right, upper or lower half, or somewhat less."""
    upright = canvas.chance(0.35)  # these are the easier ones
    width = torch.where(upright, canvas.uniform(0.4, 0.58), canvas.uniform(0.7, 1))
    height = torch.where(upright, canvas.uniform(0.75, 1), canvas.uniform(0.3, 0.53))
    x = torch.where(upright, canvas.sign() * canvas.uniform(0.9, 1), canvas.around(1)) * (1 - width)
    y = torch.where(upright, canvas.around(1), canvas.sign() * canvas.uniform(0.9, 1)) * (1 - height)
    return _window(canvas, images, x, y, width, height, canvas.around(0.06))


def _parts(canvas: Canvas, images: Tensor) -> Tensor:
    """Shoulders, necks, spines and abdomens: the only real radiographs of other parts that the data has."""
    width, height = canvas.uniform(0.25, 0.55), canvas.uniform(0.25, 0.55)
    x, y = (canvas.around(1.5).clamp(-1, 1) * (1 - side) for side in (width, height))
    part = _window(canvas, images, x, y, width, height, canvas.around(math.pi) * canvas.chance(0.4))
    return torch.where(canvas.chance(0.25) & (canvas.x > 0), part.flip(2), part)


def _blurred(images: Tensor, reach: int) -> Tensor:
    """The mean over so many pixels to each side."""
    for dim, padding in ((1, (0, 0, reach, reach)), (2, (reach, reach, 0, 0))):
        padded = F.pad(images[:, None], padding, mode="replicate")[:, 0]
        shifted = (padded.narrow(dim, start, images.shape[dim]) for start in range(2 * reach + 1))
        images = sum(shifted, torch.zeros_like(images)) / (2 * reach + 1)
    return images


def _with_tubes(canvas: Canvas, images: Tensor) -> Tensor:
    """Some with the lines and leads of a bedside view."""
    bedside, bend = canvas.chance(0.25), 0.3 * canvas.noise(3)
    for _ in range(3):
        across, along = canvas.axes(canvas.around(0.7), canvas.around(0.7), canvas.around(math.pi))
        line = (1 - (across + bend).abs() / canvas.uniform(0.01, 0.03)).clamp(min=0) * (along > 0)
        images = images + bedside * canvas.uniform(0, 0.4) * line
    return images


def _as_from_any_equipment(canvas: Canvas, images: Tensor) -> Tensor:
    """Equalized, after random tubes, sharpness, shading, window, noise, frame and marker."""
    low, high = images.amin((1, 2), keepdim=True), images.amax((1, 2), keepdim=True)
    images = _with_tubes(canvas, (images - low) / (high - low).clamp(min=1e-6))
    images = images.lerp(_blurred(images, 1), canvas.chance(0.7) * canvas.uniform(-1.5, 1.5).clamp(max=1))
    images = images.lerp(_blurred(images, 3), canvas.chance(0.4) * canvas.uniform(-1, 0.5))
    images += canvas.chance(0.5) * canvas.uniform(0, 0.2) * canvas.noise(3)
    burnt = canvas.chance(0.2)
    images = images.clamp(torch.where(burnt, canvas.uniform(0, 0.25), -1), 1.5 - burnt * canvas.uniform(0.5, 0.75))
    images += canvas.chance(0.4) * canvas.uniform(0, 0.06) * canvas.noise()
    across, along = canvas.axes(canvas.around(0.08), canvas.around(0.08), canvas.around(0.1))
    frame = (across.abs() > canvas.uniform(0.8, 1.1)) | (along.abs() > canvas.uniform(0.8, 1.1))
    images = torch.where(frame & canvas.chance(0.15), canvas.uniform(-0.6, 1.6), images)
    across, along = canvas.x - canvas.around(0.9), canvas.y - canvas.around(0.9)
    marker = (across.abs() < canvas.uniform(0.02, 0.15)) & (along.abs() < canvas.uniform(0.02, 0.08))
    images = torch.where(marker & canvas.chance(0.5), canvas.uniform(-0.3, 1.6), images)
    return equalized((images + 0.5) / 2)


class ExampleMaker:
    """Makes batches without end, on the generator's device.

    Args:
        radiographs: whole chests, taken to be upright.
        generator: the only source of chance.
    """

    def __init__(self, radiographs: Radiographs, generator: torch.Generator) -> None:
        self.radiographs, self.generator = (
            Radiographs(*(tensor.to(generator.device) for tensor in radiographs)),
            generator,
        )
        lateral = radiographs.projections == LATERAL
        repeats = _LATERALS / (1 - _LATERALS) * (~lateral).sum() / lateral.sum().clamp(min=1)
        weights = torch.where(lateral, repeats.clamp(1, _MOST_REPEATS).round().long(), 1)
        self._pool = torch.repeat_interleave(weights).to(generator.device)

    def _draw(self, count: int) -> tuple[Canvas, Tensor, Tensor]:
        places = torch.randint(len(self._pool), (count,), generator=self.generator, device=self.generator.device)
        chosen = self._pool[places]
        return Canvas(count, self.generator), self.radiographs.images[chosen], self.radiographs.projections[chosen]

    def _others(self, count: int) -> Tensor:
        drawn = count // 8
        parts = count // 4
        images = [
            _halves(*self._draw(count - parts - 3 * drawn)[:2]),
            _parts(*self._draw(parts)[:2]),
            limbs(Canvas(drawn, self.generator)),
            scenes(Canvas(drawn, self.generator)),
            drawn_chests(Canvas(drawn, self.generator)),
        ]
        return torch.cat(images)

    def chests(self, count: int) -> Tensor:
        """Upright whole chests as training sees them, of which half are mirrored."""
        canvas, sources, _ = self._draw(count)
        images = _as_from_any_equipment(canvas, _wholes(canvas, sources))
        return torch.where(canvas.chance(0.5), images.flip(2), images)

    def batch(self, count: int) -> Examples:
        """Five in eight are whole chests. Half of all are mirrored, and two in five turned or inverted."""
        canvas, sources, projections = self._draw(count * 5 // 8)
        images = torch.cat([_wholes(canvas, sources), self._others(count - len(sources))])
        projections = F.pad(projections, (0, count - len(sources)), value=UNKNOWN)
        other = torch.arange(count, device=images.device) >= len(sources)
        canvas = Canvas(count, self.generator)
        images = _as_from_any_equipment(canvas, images)
        mirrored = canvas.chance(0.5)
        images = torch.where(mirrored, images.flip(2), images)
        poses = (canvas.chance(0.45) * canvas.uniform(0, 8)).long().flatten().clamp(max=7)
        turns, inverted = poses % 4, poses >= 4
        return Examples(
            images=reoriented(images, -90 * turns % 360, inverted),  # to undo the opposite turn is to make this one
            other=other.long(),
            lateral=projections,
            turns=torch.where(other, UNKNOWN, turns),
            inverted=torch.where(other, UNKNOWN, inverted.long()),
            mirrored=torch.where((projections == FRONTAL) & (poses == 0), mirrored.flatten().long(), UNKNOWN),
        )
