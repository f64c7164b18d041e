"""The Multi-Grained Transformer (eq. 10, 11), for whole reports and word by word."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from monai_align.networks.attention import FewRowLinear, HeadedAttention, StackedLinear, fully_connected, sinusoids
from monai_align.networks.memory import MemoryConditionedLayerNorm, RelationalMemory


class AdaptiveExploitingAttention(nn.Module):
    """AEA: one cross-attention over each grain, summed through a gate per grain.

    Args:
        hidden_size: d.
        num_heads: attention heads.
        num_grains: N.
        gated: False makes it a plain cross-attention over a single grain.

    Example:
        >>> aea = AdaptiveExploitingAttention(hidden_size=64, num_heads=4)
        >>> aea(torch.randn(2, 7, 64), torch.randn(2, 3, 10, 64)).shape
        torch.Size([2, 7, 64])
    """

    def __init__(self, hidden_size: int = 512, num_heads: int = 8, num_grains: int = 3, gated: bool = True) -> None:
        super().__init__()
        if num_grains < 1 or (num_grains > 1 and not gated):
            raise ValueError(f"num_grains must be at least 1, and exactly 1 without gates, got {num_grains}")
        self.num_grains = num_grains
        self.attention = HeadedAttention(hidden_size, num_heads)
        self.gates = StackedLinear(num_grains, 2 * hidden_size, hidden_size) if gated else None

    def keys_values(self, grains: Tensor) -> Tensor:
        """What `attend` needs of grains (B, N, T, d): (2, N, B, heads, T, d / heads)."""
        if grains.ndim != 4 or grains.shape[1] != self.num_grains:
            raise ValueError(f"grains must be (batch, {self.num_grains}, rows, width), got {tuple(grains.shape)}")
        return self.attention.keys_values(grains.transpose(0, 1)).contiguous()

    def attend(self, h: Tensor, keys_values: Tensor, mask: Tensor | None = None) -> Tensor:
        """`forward`, with the grains' keys and values at hand."""
        n = self.num_grains
        mask = None if mask is None else mask.repeat(n, 1)[:, None, None]
        found = self.attention.attend(self.attention.queries(h).repeat(n, 1, 1, 1), keys_values.flatten(1, 2), mask)
        if self.gates is None:
            return found
        found = found.reshape(n, -1, h.shape[-1])  # (N, B * L, d)
        gates = self.gates(torch.cat([h.flatten(0, 1).expand_as(found), found], dim=-1)).sigmoid()
        return (gates * found).sum(0).view_as(h)

    def forward(self, h: Tensor, grains: Tensor, mask: Tensor | None = None) -> Tensor:
        """(B, L, d) from `h` (B, L, d) and grains (B, N, T, d). `mask` (B, T) marks the grains' real rows."""
        return self.attend(h, self.keys_values(grains), mask)


class _DecoderLayer(nn.Module):
    def __init__(self, hidden_size: int, num_heads: int, num_grains: int, gated: bool, dropout: float) -> None:
        super().__init__()
        self.attention = HeadedAttention(hidden_size, num_heads)
        self.aea = AdaptiveExploitingAttention(hidden_size, num_heads, num_grains, gated)
        self.fcn = fully_connected(hidden_size)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self,
        x: Tensor,
        norms: Sequence[tuple[Tensor, Tensor]],
        words: Tensor,
        word_mask: Tensor | None,
        grains: Tensor,
        grain_mask: Tensor | None,
    ) -> Tensor:
        """`words` and `grains` are keys and values. Without `word_mask`, self-attention is causal."""
        normalize = MemoryConditionedLayerNorm.normalize
        seen = self.attention.attend(self.attention.queries(x), words, word_mask, causal=word_mask is None)
        x = normalize(x + self.dropout(seen), norms[0])
        x = normalize(x + self.dropout(self.aea.attend(x, grains, grain_mask)), norms[1])
        return normalize(x + self.dropout(self.fcn(x)), norms[2])


@dataclass
class DecoderState:
    """What K beams of each of B studies have read so far.

    A study's beams share one cache, to which each step adds K entries. `ancestry` says which entries are a beam's
    own past, so that a change of parents moves that small mask and not the cache.
    """

    memory: Tensor  # (B, K, slots, d)
    words: list[Tensor]  # per layer (2, B, heads, max_length * K, d / heads)
    ancestry: Tensor  # (B, K, max_length * K)
    grains: list[Tensor]  # per layer (2, N, B, heads, T, d / heads)
    grain_mask: Tensor | None  # (B, T)
    position: int = 0

    def follow(self, parents: Tensor) -> None:
        """Make beam k of study b continue beam `parents[b, k]`."""
        self.memory = self.memory.take_along_dim(parents[:, :, None, None], dim=1)
        self.ancestry = self.ancestry.take_along_dim(parents[:, :, None], dim=1)

    def keep(self, studies: Tensor) -> None:
        """Drop all but these studies."""
        self.memory, self.ancestry = self.memory[studies], self.ancestry[studies]
        self.words = [cache[:, studies] for cache in self.words]
        self.grains = [cache[:, :, studies] for cache in self.grains]
        self.grain_mask = None if self.grain_mask is None else self.grain_mask[studies]


