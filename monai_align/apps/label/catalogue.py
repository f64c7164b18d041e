"""Which studies a review serves, under which ids, and what it leaves out."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from monai_align.data import read_dataset
from monai_align.data.dataset import studies_of
from monai_align.data.layouts.folder import IMAGE_SUFFIXES, read_image_folder
from monai_align.data.study import StudyIndex
from monai_align.errors import InputError
from monai_align.imaging.limits import MAX_VIEWS
from monai_align.records import Study
from monai_align.writers.html.pages import file_stem

LABELS, DATASTORE_FILE = "labels", "datastore_v2.json"
_FOLDER_LAYOUT = "folder of images"


@dataclass
class Source:
    """What is served, and where the review is kept. Both are absolute paths."""

    path: str
    review_dir: str
    split: str = "all"
    options: dict[str, Any] = field(default_factory=dict)  # of `read_dataset`

    def entries(self) -> list[Path]:
        """What lies directly in the folder, except the review's own files. A table has no entries."""
        entries = sorted(Path(self.path).iterdir()) if os.path.isdir(self.path) else []
        own = (LABELS, DATASTORE_FILE, os.path.relpath(self.review_dir, self.path))
        return [entry for entry in entries if entry.name[0] != "." and entry.name not in own]

    def stamp(self) -> int:
        """Changes when the table does, or anything directly in the folder."""
        return hash(file_stamp(*self.entries() if os.path.isdir(self.path) else [self.path]))

    def __hash__(self) -> int:
        return hash(self.path)


def file_stamp(*paths: str | Path) -> tuple[tuple[str, int, int], ...]:
    """The name, size and time of last change of each file that exists."""
    stamps = []
    for path in paths:
        try:
            status = os.stat(path)
        except OSError:
            continue
        stamps.append((os.path.basename(path), status.st_size, status.st_ctime_ns))
    return tuple(stamps)


def printable(name: str) -> str:
    """A file's name need not be valid Unicode, but an id must."""
    return name.encode(errors="backslashreplace").decode()


def without_ending(name: str) -> str | None:
    """An image file's name without its ending, or None for another file."""
    ending = next((ending for ending in IMAGE_SUFFIXES if name.lower().endswith(ending)), None)
    return printable(name[: -len(ending)]) if ending else None


def _named_files(source: Source) -> dict[str, str]:
    """The images directly in the folder, by MONAI Label's ids for them. Two with the same stem get none."""
    stems = {str(entry): without_ending(entry.name) for entry in source.entries() if entry.is_file()}
    counts = Counter(stems.values())
    return {stem: path for path, stem in stems.items() if stem and counts[stem] == 1}


def _from_outside(inner: Path, id: str) -> str:
    """The id that a study of this folder has when the folder above it is read. A UID stays as it is."""
    if id == f"{inner.name}/":
        return inner.name
    return f"{inner.name}/{id}" if os.path.lexists(inner / id) else id


def _read_index(source: Source) -> StudyIndex:
    # `read_dataset` looks into a folder that holds one folder alone, which the review's own files would prevent.
    entries = source.entries()
    inner = entries[0] if len(entries) == 1 and entries[0].is_dir() else Path(source.path)
    index = read_dataset(inner, purpose="inference", **source.options)
    if index.layout == _FOLDER_LAYOUT and inner != Path(source.path):
        for study in index.studies:
            study["id"] = _from_outside(inner, study["id"])
            study["former_ids"] = [_from_outside(inner, id) for id in study.get("former_ids", ())]
    index.studies = studies_of(index, source.split, source.path)
    return index


def _index_or_images(source: Source, has_images: bool) -> StudyIndex:
    """A folder may be empty until images are uploaded, and one with images is served whatever else lies in it."""
    if os.path.isdir(source.path) and not source.entries():
        return StudyIndex(_FOLDER_LAYOUT)
    try:
        return _read_index(source)
    except InputError as error:
        if not has_images or source.split != "all" or source.options.get("columns"):
            raise
        index = read_image_folder(Path(source.path), source.options.get("group", "auto"))
        index.warnings.append(f"only the images are served: {error}")
        return index


