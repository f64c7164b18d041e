"""The one fitter of a model's Platt scaling and evidence, after training, after fine-tuning and for a new site."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from monai_align.calibration.decisions import Calibrated, Decisions, joined, speakers
from monai_align.calibration.false_positives import Diseases, limits_by_source, upper_thresholds
from monai_align.calibration.operating_points import operating_points, stratified_auroc
from monai_align.calibration.platt import fit_scaling
from monai_align.calibration.studies import FEWEST_CASES, Labelled, has_enough_cases, is_disease
from monai_align.errors import InputError
from monai_align.findings.finding import URGENT, Finding
from monai_align.findings.names import main_name
from monai_align.spec import NEVER, Evidence, ModelSpec, Unassessed
from monai_align.text.tags import finding_for, leading_tags

FOLDS = 10
_BEYOND_CHANCE = 2.0  # standard errors by which an assessed finding's AUROC must pass 0.5
_INCIDENTAL_LEVEL = 0.5  # an incidental finding is stated when it is more likely than not


class Fit(NamedTuple):
    model: Calibrated
    fitted: list[str]  # the tags whose thresholds are new


def _truth_of_speakers(spec: ModelSpec, truth: np.ndarray) -> np.ndarray:
    """With an assessed finding's other tags unknown, so that it keeps its tag, and with that its laterality."""
    truth, speaking = truth.copy(), speakers(spec)
    for column, finding in enumerate(map(finding_for, spec.tags)):
        if finding and speaking[finding] != column and spec.tags[speaking[finding]] in spec.evidence.findings:
            truth[:, column] = -1
    return truth


def _one_tag_each(tags: Sequence[str], truth: np.ndarray) -> dict[Finding, int]:
    """For each finding, the column of its tag: one that bears its main name and has enough cases, or that with most."""
    cases = (truth == 1).sum(0)
    preferred = (cases >= FEWEST_CASES) & np.array([tag == main_name(tag) for tag in tags])
    columns: dict[Finding, int] = {}
    for column in np.argsort(-cases - preferred * len(truth), kind="stable").tolist():
        if (finding := finding_for(tags[column])) and (truth[:, column] >= 0).any():
            columns.setdefault(finding, column)
    return dict(sorted(columns.items(), key=lambda item: item[1]))


