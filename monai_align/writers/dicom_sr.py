"""A prediction as a DICOM Structured Report, in the patient and study of its images."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Sequence

import highdicom as hd
import pydicom
from pydicom.sr.codedict import codes

import monai_align
from monai_align.data.dicom_headers import starts_as_dicom
from monai_align.errors import InputError
from monai_align.files import PathLike, atomic_file
from monai_align.records import NOTICE, Prediction

_REQUIRED = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
_MAY_BE_EMPTY = "PatientID PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime"
_CONTAINS, _CONTEXT = hd.sr.RelationshipTypeValues.CONTAINS, hd.sr.RelationshipTypeValues.HAS_OBS_CONTEXT

logging.getLogger("highdicom").setLevel(logging.ERROR)  # it logs patients' names and UIDs


def _source(file: str) -> pydicom.Dataset:
    header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
    if missing := [keyword for keyword in _REQUIRED if not header.get(keyword)]:
        raise InputError(f"{file}: a Structured Report needs DICOM images, and this has no {missing[0]}")
    header.decode()
    for element in header.iterall():  # a name keeps the bytes that it was read from, and would be written as those
        if element.VR == "PN" and element.VM == 1:
            element.value = str(element.value)
    for keyword in _MAY_BE_EMPTY.split():
        setattr(header, keyword, header.get(keyword, ""))
    return header


def _read_sources(files: Sequence[str]) -> list[pydicom.Dataset]:
    """The headers of a study's images, once it is clear that a report can refer to them."""
    if others := [file for file in files if not starts_as_dicom(file)]:
        raise InputError(f"{others[0]}: is not DICOM, so it has no patient and study for a Structured Report")
    with warnings.catch_warnings(action="ignore"):
        sources = [_source(file) for file in files]
    if len({(source.StudyInstanceUID, source.PatientID) for source in sources}) > 1:
        raise InputError(f"{files[0]}: its views belong to different studies or patients, so they can't share a report")
    return list({source.SOPInstanceUID: source for source in sources}.values())


def _container(name: object, items: Sequence[hd.sr.ContentItem], root: bool = False) -> hd.sr.ContainerContentItem:
    container = hd.sr.ContainerContentItem(name, False, relationship_type=None if root else _CONTAINS)  # type: ignore[arg-type]
    container.ContentSequence = hd.sr.ContentSequence(items)
    return container


def _content(prediction: Prediction, sources: Sequence[pydicom.Dataset], model: str, section: str) -> hd.sr.ContentItem:
    text = hd.sr.TextContentItem
    heading, item = codes.LN.Findings, codes.DCM.Finding
    if section == "impression":
        heading, item = codes.LN.Impressions, codes.DCM.Impression
    images = [
        hd.sr.ImageContentItem(codes.DCM.SourceImage, s.SOPClassUID, s.SOPInstanceUID, relationship_type=_CONTAINS)
        for s in sources
    ]
    comments = [NOTICE, *(f"Warning: {warning}" for warning in prediction["warnings"])]
    items = [
        text(codes.DCM.AlgorithmName, "monai_align AlignTransformer", _CONTEXT),
        text(codes.DCM.AlgorithmVersion, f"{monai_align.__version__}, model {model}", _CONTEXT),
        *(text(codes.DCM.Comment, comment, _CONTAINS) for comment in comments),
        _container(heading, [text(item, prediction["report"] or "No report was written.", _CONTAINS), *images]),
    ]
    return _container(codes.LN.DiagnosticImagingReport, items, root=True)


def write_structured_report(path: PathLike, prediction: Prediction, model: str, section: str = "findings") -> None:
    """Write an Enhanced SR, marked partial, preliminary and unverified, in UTF-8.

    Args:
        path: the file.
        prediction: whose "image" files must be DICOM, and of one study.
        model: names the weights and settings.
        section: the part of a report that the model writes.
    """
    sources = _read_sources(prediction["image"])
    try:
        with warnings.catch_warnings(action="ignore"):
            document = hd.sr.EnhancedSR(
                evidence=sources,
                content=_content(prediction, sources, model, section),
                series_instance_uid=hd.UID(),
                series_number=9001,
                sop_instance_uid=hd.UID(),
                instance_number=1,
                manufacturer="monai_align",
                manufacturer_model_name="AlignTransformer",
                software_versions=[monai_align.__version__, model],
                series_description="Research draft report, not a diagnosis",
                specific_character_set="ISO_IR 192",
            )
            document.SpecificCharacterSet = "ISO_IR 192"
            with atomic_file(path) as file:
                document.save_as(file, enforce_file_format=True)
    except (AttributeError, KeyError, TypeError, ValueError) as error:  # its text may quote the patient's data
        file_name = prediction["image"][0]
        raise InputError(f"{file_name}: its header's patient or study values are not valid DICOM") from error
