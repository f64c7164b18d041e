import json
import random
import sys

import numpy as np
import pytest
from helpers import execute, need_program, real_data, write_lines
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from sklearn import metrics as sk
from systems import NORMAL, SENTENCES, system

from monai_align import InputError
from monai_align.data.layouts.common import LABEL_COLUMNS
from monai_align.metrics import meteor, score_predictions
from monai_align.metrics.clinical import f1_and_chance, joint_score, label_matrix
from monai_align.metrics.protocol import Protocol, clean_for_scoring
from monai_align.metrics.text import TEXT_SCORES
from monai_align.text import label_report


def score(rows, **options):
    return score_predictions(rows, meteor=False, **options)


def test_text_scores_equal_pycocoevalcap():
    need_program("java")
    rows = system(0.5)
    sides = [{i: [clean_for_scoring(row[key])] for i, row in enumerate(rows)} for key in ("reference", "report")]
    theirs = [
        *Bleu(4).compute_score(*sides, verbose=0)[0],
        *(s().compute_score(*sides)[0] for s in (Meteor, Rouge, Cider)),
    ]
    result = score_predictions(rows)
    assert [result[name] for name in TEXT_SCORES] == pytest.approx(theirs, abs=1e-9)
    assert all(result["intervals"][name][0] < result[name] < result["intervals"][name][1] for name in TEXT_SCORES)


@pytest.mark.parametrize("java", [None, "exit 1", "exec sleep 60"])
def test_without_a_working_java_meteor_is_null_and_says_why(java, tmp_path, monkeypatch):
    (tmp_path / "java").write_text(f"#!/bin/sh\n{java}\n")
    (tmp_path / "java").chmod(0o755)
    monkeypatch.setattr(meteor.shutil, "which", lambda name: java and str(tmp_path / "java"))
    monkeypatch.setattr(meteor, "PATIENCE", 0.5)
    meteor.meteor_process.cache_clear()
    result = score_predictions(system(0.5, 10))
    meteor.meteor_process.cache_clear()
    assert result["meteor"] is None and result["bleu_1"] > 0 and "METEOR is not measured" in result["warnings"][-1]


def test_r2gen_s_cleaning_unknown_words_and_cut():
    assert clean_for_scoring("1. A 1.5 cm (left-sided) nodule.. 2. Clear") == "a 15 cm left-sided nodule . clear ."
    protocol = Protocol("r2gen", ["Clear lungs."] * 3 + ["Rare."] * 2)
    assert protocol.prediction("Clear rare lungs.") == "clear <unk> lungs ."
    assert len(protocol.reference("clear " * 80).split()) == 59 < len(Protocol().reference("clear " * 80).split())


@pytest.mark.parametrize(
    ("protocol", "figures"),
    [
        ("r2gen", [0.487, 0.328, 0.233, 0.167, 0.223, 0.358, 0.217]),
        ("whole", [0.490, 0.331, 0.235, 0.169, 0.225, 0.358, 0.213]),
    ],
)
def test_one_fixed_report_reproduces_the_known_figures_on_iu_x_ray(protocol, figures):
    splits = json.loads((real_data() / "iu-xray" / "r2gen_annotation.json").read_text())
    start = "The lungs are clear. There is no focal airspace consolidation. No pleural effusion or pneumothorax. Heart"
    report = next(s["report"] for s in splits["train"] if s["report"].startswith(start) and "multilevel" in s["report"])
    rows = [{"id": study["id"], "report": report, "reference": study["report"]} for study in splits["test"]]
    result = score_predictions(rows, protocol=protocol, training_studies=splits["train"])
    assert [result[name] for name in TEXT_SCORES] == pytest.approx(figures, abs=0.002)


