"""tags.json: augmentation, the schedule, and teachers."""

import shutil

import numpy as np
import pytest
import torch
from helpers import CONFIGS, film, same_weights, train
from ignite.engine import Events
from monai.bundle import ConfigParser
from monai.engines import IterationEvents

import monai_align
from monai_align import InputError
from monai_align.data import read_dataset
from monai_align.engines import TagLoss, TagTrainer
from monai_align.handlers import logit_adjustment
from monai_align.handlers.logit_adjustment import group_offsets
from monai_align.networks import load_network
from monai_align.networks.model_folder import read_spec
from monai_align.training.mirroring import check_mirroring
from monai_align.training.teachers import Teachers, calibrated_logits
from monai_align.transforms.augmentation import RandFilm

TAGS = {"max_epochs": 0, "tag_epochs": 2}
VIT = {"_target_": "RegionBackbone", "name": "test_vit", "model_args": {"img_size": 48}, "normalize": True}


@pytest.fixture(scope="module")
def teacher(phantoms, tmp_path_factory):
    """A transformer, at another size than its student's."""
    options = {"architecture#backbone": VIT, "preprocessing#size": 48, "layer_decay": 0.8}
    return str(train(phantoms, tmp_path_factory.mktemp("teacher") / "run", "tags", **TAGS, **options))


def test_a_film_is_mirrored_only_when_asked_and_never_becomes_padding():
    image = torch.from_numpy(film(shape=(128, 128)))[None] / 255
    image[:, :, :64] = 0

    def mirrored(transform):
        views = torch.cat([transform.set_random_state(seed)(image) for seed in range(40)])
        assert views.min() > 0
        return int((views[:, :, :64].sum((1, 2)) > views[:, :, 64:].sum((1, 2))).sum())

    assert mirrored(RandFilm()) == 0
    assert 10 < mirrored(RandFilm(mirror=True)) < 30


@pytest.mark.parametrize(
    ("tag", "options", "mirrors"),
    [
        ("upright cleft", {}, True),
        ("upright cleft", {"max_epochs": 1}, False),
        ("upright cleft", {"train#trainer#max_epochs": 1}, False),
        *(
            (tag, {}, False)
            for tag in ("left shadow", "shadow_r", "rt. shadow", "rul shadow", "dextrocardia", "erguss links")
        ),
    ],
)
def test_only_a_run_whose_tags_name_no_side_and_that_writes_no_reports_mirrors(tag, options, mirrors, tmp_path):
    parser = ConfigParser()
    parser.read_config([CONFIGS / "train.json", CONFIGS / "tags.json"])
    data = [{"image": "a.png", "tags": [tag], "report": "Left effusion."}]
    parser.update({"train#dataset#data": data, "output_dir": str(tmp_path), **options})
    assert parser.get_parsed_content("train#augmentation").mirror == mirrors
    if not mirrors:
        with pytest.raises(InputError, match="would contradict"):
            check_mirroring(RandFilm(mirror=True), parser.get_parsed_content("spec"))


def test_present_tags_can_weigh_more():
    logits, targets = torch.zeros(1, 3), torch.tensor([[1.0, 0.0, -1.0]])
    assert TagLoss(positive_weight=3)(logits, targets) == pytest.approx(2 * TagLoss()(logits, targets))


def test_the_images_grow_through_the_stage(phantoms, tmp_path, monkeypatch):
    sides, arguments = [], TagTrainer._arguments

    def note_the_side(trainer, batch):
        sides.append(batch["image"].shape[-1])
        return arguments(trainer, batch)

    monkeypatch.setattr(TagTrainer, "_arguments", note_the_side)
    train(phantoms, tmp_path / "run", "tags", **TAGS, rising_sizes=[32, 64])
    assert sides == [32] * 5 + [64] * 5
    with pytest.raises(InputError, match="must be a list of sides"):
        train(phantoms, tmp_path / "other", "tags", **TAGS, rising_sizes=[0.5, 1])


def test_a_group_s_offset_is_what_it_tells_of_a_tag():
    """The first tag is four times as common in one group. The second is as common in both, and the third unknown."""
    targets = torch.zeros(20_000, 3)
    targets[:4000, 0] = targets[-1000:, 0] = targets[::10, 1] = 1
    targets[:, 2] = -1
    offsets = group_offsets(targets, ["large"] * 10_000 + ["small"] * 10_000)
    expected = torch.tensor([0.4, 0.1]).logit() - torch.tensor(0.25).logit()
    torch.testing.assert_close(offsets[[0, -1], 0], expected, atol=0.02, rtol=0)
    assert offsets[:, 1:].abs().max() < 0.01


def test_films_of_one_size_get_no_offsets(phantoms, tmp_path):
    runs = (train(phantoms, tmp_path / str(on), "tags", **TAGS, resolution_offsets=on) for on in (True, False))
    first, second = (load_network(run)(torch.ones(1, 1, 64, 64)) for run in runs)
    torch.testing.assert_close(first, second, atol=0.05, rtol=0)


