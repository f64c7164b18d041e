"""A rule-based labeler that reads CheXpert's 14 labels from English report text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from monai_align.text import lexicon
from monai_align.text.lexicon import FINDINGS, LEXICON, NO_FINDING, STRUCTURES, phrases
from monai_align.text.tokenizer import split_sentences

PRESENT, ABSENT, UNCERTAIN = 1, 0, -1
#: The name under which scores record this labeler. It changes whenever its rules do.
LABELER = "monai_align rules 1"

_RANK = {ABSENT: 0, UNCERTAIN: 1, PRESENT: 2}
_SIZE_WORDS = {
    lexicon.ENLARGED: PRESENT,
    lexicon.NORMAL: ABSENT,
    lexicon.BORDERLINE: UNCERTAIN,
    lexicon.UNCHANGED: UNCERTAIN,
}
# What may stand between a structure and the word that gives its size.
_SIZE_BEFORE = re.compile(r"(?:[ ,]+(?:of|the|in|size|sized|appearance|appearing|right|left|superior|upper|and))* ")
_OTHER_SUBJECT = phrases(r"with|without|aorta|aortic|hernia|overl\w+|project\w+|effusions?|nodes?|lymph|arter\w+")
_ENGLISH = phrases(
    "lungs?|heart|chest|effusions?|opacit(?:y|ies)|cardiomegaly|atelectasis|unremarkable|acute|enlarged|clear"
)
_REACH = 400  # characters over which a cue acts; it also keeps the time linear in a sentence's length


class Mention(NamedTuple):
    """A finding named in a sentence, at `sentence[start:end]`."""

    finding: str
    value: int
    start: int
    end: int


def _clauses(sentence: str) -> Iterator[tuple[int, str]]:
    start = 0
    for end in lexicon.CLAUSE_END.finditer(sentence):
        yield start, sentence[start : end.start()]
        start = end.end()
    yield start, sentence[start:]


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: " " * len(match[0]), text)


def _status(finding: str, clause: str, start: int, end: int) -> int:
    """Whether the clause affirms, denies or doubts the phrase at `start:end`."""
    before = _blank(lexicon.NOT_NEGATION, clause[max(0, start - _REACH) : start])
    after = _blank(lexicon.NOT_NEGATION, clause[end : end + _REACH])
    if after.lstrip().startswith("(-)"):
        return ABSENT
    if lexicon.MAYBE_AFTER.search(after.rstrip()):
        return UNCERTAIN
    if lexicon.NO_BEFORE.search(_blank(lexicon.MAYBE_BEFORE, _blank(lexicon.NO_AFTER, before))):
        return ABSENT
    denial = lexicon.NO_AFTER.search(after.rstrip())
    if denial and not re.search(r"\b(?:with|which|(?:is|are) \w+ and)\b", after[: denial.start()]):
        return ABSENT
    if lexicon.SUGGESTIVE.fullmatch(clause, start, end):
        return UNCERTAIN
    if finding != "Support Devices" and lexicon.MAYBE_BEFORE.search(before):
        return UNCERTAIN
    neighbours = [*re.findall(r"\w+", before)[-3:], *re.findall(r"\w+", after)[:2]]
    if LEXICON[finding].explains and lexicon.ALTERNATIVE.search(" ".join(neighbours)):
        return UNCERTAIN
    return PRESENT


def _is_about(subject: re.Match[str] | None, word: re.Match[str]) -> bool:
    """Whether a size word belongs to another subject, named before it or right after it."""
    return subject is not None and subject.start() <= word.end() + (0 if subject[0].startswith("with") else 10)


def _size(finding: str, clause: str, start: int, end: int) -> Mention | None:
    """What the clause says of the size of the structure at `start:end`."""
    other = _OTHER_SUBJECT.search(clause, end, end + _REACH)
    distances = {}
    for pattern, value in _SIZE_WORDS.items():
        for word in pattern.finditer(clause, max(0, start - 60), end + _REACH):
            if word.end() <= start and _SIZE_BEFORE.fullmatch(clause, word.end(), start):
                distances[word] = -1
            elif word.start() >= end and not (value == PRESENT and _is_about(other, word)):
                distances[word] = word.start() - end
    if not distances:
        return None
    telling = [word for word in distances if word.re is not lexicon.UNCHANGED]
    word = min(telling or distances, key=distances.__getitem__)
    value = _SIZE_WORDS[word.re]
    if value == PRESENT:
        value = _status(finding, clause, word.start(), word.end())
    elif not telling and finding == "Cardiomegaly" and "heart size" not in clause:
        return None
    return Mention(finding, value, min(start, word.start()), max(end, word.end()))


@lru_cache(maxsize=16384)
def find_mentions(sentence: str) -> tuple[Mention, ...]:
    """Every finding that one sentence names, with its value."""
    lowered = sentence.lower() if sentence.isascii() else "".join(letter.lower()[0] for letter in sentence)
    mentions = []
    for offset, clause in _clauses(lowered):
        found: list[Mention | None] = []
        for finding, entry in LEXICON.items():
            if entry.names and entry.names.search(clause):
                names = entry.names.finditer(_blank(entry.lookalikes, clause) if entry.lookalikes else clause)
                found += [Mention(finding, _status(finding, clause, *name.span()), *name.span()) for name in names]
        for finding, pattern in reversed(STRUCTURES.items()):  # the heart first, as in a report
            found += [_size(finding, clause, *match.span()) for match in pattern.finditer(clause)]
        mentions += [m._replace(start=m.start + offset, end=m.end + offset) for m in found if m]
    return tuple(mentions)


def label_report(report: str) -> dict[str, int]:
    """CheXpert's labels for a report: 1 present, 0 absent, -1 uncertain, left out when not mentioned.

    Present outranks uncertain, which outranks absent. "No Finding" is 1 when nothing but a device is present or
    uncertain, and left out otherwise and for an empty report.

    Example:
        >>> label_report("The heart is enlarged. No pneumothorax.")
        {'Cardiomegaly': 1, 'Pneumothorax': 0}
    """
    sentences = split_sentences(report)
    values: dict[str, int] = {}
    for sentence in sentences:
        for mention in find_mentions(sentence):
            values[mention.finding] = max(mention.value, values.get(mention.finding, ABSENT), key=_RANK.__getitem__)
    labels = {finding: values[finding] for finding in FINDINGS if finding in values}
    if sentences and all(value == ABSENT for finding, value in labels.items() if finding != "Support Devices"):
        return {NO_FINDING: PRESENT, **labels}
    return labels


def reads_poorly(reports: Sequence[str]) -> str | None:
    """A warning if the labeler recognises almost nothing in these reports, as with another language.

    Such reports often share a Latin word ("kein Pneumothorax") but no word of negation, so it is the English around
    the findings that is looked for.
    """
    sample = reports[:: len(reports) // 300 + 1]
    known = sum(bool(_ENGLISH.search(report.lower())) for report in sample)
    if known >= 0.3 * len(sample):
        return None
    return (
        f"the finding labeler recognises almost nothing in these reports ({known} of {len(sample)} sampled); "
        "it reads English chest reports only, so tags and finding scores that come from it mean little"
    )
