"""Two models' decisions on the same studies, side by side."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from monai_align.calibration.decisions import Decisions, speakers
from monai_align.calibration.operating_points import stratified_auroc
from monai_align.calibration.studies import Labelled, is_disease
from monai_align.metrics.intervals import bootstrap, interval, number, ratio
from monai_align.spec import ModelSpec

COMPARISON, FORMAT_VERSION = "comparison.json", 1
_NOTABLE = 0.05  # the least change of a rate that counts
_NOTABLE_AUROC = 0.03
_STEADY = 0.8  # of the resamples must agree on its direction, so that one study doesn't decide
_FEWEST_FOR_AUROC = 5
_FEWEST_STUDIES = 20  # under which a comparison is said to show little
_Z = 1.96


def _wilson(hits: int, count: int) -> tuple[float, float]:
    middle = (hits + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4) / (count + _Z**2)
    return max(middle - half, 0), min(middle + half, 1)


def percent_text(hits: np.ndarray, among: np.ndarray, patients: np.ndarray) -> str:
    """The fraction of the studies `among` that are `hits`, in percent, with its 95% interval.

    That is Wilson's, widened to the bootstrap's over patients, as one patient's studies tend to be alike.
    """
    if not among.any():
        return "n/a"
    hits, numbers = hits[among], np.unique(patients[among], return_inverse=True)[1]
    draws = bootstrap(lambda weights: {"rate": weights @ hits / weights.sum(1)}, len(hits), patients=numbers)
    ends = [*_wilson(hits.sum(), len(hits)), *(interval(draws["rate"]) or ())]
    return f"{100 * hits.mean():.0f} ({100 * min(ends):.0f}-{100 * max(ends):.0f})"


class _Change(NamedTuple):
    measure: str
    before: float
    after: float
    verdict: int  # 1 for better, -1 for worse, and 0 for no clear change


def _rate_change(measure: str, hits: list[np.ndarray], counts: np.ndarray, studies: Labelled, good: int) -> _Change:
    """`hits`, before and after, are out of `counts`, each for every study. `good` is the sign of a gain."""
    before, after = (float(ratio(own.sum(), counts.sum())) for own in hits)
    gains = good * (hits[1].astype(float) - hits[0])
    draws = bootstrap(lambda weights: {"gain": weights @ gains}, len(gains), patients=studies.patient_numbers())
    direction = int(np.sign(gains.sum()))
    clear = abs(after - before) > _NOTABLE and (direction * draws["gain"] > 0).mean() >= _STEADY
    return _Change(measure, before, after, direction if clear else 0)


def _auroc_change(pair: tuple[Decisions, Decisions], studies: Labelled, columns: list[int]) -> _Change:
    aurocs, strata = [], studies.strata
    for column in columns:
        truth = studies.truth[:, column]
        if min((truth == 1).sum(), (truth == 0).sum()) >= _FEWEST_FOR_AUROC:
            aurocs.append([stratified_auroc(own.probabilities[:, column], truth, strata)[0] for own in pair])
    before, after = np.mean(aurocs, axis=0) if aurocs else (math.nan, math.nan)
    verdict = int(np.sign(after - before)) if abs(after - before) > _NOTABLE_AUROC else 0
    return _Change("Mean AUROC of the findings", before, after, verdict)


def _changes(pair: tuple[Decisions, Decisions], studies: Labelled, spec: ModelSpec, known_tags: int) -> list[_Change]:
    columns = [column for column in speakers(spec).values() if is_disease(spec.tags)[column]]
    normal, truth = studies.normals(spec.tags), studies.truth[:, columns]
    positive = [own.any_positive() & normal for own in pair]
    stated = [(own.stated[:, columns] & (truth == 1)).sum(1) for own in pair]
    denied = [(own.denied[:, columns] & (truth == 1)).sum(1) for own in pair]
    cases = (truth == 1).sum(1)
    return [
        _rate_change("False positives on normal studies", positive, normal, studies, good=-1),
        _rate_change("True findings stated", stated, cases, studies, good=1),
        _rate_change("True findings denied", denied, cases, studies, good=-1),
        _auroc_change(pair, studies, [column for column in columns if column < known_tags]),
    ]


def _listed(changes: list[_Change], verdict: int) -> str:
    texts = []
    for measure, before, after, own in changes:
        if own == verdict:
            verb = "rose" if after > before else "fell"
            texts.append(f"{measure[0].lower()}{measure[1:]} {verb} from {before:.2f} to {after:.2f}")
    return "; ".join(texts)


def compare(
    before: Decisions, after: Decisions, studies: Labelled, spec: ModelSpec, known_tags: int, method: str
) -> dict[str, Any]:
    """The content of `comparison.json`.

    Args:
        before: the starting model's decisions, over the tuned model's tags.
        after: the tuned model's.
        studies: on which both were made.
        spec: the tuned model's.
        known_tags: how many of its tags the starting model had. The others stay out of the AUROC.
        method: how the studies were kept from the tuned model, to end the sentence "Compared on 60 studies, ...".
    """
    changes = _changes((before, after), studies, spec, known_tags)
    losses, gains = _listed(changes, -1), _listed(changes, 1)
    if losses:
        sentences = [f"The tuned model is worse than the one that it started from: {losses}."]
        sentences += [f"In its favour, {gains}."] if gains else []
    elif gains:
        sentences = [f"The tuned model is better than the one that it started from: {gains}."]
    else:
        sentences = ["The tuned model's findings are not clearly better or worse than before."]
    count, normals = len(studies.truth), int(studies.normals(spec.tags).sum())
    sentences.append(f"Compared on {count} studies, {normals} of them normal, {method}.")
    if count < _FEWEST_STUDIES:
        sentences.append("So few show little.")
    elif normals < _FEWEST_STUDIES:
        sentences.append("So few normal ones show little about false positives.")
    rows = [{"measure": own.measure, "before": number(own.before), "after": number(own.after)} for own in changes]
    return {"format_version": FORMAT_VERSION, "worse": bool(losses), "summary": " ".join(sentences), "rows": rows}
