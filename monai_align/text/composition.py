"""One report from the sentences of a study's drafts, with each part of the chest described once, from the heart out.

What is abnormal is settled by the tags and by a vote of the drafts. The training reports only settle which of the
drafts' ways of calling the rest normal is used, so their commonest finding is never added for the overlap's sake.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from monai_align.text.claims import EXCEPTING, IN_THE_LUNG, Draft, claims, content_words, stated_findings
from monai_align.text.wording import Text, Wording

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
        "lungs": r"\blungs\b|\blung (?:volume|field)|granuloma|emphysem",
        "air spaces": r"consolidat|air ?space|infiltrate|pneumonia",
        "effusion": r"effusion|pleural (?:space|fluid)|costophrenic",
        "pneumothorax": r"pneumothora",
        "edema": r"edema",
        "diaphragm": r"diaphragm|abdomen",
        "bones": r"\bbon[ey]|osseous|skelet|spine|spondyl|vertebra|\bribs?\b",
        "soft tissues": r"soft tissue",
    }.items()
}
_ORDER = {name: place for place, name in enumerate(_TOPICS)}
_ALWAYS = frozenset({"heart", "mediastinum", "effusion"})  # described wherever a draft has words for them
_NORMAL = re.compile(r"\b(?:no|not|normal(?:ly)?|unremarkable|clear|intact|free of|without|negative|midline)\b", re.I)
_LEANING = re.compile(r"(?:these|this|they|it|specifically|however|also|in addition)\b", re.I)  # on the sentence before
_RIVALS = 4  # wordings tried for the same topics
_STEP = 2  # words; plans whose lengths differ by less compete


class _Plan(NamedTuple):
    text: Text
    sentences: tuple[str, ...]
    topics: frozenset[str]


@lru_cache(maxsize=16384)
def _topics(sentence: str) -> frozenset[str]:
    return frozenset(name for name, pattern in _TOPICS.items() if pattern.search(sentence))


@lru_cache(maxsize=16384)
def _place(sentence: str) -> float:
    if claims(sentence).raised & IN_THE_LUNG:
        return _ORDER["lungs"] - 0.5  # before "The lungs are otherwise clear"
    return min(map(_ORDER.__getitem__, _topics(sentence)), default=len(_ORDER))


def _calls_normal(sentence: str) -> bool:
    return bool(_topics(sentence) and _NORMAL.search(sentence)) and not claims(sentence).raised


def _likeness(one: str, other: str) -> float:
    ours, theirs = content_words(one), content_words(other)
    return 2 * len(ours & theirs) / max(1, len(ours) + len(theirs))


def _most_typical(counts: Counter[str], sentences: Sequence[str]) -> list[str]:
    """The sentences, from that which is most like the others. "There is edema" comes before "Edema"."""
    votes = {one: sum(counts[other] * _likeness(one, other) for other in sentences) for one in sentences}
    return sorted(sentences, key=lambda one: (-votes[one], -len(one)))


def _findings(counts: Counter[str], flagged: Collection[str]) -> list[str]:
    """A sentence for each flagged finding that some draft states."""
    kept: list[str] = []
    for finding in flagged:
        said = stated_findings(kept)
        fitting = [s for s in counts if finding in claims(s).stated - said and claims(s).raised.issubset(flagged)]
        kept += _most_typical(counts, [s for s in fitting if said.isdisjoint(claims(s).raised)] or fitting)[:1]
    return kept


def _remarks(counts: Counter[str], drafts: Sequence[Draft], findings: Sequence[str]) -> list[str]:
    """What half of the drafts say in like words, beyond findings and normal statements: "Mild spondylosis"."""
    remarks = [s for s in counts if not claims(s).raised and not _calls_normal(s)]
    kept = list(findings)
    for remark in _most_typical(counts, remarks):
        alike = {other for other in remarks if _likeness(remark, other) >= 0.5}
        new = not any(other in alike or _topics(remark) & _topics(other) for other in kept)
        if new and 2 * sum(not alike.isdisjoint(draft) for draft in drafts) >= len(drafts):
            kept.append(remark)
    return kept[len(findings) :]


def _statements(counts: Counter[str], abnormal: Sequence[str], wording: Wording) -> list[str]:
    """The few most usual ways of calling each part normal, for the parts of which nothing else is said."""
    taken = {topic for sentence in abnormal for topic in _topics(sentence)}
    excepted = not IN_THE_LUNG.isdisjoint(stated_findings(abnormal))
    rivals = defaultdict(list)
    for sentence in sorted(filter(_calls_normal, counts), key=lambda s: (-wording.extend(Text(), s).surplus, s)):
        own = _topics(sentence)
        if taken.isdisjoint(own) and len(EXCEPTING.findall(sentence)) <= (excepted and "lungs" in own):
            rivals[own].append(sentence)
    return [sentence for own in rivals.values() for sentence in own[:_RIVALS]]


def _search(abnormal: Sequence[str], statements: Sequence[str], wording: Wording) -> list[_Plan]:
    """Go through the sentences in order, keeping the best plan for each length and set of topics that lie ahead."""
    plans = [_Plan(Text(), (), frozenset())]
    waiting = sorted([*abnormal, *statements], key=_place)
    for done, sentence in enumerate(waiting, 1):
        own, ahead = _topics(sentence), _ALWAYS.union(*map(_topics, waiting[done:]))
        longer = [
            _Plan(wording.extend(plan.text, sentence), (*plan.sentences, sentence), plan.topics | own)
            for plan in plans
            if sentence in abnormal or (own.isdisjoint(plan.topics) and plan.text.length < wording.length)
        ]
        ranked = sorted(longer if sentence in abnormal else plans + longer, key=lambda plan: plan.text.surplus)
        plans = list({(plan.text.length // _STEP, plan.topics & ahead): plan for plan in ranked}.values())
    return plans


def compose_report(drafts: Sequence[Draft], flagged: Collection[str], wording: Wording) -> list[str]:
    """The report's sentences, each of which is one of the drafts'. Empty if none can be recognised as a normal one."""
    counts = Counter(
        s for draft in drafts for s in draft if not _LEANING.match(s) and claims(s).denied.isdisjoint(flagged)
    )
    if not any(map(_calls_normal, counts)):  # reports in another language, or impressions alone
        return []
    abnormal = _findings(counts, flagged)
    abnormal += _remarks(counts, drafts, abnormal)
    plans = _search(abnormal, _statements(counts, abnormal, wording), wording)
    return list(max(plans, key=lambda plan: (len(plan.topics & _ALWAYS), wording.overlap(plan.text))).sentences)
