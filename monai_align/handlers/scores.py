"""Ignite metrics over the predictions of a `ReportEvaluator`. An undefined score is NaN."""

from __future__ import annotations

import math
from typing import Any

from ignite.engine import Engine
from ignite.metrics import Metric

from monai_align import distributed
from monai_align.metrics.clinical import f1_and_chance, joint_score, label_matrix
from monai_align.metrics.diversity import diversity
from monai_align.metrics.intervals import point
from monai_align.metrics.protocol import clean_for_scoring
from monai_align.metrics.tags import tag_scorer, tag_table
from monai_align.metrics.text import text_scorer
from monai_align.records import Prediction
from monai_align.text import label_report


class _PredictionMetric(Metric):
    """Keeps an epoch's predictions, and puts each of its scores into `engine.state.metrics` under its own name."""

    def reset(self) -> None:
        self.predictions: list[Prediction] = []

    def update(self, output: list[Prediction]) -> None:
        self.predictions += output

    def iteration_completed(self, engine: Engine) -> None:
        self.update(engine.state.output)  # type: ignore[arg-type]

    def _scores(self) -> dict[str, Any]:
        raise NotImplementedError

    def compute(self) -> dict[str, float]:
        scores = distributed.on_first_rank(self._scores)  # every rank holds every prediction
        return {name: math.nan if value is None else value for name, value in scores.items()}

    def completed(self, engine: Engine, name: str) -> None:
        engine.state.metrics.update(self.compute())

    def _texts(self) -> tuple[list[str], list[str]]:
        scored = [prediction for prediction in self.predictions if prediction.get("reference")]
        return [p.get("report", "") for p in scored], [p["reference"] for p in scored]

    def _overlap(self, meteor: bool) -> dict[str, Any]:
        reports, references = ([clean_for_scoring(text) for text in side] for side in self._texts())
        return point(text_scorer(reports, references, meteor), len(reports)) if reports else {}


class TextOverlap(_PredictionMetric):
    """Corpus "bleu_1" to "bleu_4", "meteor", "rouge_l" and "cider", after R2Gen's cleaning of both sides.

    Args:
        meteor: False doesn't start Java. Then, as without Java, there is no "meteor" among the scores.
    """

    def __init__(self, meteor: bool = True) -> None:
        super().__init__()
        self.meteor = meteor

    def _scores(self) -> dict[str, Any]:
        return {name: value for name, value in self._overlap(self.meteor).items() if value is not None}


class TagAUROC(_PredictionMetric):
    """ "tag_auroc": the mean over the tags that have both positive and negative studies."""

    def _scores(self) -> dict[str, Any]:
        return {"tag_auroc": point(tag_scorer(tag_table(self.predictions)), len(self.predictions))["tag_auroc"]}


class JointScore(_PredictionMetric):
    """ "score", which joins overlap and findings (see `joint_score`), with "micro_f1" and "distinct_reports"."""

    def _scores(self) -> dict[str, Any]:
        if not (overlap := self._overlap(meteor=False)):
            return {"score": None}
        reports, references = self._texts()
        f1, chance = f1_and_chance(*(label_matrix(map(label_report, side)) for side in (reports, references)))
        score = joint_score(overlap["bleu_4"], overlap["rouge_l"], f1, chance)
        return {"score": score, "micro_f1": f1, "distinct_reports": diversity(reports)["distinct_reports"]}