class MultiGrainedTransformer(nn.Module):
    """MGT, the decoder. Each layer is causal self-attention, AEA and FCN, each followed by dropout, a skip and MCLN.

    Args:
        vocab_size: number of token ids.
        hidden_size: d.
        num_heads: attention heads, also of the memory.
        num_layers: L.
        num_grains: N.
        gated: False replaces AEA by plain cross-attention over a single grain.
        memory_slots: rows of the relational memory.
        dropout: rate after the embedding and every sub-layer.

    Example:
        >>> mgt = MultiGrainedTransformer(vocab_size=100, hidden_size=64, num_heads=4)
        >>> mgt(torch.randint(100, (2, 7)), torch.randn(2, 3, 10, 64)).shape
        torch.Size([2, 7, 100])
    """

    def __init__(
        self,
        vocab_size: int,
        hidden_size: int = 512,
        num_heads: int = 8,
        num_layers: int = 3,
        num_grains: int = 3,
        gated: bool = True,
        memory_slots: int = 3,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        if num_layers < 1:
            raise ValueError(f"num_layers must be at least 1, got {num_layers}")
        self.hidden_size, self.num_heads = hidden_size, num_heads
        self.embedding = nn.Embedding(vocab_size, hidden_size)
        nn.init.normal_(self.embedding.weight, std=hidden_size**-0.5)
        self.dropout = nn.Dropout(dropout)
        self.memory = RelationalMemory(hidden_size, num_heads, memory_slots)
        self.norms = MemoryConditionedLayerNorm(hidden_size, memory_slots * hidden_size, count=3 * num_layers)
        self.layers = nn.ModuleList(
            _DecoderLayer(hidden_size, num_heads, num_grains, gated, dropout) for _ in range(num_layers)
        )
        self.output = FewRowLinear(hidden_size, vocab_size)

    def _layers(self) -> list[_DecoderLayer]:
        return list(self.layers)  # type: ignore[arg-type]

    def _embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        words = self.embedding(tokens) * self.hidden_size**0.5
        return self.dropout(words + sinusoids(positions, self.hidden_size).to(words.dtype))

    def forward(self, tokens: Tensor, grains: Tensor, mask: Tensor | None = None) -> Tensor:
        """Logits (B, L, vocab_size) of the word after each of `tokens` (B, L), given grains (B, N, T, d)."""
        x = self._embed(tokens, torch.arange(tokens.shape[1], device=tokens.device))
        norms = self.norms.modulations(self.memory(x))
        for i, layer in enumerate(self._layers()):
            words = layer.attention.keys_values(x)
            x = layer(x, norms[3 * i : 3 * i + 3], words, None, layer.aea.keys_values(grains), mask)
        return self.output(x)

    def start(self, grains: Tensor, mask: Tensor | None, beams: int, max_length: int) -> DecoderState:
        """An empty state with room for `max_length` calls of `step`."""
        batch, entries = len(grains), max_length * beams
        caches = [layer.aea.keys_values(grains) for layer in self._layers()]
        shape = (2, batch, self.num_heads, entries, self.hidden_size // self.num_heads)
        return DecoderState(
            memory=self.memory.initial(batch * beams).unflatten(0, (batch, beams)),
            words=[cache.new_empty(shape) for cache in caches],
            ancestry=grains.new_zeros((batch, beams, entries), dtype=torch.bool),
            grains=caches,
            grain_mask=mask,
        )

    def step(self, tokens: Tensor, state: DecoderState) -> Tensor:
        """Logits (B, K, vocab_size) of the word after `tokens` (B, K). Advances `state`."""
        beams = tokens.shape[1]
        start, end = state.position * beams, (state.position + 1) * beams
        x = self._embed(tokens, tokens.new_full((1,), state.position))
        state.memory = self.memory.step(state.memory.flatten(0, 1), x.flatten(0, 1)).unflatten(0, tokens.shape)
        state.ancestry[:, :, start:end] = torch.eye(beams, dtype=torch.bool, device=tokens.device)
        norms = self.norms.modulations(state.memory.flatten(2))
        ancestry = state.ancestry[:, None, :, :end]
        for i, (layer, words) in enumerate(zip(self._layers(), state.words, strict=True)):
            words[:, :, :, start:end] = layer.attention.keys_values(x)
            x = layer(x, norms[3 * i : 3 * i + 3], words[:, :, :, :end], ancestry, state.grains[i], state.grain_mask)
        state.position += 1
        return self.output(x)
