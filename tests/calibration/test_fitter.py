"""Fitting a calibrated model to another hospital, and comparing two models, on invented logits."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from monai_align.calibration.comparison import compare, percent_text
from monai_align.calibration.decisions import Calibrated
from monai_align.calibration.fitter import Fitter
from monai_align.calibration.studies import Labelled
from monai_align.spec import Localisation, ModelSpec
from monai_align.text.tags import tag_findings

TAGS = ["pneumothorax", "pleural effusion", "cardiomegaly", "consolidation"]


def hospital(count, seed, shift=0.0):
    """Logits that are `shift` too high, and their studies, of which a patient has two."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(-3, 2, (count, len(TAGS)))
    studies = [{"id": str(number), "patient_id": str(number // 2)} for number in range(count)]
    return logits + shift, Labelled.of(studies, (rng.random(logits.shape) < expit(logits)).astype(int))


def false_positives(model, logits, studies):
    return model.decide(logits, studies.views).any_positive()[studies.normals(TAGS)].mean()


@pytest.fixture(scope="module")
def model():
    spec = ModelSpec({}, [], TAGS, tag_findings(TAGS), {}, {}, "findings")
    model = Fitter(Calibrated(spec, np.ones(4), np.zeros(4), np.full(4, 0.5)), anew=True).fit(*hospital(1000, 0)).model
    evidence = replace(model.spec.evidence, places={"pneumothorax": Localisation(0.8)})
    return model._replace(spec=replace(model.spec, evidence=evidence))


@pytest.mark.parametrize(("shift", "sensitivity"), [(2.5, 0.9), (-2.5, 0.9), (-2.5, 0.97)])
def test_both_limits_hold_on_a_shifted_hospital_s_new_studies(model, shift, sensitivity):
    site, fitted = Fitter(model, sensitivity, 0.1).fit(*hospital(600, 1, shift))
    logits, studies = hospital(3000, 2, shift)
    before, after = (own.decide(logits, studies.views) for own in (model, site))
    normal, case = studies.normals(TAGS), studies.truth == 1
    assert before.any_positive()[normal].mean() > 0.5 or before.denied[case].mean() > 0.3
    assert after.any_positive()[normal].mean() < 0.12 and after.denied[case].mean() <= 1 - sensitivity
    assert after.stated[case].mean() > 0.25 and after.probabilities.mean() == pytest.approx(case.mean(), abs=0.02)
    assert fitted == TAGS and site.spec.evidence.places == model.spec.evidence.places


@pytest.mark.parametrize("limit", [0, 0.05, 0.2])
def test_the_limit_holds_though_unfitted_findings_or_certain_mistakes_would_exceed_it(model, limit):
    logits, studies = hospital(400, 1, shift=2.5)
    studies.truth[:, :3] = -1
    logits[np.flatnonzero(studies.normals(TAGS))[:5], 3] = 7
    site, fitted = Fitter(model, false_alarms=limit).fit(logits, studies)
    assert fitted == ["consolidation"]
    assert false_positives(model, logits, studies) > 0.5 and false_positives(site, logits, studies) <= limit
    for tag in TAGS[:3]:
        then, now = (own.spec.evidence.findings[tag] for own in (model, site))
        assert now.upper > then.upper and now.lower == then.lower


def test_both_limits_hold_in_each_view(model):
    logits, studies = hospital(2000, 1)
    studies = studies._replace(views=np.where(np.arange(2000) < 500, "AP", "PA"))
    logits[:500] += [1.5, 1.5, 1.5, -2]
    site, portable = Fitter(model, false_alarms=0.1).fit(logits, studies).model, studies.part(studies.views == "AP")
    assert false_positives(site, logits[:500], portable) <= 0.1
    counts = site.spec.evidence.findings["consolidation"].counts
    assert list(counts) == ["AP", "PA"] and counts["AP"]["cases_denied"] <= 0.1 * counts["AP"]["cases"]


def test_decisions_follow_the_rules_of_a_report(model):
    logits = np.array([[-9, -9, -9, -9]] * 2)
    assert model.decide(logits, np.array(["PA", "lateral"])).denied.tolist() == [[True] * 4, [False] * 4]


def test_studies_without_labels_are_not_normal_however_many_they_are():
    _, studies = hospital(100, 1)
    normal = studies.normals(TAGS)
    studies.truth[30:] = -1
    assert studies.normals(TAGS).tolist() == [*normal[:30], *[False] * 70] and normal[:30].any()


def test_a_rare_or_unlabelled_finding_keeps_its_values_and_one_that_fails_here_is_no_longer_assessed(model):
    logits, studies = hospital(600, 1, shift=0.5)
    studies.truth[np.flatnonzero(studies.truth[:, 0])[9:], 0] = 0
    studies.truth[:, 1] = -1
    logits[:, 2] = np.roll(logits[:, 2], 7)
    site, fitted = Fitter(model, false_alarms=0.7).fit(logits, studies)
    assert fitted == ["cardiomegaly", "consolidation"] and list(site.spec.evidence.unassessed) == ["cardiomegaly"]
    for tag in TAGS[:2]:
        assert site.spec.evidence.findings[tag] == replace(model.spec.evidence.findings[tag], sensitivity=0.9)
    for then, now in zip(model[1:], site[1:], strict=True):
        assert (then[:2] == now[:2]).all() and then[3] != now[3]


def test_cross_validation_keeps_a_patient_s_studies_from_their_own_thresholds(model):
    logits, studies = hospital(300, 3)
    folds = studies.folds(10)
    assert (np.sum(folds, axis=0) == 1).all() and all((fold[::2] == fold[1::2]).all() for fold in folds)
    first = Fitter(model).cross_validated(logits, studies).probabilities
    studies.truth[folds[0]] = 1 - studies.truth[folds[0]]
    second = Fitter(model).cross_validated(logits, studies).probabilities
    assert (first == second).all(1).tolist() == folds[0].tolist()


def test_an_interval_is_never_a_point_and_is_wider_for_few_patients():
    everyone, hits = np.ones(40, bool), np.arange(40) < 20
    assert percent_text(everyone, everyone, np.arange(40)) == "100 (91-100)"
    assert percent_text(hits, everyone, np.arange(40) // 10) == "50 (0-100)"
    assert percent_text(hits, ~everyone, np.arange(40)) == "n/a"


def test_a_comparison_says_when_the_new_model_is_worse_but_not_for_one_study(model):
    logits, studies = hospital(200, 4)
    before = model.decide(logits, studies.views)
    result = compare(before, model.decide(logits + 2, studies.views), studies, model.spec, 4, "held out")
    assert result["worse"] and "is worse" in result["summary"] and "on normal studies rose" in result["summary"]
    assert result["rows"][0]["after"] > result["rows"][0]["before"] + 0.2
    assert not compare(before, before, studies, model.spec, 4, "held out")["worse"]

    logits, studies = logits[:16], studies.part(np.arange(200) < 16)
    before = model.decide(logits, studies.views)
    logits[(studies.normals(TAGS) & ~before.any_positive()).argmax()] = 9
    result = compare(before, model.decide(logits, studies.views), studies, model.spec, 4, "held out")
    assert result["rows"][0]["after"] > result["rows"][0]["before"] + 0.05
    assert not result["worse"] and "So few show little" in result["summary"]
