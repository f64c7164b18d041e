"""Choosing one of a study's sampled reports: by agreement with its tags, then by overlap with the others."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

from monai_align.text.labeler import ABSENT, PRESENT, find_mentions

#: A report as its sentences.
Draft = Sequence[str]

_IN_THE_LUNG = {"Lung Opacity", "Lung Lesion", "Edema", "Consolidation", "Pneumonia", "Atelectasis"}
_AIRSPACE = _IN_THE_LUNG - {"Lung Lesion"}
#: Sentences that call a whole region normal, and the findings that can't stand beside them.
_ALL_CLEAR = [
    (re.compile(pattern, re.I), findings)
    for pattern, findings in [
        (r"\blungs?\b.{0,50}\bclear\b|\bclear (?:\w+ ){0,3}lungs\b", _IN_THE_LUNG),
        (
            r"\bno (?:focal |acute )*(?:pulmonary|lung|cardiopulmonary) (?:abnormalit|disease|process|finding)",
            _IN_THE_LUNG,
        ),
        (r"\b(?:no|free of|without|negative for) (?:\w+ ){0,2}air ?space", _AIRSPACE),
        (r"\b(?:costophrenic (?:angles|sulci)|pleural spaces)\b.{0,20}\b(?:clear|sharp)\b", {"Pleural Effusion"}),
        (r"\b(?:cardio ?mediastinal|cardiac|heart)\b.{0,60}\b(?:normal|unremarkable)\b", {"Cardiomegaly"}),
        (r"\bnormal (?:\w+ )?(?:cardio ?mediastinal|cardiac|heart)\b", {"Cardiomegaly"}),
        (r"\b(?:bon[ey]s?|osseous|skeletal)\b.{0,50}\b(?:intact|normal|unremarkable)\b", {"Fracture"}),
    ]
]
_EXCEPTING = re.compile(r"\b(?:otherwise|other|remaining|additional|except|aside)\b", re.I)


@lru_cache(maxsize=16384)
def _claims(sentence: str) -> tuple[frozenset[str], frozenset[str], frozenset[str]]:
    """The findings that a sentence states, those that it states or suspects, and those that it rules out."""
    mentions = find_mentions(sentence)
    raised = frozenset(mention.finding for mention in mentions if mention.value != ABSENT)
    denied = {mention.finding for mention in mentions if mention.value == ABSENT}
    denied.update(*(findings for pattern, findings in _ALL_CLEAR if pattern.search(sentence)))
    stated = frozenset(mention.finding for mention in mentions if mention.value == PRESENT)
    return stated, raised, frozenset(() if _EXCEPTING.search(sentence) else denied - raised)


def stated_findings(draft: Draft) -> set[str]:
    """The findings that a report states as present."""
    return {finding for sentence in draft for finding in _claims(sentence)[0]}


def _conflicting(draft: Draft) -> list[str]:
    """The sentences that rule out what another sentence raises, as "The lungs are clear" does an opacity."""
    raised = {finding for sentence in draft for finding in _claims(sentence)[1]}
    return [sentence for sentence in draft if _claims(sentence)[2] & raised]


def _grams(draft: Draft) -> Counter[tuple[str, ...]]:
    words = re.findall(r"[\w-]+|\.", " ".join(draft).lower())
    return Counter(tuple(words[i : i + n]) for n in range(1, 5) for i in range(len(words) - n + 1))


def _expected_overlaps(drafts: Sequence[Draft]) -> list[float]:
    """Each draft's BLEU-4 with the other drafts as references, from their n-gram counts taken together."""
    grams = [_grams(draft) for draft in drafts]
    holders = Counter((gram, k) for counts in grams for gram, count in counts.items() for k in range(count))
    lengths = [sum(count for gram, count in counts.items() if len(gram) == 1) for counts in grams]
    others, overlaps = max(1, len(drafts) - 1), []
    for counts, length in zip(grams, lengths, strict=True):
        matched = [0.0] * 4
        for gram, count in counts.items():
            matched[len(gram) - 1] += sum(holders[gram, k] - 1 for k in range(count)) / others
        precision = sum(math.log((hits + 0.1) / max(1, length - n)) for n, hits in enumerate(matched)) / 4
        overlaps.append(precision + min(0, 1 - sum(lengths) / len(drafts) / max(1, length)))
    return overlaps


def choose_draft(drafts: Sequence[Draft], flagged: Collection[str] | None = None) -> int:
    """The number of the best draft.

    That is the one which differs least from the `flagged` findings and has the fewest sentences that contradict
    another, and among those the one most like the rest (minimum Bayes risk).
    """

    def faults(draft: Draft) -> int:
        return (0 if flagged is None else 2 * len(stated_findings(draft) ^ set(flagged))) + len(_conflicting(draft))

    overlaps = _expected_overlaps(drafts)
    return max(range(len(drafts)), key=lambda i: (bool(drafts[i]), -faults(drafts[i]), overlaps[i]))


def without_conflicts(draft: Draft) -> list[str]:
    """The report without the sentences that rule out one of its own findings. No finding is lost."""
    conflicting = [sentence for sentence in _conflicting(draft) if not _claims(sentence)[1]]
    return [sentence for sentence in draft if sentence not in conflicting]
