"""Distilling the tags of several models into one (Hinton et al., 2015)."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

import torch
from ignite.engine import Events
from torch import Tensor

from monai_align.errors import InputError
from monai_align.files import PathLike
from monai_align.networks import load_network
from monai_align.networks.backbones import LAST_STAGE
from monai_align.networks.model_folder import read_spec
from monai_align.records import Study
from monai_align.training.dataset import TrainingDataset

logger = logging.getLogger(__name__)


@torch.no_grad()
def calibrated_logits(
    model_dir: PathLike,
    studies: Sequence[Study],
    tags: Sequence[str],
    cache_dir: PathLike | None = None,
    device: torch.device | str = "cpu",
) -> Tensor:
    """A model's log-odds (studies, tags) after Platt scaling. They are NaN for a tag that it lacks.

    It reads the images with its own preprocessing, and its features stay in `cache_dir`.
    """
    spec, network = read_spec(model_dir), load_network(model_dir).to(device)
    dataset = TrainingDataset([dict(study) for study in studies], dict, spec.preprocessing, cache_dir)
    network.backbone.freeze(LAST_STAGE)
    dataset.prepare(network.backbone)
    if len(dataset) < len(studies):
        raise InputError(f"{model_dir}: can't read {len(studies) - len(dataset)} of the studies")
    own = torch.cat([network(dataset[i]["image"][None].to(device)) for i in range(len(dataset))])
    by_tag = dict(zip(spec.tags, network.tag_head.calibrated(own).T.cpu(), strict=True))
    return torch.stack([by_tag.get(tag, torch.full((len(own),), torch.nan)) for tag in tags], 1)


class Teachers:
    """Replaces the tag targets by the mean log-odds of some trained models, mixed with the labels.

    So every tag has a target in every study, whatever its source annotates. The teachers read each study once,
    unaugmented, so the student also learns to give every augmented copy the same answer.

    Args:
        model_dirs: their model folders. A tag is taught by those that have it, and by its labels alone if none has.
        tags: the student's.
        cache_dir: where the teachers' features are kept, so that a resumed run doesn't compute them again.
        label_weight: the fraction of a target that is still its label, where it has one.
    """

    def __init__(
        self,
        model_dirs: Sequence[str],
        tags: Sequence[str],
        cache_dir: PathLike | None = None,
        label_weight: float = 0.25,
    ) -> None:
        for model_dir in model_dirs:
            if set(tags).isdisjoint(read_spec(model_dir).tags):
                raise InputError(f"{model_dir}: can't teach, as it has none of this run's tags, such as {tags[0]!r}")
        self.model_dirs, self.tags, self.cache_dir, self.label_weight = model_dirs, tags, cache_dir, label_weight
        self._logits: dict[str, Tensor] = {}

    def attach(self, trainer: Any) -> None:
        """As a handler of a `TagTrainer`, it changes each batch before the step."""
        trainer.add_event_handler(Events.STARTED, self._ask)
        trainer.add_event_handler(Events.ITERATION_STARTED, self._change_targets)

    def _ask(self, trainer: Any) -> None:
        studies, opinions = trainer.data_loader.dataset.data, []
        with torch.random.fork_rng(devices=[]):  # building a network draws random weights
            for model_dir in self.model_dirs:
                logger.info("The teacher %s reads the training studies", model_dir)
                opinions.append(calibrated_logits(model_dir, studies, self.tags, self.cache_dir, trainer.state.device))
        self._logits = dict(zip((study["id"] for study in studies), torch.stack(opinions).nanmean(0), strict=True))

    def _change_targets(self, trainer: Any) -> None:
        batch = trainer.state.batch
        if any("error" in study for study in batch["studies"]):  # which the trainer will say
            return
        logits = torch.stack([self._logits[study["id"]] for study in batch["studies"]])
        batch["tag_targets"] = self.targets(logits + batch.get("logit_offsets", 0), batch["tag_targets"])

    def targets(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Soft targets (B, num_tags) from the teachers' logits. A label of -1 is unknown."""
        taught = logits.sigmoid().lerp(labels, self.label_weight * (labels >= 0))
        return torch.where(logits.isnan(), labels, taught)
