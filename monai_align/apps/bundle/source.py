"""Where a config's studies come from."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from monai_align import distributed
from monai_align.data import read_datasets, write_phantoms
from monai_align.data.dataset import studies_of
from monai_align.data.mixture import DataSets, parse_entries
from monai_align.data.openi_archives import OPENI_URL, download_openi
from monai_align.data.phantoms import TABLE
from monai_align.data.study import StudyIndex
from monai_align.data.summary import format_summary, summarize
from monai_align.errors import InputError
from monai_align.files import write_json
from monai_align.records import Study

logger = logging.getLogger(__name__)


class StudySource:
    """Reads one data set or several, once, when it is first asked for studies.

    Args:
        dataset_dir: its folder or file, or a list of them as `read_datasets` takes it.
        phantom_dir: where phantoms are drawn if there is no `dataset_dir`. Without either, asking is an error.
        download: first fetch Open-i's IU X-Ray into `dataset_dir`.
        download_url: the folder on the web that holds its archives.
        options: arguments of `read_dataset`.
    """

    def __init__(
        self,
        dataset_dir: DataSets | None,
        phantom_dir: str | None = None,
        download: bool = False,
        download_url: str | None = None,
        **options: Any,
    ) -> None:
        self.dataset_dir, self.phantom_dir, self.options = dataset_dir, phantom_dir, options
        self.download, self.download_url = download, download_url or OPENI_URL
        self._served: dict[str, list[Study]] = {}

    def _download(self, dataset_dir: DataSets) -> None:
        entry, *others = parse_entries(dataset_dir)
        if others:
            raise InputError("--download fetches IU X-Ray into one folder; do that first, and then name the data sets")
        download_openi(entry["path"], self.download_url)

    def _fetch(self) -> str:
        if self.dataset_dir is not None:
            if self.download:
                self._download(self.dataset_dir)
            if isinstance(self.dataset_dir, str | os.PathLike):
                return os.fspath(self.dataset_dir)
            return json.dumps(self.dataset_dir, default=os.fspath)
        if self.download or self.phantom_dir is None:
            raise InputError(
                "--dataset_dir is needed: "
                + ("the folder to download into" if self.download else "a folder or table of studies")
            )
        logger.warning(
            "No --dataset_dir was given: training a small network on generated chest phantoms, not on real images"
        )
        if not (Path(self.phantom_dir) / TABLE).exists():
            write_phantoms(self.phantom_dir)
        return self.phantom_dir

    @cached_property
    def path(self) -> str:
        """What `--dataset_dir` would be."""
        return distributed.on_first_rank(self._fetch)

    @cached_property
    def index(self) -> StudyIndex:
        path = self.path
        return distributed.on_first_rank(lambda: read_datasets(path, **self.options))

    def described(self) -> dict[str, Any]:
        """Its options, as JSON."""
        return json.loads(json.dumps({"dataset_dir": self.dataset_dir, **self.options}, default=os.fspath))

    def show(self, file: Path) -> None:
        """Print what the data set holds, and write all of that to a file."""
        if distributed.rank() == 0:
            summary = summarize(self.index)
            write_json(file, summary)
            most = 0 if self.options.get("purpose") == "inference" else 10  # a hospital's paths may name patients
            print(format_summary(summary, most), flush=True)

    def studies(self, split: str) -> list[Study]:
        """The studies of "train", "val", "test" or "all". There is at least one."""
        if split not in self._served:
            self._served[split] = studies_of(self.index, split, self.path)
        return self._served[split]

    def supplied(self, studies: Sequence[Study]) -> bool:
        """Whether these are its training studies, and not a list that was put in their place."""
        return "train" in self._served and studies == self._served["train"]

    def are_phantoms(self, studies: Sequence[Study]) -> bool:
        return self.dataset_dir is None and self.supplied(studies)

    def validation_for(self, studies: Sequence[Study]) -> list[Study]:
        """Its validation studies, if any go with these training studies."""
        return self.index.split("val") if self.dataset_dir is not None or self.supplied(studies) else []
