"""Random numbers and shapes on a device, and drawn images that are no chest radiograph."""

from __future__ import annotations

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from monai_align.networks.film_check import SIZE


class Canvas:
    """Draws on a batch of `count` images at once. Coordinates run from -1 to 1, and a number is (count, 1, 1)."""

    def __init__(self, count: int, generator: torch.Generator) -> None:
        self.count, self.generator, self.device = count, generator, generator.device
        steps = (torch.arange(SIZE, device=self.device) + 0.5) * 2 / SIZE - 1
        self.x, self.y = steps.view(1, 1, SIZE), steps.view(1, SIZE, 1)

    def uniform(self, low: float | Tensor, high: float | Tensor) -> Tensor:
        return low + (high - low) * torch.rand(self.count, 1, 1, generator=self.generator, device=self.device)

    def around(self, reach: float | Tensor) -> Tensor:
        return self.uniform(-reach, reach)

    def chance(self, probability: float) -> Tensor:
        return self.uniform(0, 1) < probability

    def sign(self) -> Tensor:
        return self.around(1).sign()

    def noise(self, cells: int = SIZE) -> Tensor:
        """From -1 to 1, and smooth over each of so many cells a side."""
        coarse = 2 * torch.rand(self.count, 1, cells, cells, generator=self.generator, device=self.device) - 1
        return F.interpolate(coarse, SIZE, mode="bilinear")[:, 0]

    def axes(self, x: float | Tensor, y: float | Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
        """Each pixel's coordinates from the point (x, y), on axes that are turned by an angle."""
        right, down = self.x - x, self.y - y
        return right * angle.cos() + down * angle.sin(), down * angle.cos() - right * angle.sin()

    def ellipse(self, x: Tensor, y: Tensor, width: Tensor, height: Tensor, softness: float | Tensor) -> Tensor:
        """1 inside, falling to 0 over this fraction of its radius."""
        radius = torch.hypot((self.x - x) / width, (self.y - y) / height)
        return ((1 - radius) / softness).clamp(0, 1)


def _clouds(canvas: Canvas) -> Tensor:
    """Noise at every scale, from billows to gravel."""
    roughness = canvas.uniform(0.3, 1.3)
    layers = [canvas.noise(cells) * roughness**octave for octave, cells in enumerate((3, 6, 12, 24, 48))]
    return torch.stack(layers).sum(0)


def _rod(across: Tensor, radius: Tensor) -> Tensor:
    """The thickness of a round rod that a ray passes through."""
    return (radius.square() - across.square()).clamp(min=0).sqrt()


def limbs(canvas: Canvas) -> Tensor:
    """Flesh around hollow bones that widen towards a joint, against air and perhaps within a collimator's shadow."""
    angle = torch.where(canvas.chance(0.7), canvas.around(0.3), canvas.around(math.pi))
    across, along = canvas.axes(canvas.around(0.3), canvas.around(0.8), angle)
    across = across + canvas.around(0.5) * along.abs() * canvas.chance(0.4) + 0.04 * canvas.noise(5)
    girth = canvas.uniform(0.3, 1.2)
    image = _rod(across, girth * (1 + canvas.around(0.3) * along)) / girth
    gap = ((along + 0.05 * canvas.noise(6)).abs() / canvas.uniform(0.01, 0.06)).clamp(max=1).square()
    for offset in (canvas.around(0.2), canvas.around(0.6), canvas.around(0.8)):
        radius = canvas.uniform(0.08, 0.3) * girth
        flare = 1 + canvas.uniform(0, 1.5) * (-(along / canvas.uniform(0.15, 0.5)).square()).exp()
        beside = across - offset * girth - canvas.around(0.15) * along
        bone = _rod(beside, radius * flare) - canvas.uniform(0.3, 0.9) * _rod(beside, 0.7 * radius * flare)
        image += canvas.chance(0.7) * canvas.uniform(0.3, 1) * bone / radius * gap * (1 + 0.2 * canvas.noise(32))
    shadow = canvas.chance(0.4) & (across.abs() > girth * canvas.uniform(0.9, 1.6))
    return torch.where(shadow, canvas.uniform(0, 3), image) + canvas.uniform(0, 0.03) * _clouds(canvas)


def scenes(canvas: Canvas) -> Tensor:
    """Shapes of all sizes that hide one another as in a photograph, or shine through as in a radiograph."""
    clouds = _clouds(canvas)
    image, texture = canvas.uniform(0, 0.5) * clouds, canvas.uniform(0, 0.2) * clouds.flip(1)
    opaque, crowding = canvas.chance(0.6), canvas.uniform(0, 1.5)
    bend = canvas.uniform(0, 0.25) * canvas.noise(6)
    for largest in (1.2, 1, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.3, 0.2):
        across, along = canvas.axes(canvas.around(0.8), canvas.around(0.8), canvas.around(math.pi))
        across = (across + bend).abs() / canvas.uniform(0.03, largest)
        along = along.abs() / canvas.uniform(0.1, 1.5 * largest)
        radius = torch.where(canvas.chance(0.3), torch.maximum(across, along), torch.hypot(across, along))
        shape = ((1 - radius) / canvas.uniform(0.02, 0.3)).clamp(0, 1) * (canvas.uniform(0, 1) < crowding)
        image += shape * (canvas.around(1) + texture * canvas.around(2) - opaque * image)
    x, y, width, height = canvas.around(0.1), canvas.around(0.1), canvas.uniform(0.7, 1.1), canvas.uniform(0.7, 1.1)
    outside = canvas.chance(0.25) * (1 - canvas.ellipse(x, y, width, height, softness=0.05))  # a slice, or a head
    image = image.lerp(image.amin((1, 2), keepdim=True), outside)
    symmetric = canvas.chance(0.3)  # as a pelvis, a skull and a face are
    return torch.where(symmetric & (canvas.x > 0), image.flip(2), image)


def drawn_chests(canvas: Canvas) -> Tensor:
    """Diagrams and phantoms: a trunk with lungs, a spine and a heart, each of one grey."""
    lateral, softness = canvas.chance(0.3), canvas.uniform(0.02, 0.15)
    middle, level = canvas.around(0.08), canvas.around(0.12)
    apart = ~lateral * canvas.uniform(0.33, 0.48)
    width, height = canvas.uniform(0.24, 0.36) * (1 + 0.6 * lateral), canvas.uniform(0.5, 0.75)
    trunk = canvas.ellipse(middle, level + 0.2, apart + 1.5 * width, canvas.uniform(1, 1.5), softness)
    image = canvas.uniform(0.4, 0.7) * trunk
    arcs = canvas.y - canvas.around(0.6) * (canvas.x - middle).square()
    ribs = canvas.uniform(0.05, 0.3) + canvas.uniform(-0.03, 0.08).clamp(min=0) * (canvas.uniform(15, 35) * arcs).sin()
    for side in (-1, 1):
        image = image.lerp(ribs, canvas.ellipse(middle + side * apart, level, width, height, softness))
    spine = canvas.ellipse(middle + 0.5 * lateral, level, canvas.uniform(0.04, 0.14), 2 * height, softness)
    size = canvas.uniform(0.18, 0.5)
    heart = canvas.ellipse(middle + canvas.around(0.25), level + 0.3, size, size * canvas.uniform(0.6, 1), softness)
    x, y, size = canvas.around(0.6), canvas.around(0.6), canvas.uniform(0.04, 0.25)
    lesion = canvas.chance(0.6) * canvas.ellipse(x, y, size, size, softness)
    for organ in (spine, heart, lesion):
        image = image.lerp(canvas.uniform(0.6, 0.9), organ)
    return image
