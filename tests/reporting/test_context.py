"""Clinical context, from a study's keys to its prediction and its scores."""

import json
from dataclasses import replace

import layouts
import numpy as np
import pytest
import torch
from helpers import film, read_lines, write_dicom, write_image
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import monai_align
from monai_align import InputError, pipeline
from monai_align.calibration.context_term import fit_context_term
from monai_align.calibration.decisions import Calibrated
from monai_align.calibration.studies import Labelled
from monai_align.data import read_dataset
from monai_align.metrics import score_predictions
from monai_align.metrics.denials import denials
from monai_align.reporting.verdicts import Verdict
from monai_align.reporting.with_context import on_its_side
from monai_align.spec import Evidence, ModelSpec, OperatingPoints
from monai_align.text import label_report
from monai_align.text.brackets import confirmed
from monai_align.text.context import read_context
from monai_align.text.sections import read_indication
from monai_align.text.tags import finding_for
from monai_align.transforms.reports import CONTEXT_IGNORED, NO_CONTEXT_TERM, UNREAD_PRIOR
from monai_align.transforms.views import Frame

TAGS = ["cardiomegaly", "pleural effusion", "pneumothorax"]
POINTS = OperatingPoints(lower=0.01, upper=0.25, sure=0.6)
SPEC = ModelSpec(
    {},
    [],
    TAGS,
    {tag: tag.title() for tag in TAGS},
    {"size": 64},
    {"drop_repeats": True},
    "findings",
    evidence=Evidence(dict.fromkeys(TAGS, POINTS)),
    context={tag: {tag: 4.0} for tag in TAGS},
)


def predict(effusion=0.001, pneumothorax=0.001, spec=SPEC, **context):
    tags = torch.tensor([0.001, effusion, pneumothorax])
    output = {"tags": tags, "present": tags >= 0.25, "thresholds": torch.full((3,), 0.25)}
    frames = [Frame(0, (0, 0, 1, 1), "pa", 1.0)]
    return pipeline.postprocessing(spec)({"pred": output, "image_frames": frames, "context": context})["result"]


def test_a_prior_finding_raises_its_probability_and_reads_as_known():
    alone, known = predict(0.1), predict(0.1, prior_tags=["Effusion"])
    assert "image_tags" not in alone and known["image_tags"] == alone["tags"]
    assert known["tags"]["pleural effusion"] == pytest.approx(expit(np.log(1 / 9) + 4))
    assert known["statements"][0]["prior"] == "known" and "known from the prior study" in known["draft"]
    assert known["image_report"] == alone["report"]


def test_a_new_finding_reads_as_new_and_ranks_above_a_known_one():
    new, known = predict(0.7, prior_tags=[]), predict(0.99, prior_report="Large left pleural effusion.")
    assert new["statements"][0]["prior"] == "new" and new["priority"] > known["priority"]
    for prediction in (new, known):
        for key in ("draft", "draft_impression"):
            assert label_report(confirmed(prediction[key]))["Pleural Effusion"] == 1


def test_what_the_image_speaks_against_is_not_stated_and_never_called_resolved():
    prediction = predict(0.009, prior_tags=["pleural effusion", "fracture"])
    assert prediction["tags"]["pleural effusion"] > POINTS.upper and not prediction["flagged"]
    assert set(prediction["check_for"]) == {"pleural effusion", "fracture"}
    assert "effusion" not in prediction["report"] and "resol" not in prediction["draft"]


@pytest.mark.parametrize("indication", ["Rule out pneumothorax", "cough, r/o PTX", "?pneumothorax"])
def test_an_indication_asks_unless_the_image_rules_it_out(indication):
    asked = predict(pneumothorax=0.015, indication=indication)
    assert asked["check_for"] == ["pneumothorax"] and predict(pneumothorax=0.015)["check_for"] == []
    assert asked["tags"] == asked["image_tags"] and not asked["flagged"]
    assert predict(indication=indication)["check_for"] == []


