"""The bundle in MONAI Label's own app, on 127.0.0.1."""

import io
import json
import os
import shutil
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import film, need_monai_label, running, same_weights, wait_for, write_dicom
from PIL import Image

import monai_align
from monai_align.apps.commands.bundle import copy_bundle

CORRECTION = "The heart is enlarged. There is no pneumothorax. A zzyzx <b>bold</b>."


@pytest.fixture
def studies(phantoms, tmp_path):
    need_monai_label()
    (folder := tmp_path / "studies").mkdir()
    for i in range(7):
        shutil.copy(phantoms / "images" / f"test{i:04}_frontal.png", folder / f"film{i}.png")
    write_dicom(folder / "film7.dcm", np.pad(255 - film(), ((0, 0), (30, 0))), "MONOCHROME1")
    return folder


def infer(client, image, output="json", **params):
    return client.post(
        "/infer/monai_align", params={"image": image, "output": output}, data={"params": json.dumps(params)}
    )


def assert_drafts_as_the_command_line(client, studies, model):
    files = sorted(studies.glob("film*"))
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda file: infer(client, file.stem).json(), files))
    for file, answer in zip(files, answers, strict=True):
        assert (answer["draft"], answer["tags"]) == (
            model(file)["draft"],
            pytest.approx(model(file)["tags"], abs=1e-4),
        )
    heat = np.asarray(Image.open(io.BytesIO(infer(client, "film7", "image", heat_map="cardiomegaly").content)))
    assert heat.shape == (96, 158) and not heat[:, :30].any()
    np.testing.assert_allclose(heat, 255 * model.explain(files[7]).heat_map("cardiomegaly"), atol=1)
    assert not client.post("/infer/monai_align", files={"file": ("bad.png", b"no image")}).is_success
    upload = client.post(
        "/infer/monai_align", params={"output": "json"}, files={"file": ("a.dcm", files[7].read_bytes())}
    )
    assert upload.json()["draft"] == answers[7]["draft"]
    assert infer(client, "film0", indication="Cough").json()["indication"] == "Cough"


def test_the_bundle_drafts_and_trains_unchanged_in_the_stock_app(studies, tiny_model, tmp_path):
    app = shutil.copytree(
        Path(sysconfig.get_path("data")) / "monailabel" / "sample-apps" / "monaibundle", tmp_path / "app"
    )
    copy_bundle(app / "model" / "monai_align", tiny_model)
    (app / "sitecustomize.py").write_text("import monai_align.apps.label.compatibility\n")
    command = ["-m", "monailabel.main", "start_server", "--app", app, "--studies", studies, "--host", "127.0.0.1"]
    command += ["--conf", "models", "monai_align", "--conf", "zoo_source", "local", "--conf", "sam2", "false"]
    env = {**os.environ, "PYTHONPATH": str(app), "MONAI_LABEL_DATASTORE_FILE_EXT": '["*.png","*.dcm"]'}
    with running(command, tmp_path / "log", env=env, cwd=tmp_path) as client:
        assert_drafts_as_the_command_line(client, studies, monai_align.load(tiny_model))
        before = infer(client, "film0").json()["tags"]
        for i in range(5):
            label = {"label": ("report.json", json.dumps({"report": CORRECTION}))}
            client.put("/datastore/label", params={"image": f"film{i}", "tag": "final"}, files=label).raise_for_status()
        client.post("/train/monai_align", json={"max_epochs": 2}).raise_for_status()
        # MONAI Label answers 500 if the task logs a line while its status is being serialised.
        wait_for(lambda: (answer := client.get("/train/")).is_success and answer.json()["status"] in ("DONE", "ERROR"))
        assert client.get("/train/").json()["status"] == "DONE", (tmp_path / "log").read_text()[-3000:]
        assert not same_weights(app / "model" / "monai_align" / "models", tiny_model)
        assert infer(client, "film0").json()["tags"] == before  # five studies are too few to teach one


def test_without_monai_label_serve_prints_the_command_that_installs_it(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "monailabel", None)
    status, _, err = cli("serve", tmp_path)
    assert status == 1 and err.endswith("install it with: monai-align install-label\n")
