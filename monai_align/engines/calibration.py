"""What is fitted after the weights, on the validation studies: calibration, thresholds and the input check."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from ignite.engine import Engine, Events
from monai.networks import eval_mode
from torch import Tensor

from monai_align import distributed
from monai_align.networks import AlignTransformer
from monai_align.networks.model_folder import ModelSpec
from monai_align.pipeline import collate_studies
from monai_align.records import Study
from monai_align.text.tag_roles import NORMAL_TAGS, leading_tags

FEWEST_STUDIES = 50  # with fewer validation studies the network keeps what it has
_FEWEST_CASES = 5  # positives, and negatives, that a tag needs for a fit of its own
_MOST_STUDIES = 2000  # that the input check is fitted on


def fit_platt(logits: Tensor, truth: Tensor, prior: tuple[float, float] = (1.0, 0.0)) -> tuple[float, float]:
    """Scale and shift of logits. A normal prior holds them near `prior` where the data say little."""
    change = torch.zeros(2, dtype=torch.double, requires_grad=True)  # of the scale's logarithm, and of the shift
    optimizer = torch.optim.LBFGS([change], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        fitted = logits.double() * prior[0] * change[0].exp() + prior[1] + change[1]
        misfit = F.binary_cross_entropy_with_logits(fitted, truth.double(), reduction="sum")
        (total := misfit + 8 * change[0].square() + 2 * change[1].square()).backward()
        return total

    with torch.enable_grad():
        optimizer.step(loss)
    return prior[0] * change[0].exp().item(), prior[1] + change[1].item()


def shared_threshold(probabilities: Tensor, truth: Tensor, false_alarms: float) -> float:
    """The threshold for all findings with the highest micro F1, among those that flag few enough normal studies.

    For calibrated probabilities the best rule for micro F1 is one threshold, and a single number is not overfitted.

    Args:
        probabilities: (studies, tags).
        truth: 1, 0, or -1 for uncertain, which counts as absent, though such a study is not a normal one.
        false_alarms: the greatest share of the studies with none of these tags that may be given one.
    """
    candidates = torch.arange(95, 4, -1) / 100
    flagged = probabilities >= candidates[:, None, None]
    f1 = (flagged & (truth == 1)).sum((1, 2)) / (flagged.sum((1, 2)) + (truth == 1).sum()).clamp(min=1)
    allowed = flagged[:, (truth == 0).all(1)].any(2).float().mean(1).nan_to_num() <= false_alarms
    best = (f1 * allowed == (f1 * allowed).max()).nonzero()[:, 0]
    return candidates[best[len(best) // 2]].item()


class Calibration:
    """Fits the tag head's buffers. As a handler it does so before each validation, if the decoder reads them.

    Args:
        network: whose buffers are set.
        loader: of the validation studies, over a `TrainingDataset`.
        spec: says what the tags mean.
        false_alarms: as in `shared_threshold`.
    """

    def __init__(self, network: AlignTransformer, loader: Any, spec: ModelSpec, false_alarms: float = 0.2) -> None:
        self.network, self.loader, self.spec, self.false_alarms = network, loader, spec, false_alarms

    def attach(self, engine: Engine) -> None:
        if self.network.tag_states:
            engine.add_event_handler(Events.STARTED, self.fit_tags)

    def _logits(self) -> Sequence[Tensor]:
        self.loader.dataset.prepare(self.network.backbone)
        device = self.network.tag_head.scale.device
        with eval_mode(self.network):
            pairs = [(self.network(b["image"].to(device)).cpu(), b["tag_targets"]) for b in self.loader if "image" in b]
        pairs = [pair for share in distributed.gather(pairs) for pair in share]
        return [torch.cat(side) for side in zip(*pairs, strict=True)] or [torch.zeros(0)] * 2

    def fit_tags(self) -> None:
        """Platt scaling for each tag, drawn towards that of all tags together; then the thresholds."""
        head, tags, (logits, targets) = self.network.tag_head, self.spec.tags, self._logits()
        never = [i for i, tag in enumerate(tags) if tag in NORMAL_TAGS and self.network.tag_states]
        head.thresholds[never] = 2
        if len(logits) < FEWEST_STUDIES or (targets == 1).sum() < _FEWEST_CASES:
            return
        head.thresholds.fill_(0.5)[never] = 2
        common = fit_platt(logits[targets >= 0], targets[targets >= 0])
        for tag, (own, truth) in enumerate(zip(logits.T, targets.T, strict=True)):
            own, truth = own[truth >= 0], truth[truth >= 0]
            enough = min(truth.sum(), (1 - truth).sum()) >= _FEWEST_CASES
            if len(truth):
                head.scale[tag], head.shift[tag] = fit_platt(own, truth, common) if enough else common
        if leading := [tags.index(tag) for tag in leading_tags(self.spec.tag_findings)]:
            probabilities = head.probabilities(logits.to(head.scale.device)).cpu()
            head.thresholds[leading] = shared_threshold(
                probabilities[:, leading], targets[:, leading], self.false_alarms
            )

    def fit_input_check(self, training: Any) -> None:
        """Fit the network's `InputCheck`, if it has one, on the `TrainingDataset` of the training studies."""
        check, validation = self.network.input_check, self.loader.dataset
        if check is None or min(len(training), len(validation)) < FEWEST_STUDIES:
            return

        def describe(dataset: Any) -> list[Tensor]:
            dataset.prepare(self.network.backbone)
            items = (dataset[i] for i in range(0, len(dataset), len(dataset) // _MOST_STUDIES + 1))
            images = (collate_studies([item])["image"].to(check.mean.device) for item in items if "image" in item)
            return [check.describe(self.network.feature_maps(image)[0])[0].cpu() for image in images]

        def distorted_means(study: Study) -> Tensor:
            views = torch.stack([training.reader(path).as_tensor()[0] for path in study["image"]])
            maps, _ = self.network.feature_maps(torch.stack(check.distortions(views)).to(check.mean.device))
            return check.describe(maps).mean(1)

        with eval_mode(self.network):
            views = torch.cat(describe(training))
            distorted = torch.stack(list(map(distorted_means, training.data[:: len(training) // FEWEST_STUDIES])))
            check.fit(views, describe(validation), distorted.mean(0))
