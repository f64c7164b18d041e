"""The second promise: what users stored with each release that pin.py has pinned opens whole."""

import json
import logging
import re
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import monai.bundle
import openpyxl
import pydicom
import pytest
from dicom_peers import HOST, free_port, is_open
from helpers import TINY, need_monai_label, read_lines, run_bundle, running, wait_for
from light_node import covered, replaced
from stored import CORRECTION, PLACEHOLDER, archive, replace_paths, routes, send

import monai_align
from monai_align import InputError
from monai_align.apps.cli import parse_arguments
from monai_align.apps.commands.listen import serve
from monai_align.data import read_dataset
from monai_align.errors import user_error
from monai_align.records import with_status

HERE = Path(__file__).parent
IMAGE = "data/images/test0003_frontal.png"
DOCUMENTED_ROUTES = r" /(?:infer/\{model|datastore|train|activelearning|review/corrections)"
PINNED = {file.stem: json.loads(file.read_text()) for file in sorted(HERE.glob("*.*.*.json"))}
every_release = pytest.mark.parametrize("version", PINNED)
since_0_2 = pytest.mark.parametrize("version", [version for version in PINNED if version != "0.1.0"])


@pytest.fixture
def stored(version, tmp_path, monkeypatch):
    with tarfile.open(HERE / f"{version}.tar.xz") as packed:
        packed.extractall(tmp_path, filter="data")
    replace_paths(tmp_path, PLACEHOLDER, tmp_path)
    monkeypatch.chdir(tmp_path)
    logging.getLogger("monai_align").setLevel(logging.INFO)
    return tmp_path


@every_release
def test_no_shipped_tag_is_gone(version):
    assert set(PINNED[version]["tags"]) <= set(monai_align.load().spec.tags)


@every_release
def test_a_model_folder_computes_what_it_did(stored, version, cli):
    assert cli("report", "data", "--split", "test", "--model", "model", "--out", "new.jsonl")[0] == 0
    for then, now in zip(read_lines("whole.jsonl"), read_lines("new.jsonl"), strict=True):
        assert now["flagged"] == then["flagged"] and now["tags"] == pytest.approx(then["tags"], abs=1e-4)
        assert now["report"].endswith(".") and set(PINNED[version]["prediction_keys"]) <= now.keys()


def decided(prediction, *states):
    return {tag for own in prediction["statements"] if own["state"] in states for tag in own["findings"]}


@since_0_2
def test_a_model_s_evidence_states_and_denies_what_it_did(stored):
    then = read_lines("whole.jsonl")
    now = list(monai_align.load("model").stream([line["image"] for line in then]))
    for states in [("present", "possible"), ("absent",)]:
        assert [decided(line, *states) for line in now] == [decided(line, *states) for line in then]
        assert any(decided(line, *states) for line in then)


def resume(version, name, **options):
    run = PINNED[version]["runs"][name]
    run_bundle(*run["configs"], **{**run["options"], "dataset_dir": "data", "output_dir": f"runs/{name}", **options})


@pytest.mark.parametrize(
    ("version", "name"), [(version, name) for version in PINNED for name in PINNED[version]["runs"]]
)
def test_an_unfinished_run_resumes_by_the_same_command(stored, version, name, caplog):
    began, stage = (
        json.loads(Path("runs", name, "run.json").read_text())["model"],
        PINNED[version]["runs"][name]["stage"],
    )
    resume(version, name)
    assert f"Resumed from the {stage} stage" in caplog.text and f"{stage} epoch 3/3" in caplog.text
    ended = json.loads(Path("runs", name, "model", "model.json").read_text())
    began["decoding"].pop("compose", None)  # it did nothing
    for part in ("architecture", "preprocessing", "decoding", "words", "tags"):
        assert ended[part] == began[part]
    assert monai_align.load(f"runs/{name}")(IMAGE)["tags"]


