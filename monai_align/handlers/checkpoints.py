"""Best and last checkpoints, early stopping and resuming, for one stage of training."""

from __future__ import annotations

import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import torch
from ignite.engine import Engine, Events

from monai_align import distributed
from monai_align.errors import InputError
from monai_align.handlers.averaging import WeightAverage
from monai_align.networks.model_folder import read_tensors, write_tensors

FORMAT_VERSION = 1

logger = logging.getLogger(__name__)


class CheckpointFolder(Protocol):
    upgraded: bool

    def checkpoint(self, stage: str, kind: str) -> Path: ...


class StageCheckpoints:
    """Keeps all of a stage's state in one file, so that it is never out of step with itself.

    MONAI's `CheckpointSaver` and `EarlyStopHandler` don't restore the best score, and save after an exception.

    Args:
        run_folder: where the files go.
        validator: whose key metric, higher being better, is read after each epoch. Without one, the last epoch is best.
        scheduler: the learning rate's, stepped after each epoch.
        patience: stop after so many validations without a better score; 0 never stops.
        minutes: also write the last checkpoint this often within an epoch.
        stepwise: step the scheduler after each batch instead.
        average: of the weights, with which the stage ends.
    """

    def __init__(
        self,
        run_folder: CheckpointFolder,
        validator: Engine,
        scheduler: Any,
        patience: int = 10,
        minutes: float = 15,
        stepwise: bool = False,
        average: WeightAverage | None = None,
    ) -> None:
        self.run_folder, self.validator, self.scheduler = run_folder, validator, scheduler
        self.patience, self.minutes, self.stepwise, self.average = patience, minutes, stepwise, average
        self.best_score, self.best_epoch, self.stale = -math.inf, 0, 0
        self._saved: dict[str, Any] | None = None
        self._saved_at, self._stopping, self._in_loop = 0.0, False, False

    def attach(self, engine: Engine) -> None:
        self.trainer: Any = engine
        if self.average:
            self.average.attach(engine)
        engine.add_event_handler(Events.STARTED, self._started)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._step_completed)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._epoch_completed)

    def _file(self, kind: str) -> Path:
        return self.run_folder.checkpoint(self.trainer.stage, kind)

    def _exhausted(self) -> bool:
        return 0 < self.patience <= self.stale

    def restore(self, trainer: Any) -> bool:
        """Take up the last checkpoint, if there is one. Returns whether there is anything left to train."""
        if trainer.stage == "tag" and self.run_folder.checkpoint("report", "last").exists():
            logger.info("The tag stage stays as it ended, whatever its epochs now, as the report stage builds on it")
            return False
        if not (file := self._file("last")).exists():
            return True
        saved = read_tensors(file)
        if saved.get("format_version", 0) > FORMAT_VERSION:
            raise InputError(f"{file}: written by a newer monai_align; upgrade to resume it")
        try:
            trainer.model.load_state_dict(saved.pop("network"))
            trainer.optimizer.load_state_dict(saved.pop("optimizer"))
            self.scheduler.load_state_dict(saved["scheduler"])
            if self.average:
                self.average.load_state_dict(saved.pop("average"))
            self.best_score, self.best_epoch, self.stale = saved["best_score"], saved["best_epoch"], saved["stale"]
            trainer.state.iteration, trainer.state.epoch = saved["step"], saved["step"] // saved["epoch_length"]
        except (KeyError, RuntimeError, ValueError) as error:
            raise InputError(f"{file}: is not a checkpoint of this run") from error
        logger.info(
            "Resumed from the %s stage, step %d (%d epochs done)", trainer.stage, saved["step"], trainer.state.epoch
        )
        self._saved = saved
        return trainer.state.epoch < trainer.state.max_epochs and not self._exhausted()

    def load_best(self) -> None:
        """Put the stage's best weights into the network."""
        if self.best_epoch:
            self.trainer.model.load_state_dict(read_tensors(self._file("best")))
            logger.info("The %s stage keeps epoch %d", self.trainer.stage, self.best_epoch)

    @contextmanager
    def catching_sigterm(self) -> Iterator[None]:
        """Within this, SIGTERM lets the current step finish, writes a checkpoint, and exits with status 143."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def note(*_: object) -> None:
            if not self._in_loop:  # a cache is filling, and there is nothing to save
                raise SystemExit(128 + signal.SIGTERM)
            self._stopping = True

        previous = signal.signal(signal.SIGTERM, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, previous)

    def _started(self) -> None:
        self._saved_at, self._in_loop, device = time.monotonic(), True, self.trainer.state.device
        if saved := self._saved:
            if saved["epoch_length"] != self.trainer.state.epoch_length:
                self._restart_epoch()
            cpu, gpu = saved["random"][distributed.rank()]
            torch.set_rng_state(cpu)
            if gpu is not None and device.type == "cuda":
                torch.cuda.set_rng_state(gpu, device)
            if self.trainer.scaler and saved["scaler"]:
                self.trainer.scaler.load_state_dict(saved["scaler"])

    def _restart_epoch(self) -> None:
        """A new version may find the section in a few more or fewer reports. Any other change of length is a fault."""
        if not self.run_folder.upgraded:
            raise InputError(
                f"{self._file('last')}: the number of readable studies has changed, so it can't be resumed"
            )
        state = self.trainer.state
        state.iteration = self.trainer.data_loader.batch_sampler.step = state.epoch * state.epoch_length

    def _write(self, kind: str, content: dict[str, Any]) -> None:
        if not all(tensor.isfinite().all() for tensor in self.trainer.model.state_dict().values()):
            raise InputError(
                f"the weights became NaN by step {self.trainer.state.iteration} of the {self.trainer.stage} stage; "
                "the checkpoints are untouched; try a lower learning rate, or --amp false"
            )
        distributed.on_first_rank(lambda: write_tensors(self._file(kind), content))

    def _save(self, stop: bool) -> None:
        trainer, device = self.trainer, self.trainer.state.device
        random = torch.get_rng_state(), torch.cuda.get_rng_state(device) if device.type == "cuda" else None
        state = {
            "format_version": FORMAT_VERSION,
            "step": trainer.state.iteration,
            "epoch_length": trainer.state.epoch_length,
            "network": trainer.model.state_dict(),
            "optimizer": trainer.optimizer.state_dict(),
            "scheduler": self.scheduler.state_dict(),
            "average": self.average.state_dict() if self.average else None,
            "scaler": trainer.scaler.state_dict() if trainer.scaler else None,
            "random": distributed.gather(random),
            "best_score": self.best_score,
            "best_epoch": self.best_epoch,
            "stale": self.stale,
        }
        self._write("last", state)
        self._saved_at = time.monotonic()
        if stop:
            logger.info(
                "Stopped by SIGTERM at step %d of the %s stage; go on with --resume true", state["step"], trainer.stage
            )
            raise SystemExit(128 + signal.SIGTERM)

    def _step_completed(self) -> None:
        if self.stepwise:
            self.scheduler.step()
        # An epoch's last step saves after validation.
        if self.trainer.state.iteration % self.trainer.state.epoch_length:
            votes = distributed.gather((self._stopping, time.monotonic() - self._saved_at > 60 * self.minutes))
            if any(map(any, votes)):
                self._save(stop=any(stop for stop, _ in votes))

    def _epoch_completed(self) -> None:
        if not self.stepwise:
            self.scheduler.step()
        state, epoch = self.validator.state, self.trainer.state.epoch
        score = float(state.metrics.get(state.key_metric_name, math.nan))  # type: ignore[attr-defined]
        if math.isnan(score) or state.epoch == epoch:  # else this epoch was not validated
            self.stale = self.stale + 1 if score <= self.best_score else 0
            if (score >= self.best_score) or self.best_score == -math.inf:
                self.best_score, self.best_epoch = -math.inf if math.isnan(score) else score, epoch
                self._write("best", self.trainer.model.state_dict())
        self._save(stop=any(distributed.gather(self._stopping)))
        if self._exhausted():
            logger.info("Stopping early: no better score in %d validations", self.stale)
            self.trainer.terminate()
