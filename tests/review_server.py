"""A review server for one test alone. It runs in this process, so a new one costs a fraction of a second."""

import importlib
import json
import os
import socket
import tarfile
import threading
import time
from contextlib import contextmanager
from urllib.parse import urlencode

import numpy as np
from browsing import find, one, press, texts
from helpers import ROOT, need_monai_label, wait_for
from PIL import Image
from selenium.webdriver import Keys

CORRECTION = "The heart is enlarged. There is no pneumothorax. A zzyzx <b>bold</b>."
PLAIN = {"draft": "There is a left pleural effusion.", "draft_impression": "Left pleural effusion."}
TWO_VIEWS = "1.2.3"


def import_monai_label():
    need_monai_label()
    importlib.import_module("monai_align.apps.label.compatibility")


def unpack_phantom_model(folder):
    """The one that 0.2.0 stored. It has evidence, and finds and places what is drawn on a phantom."""
    with tarfile.open(ROOT / "tests" / "release" / "0.2.0.tar.xz") as archive:
        members = [member for member in archive if os.path.normpath(member.name).startswith("model/")]
        archive.extractall(folder, members, filter="data")
    return folder / "model"


class Client:
    """The requests that the tests make of a server at this address."""

    def __init__(self, url):
        import httpx

        self.url = url
        self.client = httpx.Client(base_url=url, timeout=300, trust_env=False, headers={"Connection": "close"})

    def link(self, id):
        return f"{self.url}?{urlencode({'study': id})}"

    def infer(self, image=(), output="json", **request):
        return self.client.post("/infer/monai_align", params={"image": image, "output": output}, **request)

    def label(self, id):
        return self.client.get("/datastore/label", params={"label": id, "tag": "final"}).json()

    def put_label(self, id, report):
        files = {"label": ("report.json", json.dumps({"report": report}))}
        self.client.put("/datastore/label", params={"image": id}, files=files).raise_for_status()

    def exported(self):
        rows = map(json.loads, self.client.get("/review/corrections.jsonl").text.splitlines())
        return {row["study_id"]: row for row in rows}


class Server(Client):
    """It can be stopped, and started again at the same address."""

    def __init__(self, folder, app):
        self.folder, self.app, self.port = folder, app, 0
        self.start()
        super().__init__(f"http://127.0.0.1:{self.port}/")

    def start(self):
        import uvicorn

        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.uvicorn = uvicorn.Server(uvicorn.Config("monai_align.apps.label.server:app", log_config=None))
        self.thread = threading.Thread(target=self.uvicorn.run, args=[[listener]], daemon=True)
        self.thread.start()
        wait_for(lambda: self.uvicorn.started, 60)

    def stop(self):
        self.uvicorn.should_exit = True
        self.thread.join()


@contextmanager
def serving(folder, model, monkeypatch, *options):
    """What `monai-align serve` would run."""
    from monailabel.config import Settings, settings
    from monailabel.interfaces.utils.app import app_instance, clear_cache
    from monailabel.utils.async_tasks import utils

    from monai_align.apps.cli import parse_arguments
    from monai_align.apps.commands import serve

    arguments = parse_arguments(["serve", str(folder), *(["--model", str(model)] if model else []), *map(str, options)])
    monkeypatch.setattr(os, "environ", dict(os.environ))
    serve._set_up(folder / serve.APP_FOLDER, serve._source(arguments), arguments.model, arguments.template, [])
    for name, value in Settings():
        monkeypatch.setattr(settings, name, value)
    monkeypatch.setattr(utils, "background_tasks", {})
    server = Server(folder, app_instance())
    try:
        yield server
    finally:
        server.stop()
        server.app.drafts.stop()
        clear_cache()


def settle(browser, id):
    """Wait until a study is shown."""
    wait_for(
        lambda: browser.execute_script("return shownAt < Infinity && editor.study?.id") == id or time.sleep(0.05), 60
    )
    assert find(browser, "canvas") and one(browser, "#study-name").get_attribute("title") == id


def read(browser):
    """As if the study had been shown for longer than a double-click takes."""
    browser.execute_script("shownAt -= DOUBLE_CLICK")


def typed(browser, field="#text"):
    return one(browser, field).get_property("value")


def write(browser, findings, impression="As above."):
    for field, text in [("#your-impression", impression), ("#text", findings)]:
        if text is not None:
            one(browser, field).send_keys(Keys.CONTROL + "a" + Keys.NULL + text)


def save(browser):
    read(browser)
    press(browser, "s", control=True)


def click(browser, words):
    wait_for(lambda: browser.find_elements("xpath", f"//button[text()='{words}']"), 30)[0].send_keys(Keys.ENTER)


def states(browser):
    names = texts(browser, "#studies :is(b, .state)")
    return dict(zip(names[::2], names[1::2], strict=True))


def ranked(browser):
    wait_for(lambda: browser.execute_async_script("updateList().then(() => arguments[0](!list.waiting))"), 60)


def pixels(image):
    return np.asarray(Image.open(image).convert("L"))
