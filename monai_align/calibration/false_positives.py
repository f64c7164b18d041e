"""The diseases' upper thresholds, chosen together so that few normal studies are given any finding."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np

from monai_align.calibration.operating_points import LEVELS, MARGIN
from monai_align.calibration.studies import FEWEST_NORMALS, Labelled, groups
from monai_align.errors import InputError

_FEWEST_IN_VIEW = 50  # normal studies; fewer would let a handful of them set the thresholds of every view
_URGENT_WORTH = 2  # cases of another disease, when false positives must be saved somewhere
_STEP = 1.02  # by which a threshold is raised
_HIGHEST = 0.9999
_WIDTH = 0.5  # of what is borderline, in the logarithm of a probability
_HEADROOM = 1.5  # times the highest probability of any normal study, beyond which a threshold has nothing to save


class Diseases(NamedTuple):
    """The tags that can give a study a finding."""

    probabilities: np.ndarray  # (studies, diseases)
    truth: np.ndarray  # likewise. A finding that a source doesn't annotate still counts against its normal studies.
    urgent: np.ndarray  # (diseases,): those whose thresholds should be the last to rise
    kept: np.ndarray  # (diseases,): the threshold of each that isn't being fitted, and NaN for the others


def limits_by_source(false_alarms: float | Mapping[str, float], sources: np.ndarray) -> dict[str, float]:
    """The highest false-positive rate on each source's normal studies."""
    limits: dict[str, float] = {}
    for name in groups(sources):
        limit = false_alarms.get(name) if isinstance(false_alarms, Mapping) else false_alarms
        if not isinstance(limit, Real) or not 0 <= float(limit) <= 1:
            where = f" for the source {name!r}" if isinstance(false_alarms, Mapping) else ""
            raise InputError(f"false_alarms must give a fraction from 0 to 1{where}, got {false_alarms!r}")
        limits[name] = float(limit)
    return limits


def _limited(normal: np.ndarray, studies: Labelled, limits: Mapping[str, float]) -> Iterator[tuple[np.ndarray, float]]:
    """The groups of normal studies, each with its limit: each large enough view and source, and all together."""
    for source, here in groups(studies.sources).items():
        for in_view in groups(studies.views).values():
            if (normal & here & in_view).sum() >= _FEWEST_IN_VIEW:
                yield normal & here & in_view, limits[source]
        if (normal & here).sum() >= FEWEST_NORMALS:
            yield normal & here, limits[source]
    if normal.any():
        yield normal, max(limits.values())


def _best_shared_level(probabilities: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    """The middle of the levels with nearly the best micro F1, for which one calibrated threshold is the best rule."""
    true, known = weights @ (truth == 1), weights[:, None] * (truth >= 0)
    scores = []
    for level in LEVELS:
        stated = known * (probabilities >= level)
        scores.append(stated[truth == 1].sum() / max(stated.sum() + true.sum(), 1e-9))
    return float(np.median(LEVELS[np.array(scores) >= 0.97 * max(scores)]))


def _false_positives_per_case(false_positives: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """For each disease. One with few borderline studies takes nearly the value of all together."""
    usual = (false_positives.sum() + 1e-9) / (cases.sum() + 1e-9)
    return (false_positives + 10) / (cases + 10 / usual)


def _raise_until_held(
    levels: np.ndarray, normals: np.ndarray, limit: float, costs: np.ndarray, kept: np.ndarray
) -> None:
    """Raise `levels` in place, until few enough rows of the probabilities `normals` reach any."""
    expected = len(normals) * limit
    allowed = max(expected - MARGIN * math.sqrt(expected * (1 - limit)), 0)
    normals = np.where(normals < _HIGHEST, normals, 0)  # no threshold would spare the others
    ceilings = np.minimum(_HEADROOM * normals.max(0), _HIGHEST)
    while (positive := normals >= levels).any(1).sum() > allowed:
        if positive[:, kept].any(1).sum() > allowed / 2:
            savings = positive.sum(0) * kept
        else:
            savings = costs / levels * (~kept & (levels < ceilings))  # a higher level has more cases to lose
        level = levels[chosen := savings.argmax()]
        levels[chosen] = min(math.ceil(min(level * _STEP, (1 + level) / 2) * 1e4) / 1e4, _HIGHEST)


def upper_thresholds(
    diseases: Diseases, normal: np.ndarray, studies: Labelled, limits: Mapping[str, float]
) -> np.ndarray:
    """A threshold for each disease, under which the limits hold in each source and view.

    They start at one level. While a group is over its limit, the threshold rises that saves the most false positives
    there for each true case. That is judged once, on the many studies around the starting level, so that the few above
    it can't sway a threshold. A kept threshold rises only while the kept ones use up more than half of the limit.
    """
    probabilities, kept = diseases.probabilities, ~np.isnan(diseases.kept)
    truth = np.where(kept, -1, diseases.truth)
    weights = np.zeros(len(truth))
    for here in groups(studies.sources).values():
        weights[here] = 1 / max((truth[here] == 1).sum(), 100)  # each source counts alike, unless it has few cases
    start = round(_best_shared_level(probabilities, truth, weights), 4)
    levels = np.where(kept, diseases.kept, start)

    borderline = ~kept * np.exp(-(np.log(probabilities.clip(1e-6) / start) ** 2) / (2 * _WIDTH**2))
    cases = (weights[:, None] * borderline * probabilities * (truth >= 0)).sum(0)
    worth = np.where(diseases.urgent, _URGENT_WORTH, 1)
    for group, limit in _limited(normal, studies, limits):
        costs = _false_positives_per_case(borderline[group].sum(0), cases) / worth
        _raise_until_held(levels, probabilities[group], limit, costs, kept)
    return levels
