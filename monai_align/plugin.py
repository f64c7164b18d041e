"""Imports every component, so that MONAI finds each by its short name as a `_target_`."""

# ruff: noqa: F401
from monai_align import engines, handlers, inferers, networks, pipeline, transforms
from monai_align.engines import (
    batches,
    calibration,
    dataset,
    first_weights,
    planning,
    run_folder,
    short_cuts,
    tag_recipe,
    teachers,
)
from monai_align.handlers import checkpoints, predictions, progress, validation
from monai_align.networks import encoder
from monai_align.transforms import augmentation