@pytest.mark.parametrize("version", ["0.1.0"])
def test_a_run_resumes_if_a_report_has_lost_its_section_but_not_on_other_studies(stored, version, caplog):
    with pytest.raises(InputError, match="on other studies"):
        resume(version, "default", unit="image")
    with pytest.raises(InputError, match="on other studies"):
        resume(version, "default", report_tags=True)
    table = stored / "data" / "studies.jsonl"
    table.write_text(table.read_text() + json.dumps({**read_lines(table)[5], "id": "new", "patient_id": "new"}) + "\n")
    resume(version, "default")
    assert "read some reports differently" in caplog.text and "21 studies" in caplog.text
    assert "report epoch 3/3" in caplog.text


@every_release
def test_half_written_predictions_are_completed(stored, cli):
    kept = read_lines("whole.jsonl")[2]
    assert cli("report", "data", "--split", "test", "--model", "model", "--out", "half.jsonl", "--resume")[0] == 0
    lines = read_lines("half.jsonl")
    assert sorted(line["id"] for line in lines) == [line["id"] for line in read_lines("whole.jsonl")]
    assert kept in lines
    assert json.loads(cli("score", "whole.jsonl", "--json", "--no-meteor")[1])["studies"] == 4


@since_0_2
def test_a_prediction_has_its_status(stored):
    lines = list(map(with_status, read_lines("mixed.jsonl")))
    assert [line["status"] for line in lines] == [Path(line["image"][0]).stem for line in lines]
    assert {line["status"]: "tags" in line for line in lines} == {"drafted": True, "rejected": False, "failed": False}


@since_0_2
def test_predictions_score_as_they_did(stored, cli):
    then, now = json.loads(Path("scores.json").read_text()), cli("score", "whole.jsonl", "--json", "--no-meteor")[1]
    for key in ("studies", "split_hash", "bleu_1", "bleu_4", "rouge_l", "cider", "micro_f1", "tag_auroc"):
        assert json.loads(now)[key] == pytest.approx(then[key]), key


@every_release
def test_a_copied_bundle_infers_and_evaluates_by_its_own_configs(stored):
    def run(verb, config, **options):
        file = str(stored / "bundle" / "configs" / f"{config}.json")
        monai.bundle.run(verb, config_file=file, logging_file=False, dataset_dir="data", **options)

    run("inference", "inference", split="test", output_dir="inferred")
    run("evaluating", "evaluate", meteor=False, output_dir="evaluated")
    studies = read_dataset("data").split("test")
    reports = [prediction["report"] for prediction in monai_align.load("model").stream(studies)]
    for folder in ("inferred", "evaluated"):
        assert [line["report"] for line in read_lines(f"{folder}/predictions.jsonl")] == reports
    assert monai.bundle.load("bundle", bundle_dir=stored, device="cpu").top_tags


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_a_copied_bundle_is_told_to_renew_its_training_configs_and_keeps_all_else(stored, cli):
    bundle, configs = stored / "bundle", stored / "bundle" / "configs"
    (configs / "mine.json").write_text('{"seed": 3}')
    before = {file: file.read_bytes() for file in bundle.rglob("*") if file.is_file()}
    options = {"config_file": str(configs / "train.json"), "logging_file": False, "dataset_dir": "data", **TINY}
    with pytest.raises(RuntimeError) as refusal:
        monai.bundle.run("training", **options, output_dir="trained")
    assert f"renew them with `monai-align bundle {bundle}`" in str(user_error(refusal.value))

    assert cli("bundle", bundle)[0] == 0
    aside = {configs / file.relative_to(configs / "before-renewal"): file for file in configs.glob("before-*/**/*")}
    assert {file: aside.get(file, file).read_bytes() for file in before} == before
    assert aside.keys().isdisjoint([configs / "inference.json", configs / "mine.json"])
    assert "not an empty folder" in cli("bundle", bundle)[2]
    monai.bundle.run("training", **options, output_dir="trained", tag_epochs=0, frozen_stages=4)
    assert monai_align.load("trained")(IMAGE)["tags"]


def worklist_rows():
    header, *rows = openpyxl.load_workbook("worklist.xlsx").active.values
    return {row["accession"]: row for row in (dict(zip(header, row, strict=True)) for row in rows)}


