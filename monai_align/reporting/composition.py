"""One report from the sentences of a study's drafts, with each part of the chest described once, from the heart out.

What is abnormal is settled by the tags and by a vote of the drafts. The training reports only settle which of the
drafts' ways of calling the rest normal is used, so their commonest finding is never added for the overlap's sake.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from heapq import nlargest
from typing import NamedTuple

from monai_align.reporting.claims import (
    EXCEPTING,
    Draft,
    calls_normal,
    claims,
    content_words,
    place,
    stated_findings,
    topics,
)
from monai_align.reporting.selection import consistent
from monai_align.reporting.wording import Text, Wording
from monai_align.text.lexicon import STRUCTURES

_ALWAYS = frozenset({"heart", "mediastinum", "effusion"})  # described wherever a draft has words for them
# A sentence that leans on the one before it, or on another image.
_LEANING = re.compile(r"(?:these|this|they|it|specifically|however|.*\bbetter (?:seen|appreciated|shown))\b", re.I)
_RIVALS = 4  # wordings tried for the same topics
_MOST_PLANS = 40  # kept at each step
_STEP = 2  # words; plans whose lengths differ by less compete


class _Plan(NamedTuple):
    text: Text
    sentences: tuple[str, ...]
    topics: frozenset[str]


def _likeness(one: str, other: str) -> float:
    ours, theirs = content_words(one), content_words(other)
    if {"left", "right"} <= ours ^ theirs and {"left", "right"} & ours and {"left", "right"} & theirs:
        return 0
    return 2 * len(ours & theirs) / max(1, len(ours) + len(theirs))


def _most_typical(counts: Counter[str], sentences: Sequence[str]) -> list[str]:
    """The sentences, from that which is most like the others. "There is edema" comes before "Edema"."""
    votes = {one: sum(counts[other] * _likeness(one, other) for other in sentences) for one in sentences}
    return sorted(sentences, key=lambda one: (-votes[one], -len(one)))


def _findings(counts: Counter[str], flagged: Collection[str]) -> list[str]:
    """A sentence for each flagged finding that some draft raises, with as few of the blemishes as can be."""
    kept: list[str] = []

    def blemishes(sentence: str, finding: str) -> tuple[bool, ...]:
        stated, raised, _ = claims(sentence)
        repeats = not raised.isdisjoint(stated_findings(kept))
        return finding not in stated, not raised.issubset(flagged), bool(_LEANING.match(sentence)), repeats

    for finding in flagged:
        fitting = [s for s in counts if finding in claims(s).raised and claims(s).stated.issubset(flagged)]
        if fitting and finding not in stated_findings(kept):
            fewest = min(blemishes(sentence, finding) for sentence in fitting)
            kept.append(_most_typical(counts, [s for s in fitting if blemishes(s, finding) == fewest])[0])
    return kept


def _remarks(counts: Counter[str], drafts: Sequence[Draft], findings: Sequence[str]) -> list[str]:
    """What half of the drafts say in like words, beyond findings and normal statements: "Mild spondylosis"."""
    remarks = [
        s for s in counts if not (claims(s).raised or calls_normal(s) or _LEANING.match(s) or EXCEPTING.search(s))
    ]
    kept = list(findings)
    for remark in _most_typical(counts, remarks):
        alike = {other for other in remarks if _likeness(remark, other) >= 0.5}
        shared = {topic for other in kept for topic in topics(other) & topics(remark)} - {"lungs"}
        if not shared and alike.isdisjoint(kept) and 2 * sum(not alike.isdisjoint(d) for d in drafts) >= len(drafts):
            kept.append(remark)
    return kept[len(findings) :]


def _abnormalities(counts: Counter[str], drafts: Sequence[Draft], flagged: Collection[str]) -> list[str]:
    """The findings and remarks; and a second device or side, where most drafts have that very sentence beside them."""
    kept = _findings(counts, flagged)
    kept += _remarks(counts, drafts, kept)
    for sentence in counts:
        own = claims(sentence)
        kin = {other for other in kept if own.raised & claims(other).raised or topics(sentence) & topics(other)}
        agreed = 2 * sum(sentence in draft and not kin.isdisjoint(draft) for draft in drafts) > len(drafts)
        if agreed and not calls_normal(sentence) and own.raised <= set(flagged) - set(STRUCTURES):
            kept.append(sentence)
    return consistent(kept)


def _statements(counts: Counter[str], drafts: Sequence[Draft], abnormal: Sequence[str], wording: Wording) -> list[str]:
    """The few most usual ways of calling each part normal, for the parts of which nothing else is said."""
    taken = {topic for sentence in abnormal for topic in topics(sentence)}
    raised = {finding for sentence in abnormal for finding in claims(sentence).raised}
    votes = Counter(finding for draft in drafts for finding in stated_findings(draft))
    raised |= {finding for finding in votes if 2 * votes[finding] > len(drafts)}  # unflagged: neither said nor denied
    rivals = defaultdict(list)
    for sentence in sorted(filter(calls_normal, counts), key=lambda s: (-wording.extend(Text(), s).surplus, s)):
        # "The lungs are otherwise clear" is for a report with something in the lungs, and for no other.
        excepting = len(EXCEPTING.findall(sentence))
        fits = excepting < 2 and taken & topics(sentence) == ({"lungs"} if excepting else set())
        if fits and not _LEANING.match(sentence) and raised.isdisjoint(claims(sentence).denied):
            rivals[topics(sentence)].append(sentence)
    return [sentence for own in rivals.values() for sentence in own[:_RIVALS]]


def _search(abnormal: Sequence[str], statements: Sequence[str], wording: Wording) -> list[_Plan]:
    """Go through the sentences in order, keeping the best plan for each length and set of topics that lie ahead."""
    plans = [_Plan(Text(), (), frozenset())]
    waiting = sorted([*abnormal, *statements], key=place)
    for done, sentence in enumerate(waiting, 1):
        needed, ahead = sentence in abnormal, _ALWAYS.union(*map(topics, waiting[done:]))
        own = frozenset() if needed else topics(sentence)
        longer = [
            _Plan(wording.extend(plan.text, sentence), (*plan.sentences, sentence), plan.topics | own)
            for plan in plans
            if needed or (own.isdisjoint(plan.topics) and plan.text.length < wording.length)
        ]
        ranked = sorted(longer if needed else plans + longer, key=lambda plan: plan.text.surplus)
        best = {(plan.text.length // _STEP, plan.topics & ahead): plan for plan in ranked}.values()
        plans = nlargest(_MOST_PLANS, best, key=lambda plan: (len(plan.topics & _ALWAYS), plan.text.surplus))
    return plans


def compose_report(drafts: Sequence[Draft], flagged: Collection[str], wording: Wording) -> list[str]:
    """The report's sentences, each of which is one of the drafts'. Empty if none can be recognised as a normal one."""
    counts = Counter(s for draft in drafts for s in draft if claims(s).denied.isdisjoint(flagged))
    if not any(map(calls_normal, counts)):  # reports in another language, or impressions alone
        return []
    abnormal = _abnormalities(counts, drafts, flagged)
    plans = _search(abnormal, _statements(counts, drafts, abnormal, wording), wording)
    return list(max(plans, key=lambda plan: (len(plan.topics & _ALWAYS), wording.overlap(plan.text))).sentences)
