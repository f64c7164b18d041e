"""Scores of reports and tags, with intervals and blind baselines. Nothing here imports torch."""

from monai_align.metrics.evaluation import score_predictions

__all__ = ["score_predictions"]
