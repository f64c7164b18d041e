"""The little that training and evaluation need to know about other processes. Alone, a process is rank 0 of 1."""

from __future__ import annotations

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from monai_align.errors import InputError, describe, user_error

T = TypeVar("T")


def rank() -> int:
    return dist.get_rank() if dist.is_available() and dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def place_on_node() -> tuple[int, int]:
    """This process's number among those on its machine, and how many those are."""
    return int(os.environ.get("LOCAL_RANK", rank())) % world_size(), min(
        int(os.environ.get("LOCAL_WORLD_SIZE", world_size())), world_size()
    )


def local_device() -> torch.device:
    """The GPU that torchrun gives this process, or the CPU."""
    return (
        torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if torch.cuda.is_available() else torch.device("cpu")
    )


def start(device: torch.device | str) -> None:
    """Join the processes that torchrun started."""
    if "RANK" not in os.environ:
        raise InputError("the multi-GPU configs must be started by torchrun; see docs/scaling.md")
    if not dist.is_initialized():
        if cuda := torch.device(device).type == "cuda":
            torch.cuda.set_device(device)
        # One rank may wait hours for another that is filling a cache.
        dist.init_process_group("nccl" if cuda else "gloo", timeout=timedelta(hours=12))


def stop() -> None:
    if dist.is_initialized():
        dist.barrier()
        dist.destroy_process_group()


def gather(value: T) -> list[T]:
    """Every rank's value, on every rank."""
    if world_size() == 1:
        return [value]
    values: list[Any] = [None] * world_size()
    dist.all_gather_object(values, value)
    return values


def on_first_rank(function: Callable[[], T]) -> T:
    """Call `function` on rank 0 alone. The other ranks wait, and share its result or its user's mistake."""
    if world_size() == 1:
        return function()
    outcome: tuple[Any, str | None] = (None, None)
    if rank() == 0:
        try:
            outcome = function(), None
        except Exception as error:
            if (cause := user_error(error)) is None:
                raise
            outcome = None, describe(cause)
    result, failure = gather(outcome)[0]
    if failure:
        raise InputError(failure)
    return result
