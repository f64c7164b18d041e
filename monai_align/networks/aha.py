"""Align Hierarchical Attention (eq. 5 to 9)."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from monai_align.networks.attention import HeadedAttention, fully_connected

_BRANCH_SCALE = 0.1


class _AttendBlock(nn.Module):
    """FCN(MHA(X, Y)), each followed by dropout, a skip from its query, and LayerNorm.

    Untrained attention adds nearly the same vector to every row, and only the skips keep the rows apart. So the last
    layer of each branch starts small, except in the attention that `reads_image`, which is the image's only way in.
    """

    def __init__(self, hidden_size: int, num_heads: int, dropout: float, reads_image: bool = False) -> None:
        super().__init__()
        self.attention = HeadedAttention(hidden_size, num_heads)
        self.attention_norm = nn.LayerNorm(hidden_size)
        self.fcn = fully_connected(hidden_size)
        self.fcn_norm = nn.LayerNorm(hidden_size)
        self.dropout = nn.Dropout(dropout)
        for layer in [self.fcn[-1]] if reads_image else [self.fcn[-1], self.attention.output]:
            for parameter in layer.parameters():
                parameter.detach().mul_(_BRANCH_SCALE)

    def forward(self, x: Tensor, y: Tensor, mask: Tensor | None = None) -> Tensor:
        x = self.attention_norm(x + self.dropout(self.attention(x, y, mask)))
        return self.fcn_norm(x + self.dropout(self.fcn(x)))


class AlignHierarchicalAttention(nn.Module):
    """Aligns visual regions with disease tags over several rounds, each of which gives one grain.

    Args:
        hidden_size: d, the width of regions and tags.
        num_heads: attention heads.
        num_rounds: N. Each round has its own weights.
        dropout: rate after every MHA and FCN.

    Example:
        >>> aha = AlignHierarchicalAttention(hidden_size=64, num_heads=4)
        >>> aha(torch.randn(2, 49, 64), torch.randn(2, 10, 64)).shape
        torch.Size([2, 3, 10, 64])
    """

    def __init__(self, hidden_size: int = 512, num_heads: int = 8, num_rounds: int = 3, dropout: float = 0.1) -> None:
        super().__init__()
        if num_rounds < 1:
            raise ValueError(f"num_rounds must be at least 1, got {num_rounds}")
        self.find_regions = nn.ModuleList(
            _AttendBlock(hidden_size, num_heads, dropout, reads_image=number == 0) for number in range(num_rounds)
        )
        self.find_tags = nn.ModuleList(_AttendBlock(hidden_size, num_heads, dropout) for _ in range(num_rounds))
        self.norms = nn.ModuleList(nn.LayerNorm(hidden_size) for _ in range(num_rounds))

    def first_attention(self, regions: Tensor, tags: Tensor) -> Tensor:
        """Each tag's weights over the regions (B, T, R), averaged over the heads. Only round 1 touches the image."""
        attention = self.get_submodule("find_regions.0.attention")
        assert isinstance(attention, HeadedAttention)
        queries, keys = attention.queries(tags), attention.keys_values(regions)[0]
        return (queries @ keys.mT / keys.shape[-1] ** 0.5).softmax(-1).mean(1)

    def forward(self, regions: Tensor, tags: Tensor, mask: Tensor | None = None) -> Tensor:
        """Grains (B, N, T, d) from regions (B, R, d) and tag embeddings (B, T, d). `mask` (B, R) marks real regions."""
        visual, grains = regions, []
        for find_regions, find_tags, norm in zip(self.find_regions, self.find_tags, self.norms, strict=True):
            visual = find_regions(tags, visual, mask)
            tags = find_tags(visual, tags)
            grains.append(norm(visual + tags))
            mask = None  # from here on `visual` has one row per tag
        return torch.stack(grains, dim=1)
