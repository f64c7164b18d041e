"""From images to words."""

from monai_align.inferers.beam_search import beam_search
from monai_align.inferers.report_inferer import ReportInferer, TagInferer

__all__ = ["ReportInferer", "TagInferer", "beam_search"]
