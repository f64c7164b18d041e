"""A sample of a data set's images that fits in memory, and which of them are frontals and laterals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from monai_align.errors import InputError
from monai_align.imaging.view_names import projection, view_name
from monai_align.networks.film_check import FRONTAL, LATERAL, equalized, resized
from monai_align.records import Study
from monai_align.training.dataset import TrainingDataset, as_studies

UNKNOWN = -1  # a label that stays out of the loss
_SIDE = 160  # more than the check looks at, so that a part of an image still has detail
_NAMES = {"frontal": FRONTAL, "lateral": LATERAL}
# Of `_mediastinum`. Under 1% of IU X-Ray's laterals lie above the first, and 3% of its frontals below the second.
_SURELY_FRONTAL, _LIKELY_LATERAL = 0.3, 0.15


class Radiographs(NamedTuple):
    """Whole chest radiographs as a data set has them."""

    images: Tensor  # (N, side, side), from 0 to 255
    projections: Tensor  # (N,): FRONTAL, LATERAL or UNKNOWN


def _mediastinum(images: Tensor) -> Tensor:
    """How much brighter than both its sides a band near the middle is. Only a frontal has a lung on each side."""
    columns = equalized(resized(images, 32))[:, 8:18].mean(1)
    contrasts = []
    for middle in range(12, 20):
        left = columns[:, middle - 9 : middle - 4].mean(1)
        right = columns[:, middle + 5 : middle + 10].mean(1)
        contrasts.append(columns[:, middle - 1 : middle + 2].mean(1) - torch.maximum(left, right))
    return torch.stack(contrasts).amax(0)


def projections_of(images: Tensor, names: Sequence[str]) -> Tensor:
    """The projection of each of one study's images, by its name.

    Some layouts have no names, and the order of their files can't be trusted. There the plainest cases are told by
    the mediastinum: a clear frontal, and a view without one beside it. Training generalises from those.
    """
    projections = torch.tensor([_NAMES.get(projection(view_name(name)), UNKNOWN) for name in names])
    unnamed = torch.tensor([not name for name in names])
    if unnamed.any():
        contrast = _mediastinum(images)
        projections[unnamed & (contrast > _SURELY_FRONTAL)] = FRONTAL
        if (projections == FRONTAL).any():
            projections[unnamed & (contrast < _LIKELY_LATERAL)] = LATERAL
    return projections


def _sources_in_turn(studies: Sequence[Study], seed: int) -> Iterator[Study]:
    """In a random order, in which a small hospital comes as often as a large one until it runs out."""
    by_source = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(studies)):
        by_source[studies[index].get("source")].append(studies[index])
    for turn in zip_longest(*by_source.values()):
        yield from filter(None, turn)


def sample_radiographs(dataset: TrainingDataset, most: int, seed: int) -> Radiographs:
    """The images of as many studies as give `most`, from the data set's cache where it has them."""
    images = torch.empty(most, _SIDE, _SIDE, dtype=torch.uint8)
    projections: list[int] = []
    for study in _sources_in_turn(as_studies(dataset.data), seed):
        start, end = len(projections), len(projections) + len(study["image"])
        if end > most:
            break
        try:
            views = torch.from_numpy(np.stack([dataset.image(path) for path in study["image"]]))
        except InputError:  # the stages name the studies that can't be read
            continue
        views = resized(views, _SIDE)
        images[start:end] = (255 * equalized(views)).round()
        projections += projections_of(views, study.get("view") or [""] * len(views)).tolist()
    return Radiographs(images[: len(projections)], torch.tensor(projections, dtype=torch.long))
