"""Which of MIMIC-CXR's two test sets a score is on."""

import json

import layouts
import pytest
from helpers import run_bundle, write_lines

from monai_align.data import read_dataset


@pytest.fixture
def mimic(tmp_path):
    """Of its reports, one has only an impression and one has no section at all."""
    (folder := tmp_path / "mimic").mkdir()
    layouts.mimic_jpg(folder)
    first, second, *_ = sorted(folder.rglob("s*.txt"))
    first.write_text(" FINAL REPORT\n INDICATION: ___\n\n IMPRESSION: Small left effusion.\n")
    second.write_text(" FINAL REPORT\n HISTORY: Cough.\n")
    return folder


def test_any_section_keeps_every_image(mimic):
    every, with_findings = (read_dataset(mimic, unit="image", section=name) for name in ("any", "findings"))
    assert len(every.studies) == len(layouts.VIEWS) > len(with_findings.studies) and not every.dropped
    reports = {study["id"]: study["report"] for study in every.studies}
    assert all(reports[study["id"]] == study["report"] for study in with_findings.studies)
    assert {"Small left effusion.", "FINAL REPORT HISTORY: Cough."} <= set(reports.values())


def test_a_score_says_which_set_it_is_on(mimic, tiny_model, tmp_path, capsys, cli):
    given = {"dataset_dir": mimic, "model_dir": tiny_model, "unit": "image", "split": "all", "meteor": False}
    total = len(layouts.VIEWS)
    run_bundle("evaluate", output_dir=tmp_path / "all", section="any", **given)
    assert f"Scored on all {total} images" in capsys.readouterr().out
    assert "as in the paper" in json.loads((tmp_path / "all" / "scores.json").read_text())["coverage"]
    kept = read_dataset(mimic, unit="image").studies
    file = write_lines(tmp_path / "p.jsonl", [{"id": study["id"], "report": "Normal."} for study in kept])
    text = cli("score", file, "--references", mimic, "--unit", "image", "--split", "all", "--no-meteor")[1]
    assert f"Scored on {len(kept)} of the {total} images" in text and "nearer to R2Gen's set" in text
