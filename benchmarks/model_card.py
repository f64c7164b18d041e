"""The figures of the model card that the evaluate config doesn't give.

    python benchmarks/model_card.py IU [--split test] [--children TABLE] [--chexbert LABELS.csv] [--model M]

IU is in R2Gen's layout, with the MeSH terms beside it and each study's frontal view first. The children's table has the
tags "pneumonia" and "no finding". CheXbert's labels have an `Id` column and one for each finding, and are compared on
the validation split.
"""

import argparse
import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import monai_align
from monai_align.data import read_dataset
from monai_align.metrics.intervals import bootstrap, interval, point
from monai_align.metrics.tags import TagTable, tag_scorer
from monai_align.pipeline import Pipeline
from monai_align.text import FINDINGS, label_report

KEY_FIVE = ("cardiomegaly", "pleural effusion", "opacity", "pulmonary atelectasis", "normal")


def aurocs(predictions: Sequence[dict[str, Any]], mesh: dict[str, dict[str, Any]]) -> str:
    """Against the MeSH terms as coded, with no synonyms joined. The macro mean takes those with 5 cases."""
    tagged = [p for p in predictions if "tags" in p and "tags" in mesh[p["id"]]]
    names = list(tagged[0]["tags"])
    truth = np.array([[name in mesh[p["id"]]["tags"] for name in names] for p in tagged], dtype=float)
    common = [name for name, cases in zip(names, truth.sum(0), strict=True) if cases >= 5]
    probabilities = np.array([[p["tags"][name] for name in names] for p in tagged])
    table = TagTable(names, probabilities, truth, counted=truth.any(0))

    def means(weights: np.ndarray) -> dict[str, np.ndarray]:
        scores = tag_scorer(table)(weights)
        groups = {"key five": KEY_FIVE, f"macro over {len(common)}": common}
        return {name: np.nanmean([scores[f"{tag}/auroc"] for tag in tags], axis=0) for name, tags in groups.items()}

    draws = bootstrap(means, len(tagged))
    return "; ".join(f"{k} {v:.3f} {np.round(interval(draws[k]), 3)}" for k, v in point(means, len(tagged)).items())


def against_chexbert(predictions: Sequence[dict[str, Any]], labels: Path) -> str:
    """The micro F1 of the findings that the drafts state."""
    with open(labels, newline="", encoding="utf-8") as file:
        rows = {row["Id"]: row for row in csv.DictReader(file)}
    true = np.array([[rows[p["id"]][finding] == "1.0" for finding in FINDINGS] for p in predictions])
    stated = np.array([[label_report(p["report"]).get(finding) == 1 for finding in FINDINGS] for p in predictions])

    def f1(weights: np.ndarray) -> dict[str, np.ndarray]:
        return {"f1": 2 * (weights @ (true & stated).sum(1)) / (weights @ (true.sum(1) + stated.sum(1)))}

    return f"{point(f1, len(true))['f1']:.3f} {np.round(interval(bootstrap(f1, len(true))['f1']), 3)}"


def show_children(model: Pipeline, table: Path) -> None:
    studies = read_dataset(table).studies
    pairs = zip(model.stream(studies), studies, strict=True)
    read = [(own, "pneumonia" in study["tags"]) for own, study in pairs if own["status"] == "drafted"]
    print(f"Children: {len(studies) - len(read)} of {len(studies)} rejected")
    names = ["lung opacity", "pneumonia"]
    truth = np.array([[ill] * len(names) for _, ill in read], dtype=float)
    probabilities = np.array([[own["tags"][name] for name in names] for own, _ in read])
    scorer = tag_scorer(TagTable(names, probabilities, truth, counted=truth.any(0)))
    scores, draws = point(scorer, len(read)), bootstrap(scorer, len(read))
    for key in (f"{name}/auroc" for name in names):
        print(f"  {key}: {scores[key]:.3f} {np.round(interval(draws[key]), 3)}")
    for name, wanted in {"pneumonia": True, "no finding": False}.items():
        group = [own for own, ill in read if ill == wanted]
        flagged = sum(bool(own["flagged"]) for own in group)
        quiet = sum(not own["flagged"] and not own["check_for"] for own in group)
        print(f"  of {len(group)} with {name}, {flagged} get a finding, and {quiet} none and nothing to check")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--split", default="test")
    parser.add_argument("--children", type=Path)
    parser.add_argument("--chexbert", type=Path)
    parser.add_argument("--model")
    args = parser.parse_args()
    index, model = read_dataset(args.dataset), monai_align.load(args.model)
    studies = index.split(args.split)
    frontals = [{"id": study["id"], "image": study["image"][:1]} for study in studies]
    for name, given in {"Both views": studies, "Frontal view alone": frontals}.items():
        print(f"{name}: {aurocs(list(model.stream(given)), {study['id']: study for study in studies})}", flush=True)
    if args.children:
        show_children(model, args.children)
    if args.chexbert:
        print(
            f"Validation F1 against CheXbert: {against_chexbert(list(model.stream(index.split('val'))), args.chexbert)}"
        )


if __name__ == "__main__":
    main()
