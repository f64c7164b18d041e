"""The review page in a browser. Each test has a server and a folder of its own."""

import shutil
from contextlib import ExitStack

import pytest
from review_server import (
    import_monai_label,
    serving,
    settle,
    unpack_phantom_model,
)

import monai_align
from monai_align.pipeline import Pipeline


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    import_monai_label()
    return unpack_phantom_model(tmp_path_factory.mktemp("stored"))


@pytest.fixture(scope="session")
def images(phantoms, model):
    """Frontal phantoms, from the least urgent to the most."""
    drafts = monai_align.load(model).stream(sorted((phantoms / "images").glob("*_frontal.png")))
    by_priority = {round(draft["priority"], 2): draft["image"][0] for draft in drafts}
    return [by_priority[priority] for priority in sorted(by_priority)]


@pytest.fixture
def folder(images, tmp_path):
    """Four studies, of which the order by urgency is b, d, a, c."""
    (folder := tmp_path / "ward#2").mkdir()
    for name, rank in {"a": 1, "b": -1, "c": 0, "d": -2}.items():
        shutil.copy(images[rank], folder / f"{name}.png")
    return folder


@pytest.fixture
def serve(browser, folder, model, monkeypatch):
    """Starts the server, and opens a study. `keys` take the place of those of every prediction."""
    stream = Pipeline.stream

    def start(id="a", model=model, **keys):
        monkeypatch.setattr(Pipeline, "stream", lambda *given: ({**own, **keys} for own in stream(*given)))
        server = stack.enter_context(serving(folder, model, monkeypatch))
        if id:
            browser.get(server.link(id))
            settle(browser, id)
        return server

    browser.set_window_size(1280, 800)
    with ExitStack() as stack:
        yield start
        browser.execute_script("try { localStorage.clear() } catch {}")
        browser.get("about:blank")
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []
