"""The weights in the bundle, and what is fitted around a model's weights."""

import json

import numpy as np
import pytest
import torch
from helpers import ROOT, real_data, train, weights
from matplotlib import cbook
from PIL import Image, ImageOps

import monai_align
from monai_align import InputError
from monai_align.data import read_dataset, write_phantoms
from monai_align.text import label_report
from monai_align.transforms.reports import UNFAMILIAR

MODELS = ROOT / "bundle" / "models"


def test_it_is_small_and_reports_with_no_model_named(cli, chests):
    assert sum(file.stat().st_size for file in MODELS.iterdir()) < 40e6
    result = json.loads(cli("report", chests / "images" / "test0000_frontal.png", "--json")[1])
    assert result["report"].endswith(".") and {"cardiomegaly", "pleural effusion", "normal"} <= result["tags"].keys()


def test_no_word_of_it_is_a_gap():
    assert not any("xxx" in word.lower() or "<" in word for word in monai_align.load().spec.words)


def test_the_threshold_trades_findings_and_the_text_follows(chests):
    image = chests / "images" / "test0000_frontal.png"
    tags = monai_align.load()(image)["tags"]
    likeliest = max(["cardiomegaly", "lung opacity", "pleural effusion", "support devices"], key=tags.get)
    silent, one = (monai_align.load(threshold=p)(image) for p in (0.9999, tags[likeliest] - 1e-4))
    assert silent["flagged"] == [] and {statement["state"] for statement in silent["statements"]} <= {"absent"}
    assert likeliest.title() in one["flagged"] and label_report(one["report"])[likeliest.title()] in (1, -1)


def test_it_assesses_pneumothorax_and_says_what_it_does_not_assess(chests):
    model = monai_align.load()
    assert {"pneumothorax", "mass", "fibrosis", "pleural thickening"} <= set(model.spec.tags)
    assert {"pneumothorax", "pleural effusion", "consolidation"} <= model.spec.evidence.findings.keys()
    for prediction in model.stream(read_dataset(chests).split("test")):
        assert prediction["views"][0]["projection"] == "frontal" and "bones" in prediction["not_assessed"]


def test_a_pneumothorax_that_a_low_threshold_states_comes_first(chests):
    image = chests / "images" / "test0000_frontal.png"
    assert (
        monai_align.load(threshold=1e-6)(image)["priority"]
        >= 0.5
        > monai_align.load(threshold=0.9999)(image)["priority"]
    )


def test_a_photograph_gets_no_draft():
    prediction = monai_align.load()(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    assert prediction["report"].startswith("No draft") and not prediction["statements"] and not prediction["flagged"]


def test_a_phantom_is_rejected_unless_the_image_check_is_switched_off(phantoms, phantom_bundle):
    studies = read_dataset(phantoms).split("test")
    assert {prediction["status"] for prediction in monai_align.load().stream(studies)} == {"rejected"}
    assert {prediction["status"] for prediction in monai_align.load(phantom_bundle).stream(studies)} == {"drafted"}


def test_a_threshold_that_would_do_nothing_is_refused(phantoms, tmp_path):
    with pytest.raises(InputError, match="without tag_states"):
        monai_align.load(train(phantoms, tmp_path, "as_published"), threshold=0.3)


def test_a_study_is_the_same_alone_and_in_a_batch(chests):
    model, studies = monai_align.load(), read_dataset(chests).split("test")
    assert [p["report"] for p in model.stream(studies)] == [model(study["image"])["report"] for study in studies]


def test_a_real_film_s_inverted_and_turned_copies_are_set_right(tmp_path):
    model, file = monai_align.load(), real_data() / "iu-xray" / "images" / "1_IM-0001-4001.dcm.jpg"
    upright = model(file)
    assert upright["warnings"] == []
    for image in (ImageOps.invert(Image.open(file)), Image.open(file).rotate(90), Image.open(file).rotate(180)):
        image.save(tmp_path / "a.png")
        prediction = model(tmp_path / "a.png")
        assert "was reoriented" in prediction["warnings"][0]
        assert prediction["tags"] == pytest.approx(upright["tags"], abs=0.02)


def test_fine_tuning_adds_words_and_tags_and_keeps_the_old_weights(chests, tmp_path):
    run = train(chests, tmp_path, init_from=MODELS, frozen_stages=4, learning_rate=0)
    base, tuned = monai_align.load().spec, monai_align.load(run).spec
    assert tuned.words[: len(base.words)] == base.words and len(tuned.words) > len(base.words)
    assert tuned.tags == [*base.tags, "device", "effusion", "pacemaker"]
    assert tuned.decoding["samples"] == base.decoding["samples"]
    grown = weights(run / "model")
    old = weights(MODELS)
    del old["tag_head.thresholds"]  # model.json owns those of the assessed tags
    assert tuned.evidence.uppers == base.evidence.uppers and tuned.context == base.context
    phrases = old.pop("known_phrases.bits")
    assert (grown["known_phrases.bits"] & phrases).equal(phrases) and not grown["known_phrases.bits"].equal(phrases)
    for name, tensor in old.items():
        assert grown[name][tuple(map(slice, tensor.shape))].equal(tensor.to(grown[name].dtype)), name


def test_the_small_overlay_fits_an_input_check_and_stores_half_precision(tmp_path):
    data = write_phantoms(tmp_path / "data", 60, 60, 10)
    run = train(data, tmp_path / "run", "small", frozen_stages=4, **{"decoding#samples": 2})
    model, rng = monai_align.load(run), np.random.default_rng(0)
    assert weights(run / "model")["projection.weight"].dtype == torch.half
    assert sum(UNFAMILIAR in p["warnings"] for p in model.stream(read_dataset(data).split("val"))) <= 1
    Image.fromarray(rng.integers(256, size=(64, 64), dtype=np.uint8)).save(tmp_path / "noise.png")
    noise = model(tmp_path / "noise.png")
    assert UNFAMILIAR in noise["warnings"] and "absent" not in [own["state"] for own in noise["statements"]]
