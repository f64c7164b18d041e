"""What a sentence of a draft says: the findings that it states, suspects or rules out."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from monai_align.text.labeler import ABSENT, PRESENT, find_mentions
from monai_align.text.lexicon import FINDINGS

#: A report as its sentences.
Draft = Sequence[str]

IN_THE_LUNG = {"Lung Opacity", "Lung Lesion", "Edema", "Consolidation", "Pneumonia", "Atelectasis"}
_AIRSPACE = IN_THE_LUNG - {"Lung Lesion"}
#: Sentences that call a whole region normal, and the findings that can't stand beside them.
_ALL_CLEAR = [
    (re.compile(pattern, re.I), findings)
    for pattern, findings in [
        (r"\blungs?\b.{0,50}\bclear\b|\bclear (?:\w+ ){0,3}lung(?:s| fields)\b", IN_THE_LUNG),
        (r"\blung(?:s| fields) (?:are |appear )?(?:grossly )?(?:normal|unremarkable)\b", IN_THE_LUNG),
        (r"\b(?:normal|unremarkable) chest\b(?! wall)", set(FINDINGS)),
        (
            r"\bno (?:focal |acute )*(?:pulmonary|lung|cardiopulmonary) (?:abnormalit|disease|process|finding)",
            IN_THE_LUNG,
        ),
        (r"\b(?:no|free of|without|negative for) (?:\w+ ){0,2}air ?space", _AIRSPACE),
        (r"\b(?:costophrenic \w+|pleural spaces)\b.{0,20}\b(?:clear|sharp|normal)\b", {"Pleural Effusion"}),
        (r"\b(?:cardio ?mediastinal|cardiac|heart)\b.{0,60}\b(?:normal|unremarkable)\b", {"Cardiomegaly"}),
        (r"\bnormal (?:\w+ )?(?:cardio ?mediastinal|cardiac|heart)\b", {"Cardiomegaly"}),
        (r"\b(?:bon[ey]s?|osseous|skeletal)\b.{0,50}\b(?:intact|normal|unremarkable)\b", {"Fracture"}),
    ]
]
_FILLERS = frozenset(
    re.findall(r"\w+", "a an the there is are of and or in seen noted present identified appear appears evidence")
)
EXCEPTING = re.compile(r"\b(?:otherwise|other|remaining|additional|except|aside)\b", re.I)


class Claims(NamedTuple):
    """The findings that a sentence states, those that it states or suspects, and those that it rules out."""

    stated: frozenset[str]
    raised: frozenset[str]
    denied: frozenset[str]


@lru_cache(maxsize=16384)
def claims(sentence: str) -> Claims:
    mentions = find_mentions(sentence)
    raised = frozenset(mention.finding for mention in mentions if mention.value != ABSENT)
    denied = {mention.finding for mention in mentions if mention.value == ABSENT}
    denied.update(*(findings for pattern, findings in _ALL_CLEAR if pattern.search(sentence)))
    stated = frozenset(mention.finding for mention in mentions if mention.value == PRESENT)
    return Claims(stated, raised, frozenset(() if EXCEPTING.search(sentence) else denied - raised))


def stated_findings(draft: Draft) -> set[str]:
    """The findings that a report states as present."""
    return {finding for sentence in draft for finding in claims(sentence).stated}


@lru_cache(maxsize=16384)
def content_words(sentence: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in re.findall(r"\w+", sentence.lower()) if word not in _FILLERS)
