"""Batches from loader processes that each render their own share of the views."""

from collections.abc import Iterable, Iterator
from itertools import islice
from operator import itemgetter
from typing import Any

from torch.utils.data import DataLoader, Dataset, default_collate

from depth_completion_ros.training.samples import Samples


class Numbered(Dataset[tuple[int, Any]]):
    def __init__(self, samples: Samples) -> None:
        self._samples = samples

    def __getitem__(self, number: int) -> tuple[int, Any]:
        return number, self._samples[number]


def shares(samples: Samples, batches: Iterable[range], workers: int) -> Iterator[list[int]]:
    """Each batch in a part for each worker. A loader deals its jobs out in turn, so a view always meets one worker."""
    for numbers in batches:
        owners = [samples.source_of(number) % workers for number in numbers]
        for worker in range(workers):
            yield [number for number, owner in zip(numbers, owners, strict=True) if owner == worker]


def load_batches(samples: Samples, batches: Iterable[range], workers: int) -> Iterator[Any]:
    """The same batches for any count of workers; 0 loads in this process."""
    parts = iter(
        DataLoader(
            Numbered(samples),
            batch_sampler=shares(samples, batches, max(workers, 1)),
            collate_fn=list,
            num_workers=workers,
            prefetch_factor=8 if workers else None,
            multiprocessing_context="spawn" if workers else None,
        )
    )
    while numbered := [pair for part in islice(parts, max(workers, 1)) for pair in part]:
        yield default_collate([sample for _, sample in sorted(numbered, key=itemgetter(0))])
