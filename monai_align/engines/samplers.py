"""Which studies go into which batch, on one process or many."""

from __future__ import annotations

import itertools
import math
import os
import signal
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from monai.data import Dataset
from torch.utils.data import DataLoader, Sampler

from monai_align import distributed
from monai_align.data.source_weights import SourceWeights, weighted_epoch, weights_by_name
from monai_align.pipeline import collate_studies

_POOL = 16  # batches that are sorted by length together


def _positions(dataset: Dataset, reports_only: bool) -> Sequence[int]:
    """Where the studies that are wanted stand. Ask anew each time: a data set drops those that it can't read."""
    if not reports_only:
        return range(len(dataset))
    return [i for i, study in enumerate(dataset.data) if "report" in study or "label" in study]


class TrainingBatches(Sampler[list[tuple[int, int]]]):
    """Batches without end, as (study, seed of its augmentation).

    Each depends only on the seed and its step, so a run goes on from any step by setting `step`. `len` is that of an
    epoch. `training_loader` describes the arguments.
    """

    def __init__(
        self,
        dataset: Dataset,
        batch_size: int,
        seed: int,
        by_length: bool,
        reports_only: bool = False,
        source_weights: SourceWeights | None = None,
    ) -> None:
        self.dataset, self.batch_size, self.seed, self.by_length = dataset, batch_size, seed, by_length
        self.reports_only = reports_only
        self.weights = None if source_weights is None else weights_by_name(source_weights, dataset.data)
        self.step = 0

    def __len__(self) -> int:
        studies = len(_positions(self.dataset, self.reports_only))
        return math.ceil(studies / (self.batch_size * distributed.world_size()))

    def _drawn(self, epoch: int) -> Sequence[int]:
        positions = _positions(self.dataset, self.reports_only)
        if self.weights is None:
            return positions
        by_source = defaultdict(list)
        for position in positions:
            by_source[self.dataset.data[position]["source"]].append(position)
        return weighted_epoch(by_source, self.weights, self.seed, epoch)

    def _epoch(self, epoch: int) -> Iterator[list[tuple[int, int]]]:
        rng, ranks, drawn = np.random.default_rng([self.seed, epoch]), distributed.world_size(), self._drawn(epoch)
        order, seeds = rng.permutation(len(drawn)).tolist(), rng.integers(2**31, size=len(drawn))
        size = self.batch_size * ranks
        for start in range(0, len(order) if self.by_length else 0, _POOL * size):
            pool = slice(start, start + _POOL * size)
            order[pool] = sorted(order[pool], key=lambda i: len(self.dataset.data[drawn[i]].get("report", "")))
        for number in rng.permutation(len(self)):
            batch = order[number * size : (number + 1) * size]
            yield [(drawn[i], int(seeds[i])) for i in batch[distributed.rank() :: ranks] or batch[:1]]

    def __iter__(self) -> Iterator[list[tuple[int, int]]]:
        epoch, done = divmod(self.step, len(self))
        return itertools.islice(itertools.chain.from_iterable(map(self._epoch, itertools.count(epoch))), done, None)


class EvaluationBatches(Sampler[list[int]]):
    """The studies in order and once each, dealt out among the ranks. Every rank gets as many batches, some empty."""

    def __init__(self, dataset: Dataset, batch_size: int, reports_only: bool = False) -> None:
        self.dataset, self.batch_size, self.reports_only = dataset, batch_size, reports_only

    def __len__(self) -> int:
        studies = len(_positions(self.dataset, self.reports_only))
        return math.ceil(studies / (self.batch_size * distributed.world_size()))

    def __iter__(self) -> Iterator[list[int]]:
        positions = _positions(self.dataset, self.reports_only)
        for step in range(len(self)):
            start = (step * distributed.world_size() + distributed.rank()) * self.batch_size
            yield list(positions[start : start + self.batch_size])


def _outlive_sigterm(worker: int) -> None:
    """A scheduler signals every process of a job. Were a worker to die at once, no checkpoint could be written."""

    def leave_later(*_: object) -> None:
        timer = threading.Timer(60, os._exit, [0])
        timer.daemon = True
        timer.start()

    signal.signal(signal.SIGTERM, leave_later)


def _loader(dataset: Dataset, batches: Sampler, num_workers: int) -> DataLoader:
    return DataLoader(
        dataset,
        batch_sampler=batches,
        collate_fn=collate_studies,
        num_workers=num_workers,
        worker_init_fn=_outlive_sigterm,
        pin_memory=torch.cuda.is_available(),
        generator=torch.Generator(),  # else making an iterator would draw from the generator that dropout uses
    )


def training_loader(
    dataset: Dataset,
    batch_size: int = 16,
    seed: int = 0,
    by_length: bool = False,
    num_workers: int = 0,
    reports_only: bool = False,
    source_weights: SourceWeights | None = None,
) -> DataLoader:
    """A loader over `TrainingBatches`.

    Args:
        dataset: a `TrainingDataset`.
        batch_size: that of one process.
        seed: for the order and the augmentation.
        by_length: a batch holds reports of like length, and so little padding.
        num_workers: processes that load.
        reports_only: draw only the studies that have a report.
        source_weights: each source's fraction of an epoch, by name or in the sources' order. By default every study is
            drawn once. An epoch is as long either way.
    """
    batches = TrainingBatches(dataset, batch_size, seed, by_length, reports_only, source_weights)
    return _loader(dataset, batches, num_workers)


def evaluation_loader(
    dataset: Dataset, batch_size: int = 16, num_workers: int = 0, reports_only: bool = False
) -> DataLoader:
    """A loader over `EvaluationBatches`. `reports_only` skips the studies that have no report."""
    return _loader(dataset, EvaluationBatches(dataset, batch_size, reports_only), num_workers)
