"""Noticing an input that is unlike the training images."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_GRID, _RANK, _DISTORTIONS = 3, 64, 4
_FALSE_ALARMS = 0.01  # the fraction of validation studies that are called unfamiliar


def _principal_axes(rows: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """The first axes (size, rank) of centred rows on the CPU, and the variance along each. A full SVD is far slower."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        _, values, axes = torch.svd_lowrank(rows, q=2 * rank, niter=4)
    return axes[:, :rank], values[:rank].square() / len(rows)


class InputCheck(nn.Module):
    """A low-rank Gaussian over a view's pooled features, and a linear test for each of the usual `distortions`.

    The Gaussian catches photographs and noise, but an inverted image lies well within it.
    Until `fit` has been called, nothing is unfamiliar.

    Args:
        channels: of the backbone's maps.
    """

    mean: Tensor
    scale: Tensor
    axes: Tensor
    limit: Tensor
    directions: Tensor
    bounds: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        size = channels * _GRID**2
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))
        self.register_buffer("axes", torch.zeros(size, _RANK))
        self.register_buffer("limit", torch.zeros(()))
        self.register_buffer("directions", torch.zeros(size, _DISTORTIONS))
        self.register_buffer("bounds", torch.zeros(_DISTORTIONS))

    @staticmethod
    def distortions(images: Tensor) -> list[Tensor]:
        """Images (N, H, W) inverted, and turned each way."""
        return [1 - images, *(images.rot90(turns, (1, 2)) for turns in (1, 2, 3))]

    @staticmethod
    def describe(maps: Tensor) -> Tensor:
        """(B, V, size) from maps (B, V, h, w, C). A padding view stays all zero."""
        pooled = F.adaptive_avg_pool2d(maps.flatten(0, 1).movedim(-1, 1).float(), _GRID)
        return pooled.reshape(*maps.shape[:2], -1)

    def distance(self, views: Tensor) -> Tensor:
        """For descriptions (..., V, size), the greatest squared Mahalanobis distance of a view, for each dimension."""
        standard = (views - self.mean) / self.scale
        with torch.autocast("cuda" if views.is_cuda else "cpu", enabled=False):  # a small difference of large sums
            squared = standard.square().sum(-1) - (standard @ self.axes).square().sum(-1)
        return (squared * views.any(-1)).amax(-1) / len(self.mean)

    def _suspicion(self, views: Tensor) -> Tensor:
        """(..., distortions): 0 for the mean image, and 1 for the mean of those with the distortion."""
        standard = (views - self.mean) / self.scale
        return (standard[..., None] * self.directions).sum(-2)  # unlike a matrix product, autocast leaves this alone

    def fit(self, training: Tensor, validation: list[Tensor], distorted: Tensor) -> None:
        """Fit it to views (N, size) and each distortion's mean (distortions, size), with limits from other studies."""
        self.mean.copy_(training.mean(0))
        self.scale.copy_(training.std(0) + 0.1 * training.std(0).mean())
        standard = (training.cpu() - self.mean.cpu()) / self.scale.cpu()
        rank = min(_RANK, min(standard.shape) // 2)
        axes, variances = _principal_axes(standard, rank)
        rest = (standard.square().sum() / len(standard) - variances.sum()).clamp(min=0) / (len(self.mean) - rank)
        self.axes.zero_()[:, :rank] = axes * (1 - rest / variances).clamp(min=0).sqrt()
        distances = torch.stack([self.distance(views.to(self.mean)) for views in validation])
        self.limit.copy_(distances.quantile(1 - _FALSE_ALARMS))
        shifts = ((distorted.to(self.mean) - self.mean) / self.scale).T
        fisher = shifts - self.axes @ (self.axes.T @ shifts)
        self.directions.copy_(fisher / (fisher * shifts).sum(0).clamp(min=1e-12))
        suspicions = [self._suspicion(views.to(self.mean)) for views in validation]
        self.bounds.copy_(torch.cat(suspicions).amax(0).clamp(min=0.5))

    def forward(self, maps: Tensor) -> Tensor:
        """Whether each study (B,) has an unfamiliar view."""
        views = self.describe(maps)
        distorted = ((self._suspicion(views) > self.bounds).any(-1) & views.any(-1)).any(-1)
        return ((self.distance(views) > self.limit) | distorted) & (self.limit > 0)
