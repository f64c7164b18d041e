"""Validation AUROC of several models and of their average, as the teachers and their student are compared.

    python benchmarks/teachers.py IU NIH MODEL... [--student MODEL]... [--cache-dir DIR]

NIH's validation split has far fewer AP views than its test list, and view and resolution both predict its labels. So
only images of the same view and resolution are compared, and each such stratum counts by its cases.
Each difference is from the first model, with its 95% interval over patients.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from monai_align.data import read_dataset
from monai_align.data.marks import count_trained_on
from monai_align.imaging.image_sizes import image_size
from monai_align.metrics.intervals import Scorer, bootstrap, interval, point
from monai_align.metrics.tags import TagTable, tag_scorer
from monai_align.networks.model_folder import read_spec
from monai_align.records import Study
from monai_align.training.teachers import calibrated_logits

KEY_FIVE = ("cardiomegaly", "pleural effusion", "opacity", "pulmonary atelectasis", "normal")
NIH_FINDINGS = (
    *("atelectasis", "cardiomegaly", "consolidation", "emphysema", "fibrosis", "infiltrate", "mass", "nodule"),
    *("pleural effusion", "pleural thickening", "pneumonia", "pneumothorax", "pulmonary edema"),
)


def stratified_auroc(logits: torch.Tensor, studies: Sequence[Study], tags: Sequence[str]) -> Scorer:
    truth = np.array([[tag in study["tags"] for tag in tags] for study in studies], dtype=float)
    strata = np.array([f"{study.get('view')} {image_size(study['image'][0])}" for study in studies])
    scorer = tag_scorer(TagTable(list(tags), logits.double().sigmoid().numpy(), truth, truth.any(0)))

    def mean(weights: np.ndarray) -> dict[str, np.ndarray]:
        sums, cases = np.zeros((2, len(weights), len(tags)))
        for own in (weights * (strata == stratum) for stratum in set(strata)):
            scores = scorer(own)
            aurocs = np.column_stack([scores[f"{tag}/auroc"] for tag in tags])
            counts = (own @ truth) * ~np.isnan(aurocs)
            sums, cases = sums + np.nan_to_num(aurocs) * counts, cases + counts
        return {"auroc": (sums / cases).mean(1)}

    return mean


def compare(logits: dict[str, torch.Tensor], studies: Sequence[Study], tags: Sequence[str]) -> None:
    patients = np.unique([study["patient_id"] for study in studies], return_inverse=True)[1]
    scorers = {name: stratified_auroc(own, studies, tags) for name, own in logits.items()}
    draws = {name: bootstrap(scorer, len(studies), patients=patients)["auroc"] for name, scorer in scorers.items()}
    for name, scorer in scorers.items():
        low, high = interval(draws[name] - next(iter(draws.values())))
        print(f"  {name}: {point(scorer, len(studies))['auroc']:.3f}; difference {low:+.3f} to {high:+.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("iu")
    parser.add_argument("nih")
    parser.add_argument("teachers", nargs="+")
    parser.add_argument("--student", action="append", default=[], help="a model that is not in the average")
    parser.add_argument("--cache-dir", type=Path)
    args = parser.parse_args()
    for title, folder, tags in (("IU, key five", args.iu, KEY_FIVE), ("NIH, 13 findings", args.nih, NIH_FINDINGS)):
        studies = [study for study in read_dataset(folder).split("val") if "tags" in study]
        logits = {}
        for model in [*args.teachers, *args.student]:
            if seen := count_trained_on(studies, read_spec(model).trained_on):
                parser.error(f"{model} was trained on {seen} of the validation studies of {folder}")
            logits[model] = calibrated_logits(model, studies, tags, args.cache_dir)
        logits["The teachers' average"] = torch.stack([logits[model] for model in args.teachers]).mean(0)
        print(f"{title}, {len(studies)} studies")
        compare(logits, studies, tags)


if __name__ == "__main__":
    main()
