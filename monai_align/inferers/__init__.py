"""From images to words."""

from monai_align.inferers.beam_search import beam_search
from monai_align.inferers.report_inferer import ReportInferer

__all__ = ["ReportInferer", "beam_search"]
