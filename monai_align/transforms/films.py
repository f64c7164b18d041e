"""The image check's verdicts in words."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, cast

from monai.transforms import Transform

from monai_align.networks.film_check import PADDING, PROJECTIONS, Verdicts
from monai_align.records import View

REFUSAL = "No draft was written, because {} a whole chest radiograph."
LEFT_OUT = "an image does not look like a whole chest radiograph, and was left out"
MIRRORED = (
    "the frontal view looks mirrored, or shows dextrocardia or situs inversus; it was read as it came, so check "
    "its side marker before trusting left and right"
)
LATERAL_ALONE = "there is a lateral view and no frontal one, so findings may be missed and nothing is called normal"
_TURNS = {90: "turned 90 degrees anticlockwise", 180: "upside down", 270: "turned 90 degrees clockwise"}


def _views(output: Mapping[str, Any]) -> list[View]:
    views = []
    columns = [output[name].tolist() for name in Verdicts._fields]
    for projection, turned, inverted, mirrored in zip(*columns, strict=True):
        if projection != PADDING:
            name = cast(Any, PROJECTIONS[projection])
            views.append(View(projection=name, turned=turned, inverted=inverted, mirrored=mirrored))
    return views


def _warnings(view: View) -> list[str]:
    if view["projection"] == "other":
        return [LEFT_OUT]
    faults = [_TURNS[view["turned"]]] if view["turned"] else []
    if view["inverted"]:
        faults.append("inverted (bone dark)")
    warnings = []
    if faults:
        warnings.append(f"the {view['projection']} view was {' and '.join(faults)}, and was reoriented before reading")
    if view["mirrored"]:
        warnings.append(MIRRORED)
    return warnings


class DescribeFilmsd(Transform):
    """Reads `FilmInferer`'s verdicts on one study, under "pred". It comes before `DecodeReportd`.

    It adds "views", in the order of the image tensor, and to "warnings". Where no view is a whole chest it adds
    "refusal", a sentence that says so; where none is a frontal, "may_deny": False. Without verdicts it adds nothing.
    """

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        study = dict(data)
        if "projection" not in study["pred"]:
            return study
        study["views"] = views = _views(study["pred"])
        study["warnings"] = list(study.get("warnings", ()))
        projections = {view["projection"] for view in views}
        if "frontal" not in projections:
            study["may_deny"] = False
        if projections <= {"other"}:
            subject = "the image does not look like" if len(views) == 1 else "none of the images looks like"
            study["refusal"] = REFUSAL.format(subject)
            return study
        for view in views:
            study["warnings"] += _warnings(view)
        if "frontal" not in projections:
            study["warnings"].append(LATERAL_ALONE)
        return study
