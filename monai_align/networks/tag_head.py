"""The multi-label classifier that proposes disease tags."""

from __future__ import annotations

import torch
from torch import Tensor, nn


class TagHead(nn.Module):
    """Scores every region for every tag, and pools the scores over a study's regions.

    Its buffers hold each tag's calibration and decision threshold, which training fits last.

    Args:
        in_features: width of a region.
        num_tags: number of tags.
        pooling: "mean", or "lse" (log-mean-exp), a soft maximum in which a small finding isn't averaged away.

    Example:
        >>> TagHead(in_features=256, num_tags=14)(torch.randn(2, 49, 256)).shape
        torch.Size([2, 14])
    """

    scale: Tensor
    shift: Tensor
    thresholds: Tensor

    def __init__(self, in_features: int, num_tags: int, pooling: str = "mean") -> None:
        super().__init__()
        if pooling not in ("mean", "lse"):
            raise ValueError(f"tag pooling must be 'mean' or 'lse', got {pooling!r}")
        if num_tags < 1:
            raise ValueError(f"num_tags must be at least 1, got {num_tags}")
        self.pooling = pooling
        self.classifier = nn.Linear(in_features, num_tags)
        self.register_buffer("scale", torch.ones(num_tags))
        self.register_buffer("shift", torch.zeros(num_tags))
        self.register_buffer("thresholds", torch.full((num_tags,), 0.5))

    def region_scores(self, regions: Tensor) -> Tensor:
        """The class activation maps (..., num_tags) of regions (..., in_features)."""
        return self.classifier(regions).float()

    def forward(self, regions: Tensor, mask: Tensor | None = None) -> Tensor:
        """Uncalibrated logits (B, num_tags) from regions (B, R, in_features). `mask` (B, R) marks real regions."""
        scores = self.region_scores(regions)
        real = torch.ones_like(scores[..., :1], dtype=torch.bool) if mask is None else mask[..., None]
        if self.pooling == "mean":
            return (scores * real).sum(1) / real.sum(1)
        return scores.masked_fill(~real, -torch.inf).logsumexp(1) - real.sum(1).log()

    def calibrated(self, logits: Tensor) -> Tensor:
        """The log-odds after Platt scaling."""
        return logits * self.scale + self.shift

    def probabilities(self, logits: Tensor) -> Tensor:
        """Calibrated probabilities of the tags."""
        return self.calibrated(logits).sigmoid()
