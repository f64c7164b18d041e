"""Taking away the reward for learning an image's resolution."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from ignite.engine import Events
from monai.engines import IterationEvents
from torch import Tensor

from monai_align.imaging.image_sizes import image_size
from monai_align.records import Study

_PRIOR_STUDIES = 100  # a group of this size is taken to lie half way between its own frequencies and its source's


def _counts(targets: Tensor) -> tuple[Tensor, Tensor]:
    return (targets == 1).sum(0), (targets >= 0).sum(0)


def group_offsets(targets: Tensor, groups: Sequence[Hashable]) -> Tensor:
    """For each study and tag, the log odds of the tag in the study's group, less those in all of these studies.

    Args:
        targets: (studies, tags): 1, 0, or -1 for unknown.
        groups: each study's.
    """
    cases, known = _counts(targets)
    usual = (cases + 0.5) / (known + 1)
    members = defaultdict(list)
    for number, group in enumerate(groups):
        members[group].append(number)
    offsets = torch.zeros_like(targets)
    for numbers in members.values():
        cases, known = _counts(targets[numbers])
        frequency = (cases + _PRIOR_STUDIES * usual) / (known + _PRIOR_STUDIES)
        offsets[numbers] = frequency.logit() - usual.logit()
    return offsets


class ResolutionOffsets:
    """Adds to each logit, in training only, what the image's resolution tells of the tag within its source.

    The network then gains nothing by learning that itself (logit adjustment; Menon et al., ICLR 2021). Degrading
    images at random can't do as much, since only a large image can ever be sharp.

    Args:
        encode: an `EncodeTagsd`.
    """

    def __init__(self, encode: Callable[[Any], dict[Hashable, Any]]) -> None:
        self.encode = encode
        self._offsets: dict[str, Tensor] = {}

    def attach(self, trainer: Any) -> None:
        """As a handler of a `TagTrainer`. Each batch gets "logit_offsets", which `Teachers` add to theirs too."""
        trainer.add_event_handler(Events.STARTED, self._measure)
        trainer.add_event_handler(Events.GET_BATCH_COMPLETED, self._look_up)
        trainer.add_event_handler(IterationEvents.FORWARD_COMPLETED, self._add)

    def _measure(self, trainer: Any) -> None:
        by_source: dict[str, list[Study]] = defaultdict(list)
        for study in trainer.data_loader.dataset.data:
            by_source[study.get("source", "")].append(study)
        for studies in by_source.values():
            targets = torch.stack([self.encode(study)["tag_targets"] for study in studies])
            offsets = group_offsets(targets, [image_size(study["image"][0]) for study in studies])
            self._offsets.update(zip((study["id"] for study in studies), offsets, strict=True))

    def _look_up(self, trainer: Any) -> None:
        batch = trainer.state.batch
        batch["logit_offsets"] = torch.stack([self._offsets[study["id"]] for study in batch["studies"]])

    def _add(self, trainer: Any) -> None:
        state = trainer.state
        state.output["pred"] = state.output["pred"] + state.batch["logit_offsets"].to(state.device)
