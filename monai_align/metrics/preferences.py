"""The tally of a reader study: how often each of two systems was picked, and how far the readers agree."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from monai_align.metrics.intervals import FEWEST_STUDIES, bootstrap, interval, point, ratio

OUTCOMES = ("first", "second", "tie")


def tally_picks(picks: Mapping[str, Sequence[str | None]]) -> dict[str, Any]:
    """Fractions of all answers, with 95% intervals over cases, and agreement where two readers answered a case.

    Args:
        picks: for each reader and case, one of OUTCOMES, or None where there is no answer.
    """
    votes = np.array(
        [[[pick == outcome for outcome in OUTCOMES] for pick in own] for own in picks.values()], dtype=float
    )
    counts = votes.sum(0)  # (cases, outcomes)
    pairs = [(a, b) for a, b in itertools.combinations(votes, 2)]
    agreeing = sum(((a * b).sum(1) for a, b in pairs), np.zeros(len(counts)))
    compared = sum((a.sum(1) * b.sum(1) for a, b in pairs), np.zeros(len(counts)))

    enough = counts.any(1).sum() >= FEWEST_STUDIES

    def scorer(weights: np.ndarray) -> dict[str, np.ndarray]:
        totals, shared = weights @ counts, weights @ (counts * (compared > 0)[:, None])
        shares = ratio(totals, totals.sum(1, keepdims=True))
        agreement = ratio(weights @ agreeing, weights @ compared)
        chance = (ratio(shared, shared.sum(1, keepdims=True)) ** 2).sum(1)
        return {
            **dict(zip(OUTCOMES, shares.T, strict=True)),
            "difference": shares[:, 0] - shares[:, 1],
            "agreement": agreement,
            "kappa": ratio(agreement - chance, 1 - chance),  # Fleiss's
        }

    return {
        **point(scorer, len(counts)),
        "intervals": {
            name: interval(draws) if enough else None for name, draws in bootstrap(scorer, len(counts)).items()
        },
        "cases": len(counts),
        "readers": {
            reader: {
                **dict(zip(OUTCOMES, map(int, own.sum(0)), strict=True)),
                "unanswered": int(len(counts) - own.sum()),
            }
            for reader, own in zip(picks, votes, strict=True)
        },
    }