def test_clinical_scores_equal_scikit_learn_s():
    rows = system(0.6)
    result = score(rows)
    stated, true = (label_matrix(label_report(row[key]) for row in rows) == 1 for key in ("report", "reference"))
    either = (stated | true).any(1)
    assert result["micro_f1"] == pytest.approx(sk.f1_score(true, stated, average="micro"))
    assert result["macro_precision"] == pytest.approx(
        sk.precision_score(true, stated, average="macro", zero_division=0)
    )
    assert result["example_f1"] == pytest.approx(sk.f1_score(true[either], stated[either], average="samples"))
    assert result["micro_f1_5"] == pytest.approx(sk.f1_score(true[:, [1, 4, 9]], stated[:, [1, 4, 9]], average="micro"))
    assert result["findings"]["Cardiomegaly"]["recall"] == pytest.approx(sk.recall_score(true[:, 1], stated[:, 1]))
    assert result["normal_given_finding"] == pytest.approx(stated[~true.any(1)].any(1).mean())
    assert result["abnormal_called_normal"] == pytest.approx((~stated[true.any(1)].any(1)).mean())


def test_tag_scores_equal_scikit_learn_s():
    rng = np.random.default_rng(0)
    truth = rng.random(120) < 0.3
    p = (0.3 * truth + 0.7 * rng.random(120)).round(1)
    rows = [
        {**row, "tags": {"a": p[i], "b": 0.5}, "reference_tags": ["a"] * int(truth[i])}
        for i, row in enumerate(system(1))
    ]
    result = score(rows)
    theirs = [sk.roc_auc_score(truth, p), sk.average_precision_score(truth, p), sk.brier_score_loss(truth, p)]
    assert [result[f"tag_{name}"] for name in ("auroc", "average_precision", "brier")] == pytest.approx(theirs)


def test_fixed_and_shuffled_reports_are_blind_and_a_model_that_sees_is_not():
    rows = system(0.9)
    reports = random.Random(0).sample([row["report"] for row in rows], len(rows))
    normal, alarmist = ([{**row, "report": text} for row in rows] for text in (NORMAL, " ".join(SENTENCES)))
    shuffled = [{**row, "report": report} for row, report in zip(rows, reports, strict=True)]
    results = [score(own) for own in (normal, alarmist, shuffled, rows)]
    assert [result["beats_blind_baselines"] for result in results] == [False, False, False, True]
    assert [any("collapse" in w for w in result["warnings"]) for result in results] == [True, True, False, False]
    assert results[0]["macro_f1"] == results[0]["example_f1"] == 0  # the many agreed normals earn nothing
    assert "does not beat" in results[0]["verdict"]


def test_a_collapsed_model_cannot_win_the_checkpoint_choice():
    truth = label_matrix(label_report(row["reference"]) for row in system(1))
    weak = label_matrix(label_report(row["report"]) for row in system(0.3))
    for collapsed in (np.zeros_like(truth), np.ones_like(truth)):
        assert joint_score(0.2, 0.4, *f1_and_chance(collapsed, truth)) < joint_score(
            0.1, 0.25, *f1_and_chance(weak, truth)
        )


def test_the_fixed_baselines_come_from_the_training_reports():
    result = score(
        system(0.9), training_studies=[{"report": "No pneumothorax at all today."}] * 3 + [{"report": "Rib fracture."}]
    )
    assert (result["fixed_reports"]["text"], result["fixed_reports"]["findings"]) == (
        "No pneumothorax at all today.",
        "Fracture.",
    )


def test_repeats_and_earlier_films_are_counted():
    reports = ["Clear. Clear.", "Stable cardiomegaly.", "No effusion.", "No effusion."]
    result = score([{"id": str(i), "report": report, "reference": NORMAL} for i, report in enumerate(reports)])
    names = ["distinct_reports", "commonest_report_share", "repeated_sentence_share", "earlier_film_share"]
    assert [result[name] for name in names] == [3, 0.5, 0.25, 0.25]


def test_a_paired_comparison():
    better, same = (score(system(0.9), against=system(accuracy))["against"]["gain"] for accuracy in (0.5, 0.9))
    assert better["intervals"]["micro_f1"][0] > 0 and same["intervals"]["micro_f1"] == [0, 0]
    with pytest.raises(InputError, match="no line for 000"):
        score(system(0.9), against=system(0.5)[1:])
    with pytest.raises(InputError, match="scored system has no line: 000"):
        score(system(0.9)[1:], against=system(0.5))