class Catalogue:
    """The studies that `report` finds in a source.

    MONAI Label knows an image that lies directly in the folder by its name without the ending. That stays its id,
    and is its study's too where the image is a whole study. Other studies have the ids that `report` gives them.

    Attributes:
        studies: by id, in the source's order.
        files: the images directly in the folder, by their ids.
    """

    def __init__(self, source: Source) -> None:
        self.source, self.files = source, _named_files(source)
        self.index = _index_or_images(source, bool(self.files))
        self.studies: dict[str, Study] = {}
        self._file_ids = {path: id for id, path in self.files.items()}
        self._report_ids: dict[str, str] = {}
        labels = os.path.join(source.review_dir, LABELS, "")
        for study in self.index.studies:
            if not any(path.startswith(labels) for path in study["image"]):
                self._add(study)

    def _add(self, study: Study) -> None:
        own_files, id = self.file_ids(study), printable(study["id"])
        if len(own_files) > MAX_VIEWS:  # as when de-identification has given every image one study's UID
            self.studies |= {id: {"id": id, "image": [self.files[id]]} for id in own_files}
            return
        if id in self.files and id not in own_files:  # it would take over another image's correction
            id = f"{id} (study)"
        report_id = id
        if self.index.layout == _FOLDER_LAYOUT and own_files and len(study["image"]) == 1:
            id = own_files[0]
        self.studies[id], self._report_ids[id] = {**study, "id": id}, report_id

    def add_file(self, id: str, path: str) -> None:
        """Serve an uploaded image at once, as a study of its own until the source is read again."""
        self.files, self._file_ids[path] = {**self.files, id: path}, id
        self.studies = {**self.studies, id: {"id": id, "image": [path]}}

    def file_ids(self, study: Study) -> list[str]:
        """The ids that a study's views have as files."""
        return [self._file_ids[path] for path in study["image"] if path in self._file_ids]

    def find(self, id: str) -> Study | None:
        """The study with this id, or the file with this id as a study of its own."""
        return self.studies.get(id) or ({"id": id, "image": [self.files[id]]} if id in self.files else None)

    def label_names(self, id: str) -> list[str]:
        """The stems of the label files that may hold this id's correction. It is saved under the first.

        The others keep a correction in sight when a view arrives or leaves, or was saved for one view alone.
        """
        names = [id if id in self.files else file_stem(id)]
        if id in self.studies:
            names.append(file_stem(self._report_ids.get(id, id)))
            names += self.file_ids(self.studies[id])
            names += [file_stem(printable(former)) for former in self.studies[id].get("former_ids", ())]
        return list(dict.fromkeys(names))

    def left_out(self) -> list[dict[str, str | None]]:
        """The rows and files that are in no study, each with its cause, and its id if it can be opened alone."""
        rows: list[dict[str, str | None]] = [
            {"name": dropped.id, "cause": dropped.reason, "id": None} for dropped in self.index.dropped
        ]
        used = {path for study in self.studies.values() for path in study["image"]}
        is_bare = self.index.layout == _FOLDER_LAYOUT
        for path in self._all_files() if is_bare and self.source.split == "all" else self.files.values():
            if path not in used:
                cause = self.index.skipped.get(path, f"in no study that is served from the {self.index.layout}")
                name = os.path.relpath(path, self.source.path)
                rows.append({"name": name, "cause": cause, "id": self._file_ids.get(path)})
        return rows

    def _all_files(self) -> list[str]:
        files = []
        for entry in self.source.entries():
            inside = sorted(entry.rglob("*")) if entry.is_dir() else [entry]
            files += [str(file) for file in inside if file.is_file() and file.name[0] != "."]
        return files


@lru_cache(maxsize=1)
def read_catalogue(source: Source, stamp: int) -> Catalogue:
    """The catalogue, which is read again only when the source has another stamp."""
    return Catalogue(source)
