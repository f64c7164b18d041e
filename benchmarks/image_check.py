"""What the image check says of real images, of distorted copies, and of images that are no chest.

python benchmarks/image_check.py DATA [--model M] [--split test] [--images 100] [--frontal-first] [--others FOLDER]

Every image of the split is judged as it is. `--images` of each projection are then distorted and saved as files, so
that they are cropped and equalized as a user's would be.
"""

import argparse
import io
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from monai_align.data import read_dataset
from monai_align.errors import InputError
from monai_align.imaging.reading import read_radiograph
from monai_align.imaging.view_names import projection, view_name
from monai_align.networks import FilmCheck, load_network
from monai_align.networks.film_check import OTHER, PROJECTIONS, Verdicts
from monai_align.networks.model_folder import read_spec
from monai_align.transforms import LoadRadiograph

Change = Callable[[np.ndarray], np.ndarray]


def part(top: float, bottom: float, left: float, right: float) -> Change:
    def crop(film: np.ndarray) -> np.ndarray:
        height, width = film.shape
        return film[round(top * height) : round(bottom * height), round(left * width) : round(right * width)]

    return crop


def compressed(film: np.ndarray) -> np.ndarray:
    stream = io.BytesIO()
    Image.fromarray(film).save(stream, "JPEG", quality=30)
    return np.asarray(Image.open(stream))


#: Each with the turn and the inversion that should be found.
POSES: dict[str, tuple[Change, int, bool]] = {
    "turned 90": (np.rot90, 90, False),
    "turned 180": (lambda film: np.rot90(film, 2), 180, False),
    "turned 270": (lambda film: np.rot90(film, 3), 270, False),
    "inverted": (lambda film: 255 - film, 0, True),
    "turned 90 and inverted": (lambda film: 255 - np.rot90(film), 90, True),
}
HALVES = {
    "left half": part(0, 1, 0, 0.5),
    "right half": part(0, 1, 0.5, 1),
    "upper half": part(0, 0.5, 0, 1),
    "lower half": part(0.5, 1, 0, 1),
}
STILL_WHOLE: dict[str, Change] = {
    "8% off each side": part(0.08, 0.92, 0.08, 0.92),
    "letterboxed": lambda film: np.pad(film, ((0, 0), (len(film) // 3,) * 2)),
    "10 degrees askew": lambda film: np.asarray(Image.fromarray(film).rotate(10, Image.Resampling.BILINEAR)),
    "JPEG at quality 30": compressed,
}


class Judge:
    """An image check behind its model's preprocessing."""

    def __init__(self, check: FilmCheck, loader: LoadRadiograph) -> None:
        self.check, self.loader = check, loader

    def files(self, paths: Iterable[str | Path]) -> Verdicts:
        verdicts = [self.check(self.loader(path).as_tensor()) for path in paths]
        return Verdicts(*map(torch.cat, zip(*verdicts, strict=True)))

    def changed(self, paths: list[str], change: Change) -> Verdicts:
        """For 8-bit images."""
        with tempfile.TemporaryDirectory() as scratch:
            copies = [Path(scratch, f"{number}.bmp") for number in range(len(paths))]
            for path, copy in zip(paths, copies, strict=True):
                Image.fromarray(change(read_radiograph(path).pixels)).save(copy)
            return self.files(copies)


def count(found: torch.Tensor) -> str:
    return f"{int(found.sum())} of {len(found)}"


def faults(verdicts: Verdicts) -> str:
    away, reoriented = verdicts.projection == OTHER, (verdicts.turned > 0) | verdicts.inverted
    return f"{count(away)} rejected, {int(reoriented.sum())} reoriented, {int(verdicts.mirrored.sum())} called mirrored"


def measure(judge: Judge, name: str, paths: list[str], most: int) -> None:
    verdicts = judge.files(paths)
    taken_for = ", ".join(f"{int((verdicts.projection == i).sum())} {kind}" for i, kind in enumerate(PROJECTIONS))
    print(f"{name}, as they are: {taken_for}; {faults(verdicts)}")
    paths = [paths[index] for index in np.random.default_rng(0).permutation(len(paths))[:most]]
    if not paths:
        return
    for label, (change, turned, inverted) in POSES.items():
        verdicts = judge.changed(paths, change)
        right = (verdicts.turned == turned) & (verdicts.inverted == inverted)
        print(f"  {label}: {count(right)} reoriented, {int((verdicts.projection == OTHER).sum())} rejected")
    print(f"  mirrored: {count(judge.changed(paths, np.fliplr).mirrored)} warned of")
    for label, change in HALVES.items():
        print(f"  {label}: {count(judge.changed(paths, change).projection == OTHER)} rejected")
    for label, change in STILL_WHOLE.items():
        print(f"  {label}: {faults(judge.changed(paths, change))}")


def measure_others(judge: Judge, folder: Path) -> None:
    passed, judged = [], 0
    for path in sorted(folder.iterdir()):
        try:
            projection = int(judge.files([path]).projection)
        except InputError as error:
            print(f"  not read: {error}")
            continue
        judged += 1
        if projection != OTHER:
            passed.append(f"{path.name} as a {PROJECTIONS[projection]}")
    print(f"{folder}: {judged - len(passed)} of {judged} rejected; passed: {', '.join(passed) or 'none'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="a data set of 8-bit images")
    parser.add_argument("--model")
    parser.add_argument("--split", default="test")
    parser.add_argument("--images", type=int, default=100, help="of each projection, to distort")
    parser.add_argument("--frontal-first", action="store_true", help="unnamed views are a frontal, then a lateral")
    parser.add_argument("--others", type=Path, help="a folder of images that are no chest")
    args = parser.parse_args()
    check = load_network(args.model).film_check
    if check is None or not check.trained:
        parser.error("the model has no trained image check")
    judge = Judge(check, LoadRadiograph(**read_spec(args.model).preprocessing))
    by_name = defaultdict(list)
    for study in read_dataset(args.data, purpose="inference").split(args.split):
        names = dict(enumerate(study.get("view") or (["frontal", "lateral"] if args.frontal_first else [])))
        for number, path in enumerate(study["image"]):
            by_name[projection(view_name(names.get(number) or "unnamed"))].append(path)
    for name, paths in by_name.items():
        measure(judge, name, paths, args.images)
    if args.others:
        measure_others(judge, args.others)


if __name__ == "__main__":
    main()
