"""Heat maps in the coordinates of the original image."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from monai.transforms import Transform
from PIL import Image

from monai_align.data.images.preparation import box_corners, box_slices, read_for_size, square_image
from monai_align.errors import InputError
from monai_align.imaging.borders import Box
from monai_align.imaging.dicom_headers import starts_as_dicom
from monai_align.imaging.orientation import Orientation
from monai_align.imaging.pictures import data_url, display_film, glow
from monai_align.imaging.reading import read_radiograph
from monai_align.records import Prediction, View
from monai_align.reporting.display import Thresholds, display
from monai_align.text.tags import leading_tags
from monai_align.transforms.radiograph import LoadRadiograph

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FURTHER_MAPS = 8


class Film(NamedTuple):
    """One file, upright: as a reader sees it, and as the network does."""

    file: str
    shown: np.ndarray  # (H, W), from 0 to 255
    box: Box  # the part of it that the network read
    image: torch.Tensor  # (size, size)
    orientation: Orientation  # from the stored pixels to the upright ones


def read_film(file: str, loader: LoadRadiograph, view: View | None = None) -> Film:
    """Read a file for showing, and undo what the image check found in it."""
    pixels, _, stated = read_radiograph(file)
    is_whole = min(pixels.shape) < 4 * loader.size or starts_as_dicom(file)
    seen = pixels if is_whole else read_for_size(file, loader.size).pixels  # a large JPEG was read as a reduced copy
    image, box = square_image(file, seen, loader.size, loader.equalize)
    crop = box_corners(box, seen.shape)
    found = Orientation.of_view(view)
    shown = found.upright(display_film(pixels, box_slices(crop, pixels.shape)), white=255)
    upright = torch.from_numpy(found.upright(image, white=1))
    return Film(file, shown, box_slices(found.upright_box(crop), shown.shape), upright, stated.then(found))


@dataclass
class Explanation:
    """A study's prediction, and where in its images each tag looked. `Pipeline.explain` makes one.

    Attributes:
        prediction: as the pipeline returns it.
        files: the views, in the order in which they were given.
        films: each view (H, W) at its own size, upright and with bone white, from 0 to 255.
    """

    prediction: Prediction
    files: list[str]
    films: list[np.ndarray] = field(repr=False)
    _boxes: list[Box] = field(repr=False)
    _grids: dict[str, np.ndarray] = field(repr=False)  # by tag, (views, h, w)
    _tag_findings: dict[str, str] = field(repr=False)
    _thresholds: Mapping[str, Thresholds] = field(repr=False)

    @classmethod
    def _of(
        cls,
        prediction: Prediction,
        films: Sequence[Film],
        grids: np.ndarray,
        findings: dict[str, str],
        thresholds: Mapping[str, Thresholds],
    ) -> Explanation:
        files, shown, boxes, _, _ = map(list, zip(*films, strict=True))
        by_tag = dict(zip(prediction["tags"], grids, strict=True)) if display(prediction).tags else {}
        return cls(prediction, files, shown, boxes, by_tag, findings, thresholds)

    def _tag(self, name: str) -> str:
        """A tag, or the one that decides the finding of this name."""
        if not self._grids:
            raise InputError(f"{self.files[0]}: was rejected as no chest radiograph, so it has no heat map")
        tags = {finding: tag for tag, finding in leading_tags(self._tag_findings).items()} | {t: t for t in self._grids}
        if not isinstance(name, str) or name not in tags:
            raise InputError(f"the model has no tag {str(name)[:40]!r}")
        return tags[name]

    def heat_map(self, tag: str, view: int = 0) -> np.ndarray:
        """(H, W) from 0 to 1, pixel for pixel with `films[view]`. It is 0 on a border, which is never read."""
        tag = self._tag(tag)
        if view not in range(len(self.films)):
            raise InputError(f"the study has {len(self.films)} view(s), numbered from 0, and no view {view!r}")
        heat = np.zeros(self.films[view].shape, dtype=np.float32)
        inner = heat[self._boxes[view]]
        grid = Image.fromarray(self._grids[tag][view])
        inner[:] = np.asarray(grid.resize((inner.shape[1], inner.shape[0]), Image.Resampling.BICUBIC))
        return heat.clip(0, 1)

    def _notable(self) -> list[str]:
        """The stated findings' tags, then the others that a writer names, then the likeliest of the rest."""
        shown, deciding = display(self.prediction, self._thresholds), leading_tags(self._tag_findings)
        named = [finding.tag for finding in (*shown.stated, *shown.findings)]
        likeliest = [tag for tag in shown.tags if tag in deciding] or list(shown.tags)
        return list(dict.fromkeys([*named, *likeliest[:_FURTHER_MAPS]]))

    def _preview(self) -> dict[str, Any]:
        """What a page shows beside the prediction: the maps as data URLs, and the thresholds."""
        views = range(len(self.films))
        maps = {tag: [data_url(glow(self.heat_map(tag, view))) for view in views] for tag in self._notable()}
        return {"maps": maps, "thresholds": self._thresholds}

    def plot(self, tags: Sequence[str] | None = None) -> Figure:
        """A Matplotlib figure with a row for each view: the image, then the maps of `tags` (by default three)."""
        from matplotlib import pyplot

        tags = self._notable()[:3] if tags is None else [tags] if isinstance(tags, str) else tags
        shape = len(self.films), len(tags) + 1
        figure, rows = pyplot.subplots(*shape, figsize=(3 * shape[1], 3.2 * shape[0]), squeeze=False, layout="tight")
        for view, row in enumerate(rows):
            for axes in row:
                axes.imshow(self.films[view], cmap="gray")
                axes.set_axis_off()
            for axes, tag in zip(row[1:], map(self._tag, tags), strict=True):
                axes.imshow(glow(self.heat_map(tag, view)), extent=axes.images[0].get_extent())
                axes.set_title(f"{tag}: {self.prediction['tags'][tag]:.2f}", parse_math=False)
        return figure


class HeatMapd(Transform):
    """Under MONAI Label, turns "pred" into one tag's heat map as an image. Elsewhere it does nothing.

    A request may name the tag as "heat_map".

    Args:
        tag_findings: the finding that each tag stands for.
    """

    def __init__(self, tag_findings: Mapping[str, str]) -> None:
        self.tag_findings = dict(tag_findings)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        if "image_path" not in data or "heat_maps" not in data["pred"]:
            return dict(data)
        grids, files = np.asarray(data["pred"]["heat_maps"].cpu()), data["image"].meta["files"]
        loader = LoadRadiograph(data["image"].shape[-1])
        films = [read_film(file, loader, view) for file, view in zip_longest(files, data.get("views", ()))]
        explanation = Explanation._of(data["result"], films, grids, self.tag_findings, thresholds={})
        result, upright = dict(data["result"]), np.zeros(films[0].shown.shape)
        if result["status"] == "drafted":
            result["heat_map"] = data.get("heat_map") or explanation._notable()[0]
            upright = explanation.heat_map(result["heat_map"])
        as_stored = films[0].orientation.stored(upright)  # a viewer lays it over the file's pixels
        heat = np.rint(255 * as_stored).astype(np.uint8).T  # its writer takes (W, H)
        return {**data, "pred": heat, "result": result, "result_extension": ".png"}
