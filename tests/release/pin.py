"""Pins a release: its surface as VERSION.json, and one of each thing that its users store as VERSION.tar.xz.

    PYTHONPATH=RELEASE_CHECKOUT:tests python tests/release/pin.py

Run it once for each release. All the images are phantoms, and all the text is invented.
"""

import json
import os
import shutil
import signal
import sys
import tarfile
import tempfile
from pathlib import Path

from helpers import TINY, execute, interrupt, open_browser, read_lines, running, wait_for, write_lines
from surface import surface

import monai_align
from monai_align.data import write_phantoms
from monai_align.locations import packaged_bundle

HERE = Path(__file__).resolve().parent
PLACEHOLDER = "/PINNED"  # stands for the folder, in files that hold absolute paths
OPTIONS = {**TINY, "architecture#backbone_stage": 2, "max_epochs": 3, "checkpoint_minutes": 0, "resume": "true"}
RUNS = {"default": ["train"], "small": ["train", "small"], "small_as_published": ["train", "small", "as_published"]}
CORRECTION = "The heart is enlarged. There is no pneumothorax."
#: Reports whose findings or sections a later version may read differently.
AWKWARD = [
    "After removal of the chest drain there is a moderate right pneumothorax.",
    "PORTABLE CHEST FILM ___\n\nHx: cough.\n\nFINDINGS: Effusion: Y\n\nADDENDUM: There is a small nodule.",
]


def train_command(configs, run):
    """With the configs of this folder, and paths relative to the pinned one."""
    files = json.dumps([str(configs / f"{name}.json") for name in RUNS[run]])
    options = {**OPTIONS, "dataset_dir": "data", "output_dir": f"runs/{run}"}
    flags = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    return [sys.executable, "-m", "monai.bundle", "run", "training", "--config_file", files, *flags]


def replace_paths(folder, old, new):
    for file in folder.rglob("*.json*"):
        file.write_text(file.read_text().replace(str(old), str(new)))


def _command(*arguments):
    return execute([sys.executable, "-m", "monai_align", *arguments])


def _data():
    table = write_phantoms("data", train=20, val=2, test=4) / "studies.jsonl"
    rows = read_lines(table)
    for split in ("train", "test"):
        for row, report in zip([row for row in rows if row["split"] == split], AWKWARD, strict=False):
            row["report"] = report
    write_lines(table, rows)


def _runs_and_model():
    for run in RUNS:
        checkpoint = Path("runs", run, "checkpoints", "report_last.pt")
        log, status = interrupt(train_command(packaged_bundle() / "configs", run), checkpoint.exists, signal.SIGTERM)
        assert status == 143, log
        for name in ("cache", "tensorboard"):
            shutil.rmtree(Path("runs", run, name))
    shutil.copytree("runs/small", "unfinished")
    execute(train_command(packaged_bundle() / "configs", "small"))
    shutil.move("runs/small/model", "model")
    shutil.rmtree("runs/small")
    shutil.move("unfinished", "runs/small")


def _predictions():
    _command("report", "data", "--split", "test", "--model", "model", "--out", "whole.jsonl")
    lines = Path("whole.jsonl").read_text().splitlines(keepends=True)
    Path("half.jsonl").write_text("".join(lines[:3]) + lines[3][:40])
    write_lines(Path("other.jsonl"), [{**line, "report": "No finding."} for line in read_lines("whole.jsonl")])


def _review_folder():
    """Returns the server's routes."""
    Path("review").mkdir()
    for number in range(2):
        shutil.copy(f"data/images/test{number:04}_frontal.png", f"review/film{number}.png")
    with running(["-m", "monai_align", "serve", "review", "--model", "model"], Path("log")) as client:
        label = {"label": ("report.json", json.dumps({"report": CORRECTION}))}
        client.put("/datastore/label", params={"image": "film0", "tag": "final"}, files=label).raise_for_status()
        served = routes(client)
    os.remove("log")
    return served


def routes(client):
    paths = client.get("/openapi.json").json()["paths"]
    return sorted(f"{method.upper()} {path}" for path, methods in paths.items() for method in methods)


def _reader_study():
    _command("hit-study", "whole.jsonl", "other.jsonl", "--out", "study.html", "--key", "key.json")
    with open_browser(Path.cwd()) as browser:
        browser.get(Path("study.html").resolve().as_uri())
        browser.find_element("id", "reader").send_keys("A\t")
        for button in ("left", "tie", "right", "save"):
            browser.find_element("id", button).click()
        wait_for(lambda: Path("answers-A.json").exists() and Path("answers-A.json").stat().st_size)
    Path("tally.json").write_text(_command("hit-tally", "key.json", "answers-A.json", "--json").stdout)


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False) if "__pycache__" not in member.name else None


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        _data()
        _runs_and_model()
        _predictions()
        _command("bundle", "bundle", "--model", "model")
        pinned = {**surface(), "routes": _review_folder(), "prediction_keys": list(read_lines("whole.jsonl")[0])}
        _reader_study()
        replace_paths(Path(folder), folder, PLACEHOLDER)
        with tarfile.open(HERE / f"{monai_align.__version__}.tar.xz", "w:xz") as archive:
            archive.add(".", filter=_anonymous)
    (HERE / f"{monai_align.__version__}.json").write_text(json.dumps(pinned, indent=1) + "\n")


if __name__ == "__main__":
    main()
