"""Ignite handlers and metrics for engines whose output is a list of predictions."""

from monai_align.handlers.scores import JointScore, TagAUROC, TextOverlap

__all__ = ["JointScore", "TagAUROC", "TextOverlap"]
