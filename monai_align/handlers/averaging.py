"""An exponential moving average of the weights."""

from __future__ import annotations

from typing import Any

from ignite.engine import Events
from timm.utils import ModelEmaV3
from torch import Tensor, nn

from monai_align.networks import AlignTransformer


class WeightAverage:
    """Ends the tag stage on a moving average of the weights that it trained, which is steadier than the last step's.

    Args:
        network: whose backbone and tag head are averaged, with their BatchNorm statistics.
        decay: the old average's weight in each step. It spans up to 1 / (1 - decay) steps, and fewer in a short run.
    """

    def __init__(self, network: AlignTransformer, decay: float = 0.998) -> None:
        self._trained = nn.ModuleList([network.backbone, network.tag_head])
        self._average = ModelEmaV3(self._trained, decay, use_warmup=True, warmup_power=0.75)

    def attach(self, trainer: Any) -> None:
        """`StageCheckpoints` calls this, so that the average is stored with the step that it belongs to."""
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self._update)

    def _update(self, trainer: Any) -> None:
        self._average.update(self._trained, trainer.state.iteration)
        if trainer.state.iteration == trainer.state.max_epochs * trainer.state.epoch_length:
            self._trained.load_state_dict(self._average.module.state_dict())

    def state_dict(self) -> dict[str, Tensor]:
        return self._average.state_dict()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._average.load_state_dict(state)
