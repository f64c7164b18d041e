"""JPEG lossless, JPEG-LS and 12-bit JPEG, decoded by GDCM or ITK in a process of their own.

Both abort the whole process on some damaged files, and print to its standard error. This file is also that process:
it is run as a script, so that it imports neither torch nor MONAI.
"""

from __future__ import annotations

import atexit
import io
import os
import subprocess
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from pydicom import Dataset

_SECONDS = 120
_MOST_WORKERS = 4
# glibc would hand an image's buffers back to the system each time, and then fault them in again.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
_room = threading.Semaphore(_MOST_WORKERS)
_idle: dict[int, list[subprocess.Popen[bytes]]] = {}  # by the id of the process that owns them, as loaders fork


@contextmanager
def _worker() -> Iterator[subprocess.Popen[bytes]]:
    """One that no other thread is using. If the block is interrupted it is ended, as its answer is still to come."""
    with _room:
        idle = _idle.setdefault(os.getpid(), [])
        try:
            worker = idle.pop()
        except IndexError:
            worker = None
        if worker is None or worker.poll() is not None:
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            worker = subprocess.Popen([sys.executable, "-P", __file__], env=_KEEP_MEMORY | os.environ, **pipes)
            atexit.register(worker.communicate, timeout=_SECONDS)
        try:
            yield worker
        except BaseException:
            worker.kill()
            raise
        idle.append(worker)


def decode_apart(path: str, syntax: str) -> np.ndarray:
    """The stored values of a compressed DICOM file."""
    with _worker() as worker:
        assert worker.stdin and worker.stdout
        watchdog = threading.Timer(_SECONDS, worker.kill)
        watchdog.start()
        try:
            worker.stdin.write(os.fsencode(os.path.abspath(path)).hex().encode() + b"\n")
            worker.stdin.flush()
            size = worker.stdout.readline()
            answer = worker.stdout.read(int(size)) if size else b""
        finally:
            watchdog.cancel()
        if not size:
            worker.wait()
    if not answer:
        raise ValueError(f"its {syntax} data can't be decoded")
    return np.load(io.BytesIO(answer))


def keep_high_bits(dataset: Dataset) -> int:
    """Widen BitsStored up to HighBit, as decoders clear all bits above it. Returns the number of bits added."""
    high_bit = dataset.get("HighBit") or 0
    added = high_bit + 1 - dataset.BitsStored if dataset.BitsStored <= high_bit < dataset.BitsAllocated else 0
    dataset.BitsStored += added
    return added


def _decode(path: str) -> np.ndarray:
    import pydicom

    dataset = pydicom.dcmread(path, force=True)
    if b"\xff\xd9" not in dataset.PixelData[-32:]:  # the decoders would fill a cut-off image with grey
        raise ValueError("no end-of-image marker")
    keep_high_bits(dataset)
    try:
        return pydicom.pixels.pixel_array(dataset, decoding_plugin="gdcm")
    except (RuntimeError, NotImplementedError):
        pass
    import tempfile

    import itk

    # ITK rescales and inverts as it reads, so it gets a copy that asks for neither.
    for keyword in ("RescaleSlope", "RescaleIntercept", "ModalityLUTSequence"):
        dataset.pop(keyword, None)
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        dataset.PhotometricInterpretation = "MONOCHROME2"
    with tempfile.TemporaryDirectory() as folder:
        dataset.save_as(copy := os.path.join(folder, "image.dcm"))
        return np.squeeze(itk.array_from_image(itk.imread(copy, imageio=itk.GDCMImageIO.New())))


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the libraries print stays out of the answers
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        answer = io.BytesIO()
        try:
            np.save(answer, _decode(os.fsdecode(bytes.fromhex(line))))
        except Exception:
            answer = io.BytesIO()
        answers.write(b"%d\n" % answer.tell())
        answers.write(answer.getbuffer())
        answers.flush()


if __name__ == "__main__":
    _serve()
