"""Which of a prediction's two texts each score reads.

A draft is what a reader is given to edit, so its wording is compared with the reference's, brackets and all. But a
bracket is no statement, so findings are read from the report, which holds only what the system vouches for.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from monai_align.errors import InputError
from monai_align.metrics.groups import Predictions
from monai_align.reporting.statements import NOTHING_TO_SAY
from monai_align.text.brackets import confirmed

TEXTS = ("both", "report", "draft")


def scored_texts(prediction: Mapping[str, Any], text: str = "both") -> dict[str, Any]:
    """The prediction, with the text whose findings are scored as "report", and whose wording is as "wording".

    Args:
        prediction: one without a draft has only its report to be read. A rejected one has no text.
        text: "report" or "draft" gives that one to every score, the draft with each bracket confirmed.
    """
    if text not in TEXTS:
        raise InputError(f"text must be one of {', '.join(TEXTS)}, got {text!r}")
    report = "" if prediction.get("status") == "rejected" else prediction.get("report", "")
    draft = confirmed(prediction["draft"]) if prediction.get("draft") else report
    return {
        **prediction,
        "report": draft if text == "draft" else report,
        "wording": report if text == "report" else draft,
    }


def text_to_read(predictions: Predictions, text: str) -> str:
    """A model with no evidence states nothing in any report, so only its drafts can be scored."""
    reports = {prediction.get("report") for prediction in predictions if prediction.get("draft")}
    return "draft" if text == "both" and reports == {NOTHING_TO_SAY} else text


def text_read(predictions: Predictions, text: str) -> str:
    """Which of TEXTS was in fact read. In the free style, a draft is only its report in brackets."""
    differ = (confirmed(own["draft"]) != own.get("report") for own in predictions if own.get("draft"))
    return text if any(differ) else "report"
