"""Which parts of the chest a sentence is about, and whether it only calls them normal."""

from __future__ import annotations

import re
from functools import lru_cache

from monai_align.reporting.claims import IN_THE_LUNG, claims

#: What a sentence can be about, in the order in which a report takes them up.
_TOPICS = {
    name: re.compile(pattern, re.I)
    for name, pattern in {
        "heart": r"\bheart|\bcardi(?!opulm)",
        "mediastinum": r"mediastin",
        "vessels": r"vascula|vessel",
        "aorta": r"aort",
        "hila": r"\bhil(?:a|ar|um)\b",
        "trachea": r"\btrachea",
        "lungs": r"\blungs\b|\blung (?:volume|field)|\b(?:lobe|zone)s?\b|"
        "granuloma|emphysem|bronch|cavit|miliary|reticul",
        "air spaces": r"consolidat|air ?space|infiltrate|pneumonia",
        "effusion": r"effusion|pleural (?:space|fluid)|costophrenic",
        "pneumothorax": r"pneumothora",
        "edema": r"edema",
        "diaphragm": r"diaphragm|abdomen",
        "bones": r"\bbon[ey]|osseous|skelet|spine|spondyl|vertebra|clavic|humer|stern|scolio|kypho|\bribs?\b",
        "soft tissues": r"soft tissue",
    }.items()
}
_ORDER = {name: place for place, name in enumerate(_TOPICS)}
_HOMES = {**dict.fromkeys(IN_THE_LUNG, "lungs"), "Fracture": "bones"}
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


@lru_cache(maxsize=16384)
def topics(sentence: str) -> frozenset[str]:
    named = {name for name, pattern in _TOPICS.items() if pattern.search(sentence)}
    return frozenset(named | {_HOMES[finding] for finding in claims(sentence).raised if finding in _HOMES})


@lru_cache(maxsize=16384)
def place(sentence: str) -> int:
    """Where it belongs in a report. A sentence with no topic goes last."""
    return min(map(_ORDER.__getitem__, topics(sentence)), default=len(_ORDER))


@lru_cache(maxsize=16384)
def calls_normal(sentence: str) -> bool:
    """True for "The lungs are clear of air space disease", and not for "The lungs are hyperinflated but clear"."""
    affirmed, *denied = _DENIAL.split(sentence, maxsplit=1)
    says_so = not _NEW_CLAUSE.search(denied[0]) if denied else _NORMAL.search(affirmed)
    return bool(says_so and topics(sentence) and _PLAIN.fullmatch(affirmed)) and not claims(sentence).raised
