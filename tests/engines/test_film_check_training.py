import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils._python_dispatch import TorchDispatchMode

from monai_align.data import read_dataset, write_phantoms
from monai_align.errors import InputError
from monai_align.inferers import FilmInferer, TagInferer
from monai_align.networks import AlignTransformer, RegionBackbone, film_check
from monai_align.networks.film_check import FRONTAL, LATERAL, OTHER, SIZE, reoriented, resized
from monai_align.training.dataset import TrainingDataset
from monai_align.training.image_check import train_film_check, training
from monai_align.training.image_check.examples import ExampleMaker
from monai_align.training.image_check.sample import UNKNOWN, Radiographs, projections_of, sample_radiographs
from monai_align.training.run_folder import RunFolder


def dataset(studies):
    return TrainingDataset(studies, preprocessing={"size": 96})


def network():
    return AlignTransformer(20, 12, "test_resnet", hidden_size=16, num_heads=2, film_check=True).eval()


@pytest.fixture(scope="module", autouse=True)
def narrow_backbone():
    with pytest.MonkeyPatch.context() as patch:
        narrow = {"channels": [8, 16, 32, 32], "stem_width": 8}
        patch.setattr(film_check, "RegionBackbone", lambda _, stage: RegionBackbone("resnet10t", stage, narrow))
        yield


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return read_dataset(write_phantoms(tmp_path_factory.mktemp("films") / "data", train=44, val=44, test=20))


def train(index, steps, **options):
    net, splits = network(), (dataset(index.split(name)) for name in ("train", "val"))
    train_film_check(net, *splits, steps, **{"batch_size": 16, "pretrained": False, **options})
    return net


@pytest.fixture(scope="module")
def learnt(index):
    return train(index, 400)


@pytest.fixture(scope="module")
def unseen(index):
    films = sample_radiographs(dataset(index.split("test")), 100, 0)
    return Radiographs(films.images / 255, films.projections)


def test_it_learns_projections_and_leaves_upright_films_alone(learnt, unseen):
    verdicts = learnt.film_check(unseen.images)
    assert (verdicts.projection == unseen.projections).float().mean() > 0.9
    assert not verdicts.turned.any() and not verdicts.inverted.any()


def test_noise_and_half_a_frontal_are_no_chest(learnt, unseen):
    halves = resized(unseen.images[unseen.projections == FRONTAL, :80], SIZE)
    noise = torch.rand(4, SIZE, SIZE, generator=torch.Generator().manual_seed(0))
    assert (learnt.film_check(torch.cat([halves, noise])).projection == OTHER).float().mean() > 0.9


def test_a_film_that_is_set_right_gets_the_upright_one_s_tags(learnt, unseen):
    upright, infer = unseen.images[unseen.projections == FRONTAL][:, None], FilmInferer(TagInferer())
    output = infer(1 - upright.rot90(1, (2, 3)), learnt)
    found = ((output["turned"] == 90) & output["inverted"])[:, 0]
    assert found.float().mean() > 0.8
    torch.testing.assert_close(output["tags"][found], infer(upright, learnt)["tags"][found])


def test_a_seed_gives_the_same_weights_and_a_resumed_run_keeps_them(index, tmp_path, monkeypatch):
    monkeypatch.setattr("monai_align.training.image_check.limits._MOST_CHESTS", 64)
    first = train(index, 2, run_folder=RunFolder(tmp_path))
    torch.testing.assert_close(train(index, 2).film_check.state_dict(), first.film_check.state_dict(), atol=0, rtol=0)
    monkeypatch.setattr(training, "sample_radiographs", None)
    resumed = train(index, 2, run_folder=RunFolder(tmp_path, resume=True))
    assert resumed.film_check.trained and resumed.film_check.head.weight.equal(first.film_check.head.weight)
    train_film_check(resumed, None, None)  # a trained one is left alone, as when a model is fine-tuned


def test_it_stays_off_with_too_few_films(index, caplog):
    net = network()
    train_film_check(net, dataset(index.split("train")), dataset([]), 2, pretrained=False)
    assert not net.film_check.trained and "stays off" in caplog.text


def test_bad_settings_are_named(index, tmp_path):
    with pytest.raises(InputError, match="0 or more steps"):
        train(index, -1)
    with pytest.raises(InputError, match=r"image check's backbone: .*none\.pt: no such file"):
        train(index, 2, pretrained=str(tmp_path / "none.pt"))


def test_the_sample_is_bounded_takes_sources_in_turn_and_skips_what_can_t_be_read(index, tmp_path):
    file = index.split("train")[0]["image"][0]
    Image.fromarray(np.zeros((64, 64), np.uint8)).save(tmp_path / "blank.png")
    studies = [{"image": [file], "view": ["PA"], "source": "large"}] * 200
    studies += [{"image": [file], "view": ["LL"], "source": "small"}] * 4
    studies += [{"image": [str(tmp_path / "blank.png")], "source": "blank"}]
    films = sample_radiographs(dataset(studies), 10, 0)
    assert len(films.images) == 10 and films.projections.bincount().tolist() == [6, 4]


def test_unnamed_views_are_told_by_the_mediastinum_and_not_by_their_order(unseen):
    frontal = unseen.images[unseen.projections == FRONTAL][0]
    lateral = torch.linspace(-1, 1, len(frontal)).abs().expand_as(frontal)  # one dark field in the middle
    assert projections_of(torch.stack([lateral, frontal]), ["", ""]).tolist() == [LATERAL, FRONTAL]
    assert projections_of(lateral[None], [""]).tolist() == [UNKNOWN]  # alone, it may be a frontal with a white-out
    assert projections_of(torch.stack([frontal, frontal]), ["LATERAL", "lao"]).tolist() == [LATERAL, UNKNOWN]


def test_the_labels_say_what_was_done_and_no_example_needs_double_precision():
    class Types(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            assert getattr(result, "dtype", None) != torch.double
            return result

    steps = torch.arange(160)
    film = (steps[:, None] + steps // 2).to(torch.uint8)  # brighter downwards, and less so to the right
    maker = ExampleMaker(Radiographs(film[None], torch.tensor([FRONTAL])), torch.Generator().manual_seed(0))
    with Types():
        examples = maker.batch(128)
    whole = examples.other == 0
    assert whole.sum() == 80 and (examples.turns[~whole] == UNKNOWN).all()
    upright = reoriented(examples.images, 90 * examples.turns, examples.inverted == 1)[:, 20:76, 20:76]
    brighter_below = upright[whole, 28:].mean((1, 2)) > upright[whole, :28].mean((1, 2))
    assert brighter_below.float().mean() > 0.95  # a painted opacity can outshine the slope
    brighter_left, known = upright[..., :28].mean((1, 2)) > upright[..., 28:].mean((1, 2)), examples.mirrored != UNKNOWN
    assert (brighter_left == examples.mirrored)[known].float().mean() > 0.8
