"""Drawn chest phantoms with findings of known side and place, and reports in varied wording."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from monai_align.files import PathLike, atomic_folder

SIZE = 128
TABLE = "studies.jsonl"
_PREVALENCE = 0.25
#: For each finding, how it is stated and how it is denied.
_WORDING = {
    "cardiomegaly": (
        ["The heart is enlarged.", "There is cardiomegaly.", "The cardiac silhouette is enlarged."],
        ["The heart is normal in size.", "Heart size is normal.", "The cardiac silhouette is within normal limits."],
    ),
    "opacity": (
        ["There is a patchy opacity in the {} lung.", "Patchy airspace opacity is seen in the {} lung."],
        ["There is no focal airspace opacity.", "No focal opacity is seen."],
    ),
    "nodule": (
        ["There is a 1.5 cm nodule in the {} lung.", "A nodule projects over the {} lung."],
        ["There is no pulmonary nodule.", "No nodules are seen."],
    ),
    "effusion": (
        ["There is a {} pleural effusion.", "A {}-sided pleural effusion is present."],
        ["There is no pleural effusion.", "No pleural effusion is seen."],
    ),
    "device": (["A pacemaker projects over the {} chest.", "There is a {}-sided pacemaker."], [""]),
}
_CLOSING = ["There is no pneumothorax.", "No pneumothorax is seen.", "The bones are intact."]
_Y, _X = (np.mgrid[:SIZE, :SIZE] + 0.5) / SIZE


class _Film:
    """A canvas in body coordinates from 0 to 1, on which the body is shifted and scaled at random."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        zoom, (right, down) = rng.uniform(0.94, 1.06), rng.uniform(-0.03, 0.03, 2)
        self.x, self.y = (_X - 0.5 - right) / zoom + 0.5, (_Y - 0.5 - down) / zoom + 0.5
        self.pixels = np.full((SIZE, SIZE), 0.08)

    def ellipse(self, x: float, y: float, width: float, height: float, edge: float = 0.012) -> np.ndarray:
        distance = np.hypot((self.x - x) / width, (self.y - y) / height)
        return np.clip((1 - distance) * min(width, height) / edge + 0.5, 0, 1)

    def paint(self, mask: np.ndarray, value: float | np.ndarray) -> np.ndarray:
        self.pixels += mask * (value - self.pixels)
        return mask

    def image(self) -> Image.Image:
        noisy = np.clip(self.pixels + self.rng.normal(0, 0.015, self.pixels.shape), 0, 1)
        return Image.fromarray((255 * noisy ** self.rng.uniform(0.8, 1.25)).astype(np.uint8))


def _frontal(rng: np.random.Generator, sides: dict[str, str | None]) -> tuple[Image.Image, dict[str, np.ndarray]]:
    """The image, and a mask for each finding. The patient's left is on the right, as radiographs are read."""
    film, masks = _Film(rng), {}
    centres: dict[str | None, float] = {"right": 0.3, "left": 0.7}
    film.paint(film.ellipse(0.5, 0.62, 0.46, 0.62), 0.55)
    ribs = 0.2 + 0.04 * np.sin(55 * (film.y - 0.8 * (film.x - 0.5) ** 2) + rng.uniform(0, 6))
    lungs = {side: film.paint(film.ellipse(x, 0.48, 0.155, 0.33), ribs) for side, x in centres.items()}
    film.paint(film.ellipse(0.5, 0.5, 0.035, 0.6), 0.72)
    if side := sides.get("opacity"):
        patch = film.ellipse(centres[side] + rng.uniform(-0.03, 0.03), rng.uniform(0.38, 0.5), 0.1, 0.085, edge=0.06)
        masks["opacity"] = film.paint(patch * lungs[side], rng.normal(0.5, 0.08, patch.shape))
    if side := sides.get("effusion"):
        level = rng.uniform(0.64, 0.69) - 0.35 * (np.abs(film.x - 0.5) - 0.2)
        masks["effusion"] = film.paint(np.clip((film.y - level) / 0.015, 0, 1) * lungs[side], 0.68)
    width = rng.uniform(0.2, 0.24) if "cardiomegaly" in sides else rng.uniform(0.11, 0.14)
    heart = film.paint(film.ellipse(0.53, 0.64, width, 0.06 + width / 2.5), 0.78)
    if "cardiomegaly" in sides:
        masks["cardiomegaly"] = heart
    if side := sides.get("nodule"):
        x, y = centres[side] + rng.uniform(-0.06, 0.06), rng.uniform(0.32, 0.5)
        masks["nodule"] = film.paint(film.ellipse(x, y, 0.035, 0.035), 0.85)
    if side := sides.get("device"):
        x, y = centres[side] + rng.uniform(-0.04, 0.04), rng.uniform(0.19, 0.23)
        masks["device"] = film.paint(1.0 * (np.abs(film.x - x) < 0.065) * (np.abs(film.y - y) < 0.035), 1.0)
    return film.image(), masks


