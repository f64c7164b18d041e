"""The whole evaluation, which the evaluate config and `monai-align score` share. docs/evaluation.md explains it."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

import monai_align
from monai_align.errors import InputError
from monai_align.metrics.baselines import fixed_reports
from monai_align.metrics.clinical import Counts, clinical_scorer, finding_counts, label_matrix, shuffled_counts
from monai_align.metrics.diversity import collapse_warning, diversity
from monai_align.metrics.intervals import FEWEST_STUDIES, RESAMPLES, Scorer, bootstrap, interval, point
from monai_align.metrics.meteor import meteor_process
from monai_align.metrics.protocol import Protocol
from monai_align.metrics.tags import TAG_MEASURES, tag_scorer, tag_table
from monai_align.metrics.text import text_scorer
from monai_align.text import FINDINGS, label_report
from monai_align.text.labeler import LABELER, reads_poorly
from monai_align.text.sections import has_sections

FORMAT_VERSION = 1
MAX_WORDS = 2000  # ROUGE-L and METEOR take time by the square of a report's length
BASELINES = {
    "fixed_text": "the fixed report with the best overlap",
    "fixed_findings": "the fixed report with the best findings",
    "shuffled": "its own reports shuffled",
}

Predictions = Sequence[Mapping[str, Any]]


class _Measured(NamedTuple):
    values: dict[str, float | None]
    draws: dict[str, np.ndarray]

    def overall(self) -> dict[str, Any]:
        names = [name for name in self.values if "/" not in name]
        return {
            **{name: self.values[name] for name in names},
            "intervals": {name: interval(self.draws[name]) for name in names},
        }

    def of(self, subject: str, measures: Sequence[str]) -> dict[str, Any]:
        """The measures of one finding or tag."""
        intervals = {measure: interval(self.draws[f"{subject}/{measure}"]) for measure in measures}
        return {**{measure: self.values[f"{subject}/{measure}"] for measure in measures}, "intervals": intervals}

    def minus(self, other: _Measured) -> _Measured:
        """The paired differences."""
        pairs = {name: (value, other.values[name]) for name, value in self.values.items() if name in other.values}
        values = {name: None if a is None or b is None else a - b for name, (a, b) in pairs.items()}
        return _Measured(values, {name: self.draws[name] - other.draws[name] for name in values})


def _measure(scorers: Sequence[Scorer], studies: int) -> _Measured:
    def joined(weights: np.ndarray) -> dict[str, np.ndarray]:
        return {name: values for scorer in scorers for name, values in scorer(weights).items()}

    return _Measured(point(joined, studies), bootstrap(joined, studies))


def name_ids(ids: Sequence[str], most: int = 5) -> str:
    """A few ids for a message."""
    return ", ".join(ids[:most]) + (f" and {len(ids) - most} more" if len(ids) > most else "")


def _scorable(predictions: Predictions) -> tuple[list[Mapping[str, Any]], dict[str, list[str]]]:
    """The predictions that have a reference, in order of id; and the ids that need a remark, by its kind."""
    if repeated := [id for id, count in Counter(p["id"] for p in predictions).items() if count > 1]:
        raise InputError(f"ids stand more than once: {name_ids(repeated)}")
    if long := [
        p["id"] for p in predictions if any(len(p.get(k, "").split()) > MAX_WORDS for k in ("report", "reference"))
    ]:
        raise InputError(f"reports of over {MAX_WORDS} words can't be scored: {name_ids(long)}")
    kept = sorted((p for p in predictions if p.get("reference", "").strip()), key=lambda p: p["id"])
    if not kept:
        raise InputError("no study has a reference to be scored against")
    return kept, {
        "no_reference": [p["id"] for p in predictions if not p.get("reference", "").strip()],
        "no_report": [p["id"] for p in kept if not p.get("report", "").strip()],
    }


def findings_of(prediction: Mapping[str, Any], side: str) -> Mapping[str, int]:
    """The labels of a prediction's "report" or "reference": those that it carries, else our labeler's."""
    given = prediction.get("findings" if side == "report" else "reference_findings")
    return label_report(prediction.get(side, "")) if given is None else given


def _aligned(kept: Predictions, other: Predictions) -> list[Mapping[str, Any]]:
    """The second system's predictions for the same studies."""
    if repeated := [id for id, count in Counter(p["id"] for p in other).items() if count > 1]:
        raise InputError(f"ids of the second system stand more than once: {name_ids(repeated)}")
    by_id = {p["id"]: p for p in other}
    if missing := [p["id"] for p in kept if p["id"] not in by_id]:
        raise InputError(f"the second system has no line for {name_ids(missing)}")
    clean = Protocol().reference
    if differ := [
        p["id"] for p in kept if clean(by_id[p["id"]].get("reference") or p["reference"]) != clean(p["reference"])
    ]:
        raise InputError(f"the two systems have different references for {name_ids(differ)}")
    return [{**by_id[p["id"]], "reference": p["reference"]} for p in kept]


def _verdict(model: _Measured, baselines: dict[str, _Measured], studies: int) -> tuple[bool, str]:
    """Whether micro F1 exceeds every baseline's, each paired 95% interval lying above zero, and the sentence."""
    f1 = model.values["micro_f1"]
    if f1 is None or model.values["micro_recall"] is None:
        return (
            False,
            "The references state no finding, so they can't show whether this model beats the blind baselines.",
        )
    best = max(baselines, key=lambda name: baselines[name].values["micro_f1"] or 0)
    figures = f"micro F1 {f1:.2f}, against {baselines[best].values['micro_f1']:.2f} for {BASELINES[best]}"
    if studies < FEWEST_STUDIES:
        return False, f"{studies} studies are too few to tell whether this model beats the blind baselines ({figures})."
    gains = [interval(model.minus(baseline).draws["micro_f1"]) for baseline in baselines.values()]
    if all(gain and gain[0] > 1e-9 for gain in gains):
        return True, f"This model beats the blind baselines on findings, beyond chance ({figures})."
    return False, f"This model does not beat the blind baselines on findings beyond chance ({figures})."


