"""What the Structured Report and the secondary capture share: their images, their identity and their wording."""

from __future__ import annotations

import logging
import uuid
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import highdicom as hd
import pydicom
from pydicom import Dataset

import monai_align
from monai_align.errors import InputError
from monai_align.files import PathLike, atomic_file
from monai_align.imaging.dicom_headers import OUR_MANUFACTURER, OUR_SERIES, read_attributes, starts_as_dicom, stated
from monai_align.records import Prediction
from monai_align.reporting.display import Display, display
from monai_align.writers.dicom.values import UIDS, PatientAndStudy, blank_patient_and_study
from monai_align.writers.stamps import stamp

_STAMP_CREATOR = f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, 'monai_align stamp').int}"
_NO_REPORT = "No report was written."
_UNCHECKED = "The model's text was not checked against evidence, so it is left out, and no finding is stated."

logging.getLogger("highdicom").setLevel(logging.ERROR)  # it logs patients' names and UIDs


@dataclass
class Source:
    """An image that a document refers to."""

    header: Dataset
    picture: str  # the file that the model read: the image itself, or a small copy
    patient_and_study: PatientAndStudy

    @classmethod
    def read(cls, file: PathLike, picture: str) -> Source:
        header = read_header(file)
        return cls(header, picture, PatientAndStudy(header))

    def reference(self) -> tuple[str, str]:
        return self.header.SOPClassUID, self.header.SOPInstanceUID


@dataclass
class Identity:
    """The UIDs of a document."""

    series: str = field(default_factory=hd.UID)
    instance: str = field(default_factory=hd.UID)


@dataclass
class Earlier:
    """The Structured Report that a new one replaces."""

    identity: Identity
    written: str  # its date and time, for people
    cause: str

    def remark(self) -> str:
        return f"This replaces the draft of {self.written}, because {self.cause}."


@dataclass
class Draft:
    """All that a document shows.

    Attributes:
        prediction: of one study.
        sources: one for each of the prediction's images.
        model: names the weights and settings.
        section: the part of a report that the model writes.
        note: the rejection note that has left it no sources.
    """

    prediction: Prediction
    sources: Sequence[Source]
    model: str
    section: str = "findings"
    replaces: Sequence[Earlier] = ()
    note: Source | None = None

    def __post_init__(self) -> None:
        studies = {source.header.StudyInstanceUID for source in self.sources}
        patients = {stated(source.header, "PatientID") for source in self.sources}
        if len(studies) > 1 or len(patients) > 1:
            first = self.sources[0].picture
            raise InputError(
                f"{first}: its views belong to different studies or patients, so they can't share a report"
            )

    @cached_property
    def shown(self) -> Display:
        return display(self.prediction)

    @property
    def origins(self) -> Sequence[Source]:
        """What it is filed with."""
        return [self.note] if self.note else self.sources

    def evidence(self) -> list[Dataset]:
        """Each distinct image's UIDs, as highdicom takes them. The patient and study are written afterwards."""
        images = {}
        for source in self.origins:
            image = blank_patient_and_study()
            for keyword in UIDS:
                image.add(source.header[keyword])
            images[image.SOPInstanceUID] = image
        return list(images.values())

    def report(self) -> str:
        """Empty if the study was not read. Only checked text goes into an archive, where nobody has to confirm it."""
        if self.shown.status != "drafted":
            return ""
        return (self.shown.headed_report or _NO_REPORT) if self.shown.is_checked else _UNCHECKED

    def impression(self) -> str:
        return self.shown.impression if self.shown.is_checked else ""

    def cautions(self) -> list[str]:
        """The lines that say what the draft can't vouch for."""
        lists = {
            "Check for": [finding.name for finding in self.shown.check_for or self.shown.flagged],
            "Not excluded": [line.text for line in self.shown.not_excluded],
            "Not assessed": self.shown.not_assessed,
        }
        return [f"{heading}: {', '.join(names)}." for heading, names in lists.items() if names]

    def remarks(self) -> list[str]:
        """Why there is no report, the warnings, and the drafts that this one replaces."""
        reason = [self.shown.reason] if self.shown.reason else []
        warnings = [f"Warning: {warning}" for warning in self.shown.warnings]
        return [*reason, *warnings, *(earlier.remark() for earlier in self.replaces)]

    def common_arguments(self, identity: Identity) -> dict[str, Any]:
        """For any of highdicom's SOP classes."""
        return {
            "series_instance_uid": identity.series,
            "sop_instance_uid": identity.instance,
            "instance_number": 1,
            "manufacturer": OUR_MANUFACTURER,
            "manufacturer_model_name": "AlignTransformer",
            "software_versions": [monai_align.__version__, self.model],
            "series_description": OUR_SERIES,
        }


def read_header(file: PathLike) -> Dataset:
    """The header of an image that a document can refer to."""
    if not starts_as_dicom(str(file)):
        raise InputError(f"{file}: is not DICOM, so it has no patient and study for a DICOM result")
    header = read_attributes(file)
    if missing := [keyword for keyword in UIDS if not header.get(keyword)]:
        raise InputError(f"{file}: a DICOM result must refer to its images, and this has no {missing[0]}")
    return header


def load(path: PathLike) -> Dataset:
    """A saved document, whose patient keeps every byte even if it is encoded anew in another transfer syntax."""
    document = pydicom.dcmread(path)
    PatientAndStudy(document).write_to(document)
    return document


def save(path: PathLike, document: Dataset) -> None:
    with atomic_file(path) as file:
        document.save_as(file, enforce_file_format=True)


def write_document(
    path: PathLike, build: Callable[[Draft, Identity], Dataset], prediction: Prediction, model: str, section: str
) -> None:
    """Write what `build` makes of a prediction and its image files, under new UIDs."""
    files = prediction["image"]
    with warnings.catch_warnings(action="ignore"):  # pydicom's and highdicom's quote header values
        draft = Draft(prediction, [Source.read(file, file) for file in files], model, section)
        try:
            document = build(draft, Identity())
            document.file_meta.PrivateInformationCreatorUID = hd.UID(_STAMP_CREATOR)
            document.file_meta.PrivateInformation = stamp(prediction, model).encode()
            save(path, document)
        except InputError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError) as error:  # its text may quote the patient's data
            raise InputError(f"{files[0]}: its header's patient or study values are not valid DICOM") from error
