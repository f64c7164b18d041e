from itertools import product

import numpy as np
import pytest
import torch

from monai_align.data.images.preparation import box_corners, box_slices
from monai_align.imaging.orientation import Orientation
from monai_align.networks.film_check import reoriented

ALL = [Orientation(*steps) for steps in product([False, True], repeat=4)]
PIXELS = np.arange(48).reshape(6, 8)


@pytest.mark.parametrize("orientation", ALL)
def test_pixels_and_boxes_go_the_same_way_and_come_back(orientation):
    box = slice(1, 3), slice(2, 7)
    upright, corners = orientation.upright(PIXELS), orientation.upright_box(box_corners(box, PIXELS.shape))
    assert (upright[box_slices(corners, upright.shape)] == orientation.upright(PIXELS[box], white=47)).all()
    assert box_slices(orientation.stored_box(corners), PIXELS.shape) == box
    assert (orientation.stored(upright) == (47 - PIXELS if orientation.inverted else PIXELS)).all()


def test_two_orientations_make_one():
    for first, second in product(ALL, ALL):
        assert np.array_equal(first.then(second).upright(PIXELS), second.upright(first.upright(PIXELS)))


@pytest.mark.parametrize(("turned", "inverted"), list(product([0, 90, 180, 270], [False, True])))
def test_it_undoes_what_the_network_undoes(turned, inverted):
    image = torch.rand(5, 5)
    expected = reoriented(image, torch.tensor(turned), torch.tensor(inverted))
    assert np.array_equal(Orientation.undoing(turned, inverted).upright(image.numpy(), white=1), expected)
