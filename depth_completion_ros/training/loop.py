"""The training loop, alone or as one of `torchrun`'s processes."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from depth_completion_ros.base.allocator import keep_freed_memory
from depth_completion_ros.base.errors import BadInputError, DepthCompletionError
from depth_completion_ros.base.files import refuse_existing
from depth_completion_ros.base.interrupts import uninterrupted
from depth_completion_ros.networks.papers.siunet import SIUNet
from depth_completion_ros.runtime.catalogue import trainable_weights
from depth_completion_ros.runtime.weights import Network, build_network, load_network, save_network
from depth_completion_ros.training.batches import load_batches
from depth_completion_ros.training.checkpoint import CHECKPOINT_NAME, restore_checkpoint, save_checkpoint
from depth_completion_ros.training.config import FRESH_STARTS, Recipe
from depth_completion_ros.training.losses import Objective
from depth_completion_ros.training.monitor import Monitor
from depth_completion_ros.training.optimiser import learning_rate, make_optimisers
from depth_completion_ros.training.samples import Samples

WEIGHTS_NAME = "weights.safetensors"
MOST_SKIPPED_STEPS = 50

log = logging.getLogger(__name__)


@contextmanager
def process_group(device: torch.device) -> Iterator[tuple[int, int]]:
    """This process's rank and the number of processes."""
    if "WORLD_SIZE" not in os.environ:
        yield 0, 1
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield distributed.get_rank(), distributed.get_world_size()
    finally:
        distributed.destroy_process_group()


def loader_processes(recipe: Recipe, device: torch.device) -> int:
    """On a CPU they would only take cores from the network."""
    if recipe.data.workers is not None:
        return recipe.data.workers
    if device.type == "cpu" or recipe.data.render_on_gpu:
        return 0
    return min(12, (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))


def starting_network(recipe: Recipe, resumes: bool = False) -> Network:
    """A run that `resumes` has its weights in its checkpoint, so the file that it started from may be gone."""
    torch.manual_seed(recipe.seed)
    network = build_network(recipe.network)
    if recipe.start not in FRESH_STARTS and not resumes:
        start, architecture = load_network(trainable_weights(recipe.start))
        gained = {name: True for name, value in recipe.network if name in architecture.additions and value}
        if architecture.model_dump() | gained != recipe.network.model_dump():
            raise BadInputError(
                f"{recipe.start} is another network. Set `network` to {architecture.model_dump_json()}."
            )
        network.load_state_dict(start.state_dict(), strict=False)
    if isinstance(network, SIUNet):
        if recipe.start == "interpolator":
            network.start_as_interpolator()
        if recipe.layers == "last_three":
            network.requires_grad_(False)
            for layer in network.last_three_layers():
                layer.requires_grad_(True)
    return network.train()


def as_cuda_graph(objective: Objective, training: Samples, device: torch.device) -> Any:
    """For batches of the recipe's size alone. Call it before a loader starts, whose pinning would spoil the capture."""
    # The graph keeps the gradients' accumulators of its own stream. That is harmless, but torch warns of it.
    warnings.filterwarnings("ignore", "The AccumulateGrad node's stream")
    sample = training[0]
    batch = sample._make(torch.stack([part] * training.recipe.batch).to(device) for part in sample)
    return torch.cuda.make_graphed_callables(copy(objective), (batch,), allow_unused_input=True)


def train(recipe: Recipe, training: Samples, validation: Samples | None, folder: Path, device: torch.device) -> Path:
    """Train, or go on from the folder's checkpoint, and return the path of the finished weights."""
    keep_freed_memory()
    checkpoint, weights = folder / CHECKPOINT_NAME, folder / WEIGHTS_NAME
    network = starting_network(recipe, checkpoint.exists())
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimisers = make_optimisers(network, recipe)
    if checkpoint.exists():
        done = restore_checkpoint(checkpoint, network, optimisers)
        log.info("Resuming %s after step %d.", folder, done)
    else:
        refuse_existing(weights)
        done = 0
    mixed = recipe.precision == "bfloat16" or (recipe.precision == "auto" and device.type == "cuda")
    objective = Objective(network, recipe.loss, mixed)

    with process_group(device) as (rank, processes), Monitor(folder, validation, objective, rank == 0) as monitor:
        stride = recipe.batch * processes
        steps = recipe.steps or max(1, (recipe.epochs or 1) * len(training.examples) // stride)
        forward = (
            as_cuda_graph(objective, training, device) if recipe.cuda_graph and device.type == "cuda" else objective
        )
        forward = DistributedDataParallel(forward) if processes > 1 else forward
        run = torch.compile(forward, dynamic=False) if recipe.compile else forward
        firsts = range(done * stride + rank * recipe.batch, steps * stride, stride)
        numbers = (range(first, first + recipe.batch) for first in firsts)
        batches = load_batches(training, numbers, loader_processes(recipe, device), device)
        progress = tqdm(
            batches, "Training", total=steps, initial=done, unit="step", disable=None if rank == 0 else True
        )
        skipped, saved = 0, done
        try:
            for batch in progress:
                rate = learning_rate(recipe, done, steps)
                network.zero_grad()
                loss, _ = run(batch)
                loss.backward()
                is_finite = np.isfinite(torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True).item())
                if (skipped := 0 if is_finite else skipped + 1) >= MOST_SKIPPED_STEPS:
                    raise DepthCompletionError(f"Training diverged by step {done}. Lower learning_rate.")
                with uninterrupted():  # half an update is no state to resume from
                    for optimiser in optimisers if is_finite else ():
                        optimiser.param_groups[0]["lr"] = rate
                        with torch.autocast(device.type, torch.bfloat16, enabled=mixed):  # for Muon's matrix products
                            optimiser.step()
                    done += 1
                monitor.record(done, loss.item(), rate)
                if rank == 0 and (done % recipe.checkpoint_every == 0 or done == steps):
                    save_checkpoint(checkpoint, done, recipe, network, optimisers)
                    saved = done
                    monitor.validate(done, device)
        except KeyboardInterrupt:
            if rank == 0 and done > saved:
                with uninterrupted():
                    save_checkpoint(checkpoint, done, recipe, network, optimisers)
            raise
        if rank == 0:
            save_network(network, recipe.network, weights, replace=True)
    return weights
