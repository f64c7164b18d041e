"""The disk cache for decoded images and frozen features."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

import numpy as np

from monai_align.files import PathLike, atomic_file

_VERSION = 2  # raise it when the same file and settings come to give another array


class ArrayCache:
    """One array for each source file, held on disk only. MONAI's `PersistentDataset` doesn't notice a changed file.

    An entry is found by its source's path, size and times, so a changed file is a miss. The folder can be deleted
    whenever no run is using it.

    Args:
        folder: shared by any number of runs and processes.
        settings: everything but the file that decides the array.
    """

    def __init__(self, folder: PathLike, settings: str) -> None:
        self.folder, self.settings = Path(folder), settings

    def _entry(self, source: str) -> Path:
        status = os.stat(source)
        key = (_VERSION, self.settings, os.path.abspath(source), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        name = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
        return self.folder / name[:2] / f"{name}.npy"

    def get(self, source: str) -> np.ndarray | None:
        """The array, or None if it is absent, outdated or cut short."""
        try:
            return np.load(self._entry(source))
        except (OSError, ValueError, EOFError):
            return None

    def put(self, source: str, array: np.ndarray) -> None:
        with atomic_file(self._entry(source), durable=False) as file:
            header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
            np.lib.format.write_array_header_1_0(file, header)
            file.write(array.tobytes())  # unlike np.save, this reports a full disk as such
