"""Making one report of a study's sampled drafts: in agreement with its tags, consistent, and typical of them all."""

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
_FILLERS = frozenset(
    re.findall(r"\w+", "a an the there is are of and or in seen noted present identified appear appears evidence")
)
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


@lru_cache(maxsize=16384)
def _content(sentence: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in re.findall(r"\w+", sentence.lower()) if word not in _FILLERS)


def _adds_nothing(sentence: str, other: str) -> bool:
    """Whether `other` says all that `sentence` does, as "No effusion or pneumothorax" does "No effusion"."""
    ours, theirs = _claims(sentence), _claims(other)
    return _content(sentence) <= _content(other) and all(a <= b for a, b in zip(ours, theirs, strict=True))


def consistent(draft: Draft) -> list[str]:
    """The draft without sentences that add nothing, or that rule out a finding which another raises."""
    raised = {finding for sentence in draft for finding in _claims(sentence)[1]}
    kept = [sentence for sentence in dict.fromkeys(draft) if _claims(sentence)[0] or not _claims(sentence)[2] & raised]
    for sentence in kept[::-1]:
        if any(other != sentence and _adds_nothing(sentence, other) for other in kept):
            kept.remove(sentence)
    return kept


def _agreeing(draft: Draft, flagged: Collection[str], spares: Sequence[tuple[str, int]]) -> list[str]:
    """The draft without findings that aren't flagged, and with another draft's sentence for each that it lacks."""
    kept = [sentence for sentence in draft if _claims(sentence)[0] <= set(flagged)]
    for sentence, place in spares:
        if _claims(sentence)[0] - stated_findings(kept):
            kept.insert(place, sentence)
    return consistent(kept)


def choose_report(drafts: Sequence[Draft], flagged: Collection[str] | None = None) -> tuple[int, list[str]]:
    """The number of the draft that is most like the others (minimum Bayes risk), and its sentences.

    With `flagged`, every draft is first made to state those findings and no other, as far as the drafts allow.
    """
    if flagged is not None:
        places = {sentence: place for draft in drafts for place, sentence in enumerate(draft)}
        counts = Counter(s for draft in drafts for s in draft if set() < _claims(s)[0] <= set(flagged))
        spares = [
            (sentence, places[sentence])
            for sentence in sorted(counts, key=lambda s: (" " not in s, -counts[s], len(s)))
        ]
        drafts = [_agreeing(draft, flagged, spares) for draft in drafts]
    overlaps = _expected_overlaps(drafts)
    best = max(range(len(drafts)), key=lambda i: (bool(drafts[i]), overlaps[i]))
    return best, list(drafts[best])
