import pytest
import torch

from monai_align.networks.film_check import FRONTAL, LATERAL, OTHER, PADDING
from monai_align.transforms import DescribeFilmsd
from monai_align.transforms.films import LATERAL_ALONE, LEFT_OUT, MIRRORED


def describe(*projections, **found):
    nothing = {"turned": [0] * len(projections), "inverted": [False] * len(projections)}
    row = {"projection": projections, **nothing, "mirrored": nothing["inverted"], **found}
    return DescribeFilmsd()({"pred": {name: torch.tensor(row[name]) for name in row}, "warnings": ("earlier",)})


def test_a_good_study_gains_its_views_without_the_batch_s_padding_and_nothing_else():
    study = describe(LATERAL, FRONTAL, PADDING)
    plain = {"turned": 0, "inverted": False, "mirrored": False}
    assert study["views"] == [{"projection": "lateral", **plain}, {"projection": "frontal", **plain}]
    assert study["warnings"] == ["earlier"] and study.keys() == {"pred", "warnings", "views"}


@pytest.mark.parametrize(
    ("turned", "inverted", "words"),
    [
        (90, False, "turned 90 degrees anticlockwise"),
        (270, False, "turned 90 degrees clockwise"),
        (0, True, "inverted (bone dark)"),
        (180, True, "upside down and inverted (bone dark)"),
    ],
)
def test_it_says_how_a_view_was_set_right(turned, inverted, words):
    study = describe(FRONTAL, LATERAL, turned=[0, turned], inverted=[False, inverted])
    assert study["warnings"] == ["earlier", f"the lateral view was {words}, and was reoriented before reading"]


def test_a_mirrored_film_and_one_that_is_left_out_are_only_warned_of():
    study = describe(FRONTAL, OTHER, mirrored=[True, False])
    assert study["warnings"] == ["earlier", MIRRORED, LEFT_OUT]
    assert "refusal" not in study and "may_deny" not in study


@pytest.mark.parametrize("projections", [[LATERAL], [LATERAL, LATERAL], [OTHER, LATERAL]])
def test_without_a_frontal_nothing_may_be_denied(projections):
    study = describe(*projections)
    assert study["may_deny"] is False and study["warnings"].count(LATERAL_ALONE) == 1 and "refusal" not in study


def test_a_study_without_a_whole_chest_is_refused_in_one_sentence():
    one, two = describe(OTHER, PADDING), describe(OTHER, OTHER)
    assert one["refusal"] == "No draft was written, because the image does not look like a whole chest radiograph."
    assert two["refusal"] == "No draft was written, because none of the images looks like a whole chest radiograph."
    assert one["may_deny"] is False and one["warnings"] == ["earlier"]


def test_output_without_verdicts_is_left_alone():
    data = {"pred": {"tags": torch.zeros(3)}}
    assert DescribeFilmsd()(data) == data
