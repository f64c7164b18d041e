"""Telling what an image shows and which way up it is, before anything is read from it."""

from __future__ import annotations

from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from monai_align.networks.backbones import RegionBackbone

SIZE = 96  # the side at which images are looked at
PROJECTIONS = ("frontal", "lateral", "other")
FRONTAL, LATERAL, OTHER, PADDING = 0, 1, 2, -1
_GREYS = 1024
_GRID = 3  # the head is told where things are: the backbone's 6 x 6 maps are pooled to this


class Look(NamedTuple):
    """The network's output for N images. All but the features are logits."""

    other: Tensor  # (N,), that it is no whole chest
    lateral: Tensor  # (N,)
    turns: Tensor  # (N, 4), quarter turns anticlockwise
    inverted: Tensor  # (N,)
    mirrored: Tensor  # (N,), which means something only for an upright frontal
    features: Tensor  # (N, C), as square roots, which are nearer to a Gaussian

    @property
    def projection(self) -> Tensor:
        """FRONTAL or LATERAL, whichever is likelier if it is a chest."""
        return torch.where(self.lateral > 0, LATERAL, FRONTAL)


class Verdicts(NamedTuple):
    """What each image is taken to be, as in `records.View`."""

    projection: Tensor  # FRONTAL, LATERAL, OTHER or PADDING
    turned: Tensor  # degrees anticlockwise
    inverted: Tensor
    mirrored: Tensor


def resized(images: Tensor, side: int) -> Tensor:
    """(N, side, side) from images (N, H, W)."""
    return F.interpolate(images[:, None].float(), (side, side), mode="bilinear", antialias=True)[:, 0]


def equalized(images: Tensor) -> Tensor:
    """Images (N, H, W) from 0 to 1, with each grey replaced by its mid-rank as in `LoadRadiograph`."""
    bins = (images.flatten(1).clamp(0, 1) * (_GREYS - 1)).round().long()
    counts = bins.new_zeros(bins.shape[0], _GREYS).scatter_add(1, bins, torch.ones_like(bins))
    ranks = (counts.cumsum(1) - counts / 2) / bins.shape[1]
    return ranks.gather(1, bins).view_as(images)


def reoriented(images: Tensor, turned: Tensor, inverted: Tensor) -> Tensor:
    """Undo how square images were found.

    Args:
        images: (..., S, S), from 0 to 1.
        turned: (...), degrees anticlockwise.
        inverted: (...).
    """
    turned, inverted = turned.to(images.device), inverted.to(images.device)
    upright = torch.where(inverted[..., None, None], 1 - images, images)
    for turns in (1, 2, 3):
        chosen = turned[..., None, None] == 90 * turns
        if torch.compiler.is_exporting() or chosen.any():
            upright = torch.where(chosen, upright.rot90(-turns, (-2, -1)), upright)
    return upright


def readable(images: Tensor, verdicts: Verdicts) -> Tensor:
    """Studies (B, views, S, S) as the backbone should see them: reoriented, and without what is no whole chest.

    Such a view becomes padding only beside one that is a chest, as a study can't be all padding.
    """
    upright = reoriented(images, verdicts.turned, verdicts.inverted)
    chests = ((verdicts.projection == FRONTAL) | (verdicts.projection == LATERAL)).sum(1, keepdim=True)
    left_out = (verdicts.projection == OTHER) & (chests > 0)
    return torch.where(left_out[..., None, None], 0, upright)


