"""The inferer that looks at what each view is before another reads it."""

from __future__ import annotations

from typing import Any

import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from torch import Tensor

from monai_align.networks.film_check import readable


class FilmInferer(Inferer):
    """Runs a network's `FilmCheck`, and then another inferer on the views that it has reoriented.

    A view that is no whole chest becomes padding, if its study has another that is one. Without a trained check, or
    given the backbone's maps in place of images, it only calls the other inferer.

    Args:
        inner: an inferer that returns a dict.

    Example:
        >>> output = FilmInferer(TagInferer())(torch.rand(1, 2, 224, 224), network.eval())
        >>> sorted(output)
        ['inverted', 'mirrored', 'projection', 'tags', 'turned']
    """

    def __init__(self, inner: Inferer) -> None:
        self.inner = inner

    @torch.no_grad()
    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        """The inner inferer's output, with each field of `Verdicts` as (B, views)."""
        check = network.film_check
        if check is None or inputs.ndim != 4 or not check.trained:
            return self.inner(inputs, network, *args, **kwargs)
        images = inputs.as_tensor() if isinstance(inputs, MetaTensor) else inputs
        verdicts = check(images)
        return {**self.inner(readable(images, verdicts), network, *args, **kwargs), **verdicts._asdict()}
