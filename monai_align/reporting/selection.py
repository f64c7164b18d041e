"""Making one report of a study's sampled drafts: in agreement with its tags, consistent, and typical of them all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from monai_align.reporting.claims import Draft, claims, content_words, stated_findings
from monai_align.reporting.wording import ORDERS, count_grams, count_holders, log_bleu


def _expected_overlaps(drafts: Sequence[Draft]) -> list[float]:
    """Each draft's BLEU-4 with the other drafts as references, from their n-gram counts taken together."""
    grams = [count_grams(" ".join(draft)) for draft in drafts]
    holders = count_holders(grams)
    lengths = [sum(count for gram, count in counts.items() if len(gram) == 1) for counts in grams]
    others, overlaps = max(1, len(drafts) - 1), []
    for counts, length in zip(grams, lengths, strict=True):
        matched = [0.0] * ORDERS
        for gram, count in counts.items():
            matched[len(gram) - 1] += sum(holders[gram, k] - 1 for k in range(count)) / others
        overlaps.append(log_bleu(matched, length, sum(lengths) / len(drafts)))
    return overlaps


def _adds_nothing(sentence: str, other: str) -> bool:
    """Whether `other` says all that `sentence` does, as "No effusion or pneumothorax" does "No effusion"."""
    ours, theirs = claims(sentence), claims(other)
    return content_words(sentence) <= content_words(other) and all(map(frozenset.issubset, ours, theirs))


def consistent(draft: Draft) -> list[str]:
    """The draft without sentences that add nothing, or that rule out a finding which another raises."""
    raised = {finding for sentence in draft for finding in claims(sentence).raised}
    contradicted = {sentence for sentence in draft if claims(sentence).denied & raised}
    kept = [sentence for sentence in dict.fromkeys(draft) if claims(sentence).stated or sentence not in contradicted]
    for sentence in kept[::-1]:
        if any(other != sentence and _adds_nothing(sentence, other) for other in kept):
            kept.remove(sentence)
    return kept


def _agreeing(drafts: Sequence[Draft], flagged: Collection[str]) -> Iterator[Draft]:
    """Each draft without findings that aren't flagged, and with another draft's sentence for each that it lacks."""
    places = {sentence: place for draft in drafts for place, sentence in enumerate(draft)}
    allowed = [[sentence for sentence in draft if claims(sentence).stated.issubset(flagged)] for draft in drafts]
    counts = Counter(sorted(chain(*allowed), key=len))  # of equally common sentences, the shortest comes first
    spares = [sentence for sentence, _ in counts.most_common() if claims(sentence).stated]
    spares.sort(key=lambda sentence: " " not in sentence)  # a bare word is the last resort
    for draft in allowed:
        for spare in spares:
            if claims(spare).stated - stated_findings(draft):
                draft.insert(places[spare], spare)
        yield consistent(draft)


def choose_report(drafts: Sequence[Draft], flagged: Collection[str] | None = None) -> tuple[int, list[str]]:
    """The number of the draft that is most like the others (minimum Bayes risk), and its sentences.

    With `flagged`, every draft is first made to state those findings and no other, as far as the drafts allow.
    """
    if flagged is not None:
        drafts = list(_agreeing(drafts, flagged))
    overlaps = _expected_overlaps(drafts)
    written = [number for number, draft in enumerate(drafts) if draft]
    best = max(written, key=overlaps.__getitem__, default=0)
    return best, list(drafts[best])
