import pytest
import torch

from monai_align.networks import RegionBackbone


@pytest.mark.parametrize(
    ("name", "first_free"),
    [
        ("test_efficientnet", "blocks.3"),
        ("regnetx_002", "s3"),
        ("densenet121", "features_transition2"),
        ("test_resnet", "layer3"),
    ],
)
@pytest.mark.parametrize("stages", [2, 4])
def test_no_weight_or_statistic_of_a_frozen_stage_changes(name, first_free, stages):
    torch.manual_seed(0)
    backbone = RegionBackbone(name)
    backbone.freeze(stages)
    before = {key: tensor.clone() for key, tensor in backbone.body.state_dict().items()}
    optimizer = torch.optim.Adam(backbone.parameters(), 0.1)
    (backbone.train()(torch.rand(2, 64, 64)) * torch.ones((), requires_grad=True)).square().mean().backward()
    optimizer.step()
    changed = [key for key, tensor in backbone.body.state_dict().items() if not tensor.equal(before[key])]
    keys = list(before)
    free = keys[next(i for i, key in enumerate(keys) if key.startswith(first_free)) :] if stages == 2 else []
    assert set(changed) <= set(free)
    assert {key for key in free if "running" in key} <= set(changed)
