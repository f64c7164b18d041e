"""Streaming predictions to a JSON Lines file that an interrupted run can go on with."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from monai_align.errors import InputError
from monai_align.files import PathLike, atomic_file
from monai_align.records import Prediction, Study

logger = logging.getLogger(__name__)


def _is_about(prediction: Prediction, study: Study) -> bool:
    """Another data set may use the same ids."""
    same_files = prediction["image"] == [os.path.abspath(file) for file in study["image"]]
    return same_files and prediction.get("reference") == study.get("report")


class PredictionFile:
    """A file with one prediction a line, each on disk as soon as it is made.

    Args:
        path: the file. One that has content is refused, unless `resume` is set.
        model: marks each line with what wrote it, so that a resumed file never mixes two models.
        resume: keep the finished lines. Studies that failed are tried again.
    """

    def __init__(self, path: PathLike, model: str, resume: bool = False) -> None:
        self.path, self.model, self.resume = Path(path), model, resume
        self.written = self.failed = 0

    def _finished(self, studies: dict[str, Study]) -> set[str]:
        """Rewrite the file without error lines and a half-written last line, and return the ids that remain."""
        done = set()
        with atomic_file(self.path) as new, open(self.path, "rb") as old:
            for number, line in enumerate(old, 1):
                try:
                    prediction = json.loads(line)
                    ours = prediction["model"] == self.model and _is_about(prediction, studies[prediction["id"]])
                except (ValueError, KeyError, TypeError):
                    if not line.endswith(b"\n") and line.startswith(b'{"id": "'[: len(line)]):
                        break
                    ours = False
                if not ours:
                    cause = f"line {number} is from another model, setting or data set"
                    raise InputError(f"{self.path}: {cause}; can't resume")
                if "error" not in prediction:
                    done.add(prediction["id"])
                    new.write(line.rstrip() + b"\n")
        return done

    def pending(self, studies: Sequence[Study]) -> list[Study]:
        """Get the file ready, and return the studies that it lacks."""
        if self.path.is_dir():
            raise InputError(f"{self.path}: is a folder, where a file is needed")
        done: set[str] = set()
        if self.path.exists() and self.path.stat().st_size:
            if not self.resume:
                raise InputError(f"{self.path}: already exists; resume it (--resume), or write elsewhere")
            done = self._finished({study["id"]: study for study in studies})
            logger.info("Resumed from %s, which has %d of %d studies", self.path, len(done), len(studies))
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        self.written, self.failed = len(done), 0
        return [study for study in studies if study["id"] not in done]

    def write(self, predictions: Iterable[Prediction]) -> None:
        """Append the predictions, and log each failure."""
        for prediction in predictions:
            line = json.dumps({**prediction, "model": self.model}) + "\n"
            try:
                with open(self.path, "a", encoding="utf-8") as file:
                    file.write(line)
            except OSError as error:
                raise OSError(error.errno, error.strerror, os.fspath(self.path)) from error
            self.written += 1
            if "error" in prediction:
                self.failed += 1
                logger.warning("%s", prediction["error"])

    def conclude(self) -> None:
        """Say what was written, or raise if some studies failed."""
        if self.failed:
            raise InputError(
                f'{self.path}: {self.failed} of {self.written} studies failed; their lines hold an "error"'
            )
        logger.info("Wrote %d predictions to %s", self.written, self.path)
