"""Agreement on findings between reports and their references. "No Finding" is never one of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from monai_align.findings.lexicon import FINDINGS
from monai_align.metrics.intervals import Resamples, Scorer, defined_mean, ratio
from monai_align.metrics.measured import Measured, measure
from monai_align.text.labeler import PRESENT, UNCERTAIN

USUAL_FIVE = ("Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Pleural Effusion")
_GROUPS = {"": np.ones(len(FINDINGS), dtype=bool), "_5": np.isin(FINDINGS, USUAL_FIVE)}
_MEASURES = ("precision", "recall", "f1")
_SHUFFLES = 100
#: Micro F1 in which a report's "may be" counts as stating, as it does in CheXbert's F1 for report generation.
WITH_POSSIBLE = "micro_f1_with_possible"

#: Quantities that add up over studies, by name; each has one row for each study.
Counts = dict[str, np.ndarray]


def label_matrix(labels: Iterable[Mapping[str, int]]) -> np.ndarray:
    """(studies, 13) of 1, 0 and -1, with 0 also for a finding that is not mentioned."""
    return np.array([[study.get(finding, 0) for finding in FINDINGS] for study in labels]).reshape(-1, len(FINDINGS))


class Truth(NamedTuple):
    """The 13 findings of each study."""

    present: np.ndarray  # (studies, 13)
    known: np.ndarray  # (studies, 13); a finding that is not known counts neither way
    normal: np.ndarray  # (studies,)


def truth_of_labels(reference: np.ndarray) -> Truth:
    """From a label matrix. Only "present" is a finding, but a study with an uncertain one is not normal."""
    present = reference == PRESENT
    return Truth(present, np.ones_like(present), ~(present | (reference == UNCERTAIN)).any(1))


def _measures(found: np.ndarray, stated: np.ndarray, true: np.ndarray) -> list[np.ndarray]:
    """Precision, recall and F1. To state nothing earns a precision of 0; with nothing on either side, all are NaN."""
    precision = np.where(stated + true > 0, ratio(found, stated, 0), np.nan)
    return [precision, ratio(found, true), ratio(2 * found, stated + true)]


def finding_counts(predicted: np.ndarray, truth: Truth) -> Counts:
    """The counts behind every clinical score, from the reports' label matrix."""
    stated, true = (predicted == PRESENT) & truth.known, truth.present
    normal, abnormal = truth.normal, true.any(1)
    counts = {"found": stated & true, "stated": stated, "true": true}
    raised = np.isin(predicted, (PRESENT, UNCERTAIN)) & truth.known
    counts["with_possible"] = np.stack([2 * (raised & true).sum(1), raised.sum(1) + true.sum(1)], axis=1)
    counts["alarms"] = np.stack([normal & stated.any(1), normal, abnormal & ~stated.any(1), abnormal], axis=1)
    for suffix, group in _GROUPS.items():
        own = np.stack(_measures(*(counts[name][:, group].sum(1) for name in ("found", "stated", "true"))), axis=1)
        counts[f"example{suffix}"] = np.concatenate([np.nan_to_num(own), ~np.isnan(own)], axis=1)
    return {name: values.astype(float) for name, values in counts.items()}


def shuffled_counts(predicted: np.ndarray, truth: Truth, seed: int = 0) -> Counts:
    """`finding_counts` when the same reports go to studies at random, averaged over many shuffles."""
    rng, total = np.random.default_rng(seed), finding_counts(predicted, truth)
    total = {name: np.zeros_like(values) for name, values in total.items()}
    for _ in range(_SHUFFLES):
        for name, values in finding_counts(rng.permutation(predicted), truth).items():
            total[name] += values
    return {name: values / _SHUFFLES for name, values in total.items()}


def _scorer(counts: Counts, annotated: np.ndarray) -> Scorer:
    """As in papers, a macro mean is over all `annotated` findings, and one whose measure is undefined counts as 0."""

    def scorer(weights: np.ndarray) -> dict[str, np.ndarray]:
        sums = {name: weights @ values for name, values in counts.items()}
        tallies = [sums[name] for name in ("found", "stated", "true")]
        each, scores = _measures(*tallies), {}
        for suffix, group in _GROUPS.items():
            micro, example = _measures(*(tally[:, group].sum(1) for tally in tallies)), sums[f"example{suffix}"]
            for i, name in enumerate(_MEASURES):
                scores[f"micro_{name}{suffix}"] = micro[i]
                scores[f"macro_{name}{suffix}"] = defined_mean(np.nan_to_num(each[i])[:, group & annotated])
                scores[f"example_{name}{suffix}"] = ratio(example[:, i], example[:, 3 + i])
        scores[WITH_POSSIBLE] = ratio(sums["with_possible"][:, 0], sums["with_possible"][:, 1])
        scores["normal_given_finding"] = ratio(sums["alarms"][:, 0], sums["alarms"][:, 1])
        scores["abnormal_called_normal"] = ratio(sums["alarms"][:, 2], sums["alarms"][:, 3])
        for name, values in zip(_MEASURES, each, strict=True):
            scores |= {f"{finding}/{name}": column for finding, column in zip(FINDINGS, values.T, strict=True)}
        return scores

    return scorer


def measure_findings(counts: Counts, truth: Truth, resamples: Resamples) -> Measured:
    """Averages over the 13 findings and the usual five, the two error rates, and "<finding>/<measure>"."""
    found, stated, true, alarms = (counts[name] for name in ("found", "stated", "true", "alarms"))
    proportions = {
        "normal_given_finding": (alarms[:, 0], alarms[:, 1]),
        "abnormal_called_normal": (alarms[:, 2], alarms[:, 3]),
    }
    cases = {WITH_POSSIBLE: true.sum(1)}
    for suffix, group in _GROUPS.items():
        hits, true_ones = found[:, group].sum(1), true[:, group].sum(1)
        proportions[f"micro_precision{suffix}"] = hits, stated[:, group].sum(1)
        proportions[f"micro_recall{suffix}"] = hits, true_ones
        for mean, name in product(("micro", "macro", "example"), _MEASURES):
            cases[f"{mean}_{name}{suffix}"] = true_ones
    for j, finding in enumerate(FINDINGS):
        proportions[f"{finding}/precision"] = found[:, j], stated[:, j]
        proportions[f"{finding}/recall"] = found[:, j], true[:, j]
        cases[f"{finding}/f1"] = true[:, j]
    return measure(_scorer(counts, truth.known.sum(0) > 0), resamples, cases, proportions)


def f1_and_chance(predicted: np.ndarray, reference: np.ndarray) -> tuple[float, float]:
    """Micro F1, and what the same reports would be expected to score if shuffled among the studies."""
    stated, true = predicted == PRESENT, reference == PRESENT
    total = max(1, stated.sum() + true.sum())
    return float(2 * (stated & true).sum() / total), float(2 * stated.sum(0) @ true.sum(0) / max(1, len(true)) / total)


def joint_score(bleu_4: float, rouge_l: float, f1: float, chance_f1: float) -> float:
    """The score that chooses checkpoints: text overlap times the finding F1 gained over chance.

    Any model that ignores the image gains nothing, whether it calls every image normal or every heart large. The small
    constant lets overlap rank the early checkpoints, none of which sees yet.
    """
    return (bleu_4 + rouge_l) / 2 * (0.01 + max(0.0, f1 - chance_f1))
