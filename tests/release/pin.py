"""Pins a release: one of each thing that its users store as VERSION.tar.xz, and how they were made as VERSION.json.

    PYTHONPATH=RELEASE_CHECKOUT:tests python tests/release/pin.py

Run it once for each release. All the images are phantoms, and all the text is invented.
"""

import json
import multiprocessing
import os
import runpy
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pydicom
from browsing import until
from dicom_peers import HOST, free_port, is_open
from helpers import TINY, open_browser, read_lines, running, wait_for, write_dicom, write_lines
from PIL import Image
from pydicom.data import get_testdata_file
from stored import CORRECTION, PLACEHOLDER, archive, replace_paths, routes, send

import monai_align
from monai_align.data import write_phantoms
from monai_align.imaging.pictures import display_film
from monai_align.imaging.reading import read_radiograph

HERE = Path(__file__).resolve().parent
OPTIONS = {**TINY, "architecture#backbone_stage": 2, "max_epochs": 3, "checkpoint_minutes": 0, "resume": "true"}
#: The runs that are left unfinished: their configs, their options, and the stage in which they are stopped.
RUNS = {
    "default": {"configs": ["train"], "options": OPTIONS, "stage": "report"},
    "tags": {
        "configs": ["train", "tags"],
        "options": {**OPTIONS, "max_epochs": 0, "tag_epochs": 3},
        "stage": "tag",
    },
    "fine_tuning": {
        "configs": ["train"],
        "options": {"init_from": "model", "batch_size": 4, "max_epochs": 3, "checkpoint_minutes": 0}
        | {"meteor": False, "device": "cpu", "resume": "true"},
        "stage": "report",
    },
}
#: Reports whose findings or sections a later version may read differently.
AWKWARD = [
    "After removal of the chest drain there is a moderate right pneumothorax.",
    "PORTABLE CHEST FILM ___\n\nHx: cough.\n\nFINDINGS: Effusion: Y\n\nADDENDUM: There is a small nodule.",
]


def _start(module, *arguments, output=os.devnull):
    """As `python -m`, but forked, so that torch is imported only once."""

    def run():
        sys.argv, sys.stdout = [module, *map(str, arguments)], open(output, "w")  # noqa: SIM115
        runpy.run_module(module, run_name="__main__")

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    return process


def _finish(process, status=0):
    process.join()
    assert process.exitcode == status


def _command(*arguments, status=0, **options):
    _finish(_start("monai_align", *arguments, **options), status)


def _train(configs, **options):
    files = json.dumps([f"installed/configs/{name}.json" for name in configs])
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    return _start("monai.bundle", "run", "training", "--config_file", files, *flags)


def _data():
    table = write_phantoms("data", train=20, val=2, test=4) / "studies.jsonl"
    rows = read_lines(table)
    for split in ("train", "test"):
        for row, report in zip([row for row in rows if row["split"] == split], AWKWARD, strict=False):
            row["report"] = report
    write_lines(table, rows)


def _model():
    """Trained on enough studies to have evidence."""
    write_phantoms("many", train=240, val=160, test=1, seed=1)
    options = {**OPTIONS, "batch_size": 8, "max_epochs": 6, "val_interval": 6, "augment": False}
    options |= {"architecture#tag_pooling": "lse", "decoding#samples": 4, "checkpoint_minutes": 15}
    _finish(_train(["train"], **options, dataset_dir="many", output_dir="finished"))
    shutil.move("finished/model", "model")
    assert json.loads(Path("model/model.json").read_text())["evidence"]["findings"]
    for folder in ("many", "finished"):
        shutil.rmtree(folder)


def _unfinished_runs():
    for name, run in RUNS.items():
        process = _train(run["configs"], **run["options"], dataset_dir="data", output_dir=f"runs/{name}")
        wait_for(Path("runs", name, "checkpoints", f"{run['stage']}_last.pt").exists)
        process.terminate()
        _finish(process, 143)
        for folder in ("cache", "tensorboard"):
            shutil.rmtree(Path("runs", name, folder))


def _predictions():
    _command("report", "data", "--split", "test", "--model", "model", "--out", "whole.jsonl")
    lines = Path("whole.jsonl").read_text().splitlines(keepends=True)
    Path("half.jsonl").write_text("".join(lines[:3]) + lines[3][:40])
    write_lines(Path("other.jsonl"), [{**line, "report": "No finding."} for line in read_lines("whole.jsonl")])
    _command("score", "whole.jsonl", "--json", "--no-meteor", output="scores.json")


def _predictions_of_each_status():
    """By the shipped model, which has an image check: one drafted, one rejected and one failed.

    Only a real chest is drafted, and its image isn't kept.
    """
    Path("mixed").mkdir()
    chest = read_radiograph(get_testdata_file("RG1_J2KI.dcm", download=False))
    Image.fromarray(display_film(chest.pixels)).save("mixed/drafted.png")
    shutil.copy("data/images/test0003_frontal.png", "mixed/rejected.png")
    Path("mixed/failed.png").write_bytes(Path("mixed/rejected.png").read_bytes()[:200])
    _command("report", "mixed", "--out", "mixed.jsonl", status=1)
    os.remove("mixed/drafted.png")


