"""The paper's basic modules: MHA (eq. 2, 3) and FCN (eq. 4)."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.backends import mkldnn

_FEW_ROWS = 256
_MANY_WEIGHTS = 2**18  # with fewer, the change of layout costs more than it saves


class FewRowLinear(nn.Linear):
    """A linear layer that, for the few rows of one decoding step on a CPU, multiplies with oneDNN.

    It reads the weights as they lie, where torch's usual library would pack them anew for each word.
    """

    def _suits_onednn(self, input: Tensor) -> bool:
        if torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling():
            return False
        if not (input.is_cpu and input.dtype == torch.float32 and mkldnn.is_available() and mkldnn.enabled):
            return False
        return self.weight.numel() >= _MANY_WEIGHTS and 0 < input.numel() <= _FEW_ROWS * self.in_features

    def forward(self, input: Tensor) -> Tensor:
        if not self._suits_onednn(input):
            return super().forward(input)
        rows = input.reshape(-1, self.in_features).to_mkldnn()
        return F.linear(rows, self.weight, self.bias).to_dense().view(*input.shape[:-1], -1)


class HeadedAttention(nn.Module):
    """MHA(X, Y). Unlike torch's module, it hands out its keys and values, so that they can be cached.

    Args:
        hidden_size: d.
        num_heads: n, which must divide d.
    """

    def __init__(self, hidden_size: int, num_heads: int) -> None:
        super().__init__()
        if num_heads < 1 or hidden_size % num_heads:
            raise ValueError(f"hidden_size ({hidden_size}) must be a multiple of num_heads ({num_heads})")
        self.num_heads = num_heads
        self.query = FewRowLinear(hidden_size, hidden_size)
        self.key_value = FewRowLinear(hidden_size, 2 * hidden_size)
        self.output = FewRowLinear(hidden_size, hidden_size)

    def _heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.num_heads, -1)).transpose(-3, -2)

    def queries(self, x: Tensor) -> Tensor:
        """(..., L, d) to (..., heads, L, d / heads)."""
        return self._heads(self.query(x))

    def keys_values(self, y: Tensor) -> Tensor:
        """(..., S, d) to (2, ..., heads, S, d / heads)."""
        return self._heads(self.key_value(y).unflatten(-1, (2, -1)).movedim(-2, 0))

    def attend(self, queries: Tensor, keys_values: Tensor, mask: Tensor | None = None, causal: bool = False) -> Tensor:
        """(B, L, d). `mask` is true where a query may see a key, and broadcasts to (B, heads, L, S)."""
        keys, values = keys_values.unbind()
        heads = F.scaled_dot_product_attention(queries, keys, values, attn_mask=mask, is_causal=causal)
        return self.output(heads.transpose(-3, -2).flatten(-2))

    def forward(self, x: Tensor, y: Tensor, mask: Tensor | None = None) -> Tensor:
        """Rows of `x` (B, L, d) attend to those rows of `y` (B, S, d) where `mask` (B, S) is true."""
        return self.attend(self.queries(x), self.keys_values(y), None if mask is None else mask[:, None, None])


def fully_connected(hidden_size: int) -> nn.Sequential:
    """FCN(X): two linear layers with a ReLU between them, 4d wide."""
    return nn.Sequential(
        FewRowLinear(hidden_size, 4 * hidden_size), nn.ReLU(), FewRowLinear(4 * hidden_size, hidden_size)
    )


def sinusoids(positions: Tensor, size: int, base: float = 10000.0) -> Tensor:
    """Fixed position embeddings (..., size): sines in the even channels, cosines in the odd ones."""
    angles = positions[..., None].float() * base ** (-torch.arange(0, size, 2, device=positions.device) / size)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)[..., :size]


class StackedLinear(nn.Module):
    """`count` independent linear layers as one batched product, from (count, N, in) to (count, N, out)."""

    def __init__(self, count: int, in_features: int, out_features: int) -> None:
        super().__init__()
        bound = in_features**-0.5
        self.weight = nn.Parameter(torch.empty(count, in_features, out_features).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(count, 1, out_features))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)
