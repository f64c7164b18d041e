"""NIH ChestX-ray14 (labels only), as NIH and Kaggle publish it."""

from __future__ import annotations

import math
import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from monai_align.data.layouts.common import find_file, resolve, whole_number
from monai_align.data.splits import patient_draw
from monai_align.data.study import ReadOptions, StudyIndex, make_study
from monai_align.data.tables import read_columns
from monai_align.errors import InputError
from monai_align.files import read_text
from monai_align.findings.catalogue import CATALOGUE
from monai_align.findings.names import main_name
from monai_align.records import Box

TAGS = tuple(sorted(["no finding", *(finding.main_tag for finding in CATALOGUE if finding.in_nih)]))
_TABLES = ("data_entry_2017_v2020.csv", "data_entry_2017*.csv", "data_entry_2017*.xlsx")
_BOX_COLUMNS = ("Bbox [x", "y", "w", "h]")  # the header "Bbox [x,y,w,h]" is not quoted
_FRAME = 1024  # pixels a side, in which the boxes are given
_VALIDATION_SHARE = 0.15
_DEEPEST = 4  # folders, as in images/images_001/images
_SUFFIXES = (".png", ".jpg", ".jpeg")


def _stem(name: str) -> str:
    return os.path.splitext(name)[0]


def _find(path: Path, *patterns: str) -> Path | None:
    """`find_file` in any letter case, in which copies of this data set differ."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return next((file for pattern in patterns for file in files if fnmatchcase(file.name.lower(), pattern)), None)


def _view(cell: str, where: str) -> str:
    """Kept as "ap" or "pa", which "frontal" would hide."""
    if cell.lower() not in ("ap", "pa", ""):
        raise InputError(f"{where}: the View Position {cell[:30]!r} is not AP or PA")
    return cell.lower()


def _tag(label: str, where: str) -> str:
    if (tag := main_name(label)) not in TAGS:
        raise InputError(f"{where}: {label[:30]!r} is not one of ChestX-ray14's labels")
    return tag


def _find_films(root: Path, stems: Collection[str]) -> dict[str, str]:
    """The file of each image that is there. Downloads spread them over folders, and smaller copies may be JPEG."""
    films: dict[str, str] = {}
    level = [str(root)]
    for _ in range(_DEEPEST):
        below = []
        for folder in level:
            _, folders, files = next(os.walk(folder), (folder, [], []))
            below += [os.path.join(folder, name) for name in sorted(folders) if not name.startswith(".")]
            for name in sorted(files, reverse=True):  # PNG before JPEG
                if _stem(name) in stems and name.lower().endswith(_SUFFIXES):
                    films.setdefault(_stem(name), os.path.join(folder, name))
        level = below if len(films) < len(stems) else []
    return films


def _listed(folder: Path, name: str) -> set[str] | None:
    file = _find(folder, f"{name}.txt", f"{name}*.txt")
    return None if file is None else set(map(_stem, read_text(file).split()))


def _official_splits(folder: Path, stems: Collection[str]) -> dict[str, str]:
    """ "train" or "test" for each image. Where only one of the two lists is at hand, the other is the rest."""
    train, test = _listed(folder, "train_val_list"), _listed(folder, "test_list")
    if train is None and test is None:
        return {}
    train = set(stems).difference(test or ()) if train is None else train
    test = set(stems) - train if test is None else test
    if both := train & test:
        raise InputError(
            f"{folder}: {len(both)} image(s) are on both the training and the test list, as is {min(both)}"
        )
    return dict.fromkeys(train, "train") | dict.fromkeys(test, "test")


def _corners(row: Mapping[str, str], where: str) -> list[float]:
    try:
        x, y, width, height = (float(row[name].replace(",", ".")) / _FRAME for name in _BOX_COLUMNS)
    except ValueError:
        x = y = width = height = math.nan
    if not (0 <= x < 1 and 0 <= y < 1 and 0 < width <= 1 and 0 < height <= 1):
        raise InputError(f"{where}: a box must be x, y, width and height within {_FRAME} pixels")
    return [round(min(value, 1.0), 4) for value in (x, y, x + width, y + height)]


def _boxes(folder: Path) -> dict[str, list[Box]]:
    boxes = defaultdict(list)
    if table := _find(folder, "bbox_list_2017*.csv", "bbox_list_2017*.xlsx"):
        for line, row in read_columns(table, "Image Index", "Finding Label", *_BOX_COLUMNS):
            where = f"{table}: line {line}"
            box = Box(tag=_tag(row["Finding Label"], where), view=0, box=_corners(row, where))
            boxes[_stem(row["Image Index"])].append(box)
    return boxes


def _patient(cell: str, where: str) -> str:
    """As it stands in the images' names."""
    if (number := whole_number(cell)) is None:
        raise InputError(f"{where}: the Patient ID is not a whole number")
    return str(number).zfill(8)


def _find_table(path: Path) -> Path | None:
    if table := _find(path, *_TABLES):
        return table
    sample = find_file(path, "sample_labels.csv")  # a name that anyone's table may have
    return sample if sample and re.search(r"finding.labels", read_text(sample)[:2000], re.I) else None


def read_nih(path: Path, options: ReadOptions) -> StudyIndex | None:
    """A study for each image. A hash of the patient takes the validation part from the official training list."""
    if not (table := _find_table(path)):
        return None
    optional = ["View Position", "Follow-up #"]
    rows = list(read_columns(table, "Image Index", "Finding Labels", "Patient ID", optional=optional))
    stems, root = {_stem(row["Image Index"]) for _, row in rows}, options.images_dir or table.parent
    films, splits, boxes = _find_films(root, stems), _official_splits(table.parent, stems), _boxes(table.parent)
    if not films and (archive := find_file(root, "images_0*.tar.gz", "*/images_0*.tar.gz", "images_0*.zip")):
        raise InputError(f"{archive}: unpack ChestX-ray14's archives where they lie")
    index = StudyIndex("NIH ChestX-ray14", holds_reports=False, vocabulary=TAGS)
    annotated = list(TAGS)
    for line, row in rows:
        where, name = f"{table}: line {line}", row["Image Index"]
        if not name:
            raise InputError(f"{where}: there is no Image Index")
        patient, split = _patient(row["Patient ID"], where), splits.get(_stem(name))
        if split == "train" and patient_draw(patient, options.split_seed) < _VALIDATION_SHARE:
            split = "val"
        tags = [_tag(label, where) for label in row["Finding Labels"].split("|") if label.strip()]
        study = make_study(
            name,
            [films.get(_stem(name)) or resolve(root, f"images/{name}")],
            view=[_view(row.get("View Position", ""), where)],
            tags=tags or None,
            annotated_tags=annotated,
            boxes=boxes.get(_stem(name)),
            split=split,
            patient_id=patient,
            visit=whole_number(row.get("Follow-up #", "")),
        )
        index.studies.append(study)
    index.split_origin = (
        f"given, with {_VALIDATION_SHARE:.0%} of the training patients for validation, split seed {options.split_seed}"
    )
    if not splits:
        index.warnings.append("the official split is not used, as test_list.txt is not in the folder")
    return index