class FilmCheck(nn.Module):
    """Tells a frontal from a lateral and from what is no whole chest, and finds turned, inverted and mirrored images.

    It has a small backbone of its own, so that fine-tuning the rest can't spoil it. An image that seems turned or
    inverted is reoriented and looked at again, and the finding stands only if both looks are sure of it.
    Until `train_film_check` has trained it, it finds nothing.

    Example:
        >>> model.network.film_check(LoadRadiograph()("chest.dcm"))
        Verdicts(projection=tensor([0]), turned=tensor([90]), inverted=tensor([False]), mirrored=tensor([False]))
    """

    trained: Tensor
    centres: Tensor
    whitening: Tensor
    other_limit: Tensor
    distance_limits: Tensor
    pose_limit: Tensor
    mirror_limit: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.backbone = RegionBackbone("resnet18.a1_in1k", stage=3)
        channels = self.backbone.channels
        self.head = nn.Linear(channels * _GRID**2, 8)
        self.register_buffer("trained", torch.tensor(False))
        self.register_buffer("whitening", torch.zeros(channels, channels))
        self.register_buffer("centres", torch.zeros(2, channels))  # of the features of frontals, and of laterals
        self.register_buffer("distance_limits", torch.zeros(2))  # likewise
        for limit in ("other_limit", "pose_limit", "mirror_limit"):
            self.register_buffer(limit, torch.zeros(()))
        self.requires_grad_(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """It stays frozen while the network around it trains, as no loss there reaches it. Its parts can be freed."""
        return super().requires_grad_(False)

    def look(self, images: Tensor) -> Look:
        """One look at images (N, SIZE, SIZE) that are `equalized`."""
        maps = self.backbone(images)
        logits = self.head(F.avg_pool2d(maps, maps.shape[-1] // _GRID).flatten(1)).float()
        other, lateral, inverted, mirrored = logits[:, :4].unbind(1)
        return Look(other, lateral, logits[:, 4:], inverted, mirrored, maps.detach().float().mean((2, 3)).sqrt())

    def distance(self, look: Look) -> Tensor:
        """How unlike an upright chest each image is: its features' squared Mahalanobis distance, for each dimension."""
        offsets = look.features - self.centres[look.projection]
        return (offsets @ self.whitening).square().mean(1)

    @staticmethod
    def pose(look: Look) -> tuple[Tensor, Tensor, Tensor]:
        """The likeliest turn in degrees, whether inverted, and the probability that both are right."""
        probability, turns = look.turns.softmax(1).max(1)
        return 90 * turns, look.inverted > 0, probability * look.inverted.abs().sigmoid()

    def _judge(self, look: Look) -> tuple[Tensor, Tensor]:
        """The projection of images that are taken to be upright, and whether they are mirrored."""
        unlike = self.distance(look) > self.distance_limits[look.projection]
        projection = torch.where(unlike | (look.other > self.other_limit), OTHER, look.projection)
        return projection, (projection == FRONTAL) & (look.mirrored > self.mirror_limit)

    def _is_upright_chest(self, look: Look) -> Tensor:
        turned, inverted, sureness = self.pose(look)
        return (turned == 0) & ~inverted & (sureness > self.pose_limit) & (self._judge(look)[0] != OTHER)

    def verdicts(self, images: Tensor) -> Verdicts:
        """The verdicts (N,) on images (N, S, S), none of which is padding."""
        images = equalized(resized(images, SIZE))
        look = self.look(images)
        turned, inverted, sureness = self.pose(look)
        projection, mirrored = self._judge(look)
        confirmed = ((turned > 0) | inverted) & (sureness > self.pose_limit)
        if torch.compiler.is_exporting() or confirmed.any():
            second = self.look(reoriented(images, turned, inverted))
            confirmed = confirmed & self._is_upright_chest(second)
            second_projection, second_mirrored = self._judge(second)
            projection = torch.where(confirmed, second_projection, projection)
            mirrored = (confirmed & second_mirrored) | (~confirmed & mirrored)
        return Verdicts(projection, turned * confirmed, inverted & confirmed, mirrored)

    @torch.no_grad()
    def forward(self, images: Tensor) -> Verdicts:
        """The verdicts (...) on square images (..., S, S) as `LoadRadiograph` gives them. All zero is padding."""
        if images.ndim < 3 or images.shape[-1] != images.shape[-2]:
            raise ValueError(f"images must be (..., side, side), got {tuple(images.shape)}")
        real = images.flatten(-2).any(-1)
        projection = torch.where(real, FRONTAL, PADDING)
        verdicts = Verdicts(projection, torch.zeros_like(projection), torch.zeros_like(real), torch.zeros_like(real))
        if self.trained and real.any():
            with torch.autocast(images.device.type, enabled=False):  # the limits were fitted in full precision
                found = self.verdicts(images[real])
            for whole, part in zip(verdicts, found, strict=True):
                whole[real] = part
        return verdicts
