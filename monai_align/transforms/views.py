"""Which of a study's views is the frontal one, and how it lies in its file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from monai_align.findings.finding import Finding
from monai_align.imaging.orientation import Orientation
from monai_align.imaging.view_names import FRONTAL_VIEWS, projection
from monai_align.records import View
from monai_align.reporting.places import Spot, is_warm, locate


class Frame(NamedTuple):
    """What `LoadRadiographd` knows of one view besides its pixels."""

    number: int  # its place among the study's files
    crop: tuple[float, float, float, float]  # the part that was read, as x0, y0, x1, y1 in fractions
    name: str  # "pa", "ap", "frontal", "lateral", another word, or "" if neither its header nor its data set says
    midline: float  # how much brighter its middle is than its sides, as a spine between two lungs is


def midline_contrast(image: np.ndarray) -> float:
    """For `Frame.midline`, from a square image."""
    size = len(image)
    columns = np.array_split(image[size // 4 : size * 7 // 12].mean(0), 9)
    return float(columns[4].mean() - (columns[2].mean() + columns[6].mean()) / 2)


class StudyViews:
    """Reads a study's "image_frames", and any "views" of the image check. Both are in the tensor's order."""

    def __init__(self, data: Mapping[Any, Any]) -> None:
        self.frames: list[Frame] = list(data.get("image_frames", ()))
        self.views: list[View] = list(data.get("views", ()))
        self.frontal = self._frontal()

    def _frontal(self) -> int | None:
        """By the image check; else by name; else, of the unnamed views, the one that is most like a frontal."""
        rows = range(len(self.frames))
        if self.views:
            frontals = [row for row in rows if self.views[row]["projection"] == "frontal"]
        else:
            frontals = [row for row in rows if self.frames[row].name in FRONTAL_VIEWS]
            frontals = frontals or [row for row in rows if not self.frames[row].name]
        return max(frontals, key=lambda row: self.frames[row].midline, default=None)

    def as_given(self) -> list[View]:
        """The image check's views, in the order of the study's files."""
        rows = sorted(range(len(self.frames)), key=lambda row: self.frames[row].number)
        return [self.views[row] for row in rows] if rows else self.views

    @property
    def lateral_alone(self) -> bool:
        """Whether every view is named a lateral. The image check, where there is one, knows better."""
        return not self.views and {frame.name for frame in self.frames} == {"lateral"}

    @property
    def position(self) -> str:
        """ "AP", "PA" or "", of the frontal view. One with a lateral beside it is taken for PA, unless a name says AP.

        The image check decides which views are frontals, since a lateral may bear its frontal's header.
        """
        if self.frontal is None:
            return ""
        names = [frame.name for frame in self.frames]
        projections = [str(view["projection"]) for view in self.views] or list(map(projection, names))
        frontal_names = {name for name, kind in zip(names, projections, strict=True) if kind == "frontal"}
        if frontal_names == {"pa"}:
            return "PA"
        if "ap" in names:
            return "AP"
        return "PA" if "pa" in frontal_names or "lateral" in projections else ""

    @property
    def stratum(self) -> str:
        """The `position`, or "lateral" for a study with no frontal view, in which findings can hide."""
        return "lateral" if self.lateral_alone or (self.views and self.frontal is None) else self.position

    def spot(self, scores: np.ndarray, term: Finding) -> Spot | None:
        """Where a tag's `scores` (views, h, w) are highest on the frontal view.

        None if that view may be mirrored, or if the heat is on another.
        """
        if self.frontal is None or (self.views and self.views[self.frontal]["mirrored"]):
            return None
        read = [row for row in range(len(self.frames)) if not self.views or self.views[row]["projection"] != "other"]
        if not is_warm(scores[read], read.index(self.frontal)):
            return None
        orientation = Orientation.of_view(self.views[self.frontal] if self.views else None)
        return locate(scores[self.frontal], orientation.upright_box(self.frames[self.frontal].crop), term.has_side)
