"""The docs' three plots, from the predictions that the evaluate config writes for NIH's test list.

python benchmarks/plots.py predictions.jsonl [--model M] [--out docs/figures]
"""

import argparse
import json
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score, roc_curve

from monai_align.metrics.tags import tag_table
from monai_align.networks.model_folder import read_spec
from monai_align.spec import OperatingPoints

FINDINGS = ("pleural effusion", "cardiomegaly", "pneumothorax", "atelectasis")
Tags = dict[str, tuple[np.ndarray, np.ndarray]]  # each one's truth and probabilities


def roc_curves(tags: Tags) -> Figure:
    figure = Figure(figsize=(5, 4.5), layout="tight")
    axes = figure.subplots()
    for name, (truth, probabilities) in tags.items():
        false_positives, sensitivity, _ = roc_curve(truth, probabilities)
        axes.plot(false_positives, sensitivity, label=f"{name}, {roc_auc_score(truth, probabilities):.2f}")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.set(xlabel="1 - specificity", ylabel="Sensitivity", aspect=1)
    axes.legend(title="AUROC")
    return figure


def reliability_diagram(tags: Tags) -> Figure:
    figure = Figure(figsize=(5, 4.5), layout="tight")
    axes = figure.subplots()
    for name, (truth, probabilities) in tags.items():
        observed, predicted = calibration_curve(truth, probabilities, n_bins=8, strategy="quantile")
        axes.plot(predicted, observed, "o-", label=name)
    axes.axline((0, 0), slope=1, linestyle=":", color="grey")
    axes.set(xlabel="Mean probability, in eighths of the images", ylabel="Fraction with the finding", aspect=1)
    axes.legend()
    return figure


def operating_points(name: str, truth: np.ndarray, probabilities: np.ndarray, points: OperatingPoints) -> Figure:
    figure = Figure(figsize=(6.5, 4), layout="tight")
    axes, thresholds = figure.subplots(), np.geomspace(0.005, np.sort(probabilities)[-10], 100)
    positive = probabilities >= thresholds[:, None]
    axes.plot(thresholds, positive[:, truth == 1].mean(1), label="Sensitivity")
    axes.plot(thresholds, 1 - positive[:, truth == 0].mean(1), label="Specificity")
    axes.plot(thresholds, positive[:, truth == 1].sum(1) / positive.sum(1), label="PPV")
    for level in ("lower", "upper", "sure"):
        axes.axvline(getattr(points, level), linestyle=":", color="grey")
        axes.text(getattr(points, level), 1.03, level, ha="center")
    axes.set(xscale="log", xlabel=f"Threshold for {name}", ylim=(0, 1.02))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("predictions", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--out", type=Path, default=Path("docs/figures"))
    args = parser.parse_args()
    table, tags = tag_table(list(map(json.loads, args.predictions.read_text().splitlines()))), {}
    for name in FINDINGS:
        truth, probabilities = (column[:, table.names.index(name)] for column in (table.truth, table.probabilities))
        tags[name] = truth[~np.isnan(truth)], probabilities[~np.isnan(truth)]
    points = read_spec(args.model).evidence.findings[FINDINGS[0]]
    figures = {
        "roc": roc_curves(tags),
        "calibration": reliability_diagram(tags),
        "operating-points": operating_points(FINDINGS[0], *tags[FINDINGS[0]], points),
    }
    args.out.mkdir(exist_ok=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        for name, figure in figures.items():
            figure.savefig(args.out / f"{name}.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
