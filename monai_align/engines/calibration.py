"""Fitting the tag head's calibration and thresholds on the validation studies."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from monai.networks import eval_mode
from torch import Tensor
from torch.utils.data import DataLoader

from monai_align import distributed
from monai_align.networks import AlignTransformer

_FEWEST = 5  # positives, and negatives, that a tag needs before anything is fitted to it


def fit_platt(logits: Tensor, truth: Tensor) -> tuple[float, float]:
    """Scale and shift of one tag's logits. A unit normal prior holds them near 1 and 0 where the data say little."""
    change = torch.zeros(2, dtype=torch.double, requires_grad=True)  # log of the scale, and the shift
    optimizer = torch.optim.LBFGS([change], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        fit = F.binary_cross_entropy_with_logits(logits.double() * change[0].exp() + change[1], truth.double(), reduction="sum")
        (total := fit + change.square().sum() / 2).backward()
        return total

    optimizer.step(loss)
    return change[0].exp().item(), change[1].item()


def best_threshold(probabilities: Tensor, truth: Tensor) -> float:
    """The threshold with the highest F1, midway between two neighbouring probabilities."""
    ranked, order = probabilities.sort(descending=True)
    below = F.pad(ranked[1:], (0, 1))
    f1 = truth[order].cumsum(0) / (torch.arange(1, len(truth) + 1) + truth.sum())
    cut = f1.masked_fill(ranked == below, -1).argmax()
    return ((ranked[cut] + below[cut]) / 2).item()


def calibrate(network: AlignTransformer, loader: DataLoader) -> None:
    """Set the head's buffers from the studies of `loader`, whose data set is a `TrainingDataset`."""
    head = network.tag_head
    loader.dataset.prepare(network.backbone)  # type: ignore[attr-defined]
    with eval_mode(network):
        pairs = [(network(b["image"].to(head.scale.device)).cpu(), b["tag_targets"]) for b in loader if "image" in b]
    pairs = [pair for share in distributed.gather(pairs) for pair in share]
    if not pairs:
        return
    logits, targets = (torch.cat(side) for side in zip(*pairs, strict=True))
    for tag, (own, truth) in enumerate(zip(logits.T, targets.T, strict=True)):
        own, truth = own[truth >= 0], truth[truth >= 0]
        if min(truth.sum(), (1 - truth).sum()) >= _FEWEST:
            head.scale[tag], head.shift[tag] = scale, shift = fit_platt(own, truth)
            head.thresholds[tag] = best_threshold((own * scale + shift).sigmoid(), truth)