@dataclass
class Fitter:
    """Fits each tag of which the studies hold enough cases. What they can't tell about stays as it is.

    Args:
        start: the model as it is. It is not changed.
        sensitivity: the fraction of each finding's true cases that may not be denied, in each source and view.
        false_alarms: the highest false-positive rate on normal studies, likewise; or that, by source.
        only: the tags that may be fitted, if not all. The limit is then on what they add.
        anew: the weights are new, so nothing is kept, and a tag with few cases is fitted as far as it can be.
    """

    start: Calibrated
    sensitivity: float = 0.9
    false_alarms: float | Mapping[str, float] = 0.2
    only: Collection[str] | None = None
    anew: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.sensitivity, Real) or not 0.5 <= float(self.sensitivity) < 1:
            raise InputError(f"the sensitivity must be a fraction from 0.5 to under 1, got {self.sensitivity!r}")
        self._tags: list[str] = self.start.spec.tags
        self._before: Evidence = Evidence() if self.anew else self.start.spec.evidence

    def _truth_to_fit(self, truth: np.ndarray) -> np.ndarray:
        """With every tag unknown that keeps its values."""
        if self.anew:
            return truth
        truth = _truth_of_speakers(self.start.spec, truth)
        allowed = np.array([self.only is None or tag in self.only for tag in self._tags])
        return np.where(has_enough_cases(truth) & allowed, truth, -1)

    def _beats_chance(self, tag: str, logits: np.ndarray, truth: np.ndarray, strata: np.ndarray) -> bool:
        """Few cases seldom show that by themselves, so an assessed tag need only be no weaker than it was."""
        auroc, error = stratified_auroc(logits, truth, strata)
        earlier = self._before.findings[tag].auroc if tag in self._before.findings else None
        no_weaker = earlier is not None and auroc > 0.5 and auroc + _BEYOND_CHANCE * error >= earlier
        return bool(has_enough_cases(truth)) and (auroc - 0.5 >= _BEYOND_CHANCE * error or no_weaker)

    def _scaled(self, logits: np.ndarray, truth: np.ndarray, studies: Labelled, refitted: set[Finding]) -> Calibrated:
        """With new Platt scaling, and with no threshold on a tag for whose finding another will speak."""
        spec, scale, shift, thresholds = self.start.spec, *(array.copy() for array in self.start[1:])
        fits, leading = fit_scaling(logits, truth, studies.weights()), leading_tags(spec.tag_findings)
        for column, tag in enumerate(self._tags):
            finding = finding_for(tag)
            renewed = self.anew or finding in refitted
            if column in fits and (renewed or not finding):  # where thresholds stay, the probabilities must
                scale[column], shift[column] = fits[column]
            if renewed and tag in leading:
                thresholds[column] = NEVER
        return Calibrated(spec, scale, shift, thresholds)

    def _kept_thresholds(self, refitted: set[Finding]) -> dict[int, float]:
        """By column, those of the diseases that aren't refitted, and can still give a study a finding."""
        if self.anew or self.only is not None:
            return {}
        deciding = {*self._before.findings, *leading_tags(self.start.spec.tag_findings)}
        kept = {}
        for column in np.flatnonzero(is_disease(self._tags)).tolist():
            tag = self._tags[column]
            if tag in deciding and finding_for(tag) not in refitted:
                kept[column] = self._before.uppers.get(tag, float(self.start.thresholds[column]))
        return kept

    def _uppers(self, probabilities: np.ndarray, studies: Labelled, columns: Mapping[Finding, int]) -> dict[str, float]:
        """By tag, for the findings that are fitted and for the kept diseases."""
        uppers = {self._tags[column]: _INCIDENTAL_LEVEL for column in columns.values()}
        kept = self._kept_thresholds(set(columns))
        if chosen := [*(column for finding, column in columns.items() if not finding.is_incidental), *kept]:
            tags = [self._tags[column] for column in chosen]
            diseases = Diseases(
                probabilities[:, chosen],
                studies.truth[:, chosen],
                urgent=np.array([bool(finding and finding.urgency == URGENT) for finding in map(finding_for, tags)]),
                kept=np.array([kept.get(column, np.nan) for column in chosen]),
            )
            limits = limits_by_source(self.false_alarms, studies.sources)
            levels = upper_thresholds(diseases, studies.normals(self._tags), studies, limits)
            uppers |= dict(zip(tags, levels.tolist(), strict=True))
        return uppers

    def _kept_evidence(self, refitted: set[Finding], uppers: Mapping[str, float]) -> Evidence:
        """Of the findings that aren't refitted, with any upper threshold that had to rise."""
        findings, unassessed = {}, {}
        for tag, points in self._before.findings.items():
            if finding_for(tag) not in refitted:
                sensitivity = points.sensitivity or self._before.sensitivity
                findings[tag] = replace(points, upper=uppers.get(tag, points.upper), sensitivity=sensitivity)
        for tag, entry in self._before.unassessed.items():
            if finding_for(tag) not in refitted:
                unassessed[tag] = replace(entry, upper=uppers.get(tag, entry.upper))
        return Evidence(findings, unassessed)

    def fit(self, logits: np.ndarray, studies: Labelled) -> Fit:
        """From the uncalibrated `logits` (studies, tags) of studies that the weights were not trained on."""
        tags, strata, truth = self._tags, studies.strata, self._truth_to_fit(studies.truth)
        limits, columns = limits_by_source(self.false_alarms, studies.sources), _one_tag_each(tags, truth)
        if not columns and not self.anew:
            return Fit(self.start, [])
        assessed = {
            finding.name
            for finding, column in columns.items()
            if self._beats_chance(tags[column], logits[:, column], truth[:, column], strata)
        }
        columns = {own: column for own, column in columns.items() if not (own.kinds and assessed >= {*own.kinds})}

        model = self._scaled(logits, truth, studies, set(columns))
        probabilities = model.probabilities(logits)
        uppers = self._uppers(probabilities, studies, columns)
        for tag, upper in uppers.items():
            model.thresholds[tags.index(tag)] = upper

        kept = self._kept_evidence(set(columns), uppers)
        findings, unassessed = dict(kept.findings), dict(kept.unassessed)
        for finding, column in columns.items():
            tag, own, known = tags[column], probabilities[:, column], truth[:, column]
            if finding.name in assessed:
                findings[tag] = operating_points(own, known, studies, uppers[tag], self.sensitivity)
            else:
                unassessed[tag] = Unassessed(uppers[tag], cases=int((known == 1).sum()))
        places = {tag: own for tag, own in model.spec.evidence.places.items() if tag in findings}
        if self.only is not None:  # the limits that most findings were fitted under
            limits = dict(self._before.false_alarms) or limits
        spec = replace(model.spec, evidence=Evidence(findings, unassessed, places, float(self.sensitivity), limits))
        return Fit(model._replace(spec=spec), [tags[column] for column in columns.values()])

    def cross_validated(self, logits: np.ndarray, studies: Labelled) -> Decisions:
        """On each study, what a fit to the other folds' patients decides."""
        folds, parts = studies.folds(FOLDS), []
        for fold in folds:
            model = self.fit(logits[~fold], studies.part(~fold)).model
            parts.append(model.decide(logits[fold], studies.views[fold]))
        return joined(parts, folds)
