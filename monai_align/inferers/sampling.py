"""Several candidate reports for each study, drawn over the decoder's cache."""

from __future__ import annotations

import torch
from torch import Tensor

from monai_align.inferers.beam_search import CHECK_EVERY
from monai_align.inferers.recomputing import stepwise
from monai_align.networks.contracts import Decoder
from monai_align.networks.phrases import KnownPhrases
from monai_align.text.vocabulary import BOS, EOS, PAD


@torch.no_grad()
def sample_reports(
    decoder: Decoder,
    grains: Tensor,
    mask: Tensor | None = None,
    samples: int = 16,
    max_length: int = 100,
    min_length: int = 1,
    phrases: KnownPhrases | None = None,
    least_share: float = 0.1,
) -> tuple[Tensor, Tensor]:
    """Token ids (B, samples, max_length), and whether each was cut off. The rest is as in `beam_search`.

    A word under `least_share` of the likeliest one's probability is never drawn, which keeps grammar.
    Every study uses the same fixed random numbers, so it gets the same candidates alone, in any batch, on any day.
    """
    rows, device = len(grains) * samples, grains.device
    mask = None if mask is None else mask.repeat_interleave(samples, 0)
    stepper = stepwise(decoder)
    state = stepper.start(grains.repeat_interleave(samples, 0), mask, 1, max_length + 1)
    draws = torch.rand(max_length + 1, samples, generator=torch.Generator().manual_seed(0)).to(device)
    result = torch.full((rows, max_length + 1), PAD, device=device)
    active = torch.arange(rows, device=device)
    tokens = torch.full((rows, 1), BOS, device=device)
    ended = torch.zeros(rows, dtype=torch.bool, device=device)

    for length in range(max_length + 1):
        logits = stepper.step(tokens, state)[:, 0].float()  # (A, vocabulary)
        logits[:, : EOS + (length < min_length)] = -torch.inf
        if phrases is not None:
            logits.masked_fill_(~phrases(result[active, :length], logits.shape[1]), -torch.inf)
        weights = (logits - logits.amax(1, keepdim=True)).exp()
        totals = (weights * (weights >= least_share)).cumsum(1)
        tokens = (totals <= draws[length, active % samples, None] * totals[:, -1:]).sum(1, keepdim=True)
        ended = ended | (tokens[:, 0] == EOS)
        result[active, length] = tokens[:, 0].masked_fill(ended, PAD)

        if length % CHECK_EVERY == CHECK_EVERY - 1:
            live = (~ended).nonzero()[:, 0]
            if not len(live):
                break
            if len(live) < len(active):
                active, tokens, ended = active[live], tokens[live], ended[live]
                state.keep(live)

    result = result.unflatten(0, (-1, samples))
    return result[..., :-1], result[..., -1] != PAD
