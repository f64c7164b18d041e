"""Which value each option of train.json takes."""

import json

import pytest
from helpers import CONFIGS, train
from monai.bundle import ConfigParser, ConfigWorkflow

from monai_align import InputError
from monai_align.networks.model_folder import read_spec


def values(ids, *overlays, config=CONFIGS, **options):
    parser = ConfigParser()
    parser.read_config([config / f"{name}.json" for name in ("train", *overlays)])
    parser.update({"bundle_root": str(config.parent), **options})
    return [parser.get_parsed_content(id) for id in ids.split()]


SEEING = "architecture#tag_states architecture#region_positions decoding#compose decoding#samples report_tags"


def test_train_json_alone_has_what_makes_findings_appear(phantoms):
    assert values(SEEING, dataset_dir=str(phantoms)) == [True, True, True, 16, True]
    assert values(SEEING, dataset_dir=str(phantoms), **{"architecture#num_rounds": 0}) == [False, True, False, 0, True]


def test_as_published_is_the_paper_s_form(phantoms):
    assert values(SEEING, "as_published", dataset_dir=str(phantoms)) == [False, False, False, 0, False]
    ids = "architecture#tag_pooling architecture#known_phrases augment view_dropout report_frozen_stages"
    assert values(ids, "as_published", dataset_dir=str(phantoms)) == ["mean", False, False, 0, 0]
    rates = values("learning_rate tag_learning_rate", "as_published", dataset_dir=str(phantoms), frozen_stages=4)
    assert rates == [2e-4, 2e-4]


def test_phantoms_have_a_preset_under_the_user_s_options(phantoms):
    ids = "architecture#backbone architecture#backbone_args preprocessing#size max_epochs"
    backbone, arguments, *rest = values(ids, phantoms=True, dataset_dir=str(phantoms))
    assert (backbone, arguments["stem_width"], rest) == ("resnet10t", 16, [96, 12])
    given = {"architecture#backbone": "resnet18", "max_epochs": 2}
    assert values(ids, phantoms=True, dataset_dir=str(phantoms), **given) == ["resnet18", None, 96, 2]


def test_fine_tuning_takes_the_model_s_own_settings(phantoms):
    ids = "architecture#hidden_size decoding#min_length learning_rate tag_learning_rate train#trainer#standardize"
    given = {"dataset_dir": str(phantoms), "init_from": str(CONFIGS.parent), "frozen_stages": 4}
    assert values(ids, **given) == [128, read_spec().decoding["min_length"], 2e-4, 2e-4, False]


def test_corrections_have_a_preset():
    data = [{"image": "a.png", "label": "a.json"}]
    assert values("frozen_stages tag_epochs report_frozen_stages", **{"train#dataset#data": data}) == [4, 0, 4]


def test_every_value_of_a_preset_is_read_by_train_json():
    config = (CONFIGS / "train.json").read_text()
    names = [name for file in (CONFIGS / "presets").iterdir() for name in json.loads(file.read_text())]
    names += json.loads((CONFIGS / "as_published.json").read_text())["defaults"]
    assert names and [name for name in names if f"@preset.get('{name}'" not in config] == []


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, [1e-2, 16, True]),
        ({"learning_rate": 1e-4}, [1e-4, 16, True]),
        ({"decoding#beam_size": 3}, [1e-2, 0, False]),
        ({"decoding#samples": 0}, [1e-2, 0, False]),
    ],
)
def test_a_default_gives_way_to_an_option_that_it_would_overrule(given, expected, phantoms):
    options = {"dataset_dir": str(phantoms), "frozen_stages": 4, **given}
    workflow = ConfigWorkflow(str(CONFIGS / "train.json"), workflow_type="train", logging_file=False, **options)
    workflow.initialize()
    assert [
        workflow._run_expr(id)[0] for id in ("tag_learning_rate", "decoding#samples", "decoding#compose")
    ] == expected


def test_a_tag_model_keeps_its_tags_and_the_slow_backbone_is_pointed_out(phantoms, tmp_path, caplog):
    tags = train(phantoms, tmp_path, max_epochs=0, tag_epochs=1, report_tags=False)
    assert "The backbone trains on the CPU" in caplog.text
    ids = "report_tags architecture#backbone preprocessing#size"
    assert values(ids, dataset_dir=str(phantoms), init_from=str(tags)) == [False, "test_resnet", 64]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"architecture#hidden_size": "wide"}, "--architecture#hidden_size must be a whole number"),
        ({"preset": "phantoms"}, "--preset must be an object"),
        ({"defaults": {"max_epoch": 2}}, "'max_epoch' is not one that the config reads"),
        ({"defaults": {"lr_decay": "fast"}}, "--lr_decay must be a number"),
    ],
)
def test_mistakes_in_defaults_are_named(given, message, phantoms, tmp_path):
    with pytest.raises(InputError, match=message):
        train(phantoms, tmp_path, **given)


def test_a_blind_run_ends_by_saying_so_with_what_to_try(phantoms, tmp_path, capsys):
    train(phantoms, tmp_path, "as_published", cpu_amp=True)
    last = capsys.readouterr().out.rstrip().split("\n\n")[-1]
    assert "may be blind" in last and "--architecture#tag_states true" in last and "50 studies or more" in last
    assert not read_spec(tmp_path).architecture["tag_states"]
