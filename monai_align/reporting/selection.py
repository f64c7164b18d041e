"""Making one report of a study's sampled drafts: in agreement with its tags, consistent, and typical of them all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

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
    return content_words(sentence) <= content_words(other) and all(a <= b for a, b in zip(ours, theirs, strict=True))


def consistent(draft: Draft) -> list[str]:
    """The draft without sentences that add nothing, or that rule out a finding which another raises."""
    raised = {finding for sentence in draft for finding in claims(sentence).raised}
    kept = [
        sentence for sentence in dict.fromkeys(draft) if claims(sentence).stated or not claims(sentence).denied & raised
    ]
    for sentence in kept[::-1]:
        if any(other != sentence and _adds_nothing(sentence, other) for other in kept):
            kept.remove(sentence)
    return kept


def _agreeing(draft: Draft, flagged: Collection[str], spares: Sequence[tuple[str, int]]) -> list[str]:
    """The draft without findings that aren't flagged, and with another draft's sentence for each that it lacks."""
    kept = [sentence for sentence in draft if claims(sentence).stated <= set(flagged)]
    for sentence, place in spares:
        if claims(sentence).stated - stated_findings(kept):
            kept.insert(place, sentence)
    return consistent(kept)


def choose_report(drafts: Sequence[Draft], flagged: Collection[str] | None = None) -> tuple[int, list[str]]:
    """The number of the draft that is most like the others (minimum Bayes risk), and its sentences.

    With `flagged`, every draft is first made to state those findings and no other, as far as the drafts allow.
    """
    if flagged is not None:
        places = {sentence: place for draft in drafts for place, sentence in enumerate(draft)}
        counts = Counter(s for draft in drafts for s in draft if set() < claims(s).stated <= set(flagged))
        spares = [
            (sentence, places[sentence])
            for sentence in sorted(counts, key=lambda s: (" " not in s, -counts[s], len(s)))
        ]
        drafts = [_agreeing(draft, flagged, spares) for draft in drafts]
    overlaps = _expected_overlaps(drafts)
    best = max(range(len(drafts)), key=lambda i: (bool(drafts[i]), overlaps[i]))
    return best, list(drafts[best])