def test_a_draft_that_only_brackets_its_report_is_called_a_report():
    assert score([{**row, "draft": f"[{row['report']}]"} for row in system(0.9)])["text"] == "report"


def test_the_split_s_hash_follows_the_references_and_not_their_order():
    hashes = [score(rows)["split_hash"] for rows in (system(1, 9), system(0, 9)[::-1], system(1, 8))]
    assert hashes[0] == hashes[1] != hashes[2]


def test_nothing_is_skipped_silently(cli, tmp_path):
    rows = system(1, 5)
    file = write_lines(tmp_path / "p.jsonl", [{**rows[0], "report": ""}, {**rows[1], "reference": ""}, *rows[2:]])
    result = json.loads(cli("score", file, "--json", "--no-meteor")[1])
    assert (result["no_report"], result["no_reference"], result["studies"]) == (["000"], ["001"], 4)
    for broken, cause in [([*rows, rows[0]], "'000' is repeated"), ([*rows, {"report": "a"}], "line 6 has no id")]:
        status, _, err = cli("score", write_lines(file, broken))
        assert status == 1 and cause in err and "p.jsonl" in err


def test_references_can_come_from_a_data_set_and_a_missing_study_counts(cli, tmp_path, phantoms):
    (tmp_path / "p.csv").write_text("study_id;prediction\ntest0000;The heart is enlarged.\n")
    out = cli("score", tmp_path / "p.csv", "--references", phantoms, "--train", phantoms, "--no-meteor")[1]
    assert "6 study(ies) have no report" in out and "chosen on 18 training" in out and "too few" in out.splitlines()[-1]


def test_another_labeler_s_labels(cli, tmp_path):
    rows = system(0, 4)
    labels = tmp_path / "labels.csv"
    labels.write_text("\n".join([",".join(["Id", *LABEL_COLUMNS]), *(f"{row['id']},,1.0" + "," * 12 for row in rows)]))
    options = ["--labels", labels, "--reference-labels", labels, "--labeler", "Theirs", "--json", "--no-meteor"]
    result = json.loads(cli("score", write_lines(tmp_path / "p.jsonl", rows), *options)[1])
    assert (result["micro_f1"], result["labeler"]) == (1, "Theirs")


def test_text_commands_do_not_import_torch(tmp_path, phantoms):
    file = str(write_lines(tmp_path / "p.jsonl", system(1, 3)))
    commands = [
        ["findings", file],
        ["score", file, "--no-meteor", "--html", f"{file}.html"],
        ["inspect", str(phantoms)],
    ]
    script = f"""
import sys
from monai_align.apps.cli import main
assert [main(command) for command in {commands!r}] == [0, 0, 0]
try:
    main(["--help"])
except SystemExit:
    print("torch" in sys.modules)
"""
    assert execute([sys.executable, "-c", script]).stdout.splitlines()[-1] == "False"


def test_columns_and_pairs_are_never_guessed(cli, tmp_path):
    file = write_lines(tmp_path / "p.jsonl", [{"report": "Edema.", "prediction": "Clear.", "gt": "Edema."}])
    assert "both 'report' and 'prediction'" in cli("score", file)[2]
    assert "no column named 'id'" in cli("score", file, "--column", "report=prediction", "--against", file)[2]
    assert json.loads(cli("score", file, "--column", "report=prediction", "--json", "--no-meteor")[1])["micro_f1"] == 0


def test_whole_reports_are_cut_to_the_section_or_warned_of(cli, tmp_path):
    whole = "INDICATION: Pneumonia.\nFINDINGS: The lungs are clear."
    file = write_lines(tmp_path / "p.jsonl", [{"id": "a", "report": "The lungs are clear.", "reference": whole}])
    assert "scored whole" in cli("score", file, "--no-meteor")[1]
    assert json.loads(cli("score", file, "--section", "findings", "--json", "--no-meteor")[1])["rouge_l"] == 1
    assert json.loads(cli("findings", file, "--column", "report=reference")[1])["findings"] == {"No Finding": 1}