def _warnings(kept: Predictions, remarks: dict[str, list[str]], meteor: bool) -> list[str]:
    reports, references = [p.get("report", "") for p in kept], [p["reference"] for p in kept]
    meanings = {"no_reference": "have no reference and are left out", "no_report": "have no report and count as empty"}
    found = [f"{len(ids)} study(ies) {meanings[kind]}: {name_ids(ids)}" for kind, ids in remarks.items() if ids]
    if whole := [p["id"] for p in kept if has_sections(p["reference"])]:
        found.append(f"references with section headers are scored whole (see --section): {name_ids(whole)}")
    unread = None if "reference_findings" in kept[0] else reads_poorly(references)
    return [
        *found,
        *filter(None, [collapse_warning(reports, references), unread, meteor_process().failure if meteor else None]),
    ]


def score_predictions(
    predictions: Predictions,
    *,
    training_reports: Sequence[str] = (),
    protocol: str = "whole",
    against: Predictions | None = None,
    section: str | None = None,
    labeler: str = LABELER,
    meteor: bool = True,
) -> dict[str, Any]:
    """Score any system's reports against their references, beside blind baselines, with 95% intervals.

    Args:
        predictions: dicts with "id", "report" and "reference". Optionally "tags" (probabilities) with "reference_tags",
            and "findings" and "reference_findings" (CheXpert labels by name) to stand in for our labeler's.
        training_reports: from outside the scored split. The fixed baselines are chosen on them.
        protocol: "whole", "r2gen" or "r2gen-mimic".
        against: a second system's predictions for the same ids, to be compared pair by pair.
        section: the report section that the references hold, for the record.
        labeler: the name of what made the labels, for the record.
        meteor: False saves the start of Java.

    Returns:
        The result, ready for JSON, as docs/evaluation.md describes it.

    Example:
        >>> result = score_predictions([{"id": "1", "report": "Cardiomegaly.", "reference": "The heart is large."}])
        >>> result["micro_f1"]
        1.0
    """
    kept, remarks = _scorable(predictions)
    second = None if against is None else _aligned(kept, against)
    prepare, count = Protocol(protocol, training_reports), len(kept)
    if meteor:
        meteor_process()  # Java loads while the reports are labelled
    fixed = fixed_reports(training_reports, prepare)
    references, truth = (
        [prepare.reference(p["reference"]) for p in kept],
        label_matrix(findings_of(p, "reference") for p in kept),
    )

    def measure(system: Predictions, counts: Counts | None = None) -> _Measured:
        counts = counts or finding_counts(label_matrix(findings_of(p, "report") for p in system), truth)
        texts = [prepare.prediction(p.get("report", "")) for p in system]
        return _measure([text_scorer(texts, references, meteor), clinical_scorer(counts)], count)

    stated, tags = label_matrix(findings_of(p, "report") for p in kept), tag_table(kept)
    model, tagged = measure(kept), _measure([tag_scorer(tags)], count)
    baselines = {
        "fixed_text": measure([{"report": fixed.text}] * count),
        "fixed_findings": measure([{"report": fixed.findings}] * count),
        "shuffled": measure(
            [kept[i] for i in np.random.default_rng(0).permutation(count)], shuffled_counts(stated, truth)
        ),
    }
    sees, verdict = _verdict(model, baselines, count)
    result = {
        "format_version": FORMAT_VERSION,
        "studies": count,
        **_Measured(model.values | tagged.values, model.draws | tagged.draws).overall(),
        **diversity([p.get("report", "") for p in kept]),
        "findings": {
            name: {
                "true": int((true == 1).sum()),
                "stated": int((ours == 1).sum()),
                **model.of(name, ("precision", "recall", "f1")),
            }
            | {"shuffled_f1": baselines["shuffled"].values[f"{name}/f1"]}
            for name, true, ours in zip(FINDINGS, truth.T, stated.T, strict=True)
        },
        "tags": {
            name: {"true": int(np.nansum(true)), **tagged.of(name, TAG_MEASURES)}
            for name, true in zip(tags.names, tags.truth.T, strict=True)
            if not np.isnan(true).all()
        },
        "baselines": {name: {**b.overall(), "gain": model.minus(b).overall()} for name, b in baselines.items()},
        "fixed_reports": fixed._asdict(),
        **remarks,
        "warnings": _warnings(kept, remarks, meteor),
        "protocol": protocol,
        "section": section,
        "labeler": labeler,
        "resamples": RESAMPLES,
        "split_hash": hashlib.sha256(json.dumps([[p["id"], p["reference"]] for p in kept]).encode()).hexdigest()[:16],
        "versions": {
            "monai_align": monai_align.__version__,
            **{name: version(name) for name in ("pycocoevalcap", "numpy")},
        },
        "beats_blind_baselines": sees,
        "verdict": verdict,
    }
    if second is not None:
        rival = measure(second)
        result["against"] = {**rival.overall(), "gain": model.minus(rival).overall()}
        if empty := [p["id"] for p in second if not p.get("report", "").strip()]:
            result["warnings"].append(f"the second system's empty reports count as empty: {name_ids(empty)}")
    return result
