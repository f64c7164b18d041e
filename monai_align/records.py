"""What goes in and what comes out: typed for mypy, and plain JSON dicts when the program runs."""

from typing import Required, TypedDict

NOTICE = "Research draft written by a model. Not a diagnosis, and not for clinical use."


class Study(TypedDict, total=False):
    """A MONAI data-list item. Keys are absent where nothing is known, so one that is added later breaks no reader."""

    id: Required[str]
    image: Required[list[str]]  # the path of each view
    view: list[str]  # its name, for each image
    report: str
    tags: list[str]  # those that apply, in lower case
    uncertain_tags: list[str]
    split: str  # "train", "val" or "test"
    patient_id: str
    accessions: list[str]  # in the headers of its DICOM files
    name: str  # while a table is joined to a PACS export by another key: the id that it will have
    label: str  # from MONAI Label: the file that holds the corrected report
    unusable: str  # why its images can't be used, if its reader knows already
    unreported: str  # why its report can't be


class Prediction(TypedDict, total=False):
    """One study's result, as docs/inference.md describes it. It has an "error", or the keys from "report" on."""

    id: Required[str]
    image: list[str]
    model: str
    reference: str
    reference_tags: list[str]
    uncertain_tags: list[str]
    error: str
    report: str
    tags: dict[str, float]
    flagged: list[str]
    warnings: list[str]
    notice: str
