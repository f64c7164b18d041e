"""Time and peak memory as the data grows, each in a process of its own.

python benchmarks/scale.py index     a generated folder in MIMIC-CXR's layout: a tenth of its size, then all of it
python benchmarks/scale.py nih       the same for NIH ChestX-ray14
python benchmarks/scale.py memory    training and inference with a tiny network: IU X-Ray's size, then ten times it
python benchmarks/scale.py ahead     indexing 6,000 studies with `read_ahead` and without, from disk and from memory
"""

import argparse
import csv
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from unittest.mock import patch

from monai_align.data import read_dataset, splits, write_phantoms
from monai_align.data.layouts import mimic
from monai_align.data.layouts.common import LABEL_COLUMNS
from monai_align.files import read_ahead

MIMIC_STUDIES, MIMIC_IMAGES, IU_STUDIES, NIH_FILMS = 227_835, 377_110, 2955, 112_120
REPORT = """                                 FINAL REPORT
 EXAMINATION:  CHEST (PA AND LAT)

 INDICATION:  ___ with cough for {0} days.

 COMPARISON:  None.

 FINDINGS:

 There is a {0} mm opacity at the left base.  No pleural effusion or
 pneumothorax is seen.  The cardiomediastinal silhouette is normal.  The imaged
 upper abdomen is unremarkable.  There is no acute bony abnormality.

 IMPRESSION:

 Possible left lower lobe pneumonia.
"""
TINY = "--architecture#backbone test_resnet --architecture#hidden_size 16 --architecture#num_layers 1 "
TINY += "--architecture#num_rounds 1 --preprocessing#size 64 --decoding#max_length 12 --pretrained false "
TINY += "--meteor false --frozen_stages 4 --batch_size 64 --max_epochs 1"


def measure(name: str, *arguments: object) -> None:
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {process.args}")
    print(f"{name}: {time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 1024:.0f} MB", flush=True)


def write_mimic(folder: Path, studies: int) -> None:
    """Each image is a few random bytes, as indexing decodes none."""
    rng, names = random.Random(0), ("split", "metadata", "chexpert")
    with (
        open(folder / f"mimic-cxr-2.0.0-{names[0]}.csv", "w") as splits,
        open(folder / f"mimic-cxr-2.0.0-{names[1]}.csv", "w") as views,
        open(folder / f"mimic-cxr-2.0.0-{names[2]}.csv", "w") as labels,
    ):
        split, view, label = map(csv.writer, (splits, views, labels))
        split.writerow(["dicom_id", "study_id", "subject_id", "split"])
        view.writerow(["dicom_id", "ViewPosition"])
        label.writerow(["study_id", *LABEL_COLUMNS])
        for number in range(studies):
            study, subject = 50_000_000 + number, 10_000_000 + number // 3 * 131
            (place := folder / "files" / f"p{str(subject)[:2]}" / f"p{subject}" / f"s{study}").mkdir(parents=True)
            place.with_suffix(".txt").write_text(REPORT.format(number))
            label.writerow([study, *rng.choices(["", "1.0", "0.0", "-1.0"], [12, 2, 1, 1], k=len(LABEL_COLUMNS))])
            for _ in range(1 + (rng.random() < MIMIC_IMAGES / MIMIC_STUDIES - 1)):
                name = rng.randbytes(22).hex()
                (place / f"{name}.jpg").write_bytes(rng.randbytes(rng.randint(16, 4000)))
                split.writerow([name, study, subject, {0: "test", 1: "validate"}.get(subject % 70, "train")])
                view.writerow([name, "PA"])


def index(scratch: Path) -> None:
    for studies in (MIMIC_STUDIES // 10, MIMIC_STUDIES):
        (folder := scratch / str(studies)).mkdir()
        write_mimic(folder, studies)
        measure(f"Indexing {studies} studies", "monai_align", "inspect", folder)


def write_nih(folder: Path, films: int) -> None:
    """Kaggle's layout. Most files share their size with another, so the search for copies has to open them."""
    rng, lists = random.Random(0), {"train_val_list": [], "test_list": []}
    with open(folder / "Data_Entry_2017.csv", "w") as file:
        table = csv.writer(file)
        table.writerow(["Image Index", "Finding Labels", "Patient ID", "View Position"])
        for number in range(films):
            patient, place = 1 + number // 4, folder / f"images_{1 + 12 * number // films:03}" / "images"
            name = f"{patient:08}_{number % 4:03}.png"
            place.mkdir(parents=True, exist_ok=True)
            (place / name).write_bytes(rng.randbytes(rng.randint(16, 4000)))
            table.writerow([name, rng.choice(["No Finding", "Mass", "Effusion|Infiltration"]), patient, "PA"])
            lists["train_val_list" if patient % 4 else "test_list"].append(name)
    for name, listed in lists.items():
        (folder / f"{name}.txt").write_text("\n".join(listed))


def nih(scratch: Path) -> None:
    for films in (NIH_FILMS // 10, NIH_FILMS):
        (folder := scratch / str(films)).mkdir()
        write_nih(folder, films)
        measure(f"Indexing {films} images", "monai_align", "inspect", folder)


def forget(files: list[Path]) -> None:
    """Have the system drop the files' contents from its memory."""
    for file in files:
        with open(file, "rb") as opened:
            os.fdatasync(opened.fileno())
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def ahead(scratch: Path) -> None:
    write_mimic(scratch, 6000)
    files = [path for path in scratch.rglob("*") if path.is_file()]
    for source in ("disk", "memory"):
        for name, reader in {"with": read_ahead, "without": lambda paths, *_: paths}.items():
            with patch.object(mimic, "read_ahead", reader), patch.object(splits, "read_ahead", reader):
                setup = (lambda: forget(files)) if source == "disk" else "pass"
                seconds = timeit.repeat(lambda: read_dataset(scratch), setup, number=1, repeat=5)
            print(f"From {source}, {name} read_ahead: {statistics.median(seconds):.1f} s")


def memory(scratch: Path) -> None:
    phantoms = write_phantoms(scratch / "phantoms", 300, 0, 0)
    drawn = [json.loads(line) for line in (phantoms / "studies.jsonl").read_text().splitlines()]
    config = Path(__file__).resolve().parent.parent / "bundle" / "configs" / "train.json"
    for studies in (IU_STUDIES, 10 * IU_STUDIES):
        (folder := scratch / str(studies)).mkdir()
        with open(folder / "studies.jsonl", "w") as table:
            for number in range(studies):  # each image under a name of its own, so that each is cached on its own
                study, split = drawn[number % len(drawn)], "val" if number % 100 == 0 else "train"
                os.link(phantoms / study["image"][0], folder / f"{number}.png")
                print(json.dumps({"image": f"{number}.png", "report": study["report"], "split": split}), file=table)
        run = ["run", "training", "--config_file", config, "--dataset_dir", folder, "--output_dir", folder / "run"]
        measure(f"Training on {studies} studies", "monai.bundle", *run, *TINY.split())
        options = ["--model", folder / "run", "--out", folder / "run" / "out.jsonl", "--batch-size", 64]
        measure(f"Reports for {studies} studies", "monai_align", "report", folder, *options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = {"index": index, "nih": nih, "memory": memory, "ahead": ahead}
    parser.add_argument("part", choices=parts)
    part = parts[parser.parse_args().part]
    with tempfile.TemporaryDirectory() as scratch:
        part(Path(scratch))


if __name__ == "__main__":
    main()
