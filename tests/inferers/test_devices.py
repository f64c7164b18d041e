"""What can be checked of the GPU path without a GPU."""

import pytest
import torch
from test_decoding import VARIANTS, decoder, network
from torch.utils._python_dispatch import TorchDispatchMode

from monai_align.engines import ReportLoss
from monai_align.inferers import ReportInferer, beam_search
from monai_align.inferers.beam_search import CHECK_EVERY
from monai_align.inferers.sampling import sample_reports
from monai_align.text.vocabulary import EOS


@pytest.mark.parametrize("variant", VARIANTS)
def test_bf16_autocast_trains_and_decodes_close_to_full_precision(variant):
    net, image, tokens = network(**VARIANTS[variant]), torch.rand(2, 2, 64, 64), torch.randint(3, 20, (2, 6))
    targets = {"words": tokens, "tags": torch.ones(2, 12)}
    exact = ReportLoss()(net(image, tokens), targets)
    with torch.autocast("cpu", torch.bfloat16):
        loss = ReportLoss()(net(image, tokens), targets)
        outputs = [ReportInferer(max_length=9, samples=samples)(image, net) for samples in (0, 2)]
    loss.backward()
    assert loss.item() == pytest.approx(exact.item(), rel=0.05)
    assert all(parameter.grad.isfinite().all() for parameter in net.parameters())
    for output in outputs:
        torch.testing.assert_close(output["tags"], net.tag_head.probabilities(net(image)), atol=0.05, rtol=0)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("samples", [0, 2])
def test_every_tensor_follows_the_network_s_device(variant, samples):
    net = network(**VARIANTS[variant]).to("meta")
    features = torch.empty(2, 2, net.backbone.channels, 2, 2, device="meta")
    assert net.backbone(torch.empty(1, 64, 64, device="meta")).is_meta
    assert net(features, torch.zeros(2, 5, dtype=torch.long, device="meta"))["word_logits"].is_meta
    output = ReportInferer(max_length=CHECK_EVERY - 2, samples=samples, heat_maps=True)(features, net)
    assert all(tensor.is_meta for tensor in output.values())


@pytest.mark.parametrize("search", [beam_search, sample_reports])
def test_decoding_does_not_wait_for_the_device_at_each_word(search):
    class Waits(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            self.count += function.__name__.split(".")[0] in ("nonzero", "_local_scalar_dense", "masked_select")
            return function(*args, **(kwargs or {}))

    mgt, grains = decoder(0, 12), torch.randn(2, 3, 4, 16)
    mgt.output.bias.data[EOS] = -1e4
    with Waits() as waits:
        search(mgt, grains, max_length=4 * CHECK_EVERY)
    assert waits.count == 4


def test_the_decoder_s_layers_compile_without_a_graph_break():
    mgt, tokens, grains = decoder(0), torch.randint(6, (2, 5)), torch.randn(2, 3, 4, 16)
    plain = mgt(tokens, grains)
    for layer in mgt.layers:
        layer.compile(backend="aot_eager", fullgraph=True, dynamic=True)
    torch.testing.assert_close(mgt(tokens, grains), plain)
