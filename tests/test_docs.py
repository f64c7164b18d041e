"""Each page's commands and Python examples run in their order, on phantoms under the names that the page uses."""

import ast
import re
import runpy
import shlex
import shutil
import sys

import numpy as np
import openpyxl
import pytest
from helpers import ROOT, TINY, execute, read_lines, write_dicom, write_lines
from PIL import Image
from systems import system

from monai_align.apps.cli import parse_arguments
from monai_align.data import write_phantoms

PAGES = [ROOT / "README.md", ROOT / "bundle" / "docs" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DATA_SETS = ("DATA", "IU", "NIH", "MIMIC", "CheXpert-v1.0", "iu-xray", "nih")
#: These need a server, pip or a reader's answers. tests/apps and tests/writers run them, and here they are only parsed.
ONLY_PARSED = ("listen", "serve", "install-label", "hit-tally")


def commands(page):
    """Without their optional parts."""
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.S).replace("\\\n", "")
    lines = re.findall(r"^    ((?:monai-align|python) .*)", text, re.M)
    return [shlex.split(re.sub(r" \[(?:--|MORE).*?\]", "", line)) for line in lines]


def python_examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.S)


@pytest.fixture(scope="module")
def stand_ins(phantoms, phantom_bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    shutil.copytree(phantom_bundle, folder / "bundle")
    shutil.copytree(ROOT / "examples", folder / "examples")
    for seed, name in enumerate(DATA_SETS):
        write_phantoms(folder / name, train=8, val=2, test=3, seed=seed)
    site, book = write_phantoms(folder / "site", train=0, val=0, test=120), openpyxl.Workbook()
    book.active.append(["AccessionNumber", "report"])
    for number, row in enumerate(read_lines(site / "studies.jsonl")):
        header = {"AccessionNumber": f"A{number}", "PatientID": f"P{number}"}
        write_dicom(folder / "export" / f"{number}.dcm", np.array(Image.open(site / row["image"][0])), **header)
        book.active.append([f"A{number}", row["report"]])
    book.save(folder / "reports.xlsx")
    for name in ("frontal", "lateral", "chest", "previous", "a", "b", "c"):
        view = "lateral" if name == "lateral" else "frontal"
        pixels = np.array(Image.open(phantoms / "images" / f"test0000_{view}.png"))
        write_dicom(folder / f"{name}.dcm", pixels, StudyInstanceUID="1.2.3")
    rows = [f"{number},export/{number}.dcm,No effusion." for number in range(12)]
    for name in ("studies.csv", "reports.csv"):
        (folder / name).write_text("\n".join(["id,image,report", *rows]))
    (folder / "requests.csv").write_text("AccessionNumber\nA1\n")
    (folder / "previous.txt").write_text("There is a small left pleural effusion.")
    return folder


def give_predictions(page, folder):
    """Those that the page reads and doesn't write, of the test split of the data set that it names."""
    written = {words[words.index("--out") + 1] for words in commands(page) if "--out" in words}
    for words in commands(page):
        name = words[words.index("--references") + 1] if "--references" in words else "DATA"
        studies = [row for row in read_lines(folder / name / "studies.jsonl") if row["split"] == "test"]
        rows = [
            {"id": study["id"], "report": row["report"], "reference": study["report"], "image": [str(folder / "a.dcm")]}
            for study, row in zip(studies, system(0.6, 3), strict=True)
        ]
        for file in set(re.findall(r"\w+\.jsonl", " ".join(words))) - written:
            write_lines(folder / file, rows)


def run_module(words, monkeypatch):
    """In this process, with a tiny network that trains for one epoch."""
    quick = {"meteor": False} if "evaluating" in words else {}
    if "training" in words:
        of_the_model = ("architecture", "preprocessing") if "--init_from" in words else ()
        quick = {name: value for name, value in TINY.items() if not name.startswith(of_the_model)}
        quick |= {} if "--tag_epochs" in words else {"tag_epochs": 1}
        if "tags.json" in " ".join(words):
            del quick["max_epochs"]
    flags = [word for name, value in quick.items() for word in (f"--{name}", str(value))]
    monkeypatch.setattr(sys, "argv", [*words[2:], *flags])
    runpy.run_module(words[2], run_name="__main__")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem)
def test_a_page_s_commands(page, stand_ins, no_image_check, cli, tmp_path, monkeypatch):
    folder = shutil.copytree(stand_ins, tmp_path / "work")
    monkeypatch.chdir(folder)
    give_predictions(page, folder)
    for words in commands(page):
        if words[0] == "monai-align" and words[1] in ONLY_PARSED:
            parse_arguments(words[1:])
        elif words[0] == "monai-align":
            status, _, errors = cli(*words[1:], *["--no-meteor"] * (words[1] == "score"))
            assert status == 0, errors
        elif words[1:3] == ["-m", "monai.bundle"]:
            run_module(words, monkeypatch)
        elif words[1].startswith("examples/"):
            execute([sys.executable, *words[1:]])
        elif words[1].startswith("benchmarks/"):  # which need the real data sets
            source = ast.unparse(ast.parse((ROOT / words[1]).read_text()))
            assert [word for word in words if word.startswith("--") and repr(word) not in source] == []


@pytest.mark.parametrize("page", [page for page in PAGES[1:] if python_examples(page)], ids=lambda page: page.stem)
def test_a_page_s_python(page, stand_ins, no_image_check, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "work"))
    names = {}
    for code in python_examples(page):
        exec(code, names)
    assert names.keys() & {"prediction", "index"}


def test_the_readme_shows_its_example_s_real_output(capsys):
    exec(python_examples(PAGES[0])[0], {})
    shown = re.search(r"```text\n(.*?)```", PAGES[0].read_text(), re.S)[1]
    assert capsys.readouterr().out.split() == shown.split()
