import json

import layouts
import numpy as np
import pytest
from helpers import film, read_lines, run_bundle, write_dicom, write_lines
from PIL import Image
from sklearn.metrics import roc_auc_score
from systems import system

from monai_align.data import read_dataset
from monai_align.metrics import score_predictions

SAYS = {"no finding": "The lungs are clear.", "pleural effusion": "Right effusion.", "mass": "A mass."}


def score(rows):
    return score_predictions(rows, meteor=False)


def labelled(count=80):
    """Resolution and view predict the label, and the probabilities know nothing else."""
    rng, rows = np.random.default_rng(0), []
    for i in range(count):
        large = i % 2
        ill = rng.random() < (0.85 if large else 0.15)
        p = 0.3 + 0.4 * large
        row = {
            "id": f"{i:03}",
            "report": "",
            "tags": {"edema": p, "pulmonary edema": p, "no finding": 1 - p, "spine": p},
        }
        rows.append(
            row | {"reference_tags": ["edema" if ill else "no finding"], "reference_view": [["pa", "ap"][large]]}
        )
    return rows


def test_a_short_cut_earns_nothing_within_each_resolution_and_view(tmp_path):
    Image.new("L", (40, 50)).save(tmp_path / "small.png")
    files = [str(tmp_path / "small.png"), str(write_dicom(tmp_path / "large", film(0)[:60, :64]))]
    rows = [row | {"image": [files[i % 2]]} for i, row in enumerate(labelled())]
    result = score(rows)
    expected = roc_auc_score([row["reference_tags"] == ["edema"] for row in rows], [r["tags"]["edema"] for r in rows])
    assert expected > 0.75 and [result["finding_auroc"], result["normal_auroc"]] == pytest.approx([expected] * 2)
    assert {name: own["finding_auroc"] for name, own in result["by_resolution"].items()} == {"40x50": 0.5, "64x60": 0.5}
    assert {name: own["tags"]["edema"]["auroc"] for name, own in result["by_view"].items()} == {"ap": 0.5, "pa": 0.5}
    assert {name: tag["in_means"] for name, tag in result["tags"].items()} == {
        "edema": True,
        "pulmonary edema": False,
        "no finding": True,
    }
    assert "only the tags" in result["verdict"] and not result["warnings"]
    assert not {"by_view", "by_resolution"} & score(rows[:30]).keys()


def test_more_films_of_the_same_patients_do_not_narrow_the_intervals():
    copies = [row | {"id": f"{row['id']}-{n}", "patient_id": row["id"]} for row in labelled() for n in range(4)]
    once, repeated = score(labelled()), score(copies)
    assert repeated["patients"] == 80
    assert repeated["intervals"]["tag_auroc"] == pytest.approx(once["intervals"]["tag_auroc"])


def test_a_consolidation_need_not_be_called_an_opacity_too(tmp_path):
    annotated = read_dataset(layouts.nih(tmp_path, patients=4)).studies[0]["annotated_tags"]
    row = {"id": "1", "report": "Consolidation.", "reference_tags": ["consolidation"], "annotated_tags": annotated}
    assert score([row])["micro_f1"] == 1
    assert score([row | {"reference_tags": ["consolidation", "infiltrate"]}])["micro_recall"] == 0.5


def test_any_system_is_scored_against_labels_alone(cli, tmp_path):
    studies = read_dataset(nih := layouts.nih(tmp_path / "nih")).split("test")
    rows = [
        {"id": s["id"], "report": " ".join(SAYS.get(tag, "") for tag in s["tags"]) + " Clear lungs."} for s in studies
    ]
    command = ["score", write_lines(tmp_path / "p.jsonl", rows), "--references", nih, "--train", nih]
    result = json.loads(cli(*command, "--json", "--against", tmp_path / "p.jsonl")[1])
    assert (result["truth"], result["studies"], result["patients"], result["bleu_4"]) == ("labels", 8, 4, None)
    assert [result["findings"][name]["true_denied"] for name in ("Lung Opacity", "Lung Lesion")] == [1, 0]
    assert result["side_correct"] == 1 and result["against"]["gain"]["micro_f1"] == 0
    out = cli(*command)[1]
    assert "Falsely denied" in out and "Correct side" in out and "BLEU" not in out and "training studies" in out


def test_sources_are_scored_apart_and_a_foreign_source_column_is_not_one(cli, tmp_path):
    sources = {"a": system(1, 30), "b": system(0, 30)}
    rows = [row | {"id": f"{name}/{row['id']}", "source": name} for name, own in sources.items() for row in own]
    files = [write_lines(tmp_path / f"{run}.jsonl", rows) for run in range(2)]
    result = json.loads(cli("score", files[0], "--json", "--no-meteor")[1])
    assert [own["micro_f1"] for own in result["sources"].values()] == [
        score(own)["micro_f1"] for own in sources.values()
    ]
    assert not result["beats_blind_baselines"] and "micro_f1" not in result
    out = cli("score", *files, "--no-meteor")[1]
    assert "Data set: b" in out and "2 of 2 runs beat" in out and "0 of 2 runs beat" in out
    foreign = write_lines(files[0], [row | {"source": f"text {row['id']}"} for row in system(1, 10)])
    assert json.loads(cli("score", foreign, "--json", "--no-meteor")[1])["micro_f1"] == 1


def test_a_mixture_is_evaluated_source_by_source(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layouts.r2gen(tmp_path / "iu"), layouts.nih(tmp_path / "nih", patients=6), layouts.chexpert(tmp_path / "chexpert")
    run_bundle("evaluate", dataset_dir="['iu','nih','chexpert']", model_dir=tiny_model, output_dir="e", meteor=False)
    result = json.loads((tmp_path / "e" / "scores.json").read_text())
    assert {name: own["truth"] for name, own in result["sources"].items()} == {"iu": "reports", "nih": "labels"}
    assert result["sources"]["nih"]["patients"] == 4 and result["sources"]["nih"]["tags"]["cardiomegaly"]["true"] == 2
    assert result["warnings"] == ["chexpert: has no test split"] and (tmp_path / "e" / "scores.html").exists()
    run_bundle("inference", dataset_dir="['iu','nih']", model_dir=tiny_model, output_dir="i", split="test")
    assert [line["id"] for line in read_lines("i/predictions.jsonl")][:2] == ["iu/CXR6_IM-1", "nih/00000003_000.png"]