@since_0_2
def test_a_worklist_run_keeps_its_studies_and_gains_the_new_one(stored, cli):
    then, lines = worklist_rows(), read_lines("worklist.xlsx.jsonl")
    status, _, errors = cli(
        "report", "export", "--model", "model", "--out", "worklist.xlsx", "--html", "pages", "--resume"
    )
    now = worklist_rows()
    assert status == 0, errors
    assert read_lines("worklist.xlsx.jsonl")[:3] == lines and sorted(now) == ["000", "001", "002", "003"]
    for accession, row in then.items():
        for column in ("status", "priority", "patient_id", "id", "findings", "report", "p_cardiomegaly"):
            assert now[accession][column] == row[column]
    assert len(list(Path("pages").glob("*.html"))) == 5 and "2.25.4" in Path("pages/index.html").read_text()


@since_0_2
def test_a_spool_delivers_its_results_and_adds_late_views_to_its_reports(stored):
    waiting = [pydicom.dcmread(file) for file in Path("spool/outgoing").glob("*/results/*.dcm")]
    port, archive_port, stop = free_port(), free_port(), threading.Event()
    options = f"--port {port} --send-to ARCHIVE@{HOST}:{archive_port} --wait 0 --model model --keep 1e6"
    with archive(archive_port) as received, ThreadPoolExecutor() as threads:
        node = threads.submit(serve, parse_arguments(["listen", "spool", *options.split()]), stop)
        try:
            wait_for(lambda: is_open(port) or node.done())
            send(port, "export/0_lateral.dcm")
            wait_for(lambda: len(received) == 4 or node.done(), 60)
        finally:
            stop.set()
            node.result()
    by_uid = {document.SOPInstanceUID: document for document in received}
    assert len(waiting) == 2
    for document in waiting:
        delivered = by_uid.pop(document.SOPInstanceUID)
        assert all(delivered.get(part) == document.get(part) for part in ("ContentSequence", "PixelData"))
    earlier = [
        pydicom.dcmread("delivered.dcm", force=True),
        *(document for document in waiting if document.Modality == "SR"),
    ]
    assert {replaced(report) for report in by_uid.values()} == {report.SOPInstanceUID for report in earlier}
    assert [len(covered(report)) for report in by_uid.values()] == [2, 2]


@every_release
def test_a_review_folder_keeps_its_corrections_routes_and_weights_and_tunes_them(stored, version):
    need_monai_label()
    labels = {file.stem: json.loads(file.read_text()) for file in Path("review/labels/final").glob("*.json")}
    history = {file.stem: json.loads(file.read_text()) for file in Path("review/labels/history/final").glob("*.json")}
    kept = max(1, len(list(Path("review/.monai_align/weights").glob("[0-9]*"))))
    tags = monai_align.load("review/.monai_align/model/monai_align")("review/film1.png")["tags"]
    with running(["-m", "monai_align", "serve", "review"], stored / "log") as client:
        documented = [route for route in PINNED[version]["routes"] if re.search(DOCUMENTED_ROUTES, route)]
        assert set(documented) <= set(routes(client)) and client.get("/").is_success
        assert labels["film0"] == {"report": CORRECTION}
        for id, label in labels.items():
            assert client.get("/datastore/label", params={"label": id, "tag": "final"}).json() == label
        for id, versions in history.items():
            assert len(client.get("/review/correction", params={"id": id}).json()["versions"]) == len(versions)
        draft = client.post("/infer/monai_align", params={"image": "film1", "output": "json"}).json()
        assert draft["tags"] == pytest.approx(tags, abs=1e-4) and client.get("/review/tuning").json()["in_use"] == kept
        client.post("/train/monai_align", json={"max_epochs": 1}).raise_for_status()
        wait_for(lambda: (answer := client.get("/train/")).is_success and answer.json()["status"] in ("DONE", "ERROR"))
        assert client.get("/train/").json()["status"] == "DONE"
        assert client.get("/review/tuning").json()["in_use"] == kept + 1


@every_release
def test_a_reader_study_is_tallied_as_it_was(stored, cli):
    then = json.loads(Path("tally.json").read_text())
    assert json.loads(cli("hit-tally", "key.json", "answers-A.json", "--json")[1]).items() >= then.items()
    assert then["tie"] == pytest.approx(1 / 3)
