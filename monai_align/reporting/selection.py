"""The free style: of a study's samples, the one most like the others, in agreement with its tags."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from statistics import fmean

from rapidfuzz.distance import LCSseq

from monai_align.reporting.claims import Sample, claims, content_words, stated_findings

_ORDERS = range(1, 5)  # words in a run
_LONGER = 1.1  # so much is a reference than a sample, on IU X-Ray's validation split


def _runs(words: Sequence[str]) -> set[tuple[tuple[str, ...], int]]:
    """Each run of words, numbered by its repeats, so that two texts share it as often as the fewer holds it."""
    counts = Counter(tuple(words[i : i + n]) for n in _ORDERS for i in range(len(words) - n + 1))
    return {(run, repeat) for run, count in counts.items() for repeat in range(count)}


def _log_bleus(texts: Sequence[list[str]]) -> Iterator[float]:
    """The logarithm of each text's smoothed BLEU-4, on average over all the texts as references."""
    runs = list(map(_runs, texts))
    holders, mean_length = Counter(chain(*runs)), fmean(map(len, texts))
    for words, own in zip(texts, runs, strict=True):
        shared: Counter[int] = Counter()
        for run, repeat in own:
            shared[len(run)] += holders[run, repeat]
        precisions = [(shared[n] / len(texts) + 0.1) / max(1, len(words) - n + 1) for n in _ORDERS]
        yield math.log(math.prod(precisions)) / len(_ORDERS) + min(0, 1 - _LONGER * mean_length / max(1, len(words)))


def _agreements(samples: Sequence[Sample]) -> list[float]:
    """Each sample's expected BLEU-4 times its expected ROUGE-L, were the reference one of the distinct samples.

    Min-p sampling draws a memorised report again and again, and it would win by agreeing with its own copies.
    """
    texts = {tuple(sample): re.findall(r"[\w-]+|\.", " ".join(sample).lower()) for sample in samples}
    distinct, agreements = list(texts.values()), {}
    for (sample, words), log_bleu in zip(texts.items(), _log_bleus(distinct), strict=True):
        rouge = fmean(LCSseq.similarity(words, other) / max(1, len(words) + len(other)) for other in distinct)
        agreements[sample] = math.exp(log_bleu) * rouge
    return [agreements[tuple(sample)] for sample in samples]


def _adds_nothing(sentence: str, other: str) -> bool:
    """Whether `other` says all that `sentence` does, as "No effusion or pneumothorax" does "No effusion"."""
    ours, theirs = claims(sentence), claims(other)
    return content_words(sentence) <= content_words(other) and all(map(frozenset.issubset, ours[:3], theirs[:3]))


def consistent(sample: Sample) -> list[str]:
    """The sample without sentences that add nothing, or that rule out a finding which another raises."""
    raised = {finding for sentence in sample for finding in claims(sentence).raised}
    contradicted = {sentence for sentence in sample if claims(sentence).denied & raised}
    kept = [sentence for sentence in dict.fromkeys(sample) if claims(sentence).stated or sentence not in contradicted]
    for sentence in kept[::-1]:
        if any(other != sentence and _adds_nothing(sentence, other) for other in kept):
            kept.remove(sentence)
    return kept


def _agreeing(samples: Sequence[Sample], flagged: Collection[str]) -> Iterator[Sample]:
    """Each sample without findings that aren't flagged, and with another sample's sentence for each that it lacks."""
    places = {sentence: place for sample in samples for place, sentence in enumerate(sample)}
    allowed = [[sentence for sentence in sample if claims(sentence).stated.issubset(flagged)] for sample in samples]
    counts = Counter(sorted(chain(*allowed), key=len))  # of equally common sentences, the shortest comes first
    spares = [sentence for sentence, _ in counts.most_common() if claims(sentence).stated]
    spares.sort(key=lambda sentence: " " not in sentence)  # a bare word is the last resort
    for sample in allowed:
        for spare in spares:
            if claims(spare).stated - stated_findings(sample):
                sample.insert(places[spare], spare)
        yield consistent(sample)


def choose_report(samples: Sequence[Sample], flagged: Collection[str] | None = None) -> tuple[int, list[str]]:
    """The number of the sample that is most like the others (minimum Bayes risk), and its sentences.

    With `flagged`, every sample is first made to state those findings and no other, as far as the samples allow.
    """
    if flagged is not None:
        samples = list(_agreeing(samples, flagged))
    agreements = _agreements(samples)
    written = [number for number, sample in enumerate(samples) if sample]
    best = max(written, key=agreements.__getitem__, default=0)
    return best, list(samples[best])
