"""The whole network: backbone, tag head, AHA and MGT."""

from __future__ import annotations

from typing import Any, NamedTuple, cast

import torch
from monai.data import MetaTensor
from torch import Tensor, nn

from monai_align.networks.aha import AlignHierarchicalAttention
from monai_align.networks.attention import sinusoids
from monai_align.networks.backbones import Backbone, family_of
from monai_align.networks.film_check import FilmCheck
from monai_align.networks.input_check import InputCheck
from monai_align.networks.mgt import MultiGrainedTransformer
from monai_align.networks.phrases import KnownPhrases
from monai_align.networks.tag_head import TagHead

_CACHED_PIXELS = 2**17  # of as many images as keep their activations within a CPU's cache


class Encoding(NamedTuple):
    """What the decoder is told about a batch of studies."""

    tag_logits: Tensor  # (B, num_tags)
    grains: Tensor  # (B, N, rows, d)
    mask: Tensor | None  # (B, rows), where some rows are padding
    maps: Tensor  # (B, V, h, w, C), the backbone's


class AlignTransformer(nn.Module):
    """AlignTransformer (You et al., MICCAI 2021). The defaults are the paper's.

    The rows of its Table 2 are `num_rounds=0` (Baseline), `multi_grained=False` (AHA) and the default (AHA + MGT).

    Args:
        vocab_size: number of token ids.
        num_tags: number of tags.
        backbone: an encoder's name, as docs/models.md lists them, or a `Backbone`.
        backbone_stage: the stage, 1 to 4, whose output gives the regions.
        backbone_args: further arguments of `timm.create_model`, or settings of a transformers model.
        hidden_size: d.
        num_heads: attention heads.
        num_rounds: N, the rounds of AHA. With 0 the decoder attends to the regions and is told no tags.
        num_layers: L, the decoder's layers.
        top_tags: how many of the likeliest tags AHA aligns.
        multi_grained: False lets the decoder attend to the last grain only, without gates.
        memory_slots: rows of the relational memory.
        dropout: rate in AHA and MGT.
        tag_pooling: see `TagHead`.
        region_positions: add each region's place in its image, without which left and right are guesses.
        tag_states: tell AHA which tags are present, and put those first. Without it ten tags look alike on any image.
        input_check: keep an `InputCheck`, so that an image unlike the training images carries a warning.
        known_phrases: keep `KnownPhrases`, to which sampling is then held.
        aha: an `Aligner` to use in place of `AlignHierarchicalAttention`.
        decoder: a `Decoder` to use in place of `MultiGrainedTransformer`.
        film_check: keep a `FilmCheck`, which `FilmInferer` asks what each view shows and which way up it is.
        backbone_config: what builds a published encoder offline. Training fills it in.

    Example:
        >>> net = AlignTransformer(vocab_size=100, num_tags=14, backbone="resnet18", hidden_size=64)
        >>> net(torch.rand(2, 2, 224, 224)).shape
        torch.Size([2, 14])
    """

    def __init__(
        self,
        vocab_size: int,
        num_tags: int,
        backbone: str | Backbone = "resnet50.a1_in1k",
        backbone_stage: int = 4,
        backbone_args: dict[str, Any] | None = None,
        hidden_size: int = 512,
        num_heads: int = 8,
        num_rounds: int = 3,
        num_layers: int = 3,
        top_tags: int = 10,
        multi_grained: bool = True,
        memory_slots: int = 3,
        dropout: float = 0.1,
        tag_pooling: str = "mean",
        region_positions: bool = False,
        tag_states: bool = False,
        input_check: bool = False,
        known_phrases: bool = False,
        aha: nn.Module | None = None,
        decoder: nn.Module | None = None,
        film_check: bool = False,
        backbone_config: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        if num_rounds < 0 or top_tags < 1:
            raise ValueError(f"num_rounds must be 0 or more and top_tags 1 or more, got {num_rounds} and {top_tags}")
        for flag in (multi_grained, region_positions, tag_states, input_check, known_phrases, film_check):
            if not isinstance(flag, bool):
                raise ValueError(f"a switch must be True or False, got {flag!r}")
        self.top_tags = min(top_tags, num_tags)
        self.multi_grained = multi_grained and num_rounds > 0
        self.region_positions, self.tag_states = region_positions, tag_states and num_rounds > 0
        if isinstance(backbone, str):
            family = family_of(backbone, backbone_config)
            backbone = family(backbone, backbone_stage, backbone_args, config=backbone_config)
        self.backbone = cast(Backbone, backbone)
        # The head reads the backbone itself, so that freezing the backbone fixes the tags while the projection trains.
        self.tag_head = TagHead(self.backbone.channels, num_tags, tag_pooling)
        self.projection = nn.Linear(self.backbone.channels, hidden_size)
        self.aha: nn.Module | None = None
        if num_rounds:
            self.tag_embedding = nn.Embedding(num_tags, hidden_size)
            self.aha = aha or AlignHierarchicalAttention(hidden_size, num_heads, num_rounds, dropout)
        if self.tag_states:
            self.presence_embedding = nn.Embedding(num_tags, hidden_size)
        self.input_check = InputCheck(self.backbone.channels) if input_check else None
        self.known_phrases = KnownPhrases() if known_phrases else None
        num_grains = num_rounds if self.multi_grained else 1
        self.decoder: Any = decoder or MultiGrainedTransformer(
            vocab_size, hidden_size, num_heads, num_layers, num_grains, self.multi_grained, memory_slots, dropout
        )
        self.film_check = FilmCheck() if film_check else None

    def _features(self, views: Tensor) -> Tensor:
        if self.backbone.training or torch.is_grad_enabled() or not views.is_cpu:
            return self.backbone(views)
        at_once = max(1, _CACHED_PIXELS // views.shape[1:].numel())
        return torch.cat([self.backbone(some) for some in views.split(at_once)])

    def feature_maps(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Maps (B, V, h, w, C), and a mask (B, V * h * w) of the regions that belong to real views."""
        if image.ndim not in (4, 5):
            raise ValueError(f"image must be (batch, views, height, width), got {tuple(image.shape)}")
        image = image.as_tensor() if isinstance(image, MetaTensor) else image
        real = image.flatten(2).any(2)
        if image.ndim == 5:
            maps = image.movedim(2, -1).to(self.projection.weight.dtype)
        else:
            features = self._features(image[real]).movedim(1, -1)
            maps = features.new_zeros(*real.shape, *features.shape[1:])
            maps[real] = features
        real = real | ~real.any(1, keepdim=True)  # a study that is all padding gives numbers and not NaN
        return maps, real.repeat_interleave(maps.shape[2] * maps.shape[3], dim=1)

    def _positions(self, height: int, width: int, like: Tensor) -> Tensor:
        """(h, w, d): half of the channels give a region's row, half its column, on a scale that ignores the grid."""
        size = like.shape[-1]
        rows, columns = ((torch.arange(n, device=like.device) + 0.5) * 16 / n for n in (height, width))
        rows, columns = torch.meshgrid(rows, columns, indexing="ij")
        return torch.cat([sinusoids(rows, size // 2, 10), sinusoids(columns, size - size // 2, 10)], -1).to(like.dtype)

    def _regions(self, maps: Tensor) -> Tensor:
        regions = self.projection(maps)
        if self.region_positions:
            regions = regions + self._positions(maps.shape[2], maps.shape[3], regions)
        return regions.flatten(1, 3)

    def _tags(self, logits: Tensor, states: Tensor | None, thresholds: Tensor | None) -> Tensor:
        """T (B, top_tags, d)."""
        if not self.tag_states:
            return self.tag_embedding(logits.topk(self.top_tags).indices)
        if states is None:
            states = self.tag_head.probabilities(logits) >= (
                self.tag_head.thresholds if thresholds is None else thresholds
            )
        chosen = (logits.sigmoid() + states).topk(self.top_tags).indices
        return self.tag_embedding(chosen) + self.presence_embedding(chosen) * states.gather(1, chosen)[..., None]

    def encode(self, image: Tensor, states: Tensor | None = None, thresholds: Tensor | None = None) -> Encoding:
        """Everything up to the decoder. `thresholds` replace the tag head's; the rest is as for `forward`."""
        maps, mask = self.feature_maps(image)
        tag_logits = self.tag_head(maps.flatten(1, 3), mask)
        regions = self._regions(maps)
        if self.aha is None:
            return Encoding(tag_logits, regions[:, None], mask, maps)
        grains = self.aha(regions, self._tags(tag_logits, states, thresholds), mask)
        return Encoding(tag_logits, grains if self.multi_grained else grains[:, -1:], None, maps)

    def heat_maps(self, maps: Tensor, method: str = "class") -> Tensor:
        """Where each tag looks (B, num_tags, V, h, w), for `feature_maps` with no padding. Each tag's peak is 1.

        Args:
            maps: (B, V, h, w, C).
            method: "class" for the tag head's score of each region, "attention" for AHA's first round.
        """
        if method == "class":
            heat = self.tag_head.classifier(maps.flatten(1, 3)).float().transpose(1, 2)
            heat = (heat - heat.mean(2, keepdim=True)).relu()
        elif method == "attention" and isinstance(self.aha, AlignHierarchicalAttention):
            tags = self.tag_embedding.weight + (self.presence_embedding.weight if self.tag_states else 0)
            heat = self.aha.first_attention(self._regions(maps), tags.expand(len(maps), -1, -1)).float()
        else:
            raise ValueError(f"heat maps are by 'class', or by 'attention' in a network with AHA; got {method!r}")
        return (heat / heat.amax(2, keepdim=True).clamp(min=1e-12)).unflatten(2, maps.shape[1:4])

    def forward(
        self, image: Tensor, tokens: Tensor | None = None, states: Tensor | None = None
    ) -> Tensor | dict[str, Tensor]:
        """The tag logits (B, num_tags); with `tokens`, a dict of "tag_logits" and "word_logits" (B, L, vocab_size).

        Args:
            image: (B, views, H, W), in which an all-zero view is padding; or the backbone's maps (B, views, C, h, w).
            tokens: (B, L), from the start mark on. Position t of "word_logits" predicts the token after `tokens[:, t]`.
            states: (B, num_tags), for training with `tag_states`: which tags are present. By default the head decides.
        """
        if tokens is None:
            maps, mask = self.feature_maps(image)
            return self.tag_head(maps.flatten(1, 3), mask)
        encoding = self.encode(image, states)
        return {"tag_logits": encoding.tag_logits, "word_logits": self.decoder(tokens, encoding.grains, encoding.mask)}
