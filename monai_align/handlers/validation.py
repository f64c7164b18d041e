"""When a stage is validated."""

from __future__ import annotations

from ignite.engine import Engine, Events
from monai.handlers import ValidationHandler


class StageValidation(ValidationHandler):
    """MONAI's `ValidationHandler`, but the last epoch is always validated: else it could never be the one kept."""

    def attach(self, engine: Engine) -> None:
        def due(_: Engine, epoch: int) -> bool:
            return epoch % self.interval == 0 or epoch == engine.state.max_epochs

        engine.add_event_handler(Events.EPOCH_COMPLETED(event_filter=due), self)
