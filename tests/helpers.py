"""Ways to run the bundle, and small files of every kind. All text and images here are invented."""

import importlib.util
import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
CONFIGS = ROOT / "bundle" / "configs"
TINY = {
    "architecture#backbone": "test_resnet",
    "architecture#hidden_size": 16,
    "architecture#num_heads": 2,
    "architecture#num_layers": 1,
    "architecture#num_rounds": 2,
    "preprocessing#size": 64,
    "decoding#max_length": 40,
    "pretrained": False,
    "meteor": False,
    "batch_size": 4,
    "learning_rate": 3e-3,
    "max_epochs": 1,
    "device": "cpu",
}
VERBS = {"train": "training", "evaluate": "evaluating", "inference": "inference"}


def missing(what):
    """Skip, except in CI, which has everything."""
    (pytest.fail if os.environ.get("MONAI_ALIGN_REQUIRE_ALL") else pytest.skip)(f"needs {what}")


def need_program(*names):
    return next(filter(None, map(shutil.which, names)), None) or missing(names[0])


def need_monai_label():
    if not importlib.util.find_spec("monailabel"):
        missing("MONAI Label: monai-align install-label")


def extra(module):
    """An optional library, for a test that is marked `extras`."""
    return importlib.import_module(module) if importlib.util.find_spec(module) else missing(module)


def real_data():
    if not (folder := os.environ.get("MONAI_ALIGN_DATA")):
        pytest.skip("needs MONAI_ALIGN_DATA, a folder with iu-xray/, dicom/ and lay_out.py")
    return Path(folder)


def _files(config, overlays):
    return [str(CONFIGS / f"{name}.json") for name in (config, *overlays)]


def run_bundle(config, *overlays, **options):
    """In this process. A user's mistake is raised as it is, and not in MONAI's wrapping."""
    import monai.bundle

    from monai_align.errors import user_error

    options = {name: str(value) if isinstance(value, Path) else value for name, value in options.items()}
    logging.getLogger("monai_align").setLevel(logging.INFO)
    try:
        monai.bundle.run(VERBS[config], config_file=_files(config, overlays), logging_file=False, **options)
    except Exception as error:
        raise user_error(error) or error from None


def train(dataset, output, *overlays, **options):
    run_bundle("train", *overlays, **{**TINY, "dataset_dir": dataset, "output_dir": output, **options})
    return output


def bundle_command(config, *overlays, processes=0, **options):
    launcher = ["-m", "torch.distributed.run", "--nnodes=1", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    launcher = [*launcher, "--local-addr=127.0.0.1", f"--nproc-per-node={processes}"] if processes else []
    options = {**(TINY if config == "train" else {}), **options}
    flags = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    files = json.dumps(_files(config, overlays))
    return [sys.executable, *launcher, "-m", "monai.bundle", "run", VERBS[config], "--config_file", files, *flags]


def execute(command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == status, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def interrupt(command, when, how):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: when() or process.poll() is not None)
        process.send_signal(how)
        return process.communicate()[1], process.returncode


@contextmanager
def running(command, log, **options):
    import httpx

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (
        open(log, "a") as output,
        subprocess.Popen(
            [sys.executable, *map(str, command), "--port", str(port)], stdout=output, stderr=output, **options
        ) as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False, headers={"Connection": "close"}
        ) as client,
    ):

        def ready():
            assert server.poll() is None, log.read_text()[-3000:]
            with suppress(httpx.TransportError):
                return client.get("/info/").is_success

        try:
            wait_for(ready)
            yield client
        finally:
            server.kill()


def open_browser(downloads):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = need_program("chromium", "chromium-browser", "google-chrome")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [*flags.split(), "disable-sync", "disable-dev-shm-usage", "window-size=1280,1000"]:
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    driver = webdriver.Chrome(options, webdriver.ChromeService(need_program("chromedriver")))
    driver.downloads = downloads
    return driver


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def weights(model_dir):
    import torch

    return torch.load(Path(model_dir) / "model.pt", weights_only=True)


def same_weights(first, second):
    ours, theirs = weights(first), weights(second)
    return ours.keys() == theirs.keys() and all(ours[name].equal(theirs[name]) for name in ours)


def film(seed=0, shape=(96, 128)):
    """Grey values from 0 to 255 that no turn or mirror maps onto themselves; brightest at the top left."""
    y, x = np.mgrid[: shape[0], : shape[1]] / np.array(shape)[:, None, None]
    pixels = 40 + 60 * x + 30 * np.sin(9 * y) + 110 * np.exp(-((x - 0.2) ** 2 + (y - 0.25) ** 2) / 0.02)
    return np.clip(pixels + np.random.default_rng(seed).normal(0, 3, shape), 0, 255).astype(np.uint8)


def write_image(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_dicom(path, film(seed)) if path.suffix == ".dcm" else Image.fromarray(film(seed)).save(path) or path


def write_dicom(path, pixels, photometric="MONOCHROME2", bits=None, **attributes):
    import pydicom
    from pydicom import uid

    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.Modality, dataset.PatientID = uid.ComputedRadiographyImageStorage, "CR", "P1"
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        setattr(dataset, keyword, uid.generate_uid())
    if pixels is not None:
        dataset.set_pixel_data(pixels, photometric, bits or 8 * pixels.itemsize)
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path
