"""Noticing an input that is unlike the training films."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_GRID, _RANK = 3, 64
_FALSE_ALARMS = 0.01  # the share of validation studies that are called unfamiliar


class InputCheck(nn.Module):
    """A low-rank Gaussian over a view's features. They are pooled to a coarse grid, so a turned film stands out too.

    Until `fit` has been called, nothing is unfamiliar.

    Args:
        channels: of the backbone's maps.
    """

    mean: Tensor
    scale: Tensor
    axes: Tensor
    limit: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        size = channels * _GRID**2
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))
        self.register_buffer("axes", torch.zeros(size, _RANK))
        self.register_buffer("limit", torch.zeros(()))

    @staticmethod
    def describe(maps: Tensor) -> Tensor:
        """(B, V, size) from maps (B, V, h, w, C). A padding view stays all zero."""
        pooled = F.adaptive_avg_pool2d(maps.flatten(0, 1).movedim(-1, 1).float(), _GRID)
        return pooled.reshape(*maps.shape[:2], -1)

    def distance(self, views: Tensor) -> Tensor:
        """For descriptions (..., V, size), the greatest squared Mahalanobis distance of a view, for each dimension."""
        standard = (views - self.mean) / self.scale
        # Double precision, which autocast leaves alone: this is a small difference of large sums.
        squared = standard.square().sum(-1) - (standard.double() @ self.axes.double()).square().sum(-1)
        return (squared * views.any(-1)).amax(-1) / len(self.mean)

    def fit(self, training: Tensor, validation: list[Tensor]) -> None:
        """Fit the Gaussian to views (N, size), and set the limit on other studies, each (V, size)."""
        self.mean.copy_(training.mean(0))
        self.scale.copy_(training.std(0) + 0.1 * training.std(0).mean())
        _, values, axes = torch.linalg.svd((training.to(self.mean) - self.mean) / self.scale, full_matrices=False)
        rank = min(_RANK, len(values) // 2)
        variances = values.square() / len(training)
        rest = variances[rank:].sum() / (len(self.mean) - rank)
        self.axes.zero_()[:, :rank] = axes[:rank].T * (1 - rest / variances[:rank]).clamp(min=0).sqrt()
        distances = torch.stack([self.distance(views.to(self.mean)) for views in validation])
        self.limit.copy_(distances.quantile(1 - _FALSE_ALARMS))

    def forward(self, maps: Tensor) -> Tensor:
        """Whether each study (B,) has an unfamiliar view."""
        return (self.distance(self.describe(maps)) > self.limit) & (self.limit > 0)