@pytest.mark.parametrize("cached", [False, True])
def test_a_teacher_tells_what_it_would_predict_by_the_tags_names(phantoms, teacher, cached, tmp_path):
    studies, tags = read_dataset(phantoms).split("train")[:5], [*read_spec(teacher).tags[::-1], "hernia"]
    logits = calibrated_logits(teacher, studies, tags, tmp_path if cached else None)
    predicted = [[own["tags"][tag] for tag in tags[:-1]] for own in monai_align.load(teacher).stream(studies)]
    np.testing.assert_allclose(logits[:, :-1].sigmoid(), predicted, atol=2e-3)
    assert logits[:, -1].isnan().all()


def test_a_target_is_the_teachers_opinion_the_label_or_a_mixture(teacher):
    teachers = Teachers([teacher], read_spec(teacher).tags, label_weight=0.5)
    logits, labels = torch.tensor([[0, 0, 0, torch.nan, torch.nan]]), torch.tensor([[1.0, 0, -1, 1, -1]])
    assert teachers.targets(logits, labels).tolist() == [[0.75, 0.25, 0.5, 1, -1]]
    with pytest.raises(InputError, match="has none of this run's tags, such as 'hernia'"):
        Teachers([teacher], ["hernia"])


def test_logit_adjustment_moves_the_teachers_as_it_moves_the_student(phantoms, teacher, tmp_path, monkeypatch):
    taught, targets = [], Teachers.targets
    monkeypatch.setattr(Teachers, "targets", lambda *given: taught.append(given[1]) or targets(*given))
    monkeypatch.setattr(logit_adjustment, "group_offsets", lambda labels, _: torch.full_like(labels, 2))
    options = {**TAGS, "tag_epochs": 1, "teachers": [teacher], "preprocessing#equalize": False}
    for adjusted in (False, True):
        train(phantoms, tmp_path / str(adjusted), "tags", **options, resolution_offsets=adjusted)
    plain, moved = torch.cat(taught).chunk(2)
    torch.testing.assert_close(moved, plain + 2)


def test_the_stage_ends_on_an_average_of_its_weights(phantoms, tmp_path, monkeypatch):
    steps, run = [], TagTrainer.run

    def note_each_step(trainer):
        weight = trainer.model.tag_head.classifier.weight
        trainer.add_event_handler(IterationEvents.MODEL_COMPLETED, lambda: steps.append(weight.detach().clone()))
        run(trainer)

    monkeypatch.setattr(TagTrainer, "run", note_each_step)
    stored = load_network(train(phantoms, tmp_path / "run", "tags", **TAGS, ema_decay=0.3, val_interval=2))
    average = steps[0]
    for weight in steps[1:]:
        average = 0.3 * average + 0.7 * weight
    torch.testing.assert_close(stored.tag_head.classifier.weight, average)
    assert not torch.allclose(average, steps[-1])


def test_tags_that_a_starting_model_has_begin_with_its_classifier(phantoms, tmp_path):
    first = train(phantoms, tmp_path / "first", "tags", **TAGS)
    studies = read_dataset(phantoms).split("train")
    data = [{**study, "tags": ["a new tag"] * (number % 2) + study["tags"]} for number, study in enumerate(studies)]
    still = {"tag_learning_rate": 0, "head_learning_rate": 0, "train#dataset#data": data}
    second = train(phantoms, tmp_path / "second", "tags", **TAGS, **still, backbone_weights=str(first))
    before, after = (
        dict(zip(read_spec(run).tags, load_network(run).tag_head.classifier.weight, strict=True))
        for run in (first, second)
    )
    assert "a new tag" in after and all(after[tag].equal(before[tag]) for tag in ("cardiomegaly", "nodule", "normal"))


def test_a_student_that_is_stopped_ends_as_an_unbroken_one(phantoms, teacher, tmp_path, monkeypatch):
    options = {**TAGS, "teachers": [teacher], "ema_decay": 0.9, "checkpoint_minutes": 0}
    whole = train(phantoms, tmp_path / "whole", "tags", **options)
    run = TagTrainer.run

    def stop():
        raise InputError("stopped")

    def run_seven_steps(trainer):
        trainer.add_event_handler(Events.ITERATION_COMPLETED(once=7), stop)
        run(trainer)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="stopped"):
        patch.setattr(TagTrainer, "run", run_seven_steps)
        train(phantoms, tmp_path / "stopped", "tags", **options)
    shutil.copytree(tmp_path / "stopped", tmp_path / "broken")  # as this process still holds its lock
    with pytest.raises(InputError, match="has tag_epochs 2"):
        train(phantoms, tmp_path / "broken", "tags", **options | {"tag_epochs": 3}, resume=True)
    assert same_weights(whole / "model", train(phantoms, tmp_path / "broken", "tags", **options, resume=True) / "model")


def test_one_teacher_must_be_in_a_list_too(phantoms, tmp_path):
    with pytest.raises(InputError, match="must be a list"):
        train(phantoms, tmp_path / "run", "tags", **TAGS, teachers="one")
