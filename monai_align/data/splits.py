"""Splitting by patient, and checking a given split for leaks."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Iterable, Mapping, Sequence

from monai_align.data.study import Study
from monai_align.files import read_ahead

SPLITS = ("train", "val", "test")
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_FEW_PATIENTS = 200
_SAMPLE = 4096  # bytes


def _patient(study: Study) -> str:
    return study.get("patient_id") or study["id"]


def assign_splits(studies: list[Study], seed: int, test: float = 0.2, val: float = 0.1) -> None:
    """Give each study its patient's split.

    A hash of the patient decides, so nobody changes split when others are added or dropped. Under 200 patients chance
    could leave a split empty, so there the patients are ranked by that hash and cut at the exact shares.
    """
    draws = {
        patient: int.from_bytes(hashlib.sha256(f"{seed}:{patient}".encode()).digest()[:6]) / 2**48
        for patient in map(_patient, studies)
    }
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


def _in_both(images: Sequence[tuple[str, Study]], keys: Iterable[Hashable]) -> list[tuple[str, Study]]:
    """The images whose key is found in training and outside it."""
    keyed = [(key, image) for key, image in zip(keys, images, strict=True) if key is not None]
    outside = {key for key, (_, study) in keyed if study["split"] != "train"}
    shared = {key for key, (_, study) in keyed if key in outside and study["split"] == "train"}
    return [image for key, image in keyed if key in shared]


def find_leaks(studies: list[Study], sizes: Mapping[str, int | None]) -> list[str]:
    """Warnings about patients and identical image files that training shares with another split."""

    def middle(path: str) -> tuple[int, int]:
        return (sizes[path] or 0) // 2, _SAMPLE

    trained = {study["patient_id"] for study in studies if study["split"] == "train" and "patient_id" in study}
    images = [(path, study) for study in studies for path in study["image"]]
    # Each step is dearer than the last, and left with fewer files.
    images = _in_both(images, (sizes[path] for path, _ in images))
    fetched = read_ahead([path for path, _ in images], middle)
    images = _in_both(images, (_digest(path, *middle(path)) for path in fetched))
    images = _in_both(images, (_digest(path) for path, _ in images))
    warnings = []
    for split in SPLITS[1:]:
        if shared := trained & {study.get("patient_id") for study in studies if study["split"] == split}:
            warnings.append(f"{len(shared)} patient(s) are in both the train and {split} splits, which inflates scores")
        if copies := [path for path, study in images if study["split"] == split]:
            warnings.append(
                f"{len(copies)} image(s) of the {split} split are identical to a training image, such as {copies[0]}"
            )
    return warnings
