"""The review's drafts: one study's in full when it is asked for, and in the background a summary of each."""

from __future__ import annotations

import hashlib
import json
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import monai_align
from monai_align.apps.label.catalogue import file_stamp
from monai_align.apps.label.weights import Weights
from monai_align.errors import InputError, describe
from monai_align.files import checksum
from monai_align.pipeline import Pipeline
from monai_align.records import CONTEXT_KEYS, Prediction, Study
from monai_align.reporting.display import display
from monai_align.text.tags import leading_tags

_WATCHED_FOR = 120  # seconds after a page has last asked for the list
_PAUSE = 0.1
_FORMAT_VERSION = 3  # of the summaries


class Summary(TypedDict):
    """What the list shows of a study's draft."""

    text: str  # the draft's impression, or why there is no draft
    words: NotRequired[str]  # its findings' names, by which a search finds it however they are worded
    problem: NotRequired[str]  # "unreadable" or "rejected"
    priority: NotRequired[float | None]
    entropy: NotRequired[float]  # of its findings


def _entropy(probabilities: Iterable[float]) -> float:
    return -sum(p * math.log(p) + (1 - p) * math.log(1 - p) for p in probabilities if 0 < p < 1)


def _summary(prediction: Prediction, model: Pipeline) -> Summary:
    shown = display(prediction)
    if shown.status != "drafted":
        return {"problem": "rejected" if shown.status == "rejected" else "unreadable", "text": shown.reason}
    text = shown.draft_impression or ", ".join(finding.wording for finding in shown.flagged)
    findings = leading_tags(model.spec.tag_findings) or model.spec.tags
    words = " ".join(finding.name for finding in shown.stated)
    entropy = _entropy(shown.tags[tag] for tag in findings)
    return {"text": text, "words": words, "priority": shown.priority, "entropy": entropy}


class Drafts:
    """Drafts with the weights in use. Summaries are kept on disk for each set of weights, until a study changes."""

    def __init__(self, weights: Weights, template: str | None = None) -> None:
        self.weights, self.template = weights, template
        self._template_sum = checksum(template) if template else ""
        self._model: tuple[str, Pipeline] | None = None
        self._summaries: dict[str, dict[str, Summary]] = {}
        self._keys: dict[str, tuple[Study, str]] = {}
        self._model_lock, self._sweep_lock = threading.Lock(), threading.Lock()
        self._requests: list[None] = []  # one entry for each that is waiting or running
        self._sweeper: threading.Thread | None = None
        self._waiting: Iterator[Study] = iter(())
        self._watched_until = 0.0

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Sole use of the processor for a request, ahead of the work in the background."""
        self._requests.append(None)
        try:
            with self._model_lock:
                yield
        finally:
            self._requests.pop()

    def _loaded(self) -> tuple[str, Pipeline]:
        name = self.weights.name
        if self._model is None or self._model[0] != name:
            self._model = name, monai_align.load(self.weights.bundle, template=self.template)
        return self._model

    def _key(self, study: Study, anew: bool = False) -> str:
        """Names a study with the state of its files. They are looked at once for each reading of the source."""
        seen, key = self._keys.get(study["id"], (None, ""))
        if anew or seen is not study:
            state = study["id"], file_stamp(*study["image"]), self._template_sum, [*map(study.get, CONTEXT_KEYS)]
            key = hashlib.sha256(repr(state).encode()).hexdigest()[:20]
            self._keys[study["id"]] = study, key
        return key

    def _file(self, name: str) -> Path:
        return self.weights.app_dir / "summaries" / f"{monai_align.__version__}-{_FORMAT_VERSION}-{name}.jsonl"

    def _known(self, name: str) -> dict[str, Summary]:
        if name not in self._summaries:
            known: dict[str, Summary] = {}
            for line in self._file(name).read_text().splitlines() if self._file(name).exists() else ():
                with suppress(ValueError):  # a line that was cut short
                    known |= json.loads(line)
            self._summaries.setdefault(name, known)
        return self._summaries[name]

    def _remember(self, name: str, key: str, summary: Summary) -> None:
        if self._known(name).get(key) != summary:
            self._known(name)[key] = summary
            self._file(name).parent.mkdir(exist_ok=True)
            with open(self._file(name), "a") as file:
                file.write("\n" + json.dumps({key: summary}))

    def _predict(self, studies: list[Study]) -> list[Prediction]:
        name, model = self._loaded()
        keys = [self._key(study, anew=True) for study in studies]
        predictions = list(model.stream(studies))
        for key, prediction in zip(keys, predictions, strict=True):
            self._remember(name, key, _summary(prediction, model))
        return predictions

    def draft(self, study: Study) -> tuple[Prediction, dict[str, Any]]:
        """A study's prediction, with the heat maps that a page shows. Raises `InputError` if it can't be read."""
        with self.turn():
            (prediction,) = self._predict([study])
            if "error" in prediction:
                raise InputError(prediction["error"])
            name, model = self._loaded()
            return {**prediction, "model": name}, model.explain(prediction)._preview()

    def summaries(self, studies: Iterable[Study]) -> dict[str, Summary]:
        """By id, of those studies that have been drafted."""
        known, keys = self._known(self.weights.name), {study["id"]: self._key(study) for study in studies}
        return {id: known[key] for id, key in keys.items() if key in known}

    def summarize(self, studies: list[Study], most: int) -> dict[str, Summary]:
        """`summaries`, after drafting up to `most` of the studies that have none."""
        known = self.summaries(studies)
        if waiting := [study for study in studies if study["id"] not in known][:most]:
            with self.turn():
                self._predict(waiting)
        return self.summaries(studies)

    def rejected(self, studies: list[Study]) -> set[str]:
        """The ids of those that the image check rejects, as their files are now."""
        for study in studies:
            self._key(study, anew=True)
        summaries = self.summarize(studies, len(studies))
        return {id for id, summary in summaries.items() if summary.get("problem") == "rejected"}

    def sweep(self, studies: list[Study], paused: Callable[[], bool]) -> None:
        """Draft these studies in the background, for as long as a page keeps calling this."""
        with self._sweep_lock:
            self._waiting, self._watched_until = iter(studies), time.monotonic() + _WATCHED_FOR
            if studies and not (self._sweeper and self._sweeper.is_alive()):
                self._sweeper = threading.Thread(target=self._sweep, args=[paused], daemon=True)
                self._sweeper.start()

    def _sweep(self, paused: Callable[[], bool]) -> None:
        while time.monotonic() < self._watched_until:
            if self._requests or paused():
                time.sleep(_PAUSE)
            elif (study := next(self._waiting, None)) is None:
                return
            elif not self.summaries([study]):
                self._summarize_quietly(study)

    def _summarize_quietly(self, study: Study) -> None:
        """Whatever goes wrong with one study, the others are still drafted. It is tried again when it is opened."""
        with self._model_lock:
            try:
                self._predict([study])
            except Exception as error:
                self._known(self.weights.name)[self._key(study)] = {"problem": "unreadable", "text": describe(error)}

    def stop(self) -> None:
        """End the work in the background."""
        self._watched_until = 0.0
        if self._sweeper:
            self._sweeper.join()
