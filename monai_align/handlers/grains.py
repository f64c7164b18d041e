"""Whether AHA keeps the rows of its grains apart."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from monai.networks import eval_mode
from torch import Tensor

from monai_align.networks import AlignTransformer

COLLAPSED = 0.95


def grain_cosines(network: AlignTransformer, image: Tensor) -> list[float]:
    """For each of AHA's grains, the mean cosine between two of a study's rows. At 1 they all say the same.

    It is measured without dropout, whose noise would hide a collapse.
    """
    if network.aha is None or network.top_tags < 2:
        return []
    outputs: list[Tensor] = []
    with eval_mode(network), network.aha.register_forward_hook(lambda aha, inputs, grains: outputs.append(grains)):
        network.encode(image)
    rows = F.normalize(outputs[0].float(), dim=-1)  # (B, N, T, d)
    other_rows = ~torch.eye(rows.shape[2], dtype=torch.bool, device=rows.device)
    return (rows @ rows.mT)[..., other_rows].mean((0, 2)).tolist()
