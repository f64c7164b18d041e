"""Predictions and scores as files and text. Nothing here imports torch."""

from typing import Any

#: One study's result, as docs/inference.md describes it.
Prediction = dict[str, Any]
NOTICE = "Research draft written by a model. Not a diagnosis, and not for clinical use."
