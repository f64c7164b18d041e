"""Imports every component, so that MONAI finds each by its short name as a `_target_`."""

from monai_align import engines, handlers, inferers, networks, pipeline, transforms
from monai_align.engines import batches, calibration, dataset, planning, run_folder
from monai_align.handlers import checkpoints, predictions, progress, validation

__all__ = [
    "batches",
    "calibration",
    "checkpoints",
    "dataset",
    "engines",
    "handlers",
    "inferers",
    "networks",
    "pipeline",
    "planning",
    "predictions",
    "progress",
    "run_folder",
    "transforms",
    "validation",
]
