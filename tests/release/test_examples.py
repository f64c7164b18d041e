"""The first promise: what the last release's user docs show keeps working. pin_examples.py stores it."""

import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import CONFIGS, ROOT, execute, need_monai_label, write_dicom, write_lines
from PIL import Image
from systems import system

from monai_align.apps.cli import parse_arguments

EXAMPLES = json.loads((Path(__file__).parent / "examples.json").read_text())
#: Their work takes a server, or more studies than a quick test has. Other tests do it, and here they are only parsed.
NOT_RUN = re.compile(r"calibrate|site-model|listen|serve|install-label|hit-tally|export exported")
STAND_INS = {"DATA": "studies.csv", "FOLDER_OR_TABLE": "export", "iu-xray": "studies.csv", "nih": "more.csv"}


@pytest.fixture
def files(chests, tmp_path, monkeypatch):
    """Under the names that the docs use."""
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(["frontal", "lateral", "chest", "a", "b", "c", "export/1"]):
        view = "lateral" if name == "lateral" else "frontal"
        pixels = np.array(Image.open(chests / "images" / f"test{number // 2:04}_{view}.png"))
        write_dicom(tmp_path / f"{name}.dcm", pixels, StudyInstanceUID="1.2.3", AccessionNumber="7")
    rows = system(0.6, 12)
    for name in ("reports", "predictions", "ours", "theirs", "other", "seed0", "seed1", "seed2"):
        write_lines(tmp_path / f"{name}.jsonl", rows)
    for name in ("studies", "more"):
        lines = [f"{row['id']},a.dcm,{row['reference']},test" for row in rows]
        training = [f"t{row['id']},b.dcm,{row['reference']},train" for row in rows]
        (tmp_path / f"{name}.csv").write_text("\n".join(["id,image,report,split", *lines, *training]))
    (tmp_path / "requests.csv").write_text("AccessionNumber,report\n7,No effusion.")
    return tmp_path


@pytest.mark.parametrize("command", EXAMPLES["commands"])
def test_a_command(command, files, cli):
    parse_arguments(shlex.split(re.sub(r"[\[\]]|\.\.\.", "", command).replace(" MORE_DATA", ""))[1:])
    if not NOT_RUN.search(command):
        words = shlex.split(re.sub(r"\[.*?\]", "", command).replace("reports.xlsx", "requests.csv"))[1:]
        if "--out reports.jsonl" in command:
            (files / "reports.jsonl").unlink()
        status, _, err = cli(*(STAND_INS.get(word, word) for word in words), *["--no-meteor"] * ("score" in words))
        assert status == 0, err


def test_every_option_of_the_configs_is_still_there():
    configs = " ".join(file.read_text() for file in CONFIGS.glob("*.json"))
    of_others = {"config_file", "use_trace", "nproc_per_node", "node_rank", "master_addr", "master_port"}
    names = {option.split("#")[-1] for option in EXAMPLES["options"]} - of_others
    assert len(names) > 30 and [name for name in names if f'"{name}"' not in configs] == []


@pytest.mark.parametrize("code", EXAMPLES["python"], ids=range(len(EXAMPLES["python"])))
def test_a_python_example(code, files):
    names = {}
    exec(code, names)
    assert names.keys() & {"model", "index"}


def test_the_onnx_example(files, cli):
    (files / "example.py").write_text(EXAMPLES["scripts"]["onnx_findings.py"])
    assert cli("export", "exported")[0] == 0
    assert "cardiomegaly" in execute([sys.executable, "example.py", "exported", "frontal.dcm"]).stdout


@pytest.mark.parametrize("name", EXAMPLES["tutorials"])
def test_a_tutorial(name, files, chests):
    """A cell that today's tutorial still has is run there. The others get chests, as a phantom is rejected."""
    if "label" in name:
        need_monai_label()
    today = json.loads((ROOT / "tutorials" / f"{name}.ipynb").read_text())["cells"]
    cells = EXAMPLES["tutorials"][name]
    if not set(cells) <= {"".join(cell["source"]) for cell in today}:
        execute([sys.executable, "-c", "\n".join([f"DATA = {str(chests)!r}", *cells[1:]])])
