"""Chest X-ray report generation with AlignTransformer. Its outputs are research drafts, not diagnoses.

Example:
    >>> import monai_align
    >>> model = monai_align.load()
    >>> model(["frontal.dcm", "lateral.dcm"])["draft"]
"""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

from monai_align.errors import InputError

if TYPE_CHECKING:
    from monai_align.pipeline import Pipeline

__version__ = "0.3.0"
__all__ = ["InputError", "load"]


def load(
    model_dir: str | os.PathLike[str] | None = None,
    *,
    device: str | None = None,
    beam_size: int | None = None,
    threshold: float | None = None,
    style: str = "checked",
    template: str | os.PathLike[str] | None = None,
) -> Pipeline:
    """Open a model folder and return a callable that turns the image files of one study into a prediction.

    Args:
        model_dir: a model folder, the run or bundle that holds one, or "OWNER/NAME" on the Hugging Face Hub.
            Defaults to the shipped weights.
        device: a torch device name. Defaults to the GPU where there is one.
        beam_size: decode by a beam search of this width, and not in the model's own way.
        threshold: the probability from which a finding is stated. Lower finds more and gives more false positives.
        style: "checked" for statements that the evidence supports, or "free" for the decoder's own text.
        template: a file with a normal report, whose headings and sentences the draft takes.
    """
    from monai_align.pipeline import Pipeline

    return Pipeline(model_dir, device=device, beam_size=beam_size, threshold=threshold, style=style, template=template)


# MONAI finds a short `_target_` among loaded modules. Once it is loaded itself, torch is paid for, and a config's
# `$import monai_align` may as well register every component. Without it this import stays light.
if "monai.bundle" in sys.modules:
    import monai_align.plugin  # noqa: F401
