"""Joining a table's rows to the studies of a PACS export."""

from __future__ import annotations

import os
from collections import defaultdict
from itertools import combinations
from pathlib import Path

from monai_align.data.layouts.folder import read_image_folder
from monai_align.data.listed_images import PSEUDONYM_ADVICE, row_mismatch
from monai_align.data.study import Dropped, StudyIndex
from monai_align.errors import InputError
from monai_align.imaging.patients import ids_differ
from monai_align.records import Study

_LOST_ZEROS = "one differs only in leading zeros; export the column as text"
_NO_MATCH = "no chest study in the export matches this row"


class UnjoinedRow(Dropped):
    """A row that was given no images. A worklist shows it by its `study`, which no summary or log may quote."""

    study: Study


class _UnlistedStudy(Dropped):
    """An exported study that no row asks for."""


def unlisted_studies(index: StudyIndex) -> int:
    """How many of an export's studies the table left out."""
    return sum(isinstance(dropped, _UnlistedStudy) for dropped in index.dropped)


def _unjoined(line: int, row: Study, cause: str, detail: str = "") -> UnjoinedRow:
    dropped = UnjoinedRow(f"line {line}", cause, detail)
    dropped.study = {**row, "id": row.get("name", dropped.id)}
    return dropped


def _conflict(row: Study, matches: list[Study], by_accession: bool, pseudonyms: bool) -> str | None:
    patients = [study.get("patient_id", "") for study in matches]
    accessions = [accession for study in matches for accession in study.get("accessions", ())]
    if any(ids_differ(*pair) for pair in combinations(set(patients), 2)):
        return "studies of different patients match this row"
    if by_accession and len(set(accessions)) > 1:
        return "the files of its DICOM study have different accession numbers"
    if not pseudonyms and (mismatch := row_mismatch(row, patients, accessions, [study["id"] for study in matches])):
        return f"{mismatch}; {PSEUDONYM_ADVICE}"
    return None


def _joined(row: Study, matches: list[Study]) -> Study:
    """Its id is the table's, or else its StudyInstanceUID. An accession number is no id, as ids name files."""
    matches = [study for study in matches if "unusable" not in study] or matches[:1]
    id = row.pop("name", min(study["id"] for study in matches))
    joined: Study = {**matches[0], **row, "id": id}
    joined["image"] = [file for study in matches for file in study["image"]]
    joined["view"] = [view for study in matches for view in study["view"]]
    if warnings := [warning for study in matches for warning in study.get("warnings", ())]:
        joined["warnings"] = warnings
    if id != row["id"] and id in (study["id"] for study in matches):
        joined["former_ids"] = [row["id"]]
    return joined


def join_export(
    path: Path, rows: dict[int, Study], by_accession: bool, root: Path, pseudonyms: bool, index: StudyIndex
) -> None:
    """Give each row the images of the exported study that has its key. What is unmatched is named by line or file."""
    try:
        export = read_image_folder(root)
    except InputError as error:
        raise InputError(f"{error}; name the folder of the export that {path.name} joins as the images dir") from error
    exported = defaultdict(list)
    for study in export.studies:
        for value in study.get("accessions", []) if by_accession else [study["id"]]:
            exported[value].append(study)
    unpadded = {value.lstrip("0") for value in exported}
    for line, row in rows.items():
        if not (matches := exported.get(row["id"])):
            hint = _LOST_ZEROS if row["id"].lstrip("0") in unpadded else ""
            index.dropped.append(_unjoined(line, row, _NO_MATCH, hint))
        elif cause := _conflict(row, matches, by_accession, pseudonyms):
            index.dropped.append(_unjoined(line, row, cause))
        else:
            index.studies.append(_joined(row, matches))
    matched = {study["id"] for row in rows.values() for study in exported.get(row["id"], ())}
    index.dropped += [
        _UnlistedStudy(os.path.relpath(study["image"][0], root), f"no row of {path.name} matches this study")
        for study in export.studies
        if study["id"] not in matched
    ]
    index.dropped += export.dropped
    index.skipped = export.skipped
