"""Batches from loader processes that each render their own share of the views."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import cv2
import torch
from torch.utils.data import DataLoader, Dataset, default_collate

from depth_completion_ros.base.allocator import keep_freed_memory
from depth_completion_ros.training.samples import Samples


class Numbered(Dataset[tuple[int, Any]]):
    def __init__(self, samples: Samples) -> None:
        self._samples = samples

    def __getitem__(self, number: int) -> tuple[int, Any]:
        return number, self._samples[number]


def keep_to_one_core(_worker: int) -> None:
    """torch sees to its own threads. OpenCV would start one for each core in each loader process."""
    cv2.setNumThreads(1)
    keep_freed_memory()


def stacked(numbered: list[tuple[int, Any]]) -> tuple[list[int], Any]:
    """In the loader process, because each tensor that it hands over costs a round trip."""
    return [number for number, _ in numbered], numbered and default_collate([sample for _, sample in numbered])


def shares(samples: Samples, batches: Iterable[range], workers: int) -> Iterator[list[int]]:
    """Each batch in a part for each worker. A loader deals its jobs out in turn, so a view always meets one worker."""
    for numbers in batches:
        owners = [samples.source_of(number) % workers for number in numbers]
        for worker in range(workers):
            yield [number for number, owner in zip(numbers, owners, strict=True) if owner == worker]


def load_batches(samples: Samples, batches: Iterable[range], workers: int, device: torch.device) -> Iterator[Any]:
    """The same batches for any count of workers; 0 loads in this process. They are joined on the `device`."""
    parts = iter(
        DataLoader(
            Numbered(samples),
            batch_sampler=shares(samples, batches, max(workers, 1)),
            collate_fn=stacked,
            worker_init_fn=keep_to_one_core,
            num_workers=workers,
            pin_memory=device.type == "cuda" and workers > 0,
            prefetch_factor=8 if workers else None,
            multiprocessing_context="spawn" if workers else None,
        )
    )
    while dealt := [part for part in islice(parts, max(workers, 1)) if part[0]]:
        numbers, shared = zip(*dealt, strict=True)
        order = torch.tensor([number for some in numbers for number in some]).argsort().to(device)
        fields = ([part.to(device, non_blocking=True) for part in field] for field in zip(*shared, strict=True))
        yield shared[0]._make(torch.cat(field)[order] for field in fields)