def _export():
    """The test studies as a PACS exports them."""
    for number, row in enumerate(row for row in read_lines("data/studies.jsonl") if row["split"] == "test"):
        header = {"StudyInstanceUID": f"2.25.{number + 1}", "PatientID": f"P{number}", "StudyDate": "20240131"}
        header |= {"AccessionNumber": f"00{number}", "PatientName": "Phantom", "BodyPartExamined": "CHEST"}
        for file, view in zip(row["image"], row["view"], strict=True):
            pixels, position = np.array(Image.open(f"data/{file}")), {"frontal": "PA", "lateral": "LL"}[view]
            write_dicom(Path("export", f"{number}_{view}.dcm"), pixels, ViewPosition=position, **header)


def _worklist_run():
    """It lacks one study, which was exported later."""
    shutil.move("export/3_frontal.dcm", "later.dcm")
    _command("report", "export", "--model", "model", "--out", "worklist.xlsx", "--html", "pages")
    shutil.move("later.dcm", "export/3_frontal.dcm")


def _spool():
    """Study 0 was delivered without its lateral. Study 2 was not, as the archive went down, and its lateral waits."""
    port, archive_port = free_port(), free_port()
    options = ["--port", port, "--send-to", f"ARCHIVE@{HOST}:{archive_port}", "--wait", 0, "--sc", "--model", "model"]
    node = _start("monai_align", "listen", "spool", *options)
    try:
        wait_for(lambda: is_open(port))
        with archive(archive_port) as received:
            send(port, "export/0_frontal.dcm")
            wait_for(lambda: os.listdir("spool/records"))
        (report,) = (document for document in received if document.Modality == "SR")
        pydicom.dcmwrite("delivered.dcm", report, implicit_vr=False)
        send(port, "export/2_frontal.dcm")
        wait_for(lambda: list(Path("spool/outgoing").glob("*/results/*.dcm")))
        send(port, "export/2_lateral.dcm")
    finally:
        node.terminate()
    _finish(node)


def _review_folder():
    """One study corrected twice, one not reviewed, one accepted, and tuned weights. Returns the server's routes."""
    Path("review").mkdir()
    for number in range(3):
        shutil.copy(f"data/images/test{number:04}_frontal.png", f"review/film{number}.png")
    with running(["-m", "monai_align", "serve", "review", "--model", "model"], Path("log")) as client:
        for text in ("The heart is enlarged.", CORRECTION):
            label = {"label": ("report.json", json.dumps({"report": text}))}
            client.put("/datastore/label", params={"image": "film0", "tag": "final"}, files=label).raise_for_status()
        draft = client.get("/review/draft", params={"id": "film2"}).json()
        edit = {**draft["text"], "accepted": True, "model": draft["model"], "images": list(draft["images"])}
        edit["revision"] = client.get("/review/correction", params={"id": "film2"}).json()["revision"]
        edit["review"] = client.get("/review/studies").json()["review"]
        client.put("/review/correction", params={"id": "film2"}, json=edit).raise_for_status()
        client.post("/train/monai_align", json={"max_epochs": 1}).raise_for_status()
        wait_for(Path("review/.monai_align/weights/2").exists, 600)
        wait_for(lambda: client.get("/train/").json()["status"] == "DONE")
        served = routes(client)
    os.remove("log")
    shutil.rmtree("review/.monai_align/logs", ignore_errors=True)
    return served


def _reader_study():
    _command("hit-study", "whole.jsonl", "other.jsonl", "--out", "study.html", "--key", "key.json")
    with open_browser(Path.cwd()) as browser:
        browser.get(Path("study.html").resolve().as_uri())
        until(browser, "#status", "Case 1")
        browser.find_element("id", "reader").send_keys("A\t")
        for button in ("left", "tie", "right", "save"):
            browser.find_element("id", button).click()
        wait_for(lambda: Path("answers-A.json").exists() and Path("answers-A.json").stat().st_size)
    _command("hit-tally", "key.json", "answers-A.json", "--json", output="tally.json")


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False) if "__pycache__" not in member.name else None


def main():
    tags = monai_align.load().spec.tags
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        _data()
        _command("bundle", "installed")
        _model()
        _unfinished_runs()
        shutil.rmtree("installed")
        _command("bundle", "bundle", "--model", "model")
        _predictions()
        _predictions_of_each_status()
        _export()
        _worklist_run()
        _spool()
        _reader_study()
        served = _review_folder()
        pinned = {"runs": RUNS, "tags": tags, "routes": served, "prediction_keys": list(read_lines("whole.jsonl")[0])}
        replace_paths(Path(folder), folder, PLACEHOLDER)
        with tarfile.open(HERE / f"{monai_align.__version__}.tar.xz", "w:xz") as packed:
            packed.add(".", filter=_anonymous)
    (HERE / f"{monai_align.__version__}.json").write_text(json.dumps(pinned, indent=1) + "\n")


if __name__ == "__main__":
    main()
