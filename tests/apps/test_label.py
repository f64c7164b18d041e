"""The real MONAI Label server, on 127.0.0.1."""

import importlib.util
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
from helpers import ROOT, film, missing, running, same_weights, wait_for, write_dicom
from PIL import Image
from selenium.webdriver.support.select import Select

import monai_align
from monai_align.apps.bundle_copy import copy_bundle

CORRECTION = "The heart is enlarged. There is no pneumothorax. A zzyzx <b>bold</b>."


@pytest.fixture
def studies(phantoms, tmp_path):
    if not importlib.util.find_spec("monailabel"):
        missing("MONAI Label: monai-align install-label")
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
        assert (answer["report"], answer["tags"]) == (
            model(file)["report"],
            pytest.approx(model(file)["tags"], abs=1e-4),
        )
    heat = np.asarray(Image.open(io.BytesIO(infer(client, "film7", "image", heat_map="cardiomegaly").content)))
    assert heat.shape == (96, 158) and not heat[:, :30].any()
    np.testing.assert_allclose(heat, 255 * model.explain(files[7]).heat_map("cardiomegaly"), atol=1)
    assert not client.post("/infer/monai_align", files={"file": ("bad.png", b"no image")}).is_success
    upload = client.post(
        "/infer/monai_align", params={"output": "json"}, files={"file": ("a.dcm", files[7].read_bytes())}
    )
    assert upload.json()["report"] == answers[7]["report"]


def test_the_whole_loop_through_the_page(studies, browser, tmp_path):
    def settled(words):
        status = browser.find_element("id", "status")
        wait_for(lambda: browser.find_element("id", "next").is_enabled())
        assert words in status.text, (tmp_path / "log").read_text()[-3000:]

    command, tuned = ["-m", "monai_align", "serve", studies], studies / ".monai_align" / "model" / "monai_align"
    shipped = (ROOT / "bundle" / "models" / "model.pt").read_bytes()
    with running(command, tmp_path / "log") as client:
        assert_drafts_as_the_command_line(client, studies, monai_align.load())
        refused = client.post("/infer/monai_align", files={"file": ("bad.png", b"no image")})
        assert refused.status_code == 422 and "is damaged" in refused.json()["detail"]
        for header in ({"Origin": "http://elsewhere.invalid"}, {"Host": "elsewhere.invalid"}):
            assert client.get("/datastore/", headers=header).status_code == 403

        wrong = {"label": ("report.json", '{"text": "no report"}')}
        assert client.put("/datastore/label", params={"image": "film0"}, files=wrong).status_code == 422
        assert client.get("/datastore/").json()["completed"] == 0

        browser.get(str(client.base_url))
        settled("Edit the draft")
        chosen = Select(browser.find_element("id", "studies")).first_selected_option.text
        assert chosen == client.post("/activelearning/uncertain", json={}).json()["id"]
        before = infer(client, chosen).json()
        assert browser.find_element("id", "text").get_attribute("value") == before["report"]
        browser.find_element("id", "text").clear()
        browser.find_element("id", "text").send_keys(CORRECTION)
        for button, words in [("save", "Saved"), ("train", "zzyzx"), ("next", "Edit the draft")]:
            browser.find_element("id", button).click()
            settled(words)
        assert Select(browser.find_element("id", "studies")).first_selected_option.text != chosen
        assert browser.get_log("browser") == []
        after = infer(client, chosen).json()
        assert after["tags"]["cardiomegaly"] > before["tags"]["cardiomegaly"]

    with running(command, tmp_path / "log") as client:
        assert client.get("/datastore/label", params={"label": chosen, "tag": "final"}).json() == {"report": CORRECTION}
        assert infer(client, chosen).json()["tags"] == after["tags"]
    assert not same_weights(tuned / "models", ROOT / "bundle" / "models")
    assert (ROOT / "bundle" / "models" / "model.pt").read_bytes() == shipped
    assert "film" not in (tmp_path / "log").read_text()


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
        assert infer(client, "film0").json()["tags"] != before


def test_without_monai_label_serve_prints_the_command_that_installs_it(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "monailabel", None)
    status, _, err = cli("serve", tmp_path)
    assert status == 1 and err.endswith("install it with: monai-align install-label\n")
