import os
import shutil

import pytest
from helpers import ROOT, open_browser, train
from hypothesis import settings
from PIL import Image
from pydicom.data import get_testdata_file

from monai_align.data import write_phantoms
from monai_align.imaging.pictures import display_film
from monai_align.imaging.reading import read_radiograph

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["MPLBACKEND"] = "Agg"
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"


def pytest_collection_modifyitems(items):
    """The longest files first, so that neither worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.stem not in ("test_first_run", "test_tutorials", "test_label"))


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """30 studies."""
    return write_phantoms(tmp_path_factory.mktemp("data") / "phantoms", train=18, val=5, test=7)


@pytest.fixture(scope="session")
def tiny_run(phantoms, tmp_path_factory):
    return train(phantoms, tmp_path_factory.mktemp("runs") / "tiny", max_epochs=2)


@pytest.fixture(scope="session")
def tiny_model(tiny_run):
    return tiny_run / "model"


@pytest.fixture(scope="session")
def phantom_bundle(tmp_path_factory):
    """The shipped bundle with its image check switched off as the docs say, so that it reads phantoms."""
    bundle = shutil.copytree(ROOT / "bundle", tmp_path_factory.mktemp("shipped") / "bundle")
    file = bundle / "models" / "model.json"
    file.write_text(file.read_text().replace('"film_check": true', '"film_check": false'))
    return bundle


@pytest.fixture
def no_image_check(phantom_bundle, monkeypatch):
    """Makes that bundle's the default model in this process."""
    monkeypatch.setattr("monai_align.networks.model_folder.packaged_bundle", lambda: phantom_bundle)


@pytest.fixture(scope="session")
def chest(tmp_path_factory):
    """A real PA radiograph from pydicom's samples, as a small PNG."""
    file = tmp_path_factory.mktemp("real") / "chest.png"
    pixels = display_film(read_radiograph(get_testdata_file("RG1_J2KI.dcm", download=False)).pixels)
    Image.fromarray(pixels).resize((320, 320)).save(file)
    return file


@pytest.fixture(scope="session")
def chests(phantoms, chest, tmp_path_factory):
    """The phantoms' table, with a different crop of that radiograph as each image, so that the image check passes it."""
    folder = shutil.copytree(phantoms, tmp_path_factory.mktemp("real") / "chests")
    for number, file in enumerate(sorted((folder / "images").iterdir())):
        left, top = divmod(number, 8)
        Image.open(chest).crop((left, top, left + 312, top + 312)).save(file)
    return folder


@pytest.fixture
def cli(capsys):
    """Runs `monai-align` in this process, and returns its status, output and errors."""
    from monai_align.apps.cli import main

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        return (status, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("downloads")) as driver:
        yield driver


@pytest.fixture
def online(monkeypatch):
    """Lets a test download a public model. Only CI does, or whoever sets MONAI_ALIGN_DOWNLOADS."""
    if not os.environ.get("MONAI_ALIGN_DOWNLOADS"):
        pytest.skip("needs MONAI_ALIGN_DOWNLOADS=1, and the Hugging Face Hub")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
