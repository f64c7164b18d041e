"""Writing an evaluator's predictions as they come."""

from __future__ import annotations

from typing import Any

from ignite.engine import Engine, Events

from monai_align import distributed
from monai_align.writers.jsonl import PredictionFile


class PredictionSaver:
    """Appends each batch's predictions to a `PredictionFile`, on rank 0."""

    def __init__(self, file: PredictionFile) -> None:
        self.file = file

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_COMPLETED, self)

    def __call__(self, engine: Any) -> None:
        distributed.on_first_rank(lambda: self.file.write(engine.state.output))