@given(st.floats(0, 1), st.floats(0, 1), st.lists(st.sampled_from(TAGS)), st.sampled_from(["", "Effusion?"]))
def test_context_never_causes_a_denial(effusion, pneumothorax, prior, indication):
    probabilities = effusion**4, pneumothorax**4
    ours, alone = predict(*probabilities, prior_tags=prior, indication=indication), predict(*probabilities)
    for key in ("report", "draft"):
        texts = confirmed(ours[key]), confirmed(alone[key])
        with_context, without = (denials(text, label_report(text)).every for text in texts)
        assert with_context <= without


def test_context_that_is_not_used_is_named(tiny_model, tmp_path):
    assert NO_CONTEXT_TERM in predict(spec=replace(SPEC, context={}), prior_tags=[])["warnings"]
    pending = predict(0.7, prior_report="Report pending.")
    assert UNREAD_PRIOR in pending["warnings"] and "prior" not in pending["statements"][0]
    assert (
        CONTEXT_IGNORED in monai_align.load(tiny_model)(write_image(tmp_path / "a.png"), indication="Cough")["warnings"]
    )


def test_the_term_is_fitted_over_frozen_logits():
    rng = np.random.default_rng(0)
    logits, had = rng.normal(-2, 1, (4000, 3)), rng.random((4000, 3)) < 0.3
    truth = (rng.random(logits.shape) < expit(logits + had * [2, 1, -1])).astype(int)
    studies = [{"id": str(i), "prior_tags": np.array(TAGS)[own].tolist()} for i, own in enumerate(had)]
    model = Calibrated(replace(SPEC, context={}), np.ones(3), np.zeros(3), np.full(3, 0.25))
    term = fit_context_term(model, logits, Labelled.of(studies, truth))
    assert [term[tag].get(tag, 0) for tag in TAGS] == pytest.approx([2, 1, 0], abs=0.2)


def test_a_prior_is_the_same_patient_s_previous_study_and_no_other(tmp_path):
    visits = [("b", 1, "2024-02-01"), ("a", 1, "2024-01-01"), ("c", 1, "2024-03-01"), ("d", 1, "2024-03-01")]
    visits += [("e", 1, "2024-04-01"), ("f", 2, "2024-05-01"), ("g", 2, "")]
    rows = ["id,image,patient_id,study_date,report"]
    for seed, (id, patient, date) in enumerate(visits):
        rows.append(f"{id},{write_image(tmp_path / f'{id}.png', seed).name},{patient},{date},No {id} effusion.")
    (tmp_path / "t.csv").write_text("\n".join(rows))
    priors = {
        s["id"]: s["prior_report"][3]
        for s in read_dataset(tmp_path / "t.csv", priors=True).studies
        if "prior_report" in s
    }
    assert priors == {"b": "a", "c": "b", "d": "b"}


def test_nih_s_priors_follow_its_follow_up_numbers(tmp_path):
    layouts.nih(tmp_path)
    studies = read_dataset(tmp_path, priors=True).studies
    by_visit = {(study["patient_id"], study["visit"]): study for study in studies}
    later = {key: study for key, study in by_visit.items() if "prior_tags" in study}
    assert later and all(
        own["prior_tags"] == by_visit[patient, visit - 1]["tags"] for (patient, visit), own in later.items()
    )


@pytest.mark.parametrize(
    "report",
    [
        "INDICATION: Cough.\nFINDINGS: Small effusion.\nIMPRESSION: Effusion.",
        "History: Cough.\n\nThere is a small effusion.",
        "CLINICAL HISTORY: Cough. There is a small left pleural effusion. The heart is normal in size.",
    ],
)
def test_an_indication_holds_nothing_of_the_findings(report):
    assert read_indication(report) == "Cough."


