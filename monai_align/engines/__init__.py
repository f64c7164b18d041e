"""Losses, trainers and the evaluator, on MONAI's Ignite engines."""

from monai_align.engines.evaluator import ReportEvaluator
from monai_align.engines.losses import ReportLoss, TagLoss
from monai_align.engines.trainers import ReportTrainer, TagTrainer

__all__ = ["ReportEvaluator", "ReportLoss", "ReportTrainer", "TagLoss", "TagTrainer"]
