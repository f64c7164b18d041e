"""The draft: a whole report from the decoder's sentences, marked up by the evidence. docs/statements.md explains it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from monai_align.findings.catalogue import CATALOGUE
from monai_align.findings.finding import Finding
from monai_align.reporting.anatomy import ESSENTIAL, LUNGS, PARTS, PLEURA, Part, Topic, part_of
from monai_align.reporting.denials import Claim, is_normal, read_denial
from monai_align.reporting.markup import Marked, Support, mark_up, otherwise_normal
from monai_align.reporting.sentences import CLEAR_LUNGS, capitalized, fixed_denial, listed
from monai_align.text.brackets import bracketed

#: The sentences on the stated findings, marked up, each after what it is about.
Stated = Sequence[tuple[Topic, str]]


def _expected_in(part: Part) -> list[Finding]:
    return [finding for finding in CATALOGUE if finding.expected and part.shows(finding)]


def _topics_of(part: Part) -> Sequence[Topic]:
    """What a draft calls normal only once: the part, or each finding that readers expect to see denied by name."""
    return _expected_in(part) if part is PLEURA else [part]


def is_always_named(finding: Finding) -> bool:
    """Whether a reader looks for it by name, and would take silence for a denial."""
    return finding in _expected_in(PLEURA)


@lru_cache(maxsize=16384)
def _topics(claim: Claim) -> frozenset[Topic]:
    topics = {topic for part in claim.parts for topic in _topics_of(part)}
    return frozenset(topic for topic in topics if isinstance(topic, Part) or claim.denies(topic))


_FIXED = [CLEAR_LUNGS if part is LUNGS else fixed_denial(_expected_in(part)) for part in ESSENTIAL]


class _Offer(NamedTuple):
    marked: Marked
    samples: int  # how many hold its sentence; 0 for a fixed one

    @property
    def topics(self) -> set[Topic]:
        return {topic for claim in self.marked.claims for topic in _topics(claim)}

    def merit(self, part: Part) -> tuple[int, ...]:
        """Show what the evidence supports; then use the decoder's words; then say all at once; then be usual."""
        is_whole = any(claim.is_sweeping for claim in self.marked.claims) or part is not LUNGS
        shows_evidence = is_whole and not self.marked.is_bracketed
        settled = len(self.topics.intersection(_topics_of(part)))
        return shows_evidence, self.samples > 0, is_whole, settled, self.samples * len(self.marked.text.split())


def _offers(sentences: Mapping[str, int], support: Support, covered: set[Topic]) -> Iterator[_Offer]:
    """Each sentence, cut back to what the draft may say and has not said yet."""

    def is_new(claim: Claim) -> bool:
        return covered.isdisjoint(_topics(claim))

    def may_share_brackets(claim: Claim) -> bool:
        """A supported denial of effusion or pneumothorax waits for a plain sentence on the pleura."""
        return is_new(claim) and not (support.supported_name(claim) and any(map(is_always_named, claim.named)))

    for sentence, samples in sentences.items():
        denial = read_denial(sentence)
        marked = mark_up(denial, support, is_new)
        if marked and denial.head in marked.claims and denial.items:  # "The lungs are clear, without effusion"
            marked = mark_up(denial, support, may_share_brackets)
        if marked := marked or otherwise_normal(denial, support):
            yield _Offer(marked, samples)


def not_excluded(findings: Sequence[Finding]) -> list[str]:
    """A sentence on what to check, if there is any."""
    if not findings:
        return []
    return [bracketed(capitalized(f"{listed([finding.name for finding in findings], 'or')} is not excluded."))]


def write_draft(stated: Stated, sentences: Counter[str], support: Support) -> str:
    """Part by part: its stated findings, then the best normal sentence that is left for it.

    Args:
        stated: the most urgent first.
        sentences: the decoder's, with how many samples hold each.
        support: what the normal sentences may say.
    """
    normal = dict.fromkeys(_FIXED, 0) | {text: count for text, count in sentences.items() if is_normal(text)}
    written: list[str] = []
    covered: set[Topic] = set()
    for part in PARTS:
        findings = [text for topic, text in stated if part_of(topic) is part]
        written += findings
        for topic in _topics_of(part):
            offers = [] if topic in covered else [o for o in _offers(normal, support, covered) if topic in o.topics]
            if offers:
                best = max(offers, key=lambda offer: offer.merit(part))
                written.append(best.marked.text)
                covered |= best.topics
        to_check = [finding for finding in support.to_check if part_of(finding) is part]
        if part in ESSENTIAL and not findings and covered.isdisjoint(_topics_of(part)):
            written += not_excluded(to_check)
        else:
            written += not_excluded(list(filter(is_always_named, to_check)))
    return " ".join(written)
