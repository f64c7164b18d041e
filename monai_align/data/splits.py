"""Splitting by patient, and checking a given split for leaks."""

from __future__ import annotations

import hashlib
import os
from collections import namedtuple
from collections.abc import Hashable, Iterable, Mapping, Sequence

from monai_align.files import read_ahead
from monai_align.records import Study

SPLITS = ("train", "val", "test")
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_FEW_PATIENTS = 200
_SAMPLE = 4096  # bytes
_Image = namedtuple("_Image", ["path", "split"])


def _patient(study: Study) -> str:
    return study.get("patient_id") or study["id"]


def patient_draw(patient: str, seed: int) -> float:
    """A number from 0 to 1 that depends on nothing else."""
    return int.from_bytes(hashlib.sha256(f"{seed}:{patient}".encode()).digest()[:6]) / 2**48


def assign_splits(studies: list[Study], seed: int, test: float = 0.2, val: float = 0.1) -> None:
    """Give each study its patient's split.

    A hash of the patient decides, so nobody changes split when others are added or dropped. Under 200 patients chance
    could leave a split empty, so there the patients are ranked by that hash and cut at the exact fractions.
    """
    draws = {patient: patient_draw(patient, seed) for patient in map(_patient, studies)}
    count = len(draws)
    if count < _FEW_PATIENTS:
        draws = {patient: rank for rank, patient in enumerate(sorted(draws, key=draws.__getitem__))}
        test, val = round(test * count), max(round(val * count), count > 2)
    for study in studies:
        draw = draws[_patient(study)]
        study["split"] = "test" if draw < test else "val" if draw < test + val else "train"


def _digest(path: str, start: int = 0, length: int = -1) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            file.seek(start)
            return hashlib.blake2b(file.read(length), digest_size=16).digest()
    except OSError:
        return None  # named when the study is read


def _shared_with_training(images: Sequence[_Image], keys: Iterable[Hashable]) -> list[_Image]:
    """The images whose key is found in training and outside it."""
    keyed = [(key, image) for key, image in zip(keys, images, strict=True) if key is not None]
    inside = {key for key, image in keyed if image.split == "train"}
    outside = {key for key, image in keyed if image.split != "train"}
    return [image for key, image in keyed if key in inside and key in outside]


def _copies(studies: list[Study], sizes: Mapping[str, int]) -> list[_Image]:
    """The images of which an identical file is found in training and outside it."""

    def middle(path: str) -> tuple[int, int]:
        return sizes[path] // 2, _SAMPLE

    images = [_Image(path, study["split"]) for study in studies for path in study["image"]]
    # Each step is dearer than the last, and left with fewer files.
    images = _shared_with_training(images, (sizes.get(image.path) for image in images))
    fetched = read_ahead([image.path for image in images], middle)
    images = _shared_with_training(images, (_digest(path, *middle(path)) for path in fetched))
    return _shared_with_training(images, (_digest(image.path) for image in images))


def file_sizes(studies: list[Study]) -> dict[str, int]:
    """The size of each image file that exists."""
    return {file: os.path.getsize(file) for study in studies for file in study["image"] if os.path.isfile(file)}


def find_leaks(studies: list[Study], sizes: Mapping[str, int]) -> list[str]:
    """Warnings about patients and identical image files that training shares with another split."""

    def patients(split: str) -> set[str]:
        return {study["patient_id"] for study in studies if study["split"] == split and "patient_id" in study}

    images, warnings = _copies(studies, sizes), []
    for split in ("val", "test"):
        if shared := patients("train") & patients(split):
            warnings.append(f"{len(shared)} patient(s) are in both the train and {split} splits, which inflates scores")
        if copies := [image.path for image in images if image.split == split]:
            warnings.append(
                f"{len(copies)} image(s) of the {split} split are identical to a training image, such as {copies[0]}"
            )
    return warnings


def find_leaks_between(studies: list[Study]) -> list[str]:
    """Warnings about each source's held-out images that another source trains on."""
    sizes, warnings = file_sizes(studies), []
    for source in dict.fromkeys(study["source"] for study in studies):
        held_out = [study for study in studies if study["source"] == source and study["split"] != "train"]
        trained = [study for study in studies if study["source"] != source and study["split"] == "train"]
        if copies := [image.path for image in _copies(held_out + trained, sizes) if image.split != "train"]:
            warnings.append(
                f"{source}: {len(copies)} validation or test image(s) are identical to a training image "
                f"of another data set, such as {copies[0]}"
            )
    return warnings
