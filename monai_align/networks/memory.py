"""The relational memory and MCLN of R2Gen (Chen et al., EMNLP 2020), on which the paper's decoder builds."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from monai_align.networks.attention import FewRowLinear, HeadedAttention, StackedLinear


class RelationalMemory(nn.Module):
    """A few slots that are rewritten, through gates, by each word.

    Args:
        hidden_size: d, the width of a slot and of a word.
        num_heads: attention heads.
        num_slots: rows of the memory.

    Example:
        >>> RelationalMemory(hidden_size=64, num_heads=4)(torch.randn(2, 7, 64)).shape
        torch.Size([2, 7, 192])
    """

    def __init__(self, hidden_size: int = 512, num_heads: int = 8, num_slots: int = 3) -> None:
        super().__init__()
        if not 1 <= num_slots <= hidden_size:
            raise ValueError(f"num_slots must be between 1 and hidden_size, got {num_slots}")
        self.num_slots = num_slots
        self.attention = HeadedAttention(hidden_size, num_heads)
        self.mlp = nn.Sequential(
            FewRowLinear(hidden_size, hidden_size), nn.ReLU(), FewRowLinear(hidden_size, hidden_size), nn.ReLU()
        )
        self.word_gates = FewRowLinear(hidden_size, 2 * hidden_size)
        self.slot_gates = FewRowLinear(hidden_size, 2 * hidden_size)

    def initial(self, batch_size: int) -> Tensor:
        """The memory before the first word (B, slots, d): an identity matrix padded with zeros."""
        weight = self.word_gates.weight
        return torch.eye(self.num_slots, weight.shape[1], dtype=weight.dtype, device=weight.device).repeat(
            batch_size, 1, 1
        )

    def step(self, memory: Tensor, word: Tensor) -> Tensor:
        """The memory (B, slots, d) after one more word (B, d)."""
        word = word[:, None]
        attended = memory + self.attention(memory, torch.cat([memory, word], dim=1))
        candidate = attended + self.mlp(attended)
        write, keep = (self.word_gates(word) + self.slot_gates(memory.tanh())).sigmoid().chunk(2, dim=-1)
        return keep * memory + write * candidate.tanh()

    def forward(self, words: Tensor) -> Tensor:
        """The flattened memory after each of `words` (B, L, d), as (B, L, slots * d)."""
        memory, states = self.initial(len(words)), []
        for word in words.unbind(1):
            memory = self.step(memory, word)
            states.append(memory)
        return torch.stack(states, dim=1).flatten(2)


class MemoryConditionedLayerNorm(nn.Module):
    """MCLN: LayerNorm whose scale and shift each gain a two-layer MLP of the memory.

    One module holds all the norms of a decoder, because they read the same memory and so make one product.
    The MLPs' last layers start at zero, so each norm starts as a plain LayerNorm.

    Args:
        hidden_size: d.
        memory_size: width of the flattened memory.
        count: number of independent norms.

    Example:
        >>> norm = MemoryConditionedLayerNorm(hidden_size=64, memory_size=192)
        >>> norm(torch.randn(2, 7, 64), torch.randn(2, 7, 192)).shape
        torch.Size([2, 7, 64])
    """

    def __init__(self, hidden_size: int = 512, memory_size: int = 1536, count: int = 1) -> None:
        super().__init__()
        self.count = count
        self.first = FewRowLinear(memory_size, 2 * count * hidden_size)
        self.second = StackedLinear(2 * count, hidden_size, hidden_size)
        nn.init.zeros_(self.second.weight)
        nn.init.ones_(self.second.bias[0::2])  # the second layer's bias is the norm's own scale (even) or shift (odd)

    def modulations(self, memory: Tensor) -> list[tuple[Tensor, Tensor]]:
        """The scale and shift (..., d) of each norm, from the memory (..., memory_size)."""
        hidden = self.first(memory.flatten(0, -2)).relu().unflatten(1, (2 * self.count, -1))
        values = self.second(hidden.transpose(0, 1)).unflatten(1, memory.shape[:-1]).unbind()
        return list(zip(values[0::2], values[1::2], strict=True))

    @staticmethod
    def normalize(x: Tensor, modulation: tuple[Tensor, Tensor]) -> Tensor:
        """Normalise `x` (..., d) with one of `modulations`."""
        scale, shift = modulation
        return torch.addcmul(shift, scale, F.layer_norm(x, x.shape[-1:]))

    def forward(self, x: Tensor, memory: Tensor, index: int = 0) -> Tensor:
        """Norm number `index` of `x` (..., d), given the memory (..., memory_size)."""
        return self.normalize(x, self.modulations(memory)[index])
