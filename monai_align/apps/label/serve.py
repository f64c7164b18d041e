"""`monai-align serve` and `monai-align install-label`."""

from __future__ import annotations

import importlib
import json
import logging
import os
import socket
import subprocess
import sys
from argparse import Namespace
from collections import Counter
from contextlib import redirect_stdout
from importlib.metadata import requires
from pathlib import Path

from filelock import FileLock, Timeout

from monai_align.apps.bundle_copy import copy_bundle
from monai_align.data.layouts.folder import IMAGE_SUFFIXES
from monai_align.errors import InputError, describe
from monai_align.files import write_text

MODEL_NAME, APP_FOLDER, HOST = "monai_align", ".monai_align", "127.0.0.1"
_SUFFIXES = (*IMAGE_SUFFIXES, *map(str.upper, IMAGE_SUFFIXES))
# Their own requirements would pull pydicom and NumPy back to versions on which MONAI Label itself doesn't import.
_WITHOUT_REQUIREMENTS = ("monailabel==0.8.5", "pydicom-seg==0.4.1")
_MAIN = """import monai_align.apps.label.compatibility
from monai_align.apps.label.app import ReportApp
"""

logger = logging.getLogger(__name__)


def run_install_label(args: Namespace) -> None:
    marked = (line.partition(";") for line in requires("monai-align") or ())
    helpers = [requirement for requirement, _, marker in marked if "label" in marker]
    for arguments in (helpers, ["--no-deps", *_WITHOUT_REQUIREMENTS]):
        if subprocess.run([sys.executable, "-m", "pip", "install", *arguments]).returncode:
            raise InputError("pip could not install MONAI Label; its message is above")


def _check_images(folder: Path) -> None:
    """MONAI Label lists only the files directly in the folder, by their endings, and knows them by their stems."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    files = [
        file for file in folder.iterdir() if file.name[0] != "." and file.name not in ("labels", "datastore_v2.json")
    ]
    names = [file.name for file in files if file.name.endswith(_SUFFIXES)]
    stems = Counter(name.removesuffix(".gz").rpartition(".")[0] for name in names)
    if twice := [stem for stem, count in stems.items() if count > 1]:
        raise InputError(
            f"{folder / twice[0]}: stands with two endings, which MONAI Label takes for one image; rename one"
        )
    if len(names) < len(files):
        logger.warning(
            "%s: %d sub-folders or files with no image's ending are not served", folder, len(files) - len(names)
        )


def _set_up(app: Path, model: str | None) -> None:
    from monai_align.pipeline import fingerprint

    bundle, origin = app / "model" / MODEL_NAME, app / "origin.txt"
    if not bundle.exists():
        write_text(origin, fingerprint(model))
        copy_bundle(bundle, model)
    elif model is not None and origin.read_text() != fingerprint(model):
        raise InputError(f"{bundle}: began as another model and may be fine-tuned; move it away to start from {model}")
    write_text(app / "main.py", _MAIN)
    # Also for the process in which MONAI Label trains.
    os.environ.update(
        MONAI_LABEL_APP_DIR=str(app),
        MONAI_LABEL_STUDIES=str(app.parent),
        MONAI_LABEL_DATASTORE_FILE_EXT=json.dumps([f"*{suffix}" for suffix in _SUFFIXES]),
        MONAI_LABEL_SESSIONS="false",
        HF_HUB_OFFLINE="1",
        PYTHONPATH=os.environ.get("PYTHONPATH", str(app)),
    )


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"port {port} can't be used ({describe(error)}); choose another with --port") from error


def _require(module: str) -> None:
    try:
        importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"MONAI Label is not installed ({error}); install it with: monai-align install-label"
        ) from None


def run_serve(args: Namespace) -> None:
    folder = Path(args.folder)
    _check_images(folder)
    for module in ("uvicorn", "monailabel"):
        _require(module)
    app = folder.resolve() / APP_FOLDER
    try:
        with _listen(args.port) as listener, FileLock(app / "serve.lock", timeout=0):
            _set_up(app, args.model)
            handler = logging.StreamHandler()
            handler.setLevel(logging.ERROR)  # MONAI Label logs every request, with its file's name
            logging.getLogger().addHandler(handler)
            with redirect_stdout(None):  # it announces that every origin is allowed, which `server.guard` undoes
                _require("monai_align.apps.label.compatibility")
                _require("monai_align.apps.label.server")
            import uvicorn

            logger.info(
                "Review drafts at http://%s:%d/ (research drafts, not diagnoses); Ctrl+C stops", HOST, args.port
            )
            config = uvicorn.Config("monai_align.apps.label.server:app", log_config=None, access_log=False)
            uvicorn.Server(config).run([listener])
    except Timeout:
        raise InputError(f"{folder}: is being served already") from None
