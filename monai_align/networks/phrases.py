"""Which short runs of words the training reports hold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from monai_align.text.vocabulary import BOS, EOS, PAD

_CONTEXT = 3  # words before the one in question
_BITS = 2**23
_PRIME = 2**31 - 1


class CountedSentence(NamedTuple):
    ids: list[int]
    times: int
    wanted: bool  # even if it is rare


class KnownPhrases(nn.Module):
    """A hashed set of the four-word runs within common training sentences. It holds no text.

    A decoder that has learnt from a few thousand reports writes "there are mild elevation of the left hilum", and
    recites one patient's details for another. Sampling only among the words that have often followed the last three
    prevents most of both; the choice stays its own.
    """

    bits: Tensor
    full_stop: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("bits", torch.zeros(_BITS // 8, dtype=torch.uint8))
        self.register_buffer("full_stop", torch.tensor(PAD))

    def _places(self, recent: Tensor, words: Tensor) -> Tensor:
        """The bit for each of `words` (N, W) after `recent` (N, 3), of which only the current sentence counts."""
        code = torch.zeros_like(recent[:, 0])
        for token in recent.unbind(1):
            code = ((code * 1_000_003 + token) % _PRIME).masked_fill((token == self.full_stop) | (token <= BOS), 0)
        return ((code * 48271 % _PRIME)[:, None] + words) % _BITS

    def learn(self, sentences: Sequence[CountedSentence], full_stop: int, fewest: int) -> None:
        """Add the runs of each sentence that is `wanted`, or all of whose runs are seen at least `fewest` times."""
        self.full_stop.fill_(full_stop)
        counts, places = torch.zeros(_BITS, dtype=torch.int32, device=self.bits.device), []
        for sentence in sentences:
            runs = torch.tensor([PAD] * _CONTEXT + sentence.ids, device=counts.device).unfold(0, _CONTEXT + 1, 1)
            places.append(self._places(runs[:, :-1], runs[:, -1:])[:, 0])
            counts[places[-1]] += sentence.times
        seen = torch.zeros_like(counts, dtype=torch.bool)
        seen[EOS] = True  # the end mark, at the start of a sentence
        for sentence, own in zip(sentences, places, strict=True):
            if sentence.wanted or counts[own].min() >= fewest:
                seen[own] = True
        self.bits |= (seen.view(-1, 8) << torch.arange(8, device=seen.device)).sum(1).byte()

    def forward(self, written: Tensor, vocab_size: int) -> Tensor:
        """Which words (N, vocab_size) may follow `written` (N, length); all of them where none is known."""
        recent = F.pad(written, (_CONTEXT, 0))[:, -_CONTEXT:]
        places = self._places(recent, torch.arange(vocab_size, device=written.device)[None])
        known = (self.bits[places >> 3] >> (places & 7) & 1).bool()
        return known | ~known[:, EOS + 1 :].any(1, keepdim=True)
