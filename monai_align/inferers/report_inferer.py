"""The MONAI inferer that writes reports."""

from __future__ import annotations

from typing import Any

import torch
from monai.inferers import Inferer
from torch import Tensor

from monai_align.errors import InputError
from monai_align.inferers.beam_search import beam_search

MAX_BEAM_SIZE, MAX_LENGTH = 64, 1000


class ReportInferer(Inferer):
    """Runs an `AlignTransformer` on a batch of studies. The arguments are those of `beam_search`.

    Example:
        >>> output = ReportInferer(beam_size=3)(torch.rand(1, 2, 224, 224), network.eval())
        >>> sorted(output)
        ['tags', 'tokens', 'truncated']
    """

    def __init__(self, beam_size: int = 3, max_length: int = 100, min_length: int = 1, length_penalty: float = 0.0) -> None:
        for name, value, limit in [
            ("beam_size", beam_size, MAX_BEAM_SIZE),
            ("max_length", max_length, MAX_LENGTH),
            ("min_length", min_length, max_length),
        ]:
            if not isinstance(value, int) or not 1 <= value <= limit:
                raise InputError(f"{name} must be a whole number from 1 to {limit}, got {value!r}")
        if not isinstance(length_penalty, int | float) or length_penalty < 0:
            raise InputError(f"length_penalty must be a number, 0 or more, got {length_penalty!r}")
        self.beam_size, self.max_length, self.min_length = beam_size, max_length, min_length
        self.length_penalty = length_penalty

    @torch.no_grad()
    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        """Token ids "tokens" (B, max_length), "truncated" (B,) and the probabilities "tags" (B, num_tags)."""
        tag_logits, grains, mask = network.encode(inputs)
        tokens, truncated = beam_search(
            network.decoder, grains, mask, self.beam_size, self.max_length, self.min_length, self.length_penalty
        )
        return {"tokens": tokens, "truncated": truncated, "tags": network.tag_head.probabilities(tag_logits)}


class TagInferer(Inferer):
    """Gives the tag probabilities alone, for a network whose decoder has not been trained."""

    @torch.no_grad()
    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        return {"tags": network.tag_head.probabilities(network(inputs))}