def test_the_shipped_model_takes_context_from_a_call_flags_a_table_and_dicom(chests, cli, tmp_path):
    model, image = monai_align.load(), chests / "images" / "test0000_frontal.png"
    prior = chests / "images" / "test0001_frontal.png"
    called = model(image, indication="Cough", prior_report="Left pneumothorax.", prior_image=prior)
    assert called["image_tags"] == model(image)["tags"] and "pneumothorax" in json.dumps(
        called["check_for"] + called["statements"]
    )
    assert called["tags"]["pneumothorax"] > called["image_tags"]["pneumothorax"]

    (tmp_path / "prior.txt").write_text("Left pneumothorax.")
    flags = ["--indication", "Cough <b>", "--prior-report", tmp_path / "prior.txt", "--prior-image", prior]
    assert (
        json.loads(cli("report", image, *flags, "--json", "--html", tmp_path / "a.html")[1])["tags"] == called["tags"]
    )
    page = (tmp_path / "a.html").read_text()
    assert "Cough &lt;b&gt;" in page and "Left pneumothorax." in page and "Prior" in page

    (tmp_path / "t.csv").write_text(f"id,image,Indication,Prior Tags\n1,{image},Cough,pneumothorax\n2,{image},,\n")
    assert cli("report", tmp_path / "t.csv", "--out", tmp_path / "out.jsonl")[0] == 0
    given, bare = read_lines(tmp_path / "out.jsonl")
    assert given["tags"] == pytest.approx(called["tags"], abs=1e-4) and "image_tags" not in bare


def test_dicom_gives_the_reason_and_another_patient_s_prior_is_refused(tiny_model, tmp_path):
    model, image = monai_align.load(tiny_model), write_dicom(tmp_path / "a.dcm", film(), ReasonForStudy="Cough")
    assert model(image)["indication"] == "Cough"
    with pytest.raises(InputError, match="another patient"):
        model(image, prior_image=write_dicom(tmp_path / "b.dcm", film(1), PatientID="P2"))


def test_a_model_that_only_copies_the_prior_is_blind_and_misses_what_is_new():
    rng, rows = np.random.default_rng(0), []
    for i in range(200):
        had, new = rng.random() < 0.4, rng.random() < 0.15
        context = {"prior_tags": ["cardiomegaly"] * had, "image_report": "Pneumothorax." * new}
        rows.append({"id": str(i), "report": "Cardiomegaly." * had, **context})
        rows[-1]["reference"] = "Cardiomegaly. " * had + "Pneumothorax. " * new + "No effusion."
    result = score_predictions(rows, meteor=False)
    assert result["baselines"]["copied_prior"]["micro_f1"] == result["micro_f1"] > 0.7
    assert not result["beats_blind_baselines"] and "prior report" in result["verdict"]
    scores = [result["context"][key][f"{kind}_sensitivity"] for key in ("with", "without") for kind in ("new", "known")]
    assert scores == [0, 1, 1, 0]


@pytest.mark.parametrize("prior", [{"prior_report": "Cannot exclude a tiny effusion."}, {"prior_tags": ["effusion?"]}])
def test_a_doubted_prior_is_to_check_and_firms_nothing_up(prior):
    stated = predict(0.4, **prior)
    assert stated["tags"] == stated["image_tags"] and "prior" not in stated["statements"][0]
    assert predict(**prior)["check_for"] == ["pleural effusion"]


@pytest.mark.parametrize(
    ("name", "prior"),
    [("unknown", None), ("efusion", None), ("none", "new"), ("no effusion", "new"), ("right effusion", "known")],
)
def test_a_prior_s_names_are_read_or_named(name, prior):
    prediction = predict(0.7, prior_tags=[name])
    assert prediction["statements"][0].get("prior") == prior and prediction["check_for"] == []
    assert any(name in warning for warning in prediction["warnings"]) == (prior is None)


@pytest.mark.parametrize(
    ("place", "prior"),
    [({"side": "left"}, "new"), ({"proposed_side": "left"}, None), ({"proposed_side": "right"}, "known")],
)
def test_a_finding_on_the_other_side_is_not_the_known_one(place, prior):
    verdict = Verdict("pleural effusion", finding_for("effusion"), "present", 0.7, 0.25, prior="known")
    assert on_its_side(verdict, place, read_context({"prior_report": "Large right pleural effusion."})).prior == prior
