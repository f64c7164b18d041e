"""What a sentence of a draft says: the findings that it states or rules out, and the parts that it is about."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from monai_align.text.labeler import ABSENT, PRESENT, find_mentions
from monai_align.text.lexicon import LEXICON, PARTS

#: A report as its sentences.
Draft = Sequence[str]

_NORMAL_CHEST = r"\b(?:normal|unremarkable) chest\b(?! wall)"
_ALL_CLEAR = {name: re.compile("|".join([_NORMAL_CHEST, *entry.all_clear]), re.I) for name, entry in LEXICON.items()}
_FILLER = re.compile("an?|the|there|is|are|of|and|or|in|seen|noted|present|identified|appears?|evidence")
EXCEPTING = re.compile(r"\b(?:otherwise|other|remaining|additional|except|aside)\b", re.I)
_DENIAL = re.compile(r"\b(?:no|not|without|(?:free|clear) of|negative for)\b", re.I)
_NORMAL = re.compile(r"\b(?:normal|unremarkable|clear|intact|midline|sharp)", re.I)
_NEW_CLAUSE = re.compile(
    r"\b(?:but|with|although|though|however|except|besides|apart|aside|than|there|normal|clear)\b|[;:]", re.I
)
# All that a normal statement holds before its denial. With any other word it may be describing something abnormal.
_PLAIN = re.compile(
    r"(?:(?:the|both|and|are|is|there|appears?|in|of|for|within|to|be|size|contours?|silhouettes?|limits?|appearance"
    r"|caliber|calibre|configuration|width|shape|grossly|otherwise|bilaterally|visuali[sz]ed|imaged|normal|normally"
    r"|unremarkable|clear|intact|midline|sharp|well|inflated|expanded|aerated|heart|cardiac|cardio|(?:cardio)?mediastin\w+"
    r"|pulmonary|vascula\w+|vessels|aorta|aortic|thoracic|thorax|chest|hila|hilar|trachea|lungs?|fields|volumes?|pleural"
    r"|spaces|costophrenic|angles|sulci|(?:hemi)?diaphragms?|upper|abdomen|bones|bony|osseous|skeletal|structures|spine"
    r"|soft|tissues?)\b|[ ,.-])*+",
    re.I,
)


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
    denied |= {finding for finding, all_clear in _ALL_CLEAR.items() if all_clear.search(sentence)}
    stated = frozenset(mention.finding for mention in mentions if mention.value == PRESENT)
    return Claims(stated, raised, frozenset(() if EXCEPTING.search(sentence) else denied - raised))


def stated_findings(draft: Draft) -> set[str]:
    """The findings that a report states as present."""
    return {finding for sentence in draft for finding in claims(sentence).stated}


@lru_cache(maxsize=16384)
def content_words(sentence: str) -> frozenset[str]:
    words = re.findall(r"\w+", sentence.lower())
    return frozenset(word.removesuffix("s") for word in words if not _FILLER.fullmatch(word))


@lru_cache(maxsize=16384)
def topics(sentence: str) -> frozenset[str]:
    stems = [*PARTS.items(), *(entry.topic for entry in LEXICON.values())]
    named = {part for part, stem in stems if stem and re.search(stem, sentence, re.I)}
    affected = {LEXICON[finding].part for finding in claims(sentence).raised}
    return frozenset(named | affected) - {""}


@lru_cache(maxsize=16384)
def place(sentence: str) -> int:
    """Where it belongs in a report. A sentence with no topic goes last."""
    return min(map(list(PARTS).index, topics(sentence)), default=len(PARTS))


@lru_cache(maxsize=16384)
def calls_normal(sentence: str) -> bool:
    """True for "The lungs are clear of air space disease", and not for "The lungs are hyperinflated but clear"."""
    affirmed, *denied = _DENIAL.split(sentence, maxsplit=1)
    says_so = not _NEW_CLAUSE.search(denied[0]) if denied else _NORMAL.search(affirmed)
    return bool(says_so and topics(sentence) and _PLAIN.fullmatch(affirmed)) and not claims(sentence).raised