def _lateral(rng: np.random.Generator, sides: dict[str, str | None]) -> Image.Image:
    film = _Film(rng)
    film.paint(film.ellipse(0.5, 0.62, 0.36, 0.62), 0.55)
    lung = film.paint(film.ellipse(0.48, 0.48, 0.24, 0.33), 0.25)
    film.paint(film.ellipse(0.74, 0.5, 0.04, 0.55), 0.72)
    if "effusion" in sides:
        film.paint((film.y > 0.68) * lung, 0.68)
    width = 0.17 if "cardiomegaly" in sides else 0.1
    film.paint(film.ellipse(0.38, 0.62, width, width), 0.78)
    return film.image()


def _box(mask: np.ndarray) -> list[int]:
    rows, columns = np.nonzero(mask > 0.25)
    return [int(columns.min()), int(rows.min()), int(columns.max()) + 1, int(rows.max()) + 1]


def _write_study(folder: Path, id: str, rng: np.random.Generator) -> dict[str, Any]:
    present = [name for name in _WORDING if rng.random() < _PREVALENCE]
    sides = {name: None if name == "cardiomegaly" else str(rng.choice(["left", "right"])) for name in present}
    frontal, masks = _frontal(rng, sides)
    views = {"frontal": frontal}
    if rng.random() < 0.3:
        views["lateral"] = _lateral(rng, sides)
    for view, image in views.items():
        image.save(folder / "images" / f"{id}_{view}.png", compress_level=1)
    sentences = [
        rng.choice(statements if name in sides else denials).format(sides.get(name))
        for name, (statements, denials) in _WORDING.items()
    ]
    return {
        "id": id,
        "image": [f"images/{id}_{view}.png" for view in views],
        "view": list(views),
        "report": " ".join([*filter(None, sentences), rng.choice(_CLOSING)]),
        "tags": [*present, *(["pacemaker"] if "device" in present else [])] or ["normal"],
        "drawn": [{"tag": name, "side": side, "box": _box(masks[name])} for name, side in sides.items()],
    }


def write_phantoms(folder: PathLike, train: int = 800, val: int = 64, test: int = 128, seed: int = 0) -> Path:
    """Write a data set of phantoms into a new folder, and return the folder.

    The studies are in `studies.jsonl`. By study id, `drawn.json` has every finding's tag, side, and box in the frontal
    image as (left, top, right, bottom) in pixels.

    Args:
        folder: must not exist, or be empty.
        train: number of training studies.
        val: number of validation studies.
        test: number of test studies.
        seed: the same seed gives the same files.
    """
    if Path(folder).exists() and any(Path(folder).iterdir()):
        raise FileExistsError(17, "is not empty, so no phantoms were written to it", str(folder))
    with atomic_folder(folder) as draft:
        (draft / "images").mkdir()
        drawn = {}
        with open(draft / TABLE, "w", encoding="utf-8") as table:
            for stream, (split, count) in enumerate({"train": train, "val": val, "test": test}.items()):
                for number in range(count):
                    study = _write_study(draft, f"{split}{number:04}", np.random.default_rng([seed, stream, number]))
                    drawn[study["id"]] = study.pop("drawn")
                    table.write(json.dumps({**study, "split": split}) + "\n")
        (draft / "drawn.json").write_text(json.dumps(drawn), encoding="utf-8")
    return Path(folder)
