"""`monai-align calibrate`, and fine-tuning with its comparison, on phantoms."""

import json
import shutil

import pytest
from helpers import read_lines, run_bundle, train, weights, write_lines

import monai_align
from monai_align.data import write_phantoms
from monai_align.networks.model_folder import read_spec

BUFFERS = {"tag_head.scale", "tag_head.shift"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("site") / "data", train=60, val=60, test=0, seed=5)


@pytest.fixture(scope="module")
def start(site, tmp_path_factory):
    """A model with evidence."""
    options = {"max_epochs": 1, "tag_epochs": 12, "pretrain#trainer#max_epochs": 12, "frozen_stages": 4}
    run = train(site, tmp_path_factory.mktemp("start") / "run", **options, **{"decoding#samples": 1})
    assert read_spec(run).evidence.findings
    return run / "model"


def table(site, file, **changes):
    studies = [{**study, **changes} for study in read_lines(site / "studies.jsonl")]
    return write_lines(file, [{**own, "image": [str(site / path) for path in own["image"]]} for own in studies])


def tune(start, data, output, **options):
    run_bundle("train", init_from=start, dataset_dir=data, output_dir=output, meteor=False, max_epochs=1, **options)
    comparison = json.loads((output / "comparison.json").read_text())
    assert comparison == json.loads((output / "model" / "comparison.json").read_text())
    return comparison


def test_calibrate_changes_only_the_calibration_and_uses_every_split(cli, site, start, tmp_path):
    data = table(site, tmp_path / "site.jsonl")
    data.write_text(data.read_text().replace("train0003_frontal", "gone"))
    status, out, err = cli("calibrate", data, "--model", start, "--out", tmp_path / "out", "--sensitivity", "80%")
    assert status == 0 and "119 studies of 119 patients" in out and "Left out: 1 studies" in err
    assert "trained on 59 of these" in err and "normal studies, with a finding stated" in out
    old, new = weights(start), weights(tmp_path / "out")
    assert {name for name in old if not old[name].equal(new[name])} == BUFFERS
    assert read_spec(tmp_path / "out").evidence.sensitivity == 0.8
    assert "statements" in monai_align.load(tmp_path / "out")(site / "images" / "val0000_frontal.png")
    assert "not an empty folder" in cli("calibrate", data, "--model", start, "--out", tmp_path / "out")[2]


def test_calibrate_names_what_is_lacking_and_writes_nothing(cli, site, start, phantoms, tmp_path):
    for data, options, message in [
        (phantoms, [], "has 30 usable studies, and calibration needs 50"),
        (site / "images", [], "has no reports"),
        (table(site, tmp_path / "a.jsonl", tags=[], report="The lungs are clear."), [], "no finding with 10 cases"),
        (table(site, tmp_path / "b.jsonl", tags=["cardiomegaly"]), [], "has 0 normal studies"),
        (site, ["--sensitivity", "90"], "must be a fraction"),
        (site, ["--sensitivity", "1"], "from 0.5 to under 1"),
    ]:
        status, _, err = cli("calibrate", data, "--model", start, "--out", tmp_path / "out", *options)
        assert status and message in err and not (tmp_path / "out").exists()


def test_a_few_studies_need_no_options_and_leave_the_backbone_and_the_evidence(start, phantoms, tmp_path, capsys):
    comparison = tune(start, phantoms, tmp_path / "run")
    assert comparison["summary"] in capsys.readouterr().out and "23 studies" in comparison["summary"]
    assert "cross-validation" in comparison["summary"] and not comparison["worse"]
    assert all(row["before"] == row["after"] for row in comparison["rows"])
    assert read_spec(tmp_path / "run").evidence == read_spec(start).evidence
    old, new = weights(start), weights(tmp_path / "run" / "model")
    changed = {name.split(".")[0] for name in old if not old[name].equal(new[name])}
    assert "decoder" in changed and not changed & {"backbone", "tag_head"}


def test_labels_alone_teach_the_tags(site, start, tmp_path):
    studies = read_lines(table(site, tmp_path / "all.jsonl"))
    data = write_lines(tmp_path / "labels.jsonl", [{key: own[key] for key in ("image", "tags")} for own in studies])
    tune(start, data, tmp_path / "run")
    name = "tag_head.classifier.weight"
    assert not weights(start)[name].equal(weights(tmp_path / "run" / "model")[name])


def test_a_run_that_spoils_the_backbone_says_that_it_is_worse(site, start, tmp_path, capsys):
    studies = read_lines(table(site, tmp_path / "all.jsonl"))
    for study, other in zip(studies[:60], reversed([dict(own) for own in studies[:60]]), strict=True):
        study["image"] = other["image"]
    data = write_lines(tmp_path / "mixed_up.jsonl", studies)
    comparison = tune(start, data, tmp_path / "run", frozen_stages=0, learning_rate=0.05, batch_size=4)
    assert comparison["worse"] and "60 studies" in comparison["summary"] and "held out" in comparison["summary"]
    assert "Warning: The tuned model is worse" in capsys.readouterr().out


def test_a_large_set_s_recipe_adapts_the_backbone_and_refits_the_thresholds(site, start, tmp_path):
    options = {"few_studies": False, "learning_rate": 3e-3, "batch_size": 4, "pretrain#trainer#max_epochs": 8}
    studies = read_lines(table(site, tmp_path / "all.jsonl"))
    for study in [study for study in studies if study["tags"] == ["normal"]][:8]:  # for 20 normal ones
        study["split"] = "val"
    comparison = tune(start, write_lines(tmp_path / "site.jsonl", studies), tmp_path / "run", **options)
    rows = {row["measure"]: row for row in comparison["rows"]}
    assert rows["Mean AUROC of the findings"]["after"] > rows["Mean AUROC of the findings"]["before"] + 0.03
    assert read_spec(tmp_path / "run").evidence.findings != read_spec(start).evidence.findings


def test_corrections_publish_the_comparison_beside_the_model(start, site, tmp_path):
    (label := tmp_path / "label.json").write_text(json.dumps({"report": "The heart is enlarged."}))
    items = [{"image": str(site / "images" / f"val000{i}_frontal.png"), "label": str(label)} for i in range(5)]
    model = shutil.copytree(start, tmp_path / "published")
    options = {"train#dataset#data": items, "validate#dataset#data": [], "max_epochs": 1, "meteor": False}
    run_bundle("train", model_dir=model, output_dir=tmp_path / "run", **options)
    assert (model / "comparison.json").read_text() == (tmp_path / "run" / "comparison.json").read_text()
    assert all(weights(model)[name].equal(tensor) for name, tensor in weights(start).items() if "tag_head" in name)
