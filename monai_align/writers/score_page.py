"""An evaluation as one HTML page: scores, a chart for each finding, and the studies, worst first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from monai_align.data.images.pictures import thumbnails
from monai_align.files import PathLike, write_text
from monai_align.metrics.evaluation import findings_of
from monai_align.text import FINDINGS, label_report
from monai_align.text.labeler import PRESENT
from monai_align.text.tokenizer import split_sentences
from monai_align.writers.pages import render
from monai_align.writers.score_text import remarks, score_table

MOST_PICTURED = 1000  # studies; the better ones after them are shown without images, so that the page stays openable
_THUMBNAIL_SIDE = 200


def _marked(text: str, findings: Sequence[str]) -> list[tuple[str, bool]]:
    """Each sentence, and whether it states one of the findings."""
    labelled = [(sentence, label_report(sentence)) for sentence in split_sentences(text)]
    return [(f"{sentence}.", any(labels.get(name) == PRESENT for name in findings)) for sentence, labels in labelled]


def _study(prediction: Mapping[str, Any]) -> dict[str, Any]:
    stated, true = (findings_of(prediction, side) for side in ("report", "reference"))
    kinds = {name: (stated.get(name) == PRESENT, true.get(name) == PRESENT) for name in FINDINGS}
    found, invented, missed = (
        [name for name, kind in kinds.items() if kind == wanted]
        for wanted in [(True, True), (True, False), (False, True)]
    )
    return {
        "id": prediction["id"],
        "error": prediction.get("error"),
        "files": prediction.get("image", [])[:2],
        "report": _marked(prediction.get("report", ""), invented),
        "reference": _marked(prediction["reference"], missed),
        "found": found,
        "invented": invented,
        "missed": missed,
    }


def write_score_page(path: PathLike, result: Mapping[str, Any], predictions: Sequence[Mapping[str, Any]]) -> None:
    """Write the page for a result of `score_predictions` and the predictions that it scored."""
    studies = [_study(prediction) for prediction in predictions if prediction.get("reference", "").strip()]
    studies.sort(
        key=lambda s: (bool(s["report"]), -len(s["missed"] + s["invented"]), -len(s["missed"]), len(s["found"]))
    )
    for number, study in enumerate(studies):
        study["pictures"] = thumbnails(study["files"], _THUMBNAIL_SIDE) if number < MOST_PICTURED else []
    findings = {name: scores for name, scores in result["findings"].items() if scores["true"] or scores["stated"]}
    context = {"table": score_table(result), "remarks": remarks(result), "findings": findings, "studies": studies}
    write_text(path, render("scores.html", result=result, most_pictured=MOST_PICTURED, **context))
