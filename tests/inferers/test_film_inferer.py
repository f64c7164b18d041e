import pytest
import torch
from monai.data import MetaTensor

from monai_align.inferers import FilmInferer, TagInferer
from monai_align.networks import AlignTransformer
from monai_align.networks.film_check import FRONTAL, LATERAL, OTHER, PADDING, Verdicts, reoriented


def network(**options):
    torch.manual_seed(0)
    return AlignTransformer(20, 12, "test_resnet", hidden_size=16, num_heads=2, num_layers=1, **options).eval()


def shown(images, projection, turned=None, inverted=None):
    """The output of an inner inferer that returns what it is shown, behind a check that gives these verdicts."""
    net, projection = network(film_check=True), torch.tensor(projection)
    no = torch.zeros_like(projection, dtype=torch.bool)
    turned = no.long() if turned is None else torch.tensor(turned)
    net.film_check.trained.fill_(True)
    net.film_check.forward = lambda _: Verdicts(
        projection, turned, no if inverted is None else torch.tensor(inverted), no
    )
    return FilmInferer(lambda inputs, _: {"shown": inputs})(images, net)


def test_turned_means_anticlockwise():
    top_right = torch.tensor([[0.0, 1.0], [0.0, 0.0]])
    top_left = top_right.flip(1)
    assert reoriented(top_left, torch.tensor(90), torch.tensor(False)).equal(top_right)


def test_the_inner_inferer_reads_upright_views_and_the_caller_s_images_are_untouched():
    upright = torch.rand(2, 2, 8, 8)
    found = upright.clone()
    found[0, 1], found[1, 0] = upright[0, 1].rot90(1), 1 - upright[1, 0].rot90(3)
    given = MetaTensor(found.clone())
    output = shown(given, [[FRONTAL, LATERAL]] * 2, [[0, 90], [270, 0]], [[False, False], [True, False]])
    torch.testing.assert_close(output["shown"], upright)
    assert output["turned"].tolist() == [[0, 90], [270, 0]] and given.as_tensor().equal(found)


def test_a_view_that_is_no_chest_is_dropped_only_beside_one_that_is():
    images = torch.rand(3, 2, 8, 8)
    images[2, 1] = 0
    output = shown(images, [[OTHER, FRONTAL], [LATERAL, OTHER], [OTHER, PADDING]])
    assert output["shown"].flatten(2).any(2).tolist() == [[False, True], [True, False], [True, False]]
    assert images[0, 0].any()


@pytest.mark.parametrize("case", ["no check", "untrained", "cached features"])
def test_it_passes_through(case):
    net, inputs = network(film_check=case != "no check"), torch.rand(2, 2, 64, 64)
    if case == "cached features":
        net.film_check.trained.fill_(True)
        inputs = torch.rand(2, 2, net.backbone.channels, 2, 2)
    torch.testing.assert_close(FilmInferer(TagInferer())(inputs, net), TagInferer()(inputs, net))
