"""What goes in and what comes out: typed for mypy, and plain JSON dicts when the program runs."""

from typing import Literal, Required, TypedDict, cast

NOTICE = "Research draft written by a model. Not a diagnosis, and not for clinical use."
#: A study is rejected if none of its images is a chest radiograph, and has failed if one can't be read.
Status = Literal["drafted", "rejected", "failed"]
#: A study's clinical context, which its prediction repeats.
PRIOR_KEYS = ("prior_report", "prior_tags", "prior_image")
CONTEXT_KEYS = ("indication", *PRIOR_KEYS)


class Box(TypedDict):
    """Where a data set says that a finding lies."""

    tag: str
    view: int  # which of the study's images
    box: list[float]  # x0, y0, x1, y1, as fractions of the image


class Study(TypedDict, total=False):
    """A MONAI data-list item. Keys are absent where nothing is known, so one that is added later breaks no reader."""

    id: Required[str]
    image: Required[list[str]]  # the path of each view
    view: list[str]  # its name, for each image
    report: str
    tags: list[str]  # those that apply, in lower case
    uncertain_tags: list[str]
    annotated_tags: list[str]  # all that its source annotates; any other tag is unknown for this study, not absent
    boxes: list[Box]
    source: str  # the name of its data set, where several are mixed
    split: str  # "train", "val" or "test"
    indication: str  # why the study was ordered
    prior_report: str  # of the patient's previous study
    prior_tags: list[str]  # likewise. An empty list is a normal study.
    prior_image: list[str]
    patient_id: str
    patient_group: str  # the id of the patient's first study, by which scores are resampled
    accession: str  # as its table gives it
    study_uid: str  # likewise
    study_date: str  # likewise
    visit: int  # orders a patient's studies, in a data set that has no dates
    former_ids: list[str]  # under which an earlier release may have stored its predictions and corrections
    accessions: list[str]  # in the headers of its DICOM files
    name: str  # while a table is joined to a PACS export by another key: the id that it will have
    label: str  # from MONAI Label: the file that holds the corrected report
    review: str  # its report is a reviewer's, in which silence is no denial: "accepted", "corrected" or "partial"
    impression: str  # the reviewer's
    warnings: list[str]  # for its prediction, on files that were skipped
    unusable: str  # why its images can't be used, if its reader knows already
    unreported: str  # why its report can't be


class View(TypedDict):
    """What one image was taken to be. The model read it after undoing "turned" and "inverted"."""

    projection: Literal["frontal", "lateral", "other"]  # "other" is not a whole chest
    turned: int  # degrees anticlockwise: 0, 90, 180 or 270
    inverted: bool
    mirrored: bool


class Statement(TypedDict, total=False):
    """One sentence of a report, with its evidence."""

    text: Required[str]
    findings: Required[list[str]]
    state: Required[Literal["present", "possible", "absent"]]
    probability: Required[float]
    origin: Required[str]  # "decoder", or "fixed" for a plain sentence that no sample worded correctly
    prior: Literal["known", "new"]  # of a stated finding, where a prior study was given
    heading: str  # the house template's, where one was given
    side: str  # the patient's
    view: int  # which of the prediction's images holds the box
    box: list[float]  # x0, y0, x1, y1, as fractions of the upright view


class Prediction(TypedDict, total=False):
    """One study's result, as docs/inference.md describes it. Writers read it through `reporting.display`."""

    id: Required[str]
    status: Status
    image: list[str]
    checksums: list[str]  # of each image file's content
    model: str
    reference: str
    reference_tags: list[str]
    uncertain_tags: list[str]
    annotated_tags: list[str]
    reference_boxes: list[Box]
    reference_view: list[str]
    source: str
    patient_group: str
    indication: str
    prior_report: str
    prior_tags: list[str]
    prior_image: list[str]
    error: str
    draft: str  # the whole report, for a person to edit; what is in [brackets] is for them to confirm
    draft_impression: str
    check_for: list[str]  # tags that are not stated, but are likelier than usual in this study
    report: str  # only what the evidence supports
    statements: list[Statement]
    impression: str
    not_excluded: list[str]
    not_assessed: list[str]
    priority: float
    views: list[View]  # for each image
    tags: dict[str, float]
    image_tags: dict[str, float]  # where context was used: `tags` without it
    image_report: str  # where a prior study was: `report` without it
    flagged: list[str]
    warnings: list[str]
    notice: str


def with_status(stored: Prediction) -> Prediction:
    """A prediction of any release, with the "status" that those of 0.2.0 and before lack."""
    if "status" in stored:
        return stored
    status = "drafted" if "report" in stored else "failed"
    if {view["projection"] for view in stored.get("views", ())} == {"other"}:
        status = "rejected"
        stored = cast(Prediction, {key: value for key, value in stored.items() if key not in ("tags", "priority")})
    return cast(Prediction, {**stored, "status": status})
