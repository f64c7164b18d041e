"""How sure the image check must be, fitted so that real images are left alone."""

from __future__ import annotations

import torch
from torch import Tensor

from monai_align.networks.film_check import FRONTAL, LATERAL, SIZE, FilmCheck, Look, equalized, resized
from monai_align.training.image_check.examples import ExampleMaker
from monai_align.training.image_check.sample import Radiographs

_BATCH, _MOST_CHESTS = 64, 3000
_FALSE_POSITIVES = 0.002  # the fraction of validation images beyond each limit; a few really are turned or cut off
_SHRINKAGE = 0.1  # of the covariance, towards its mean variance
_FAR, _MARGIN = 0.99, 1.25  # the distance's limit is this quantile times this, which leaves room for other hospitals
# However clean the validation images are, nothing is said on less than these probabilities.
_LEAST_OTHER, _LEAST_POSE, _LEAST_MIRRORED = 0.7, 0.9, 0.9


def _joined(looks: list[Look]) -> Look:
    return Look(*map(torch.cat, zip(*looks, strict=True)))


def _high(values: Tensor) -> Tensor:
    return values.quantile(1 - _FALSE_POSITIVES)


def _fit_gaussian(check: FilmCheck, chests: Look) -> None:
    features, projection = chests.features.cpu().double(), chests.projection.cpu()
    groups = [features[projection == kind] for kind in (FRONTAL, LATERAL)]
    centres = torch.stack([(group if len(group) else features).mean(0) for group in groups])
    variances, axes = torch.linalg.eigh((features - centres[projection]).T.cov())
    check.centres.copy_(centres.float())
    check.whitening.copy_((axes / (variances + _SHRINKAGE * variances.mean()).sqrt()).float())


def _fit_distance_limits(check: FilmCheck, chests: Look, validation: Look) -> None:
    """Each projection has its own, as laterals vary more. The training chests set a floor, for want of odd images."""
    floor = check.distance(chests).quantile(_FAR)
    for kind in (FRONTAL, LATERAL):
        distances = check.distance(validation)[validation.projection == kind]
        far = distances.quantile(_FAR) if len(distances) else floor
        check.distance_limits[kind] = _MARGIN * torch.maximum(far, floor)


@torch.no_grad()
def fit_limits(check: FilmCheck, maker: ExampleMaker, validation: Radiographs) -> None:
    """Learn how upright chests vary from `maker`'s, and set each limit above nearly all of the validation images."""
    count = min(_MOST_CHESTS, 4 * len(maker.radiographs.images))
    chests = _joined([check.look(maker.chests(_BATCH)) for _ in range(0, count, _BATCH)])
    batches = (images.to(check.centres.device) / 255 for images in validation.images.split(_BATCH))
    look = _joined([check.look(equalized(resized(images, SIZE))) for images in batches])
    _fit_gaussian(check, chests)
    _fit_distance_limits(check, chests, look)
    turned, inverted, sureness = check.pose(look)
    least_other, least_mirrored = torch.tensor([_LEAST_OTHER, _LEAST_MIRRORED]).logit().tolist()
    check.other_limit.copy_(_high(look.other).clamp(min=least_other))
    check.pose_limit.copy_(_high(sureness * ((turned > 0) | inverted)).clamp(min=_LEAST_POSE))
    check.mirror_limit.copy_(_high(look.mirrored * (look.projection == FRONTAL)).clamp(min=least_mirrored))
