"""Which studies go into which batch, on one process or many."""

from __future__ import annotations

import itertools
import math
import os
import signal
import threading
from collections.abc import Iterator

import numpy as np
import torch
from monai.data import Dataset
from torch.utils.data import DataLoader, Sampler

from monai_align import distributed
from monai_align.pipeline import collate_studies

_POOL = 16  # batches that are sorted by length together


class TrainingBatches(Sampler[list[tuple[int, int]]]):
    """Batches without end, as (study, seed of its augmentation).

    Each depends only on the seed and its step, so a run goes on from any step by setting `step`. With `by_length`, a
    batch holds reports of like length and so little padding. `len` is that of an epoch.
    """

    def __init__(self, dataset: Dataset, batch_size: int, seed: int, by_length: bool) -> None:
        self.dataset, self.batch_size, self.seed, self.by_length = dataset, batch_size, seed, by_length
        self.step = 0

    def __len__(self) -> int:
        return math.ceil(len(self.dataset) / (self.batch_size * distributed.world_size()))

    def _epoch(self, epoch: int) -> Iterator[list[tuple[int, int]]]:
        rng, ranks = np.random.default_rng([self.seed, epoch]), distributed.world_size()
        order, draws = rng.permutation(len(self.dataset)).tolist(), rng.integers(2**31, size=len(self.dataset))
        size = self.batch_size * ranks
        for start in range(0, len(order) if self.by_length else 0, _POOL * size):
            pool = slice(start, start + _POOL * size)
            order[pool] = sorted(order[pool], key=lambda index: len(self.dataset.data[index].get("report", "")))
        for number in rng.permutation(len(self)):
            batch = order[number * size : (number + 1) * size]
            yield [(index, int(draws[index])) for index in batch[distributed.rank() :: ranks] or batch[:1]]

    def __iter__(self) -> Iterator[list[tuple[int, int]]]:
        epoch, done = divmod(self.step, len(self))
        return itertools.islice(itertools.chain.from_iterable(map(self._epoch, itertools.count(epoch))), done, None)


class EvaluationBatches(Sampler[list[int]]):
    """The studies in order and once each, dealt out among the ranks. Every rank gets as many batches, some empty."""

    def __init__(self, dataset: Dataset, batch_size: int) -> None:
        self.dataset, self.batch_size = dataset, batch_size

    def __len__(self) -> int:
        return math.ceil(len(self.dataset) / (self.batch_size * distributed.world_size()))

    def __iter__(self) -> Iterator[list[int]]:
        for step in range(len(self)):
            start = (step * distributed.world_size() + distributed.rank()) * self.batch_size
            yield list(range(start, min(start + self.batch_size, len(self.dataset))))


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
    dataset: Dataset, batch_size: int = 16, seed: int = 0, by_length: bool = False, num_workers: int = 0
) -> DataLoader:
    """A loader over `TrainingBatches`. The batch size is that of one process."""
    return _loader(dataset, TrainingBatches(dataset, batch_size, seed, by_length), num_workers)


def evaluation_loader(dataset: Dataset, batch_size: int = 16, num_workers: int = 0) -> DataLoader:
    """A loader over `EvaluationBatches`."""
    return _loader(dataset, EvaluationBatches(dataset, batch_size), num_workers)
