"""The modules against plain transcriptions of the equations, one study and one head at a time."""

import math

import pytest
import torch
from torch import nn

from monai_align.networks import (
    AdaptiveExploitingAttention,
    AlignHierarchicalAttention,
    MemoryConditionedLayerNorm,
    MultiGrainedTransformer,
    RelationalMemory,
)
from monai_align.networks.attention import FewRowLinear

D, HEADS = 12, 3


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def scrambled(module):
    """With no parameter left at zero or one, where it could hide a missing term."""
    for parameter in module.parameters():
        nn.init.normal_(parameter, std=0.4)
    return module.double().eval()


def rand(*shape):
    return torch.randn(*shape, dtype=torch.double)


def affine(layer, x):
    return x @ layer.weight.T + layer.bias


def mha(module, x, y):
    q, k, v = affine(module.query, x), affine(module.key_value, y)[:, :D], affine(module.key_value, y)[:, D:]
    size = D // HEADS
    heads = [slice(i * size, (i + 1) * size) for i in range(HEADS)]
    att = [torch.softmax(q[:, h] @ k[:, h].T / math.sqrt(size), dim=1) @ v[:, h] for h in heads]  # eq. 2
    return affine(module.output, torch.cat(att, dim=1))  # eq. 3


def fcn(module, x):
    return affine(module[2], affine(module[0], x).clamp(min=0))  # eq. 4


def norm(x, scale, shift):
    return scale * (x - x.mean(-1, keepdim=True)) / (x.var(-1, keepdim=True, correction=0) + 1e-5).sqrt() + shift


def fcn_of_mha(block, x, y):
    x = norm(x + mha(block.attention, x, y), block.attention_norm.weight, block.attention_norm.bias)
    return norm(x + fcn(block.fcn, x), block.fcn_norm.weight, block.fcn_norm.bias)


def aea(module, h, grains):
    total = 0
    for i, grain in enumerate(grains):
        found = mha(module.attention, h, grain)
        gate = torch.sigmoid(torch.cat([h, found], dim=1) @ module.gates.weight[i] + module.gates.bias[i])  # eq. 11
        total = total + gate * found  # eq. 10
    return total


def remember(module, words):
    m, states = torch.eye(3, D, dtype=torch.double), []
    for y in words:
        z = m + mha(module.attention, m, torch.cat([m, y[None]]))
        c = z + affine(module.mlp[2], affine(module.mlp[0], z).relu()).relu()
        gates = affine(module.word_gates, y) + affine(module.slot_gates, m.tanh())
        m = torch.sigmoid(gates[:, D:]) * m + torch.sigmoid(gates[:, :D]) * c.tanh()
        states.append(m.flatten())
    return torch.stack(states)


def mcln(module, index, x, memory):
    def own_value_plus_mlp(j):
        rows = slice(j * D, (j + 1) * D)
        hidden = (memory @ module.first.weight[rows].T + module.first.bias[rows]).relu()
        return module.second.bias[j] + hidden @ module.second.weight[j]

    return norm(x, own_value_plus_mlp(2 * index), own_value_plus_mlp(2 * index + 1))


@pytest.mark.parametrize("rounds", [1, 3])
def test_aha(rounds):
    aha = scrambled(AlignHierarchicalAttention(D, HEADS, rounds))
    regions, tags, real = rand(2, 7, D), rand(2, 4, D), [7, 3]
    grains = aha(regions, tags, torch.arange(7) < torch.tensor(real)[:, None])
    assert grains.shape == (2, rounds, 4, D)
    for b in range(2):
        v, t = regions[b, : real[b]], tags[b]
        for i in range(rounds):
            v = fcn_of_mha(aha.find_regions[i], t, v)  # eq. 8
            t = fcn_of_mha(aha.find_tags[i], v, t)
            torch.testing.assert_close(grains[b, i], norm(v + t, aha.norms[i].weight, aha.norms[i].bias))  # eq. 9


def test_aea():
    module, h, grains = scrambled(AdaptiveExploitingAttention(D, HEADS, 3)), rand(2, 5, D), rand(2, 3, 4, D)
    masked = module(h, grains, torch.tensor([[True] * 4, [True, True, False, False]]))
    torch.testing.assert_close(masked[0], aea(module, h[0], grains[0]))
    torch.testing.assert_close(masked[1], aea(module, h[1], grains[1, :, :2]))


def test_aea_without_gates_is_plain_attention():
    module, h, grains = (
        scrambled(AdaptiveExploitingAttention(D, HEADS, 1, gated=False)),
        rand(1, 5, D),
        rand(1, 1, 4, D),
    )
    torch.testing.assert_close(module(h, grains)[0], mha(module.attention, h[0], grains[0, 0]))


def test_memory():
    module, words = scrambled(RelationalMemory(D, HEADS)), rand(2, 5, D)
    torch.testing.assert_close(module(words), torch.stack([remember(module, study) for study in words]))


@pytest.mark.parametrize("index", [0, 2])
def test_mcln(index):
    module, x, memory = scrambled(MemoryConditionedLayerNorm(D, 3 * D, count=3)), rand(2, 5, D), rand(2, 5, 3 * D)
    torch.testing.assert_close(module(x, memory, index), mcln(module, index, x, memory))


def test_mcln_starts_as_layer_norm():
    x = torch.randn(2, 5, D)
    torch.testing.assert_close(
        MemoryConditionedLayerNorm(D, 9, count=2)(x, torch.randn(2, 5, 9), 1), nn.LayerNorm(D)(x)
    )


def test_mgt():
    mgt = scrambled(MultiGrainedTransformer(9, D, HEADS, num_layers=2))
    tokens, grains = torch.tensor([1, 5, 3, 8]), rand(3, 4, D)
    positions = [[(math.cos if i % 2 else math.sin)(t / 10000 ** (i // 2 * 2 / D)) for i in range(D)] for t in range(4)]
    x = mgt.embedding.weight[tokens] * math.sqrt(D) + torch.tensor(positions)
    memory = remember(mgt.memory, x)
    for i, layer in enumerate(mgt.layers):
        h = torch.cat([mha(layer.attention, x[t : t + 1], x[: t + 1]) for t in range(4)])
        x = mcln(mgt.norms, 3 * i, x + h, memory)
        x = mcln(mgt.norms, 3 * i + 1, x + aea(layer.aea, x, grains), memory)
        x = mcln(mgt.norms, 3 * i + 2, x + fcn(layer.fcn, x), memory)
    torch.testing.assert_close(mgt(tokens[None], grains[None])[0], affine(mgt.output, x), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (16, 3), (100, 3)])
def test_a_wide_layer_gives_the_same_for_few_rows_as_in_training(shape):
    layer, rows = FewRowLinear(512, 760), torch.randn(*shape, 1024)[..., ::2]
    with torch.no_grad():
        decoding = layer(rows)
    torch.testing.assert_close(decoding, layer(rows), atol=1e-5, rtol=0)
