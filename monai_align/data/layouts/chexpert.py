"""CheXpert (labels only) and CheXpert Plus (reports)."""

from __future__ import annotations

import os
from itertools import product
from pathlib import Path, PurePosixPath

from monai_align.data.layouts.common import LABEL_COLUMNS, chexpert_tags, find_file, resolve, split_name, view_name
from monai_align.data.study import ReadOptions, StudyIndex, make_study
from monai_align.data.tables import MissingColumnError, read_columns
from monai_align.errors import InputError
from monai_align.records import Study
from monai_align.text.sections import choose_section, section_text


def _tail(name: str, where: str) -> PurePosixPath:
    """split/patient/study/image, without the release's folder name, which differs from the user's."""
    parts = PurePosixPath(name.replace("\\", "/")).parts
    if len(parts) < 4:
        raise InputError(f"{where}: the path doesn't end in split/patient/study/image")
    return PurePosixPath(*parts[-4:])


def _locate_images(studies: list[Study], folder: Path) -> None:
    """Make the listed paths real, with the root and the ending under which images are found."""
    roots = [folder, *sorted(entry for entry in folder.iterdir() if entry.is_dir())[:20]]
    stems = (os.path.splitext(name)[0] for study in studies for name in study["image"])
    for stem, root, suffix in product(stems, roots, (".jpg", ".png", ".dcm")):
        if os.path.isfile(resolve(root, stem + suffix)):
            break
    else:
        root, suffix = folder, ".jpg"
    for study in studies:
        study["image"] = [resolve(root, os.path.splitext(name)[0] + suffix) for name in study["image"]]


def _add(studies: dict[str, Study], image: PurePosixPath, view: str, **known: object) -> None:
    id = "/".join(image.parts[1:3])
    study = studies.setdefault(id, make_study(id, [], view=[], **known))
    study["image"].append(str(image))
    study["view"].append(view_name(view))


def _has_columns(table: Path, *names: str) -> bool:
    try:
        return any(read_columns(table, *names))
    except MissingColumnError:
        return False


def read_chexpert(path: Path, options: ReadOptions) -> StudyIndex | None:
    """`train.csv` and `valid.csv`, for the tag stage."""
    if not (first := find_file(path, "train.csv", "valid.csv")):
        return None
    if not _has_columns(first, "Path", "Frontal/Lateral") and not _has_columns(first, "Path", *LABEL_COLUMNS):
        return None  # someone's own table under the same name
    studies: dict[str, Study] = {}
    for table in filter(Path.exists, [first.with_name("train.csv"), first.with_name("valid.csv")]):
        for line, row in read_columns(table, "Path", *LABEL_COLUMNS, optional=["Frontal/Lateral"]):
            where = f"{table}: line {line}"
            image = _tail(row["Path"], where)
            known = {"split": split_name(table.stem, where), "patient_id": image.parts[1], **chexpert_tags(row, where)}
            _add(studies, image, row.get("Frontal/Lateral", ""), **known)
    _locate_images(list(studies.values()), options.images_dir or first.parent)
    return StudyIndex("CheXpert", list(studies.values()), holds_reports=False)


def read_chexpert_plus(path: Path, options: ReadOptions) -> StudyIndex | None:
    """One table with a row for each image."""
    if not (table := find_file(path, "df_chexpert_plus*.csv*")):
        return None
    studies: dict[str, Study] = {}
    required = ("path_to_image", "deid_patient_id", "section_findings", "section_impression")
    for line, row in read_columns(table, *required, optional=["frontal_lateral", "split"]):
        where = f"{table}: line {line}"
        sections = {name: section_text(row[f"section_{name}"]) for name in ("findings", "impression")}
        report, split = choose_section(sections, options.section), split_name(row.get("split", ""), where)
        image, view = _tail(row["path_to_image"], where), row.get("frontal_lateral", "")
        _add(studies, image, view, report=report, split=split, patient_id=row["deid_patient_id"])
    _locate_images(list(studies.values()), options.images_dir or table.parent)
    return StudyIndex("CheXpert Plus", list(studies.values()))
