"""Imports every component, so that MONAI finds each by its short name as a `_target_`."""

# ruff: noqa: F401
from monai_align import engines, handlers, inferers, networks, pipeline, transforms
from monai_align.engines import samplers
from monai_align.handlers import (
    averaging,
    checkpoints,
    logit_adjustment,
    predictions,
    progress,
    regions,
    resizing,
    tracking,
    validation,
)
from monai_align.networks import encoder
from monai_align.training import (
    dataset,
    fitting,
    initial_weights,
    optimizers,
    planning,
    presets,
    run_folder,
    teachers,
    words,
)
from monai_align.transforms import augmentation
