"""How the training reports are usually worded: their length, and the share that holds each common run of words."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from operator import mul
from statistics import fmean
from typing import Any, NamedTuple

from monai_align.text.labeler import PRESENT, label_report
from monai_align.text.lexicon import FINDINGS
from monai_align.text.targets import clean_target

KINDS = ("normal", "abnormal")
ORDERS = 4  # words in the longest run
_LEAST_SHARE, _FEWEST_REPORTS = 0.01, 5  # that must hold a run, so that none is one patient's
_FEWEST_OF_A_KIND, _MOST_REPORTS = 50, 5000  # that are counted
# A linear stand-in for BLEU while a text still grows: the worth of a shared run of each length, and a word's price.
_WORTH, _PRICE = (2, 3, 4, 6), 2.5


@lru_cache(maxsize=16384)
def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[\w-]+|\.", text.lower()))


def count_grams(text: str) -> Counter[tuple[str, ...]]:
    """The runs of one to four words in a text. A full stop is a word."""
    words = _words(text)
    return Counter(gram for n in range(1, ORDERS + 1) for gram in zip(*(words[i:] for i in range(n)), strict=False))


def count_holders(texts: Iterable[Counter[tuple[str, ...]]]) -> Counter[tuple[tuple[str, ...], int]]:
    """Under (run, k), how many of the texts, given by their `count_grams`, hold that run more than k times."""
    return Counter((gram, k) for counts in texts for gram, count in counts.items() for k in range(count))


def _summarize(reports: Sequence[str]) -> dict[str, Any]:
    targets = list(map(clean_target, reports))
    holders = count_holders(map(count_grams, targets))
    shares: dict[str, list[float]] = {}
    for (gram, _), count in sorted(holders.items()):
        if count >= max(_FEWEST_REPORTS, _LEAST_SHARE * len(targets)):
            shares.setdefault(" ".join(gram), []).append(round(count / len(targets), 3))
    return {"length": round(fmean(len(_words(report)) for report in reports), 1), "shares": shares}


def learn_wording(reports: Sequence[str]) -> dict[str, Any]:
    """The `wording` of `model.json`: that of the "normal" reports, and of the "abnormal" ones, which state a finding.

    Runs are counted in the cleaned targets, which name no person. A kind with too few reports takes all reports'.
    """
    counted = list(reports[:: len(reports) // _MOST_REPORTS + 1])
    kinds: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for report in counted:
        kinds[KINDS[PRESENT in map(label_report(report).get, FINDINGS)]].append(report)
    return {kind: _summarize(own if len(own) >= _FEWEST_OF_A_KIND else counted) for kind, own in kinds.items()}


class Text(NamedTuple):
    """What `Wording` keeps of a text as it grows."""

    length: int = 0
    tail: tuple[str, ...] = ()  # its last words
    held: Mapping[tuple[str, ...], int] = {}  # how often each common run stands in it
    matched: Sequence[float] = (0.0,) * ORDERS  # expected shared runs of each length
    surplus: float = 0.0  # their worth, less the price of its words: what ranks unfinished texts


class Wording:
    """Scores a text by what it can expect to share with a training report.

    Args:
        length: of the mean report.
        shares: for each run, the share of reports that hold it once or more, twice or more, and so on.
    """

    def __init__(self, length: float, shares: Mapping[str, Sequence[float]]) -> None:
        self.length = float(length)
        self.shares = {tuple(gram.split()): list(map(float, own)) for gram, own in shares.items()}

    @lru_cache(maxsize=65536)  # noqa: B019  # bounded, and a program has few of these objects
    def _runs(self, tail: tuple[str, ...], sentence: str) -> list[tuple[str, ...]]:
        words = tail + _words(sentence)
        ends = range(len(tail) + 1, len(words) + 1)
        runs = (words[start:end] for end in ends for start in range(max(0, end - ORDERS), end))
        return [run for run in runs if run in self.shares]

    def extend(self, text: Text, sentence: str) -> Text:
        """The text with one more sentence."""
        held, matched, words = dict(text.held), list(text.matched), _words(sentence)
        for run in self._runs(text.tail, sentence):
            before = held.get(run, 0)
            if before < len(shares := self.shares[run]):
                held[run] = before + 1
                matched[len(run) - 1] += shares[before]
        length = text.length + len(words)
        surplus = sum(map(mul, matched, _WORTH)) - _PRICE * length
        return Text(length, (text.tail + words)[1 - ORDERS :], held, matched, surplus)

    def overlap(self, text: Text) -> float:
        """The logarithm of its expected BLEU-4."""
        return log_bleu(text.matched, text.length, self.length)


def log_bleu(matched: Sequence[float], length: int, expected_length: float) -> float:
    """The logarithm of a smoothed BLEU-4, from the matched runs of each length."""
    precision = sum(math.log((hits + 0.1) / max(1, length - n)) for n, hits in enumerate(matched)) / ORDERS
    return precision + min(0, 1 - expected_length / max(1, length))
