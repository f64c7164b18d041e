"""The README's training command, exactly as written, and what its model can see."""

import json
import random
import re
import shlex
import sys

import numpy as np
import pytest
from helpers import ROOT, execute

import monai_align
from monai_align.data import read_dataset
from monai_align.metrics import score_predictions
from monai_align.text.brackets import confirmed

COMMAND = "python -m monai.bundle run training --config_file bundle/configs/train.json"
WORDS = {
    "cardiomegaly": "enlarged|cardiomegaly",
    "device": "pacemaker",
    "effusion": "effusion",
    "nodule": "nodule",
    "opacity": "opacity",
}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("first")).joinpath("bundle").symlink_to(ROOT / "bundle")
    return folder, execute([sys.executable, *shlex.split(COMMAND)[1:]], cwd=folder)


@pytest.fixture(scope="module")
def unseen(first_run):
    run = first_run[0] / "runs" / "train"
    studies = read_dataset(run / "phantoms").split("test")
    drawn = json.loads((run / "phantoms" / "drawn.json").read_text())
    return monai_align.load(run), studies, [drawn[study["id"]] for study in studies]


def sided_f1(predictions, drawn):
    """Judged by the phantoms' own record and a plain search for words, not by the labeler."""
    stated = {
        (i, tag, next(iter(re.findall("left|right", sentence)), None))
        for i, prediction in enumerate(predictions)
        for sentence in confirmed(prediction["draft"]).lower().split(". ")
        for tag, words in WORDS.items()
        if re.search(words, sentence) and not re.search(r"\bno\b", sentence)
    }
    true = {(i, finding["tag"], finding["side"]) for i, findings in enumerate(drawn) for finding in findings}
    return 2 * len(stated & true) / (len(stated) + len(true))


def test_it_says_what_it_does_and_its_next_command_works(first_run):
    folder, done = first_run
    assert COMMAND in (ROOT / "README.md").read_text() and "generated chest phantoms" in done.stderr
    assert json.loads((folder / "runs" / "train" / "run.json").read_text())["command"] == COMMAND
    assert "are not used" not in done.stdout + done.stderr
    assert "Finding F1" in done.stdout and "The first validation reports" in done.stdout
    suggested = shlex.split(done.stdout.split("Next, try:\n")[1].splitlines()[0])
    assert json.loads(execute([sys.executable, "-m", "monai_align", *suggested[1:], "--json"], cwd=folder).stdout)[
        "report"
    ]


def test_it_names_findings_with_their_side_and_falls_to_chance_on_shuffled_images(unseen):
    model, studies, drawn = unseen
    others = random.Random(0).sample(studies, len(studies))
    own = list(model.stream(studies))
    shuffled = list(
        model.stream([{**study, "image": other["image"]} for study, other in zip(studies, others, strict=True)])
    )
    print(f"F1 with the side: {sided_f1(own, drawn):.3f}; on shuffled images {sided_f1(shuffled, drawn):.3f}")
    assert sided_f1(own, drawn) >= 0.9 and sided_f1(shuffled, drawn) < 0.25  # chance is about 0.15
    assert [score_predictions(p, meteor=False)["beats_blind_baselines"] for p in (own, shuffled)] == [True, False]


def test_its_statements_are_checked_and_its_boxes_lie_on_the_findings(unseen):
    model, studies, drawn = unseen
    assert set(model.spec.evidence.findings) == {*WORDS, "pacemaker"}
    denied, hits, cases = 0, [], sum(map(len, drawn))
    # With neither the views' names nor their order to go by.
    for prediction, findings in zip(model.stream([study["image"][::-1] for study in studies]), drawn, strict=True):
        boxes = {finding["tag"]: np.divide(finding["box"], 128) for finding in findings}
        assert not re.search("pneumothorax|bones|cm|patchy", prediction["report"])  # no tag stands behind these
        assert {"pneumothorax", "bones"} <= set(prediction["not_assessed"])
        for statement in prediction["statements"]:
            tag = statement["findings"][0].replace("pacemaker", "device")
            if statement["state"] == "absent":
                denied += len(boxes.keys() & statement["findings"])
            elif "box" in statement and tag in boxes:
                centre = np.reshape(statement["box"], (2, 2)).mean(0)
                inside = (boxes[tag][:2] <= centre).all() and (centre <= boxes[tag][2:]).all()
                hits.append(inside and "frontal" in prediction["image"][statement["view"]])
    print(f"Denied {denied} of {cases} findings; {sum(hits)} of {len(hits)} boxes are centred on theirs")
    assert denied <= 0.12 * cases and len(hits) > cases / 2 and np.mean(hits) >= 0.85


def test_a_heat_map_s_peak_falls_inside_its_finding(unseen):
    model, studies, drawn = unseen
    shares, predictions = {}, list(model.stream(studies))
    for method in ("class", "attention"):
        hits = []
        for prediction, findings in zip(predictions, drawn, strict=True):
            explanation = model.explain(prediction, method) if findings else None
            for finding in findings:
                heat, (left, top, right, bottom) = explanation.heat_map(finding["tag"]), finding["box"]
                row, column = np.argwhere(heat == heat.max()).mean(0)
                hits.append(left <= column < right and top <= row < bottom)
        shares[method] = float(np.mean(hits))
    print(f"Peaks inside the box: {shares}")
    assert shares["class"] >= max(0.8, shares["attention"])
