"""ONNX Runtime, on the CPU or through its CUDA and TensorRT providers."""

import hashlib
import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import onnxruntime

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.runtime.description import Architecture, from_metadata

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}

log = logging.getLogger(__name__)


def has_provider(device: str) -> bool:
    return PROVIDERS[device.partition(":")[0]] in onnxruntime.get_available_providers()


def engine_folder(model: Path) -> Path:
    """TensorRT's provider knows an engine by the graph's names alone, so each content gets a folder of its own."""
    digest = hashlib.sha256(model.read_bytes() + onnxruntime.__version__.encode() + b"without TF32").hexdigest()
    folder = Path.home() / ".cache" / "depth_completion_ros" / digest[:16]
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def providers_for(device: str, model: Path) -> list[tuple[str, dict[str, Any]]]:
    """Best first: the operators that one provider lacks fall to the next.

    Both GPU providers round float32 to TF32 by default, which bends the planes in large holes. TensorRT's has no option
    against that, nor has CUDA's before 1.18: they heed only NVIDIA's variable, which is set here for the process.
    """
    kind, _, index = device.partition(":")
    chain: list[tuple[str, dict[str, Any]]] = [(PROVIDERS["cpu"], {})]
    if kind != "cpu":
        os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
        cuda = {"device_id": int(index or 0), "cudnn_conv_algo_search": "HEURISTIC"}
        if tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 18):
            cuda["use_tf32"] = 0  # the variable comes too late if the program has used CUDA already
        chain.insert(0, (PROVIDERS["cuda"], cuda))
    if kind == "tensorrt":
        cache = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(engine_folder(model))}
        chain.insert(0, (PROVIDERS["tensorrt"], cache))
    return chain


def open_session(path: Path, device: str, threads: int, migrated: bytes = b"") -> Any:
    options, providers = onnxruntime.SessionOptions(), providers_for(device, path)
    options.intra_op_num_threads = threads
    # A robot's cores are busy, and there a thread that spins while it waits keeps out the one that it waits for.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # The input's size follows the data, and a plan for each size would pile up.
    options.enable_mem_pattern = False
    try:
        session = onnxruntime.InferenceSession(migrated or str(path), options, providers)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise BadInputError(f"ONNX Runtime cannot load {path} ({error}). Export or copy it again.") from error
    # Or a provider that fails would be dropped for the next, while `description` went on naming it.
    session.disable_fallback()
    if session.get_providers()[0] != providers[0][0]:
        raise BadInputError(
            f"{providers[0][0]} did not start; its libraries are missing. Install them, or set device to cpu."
        )
    return session


def session_threads(architecture: Architecture, threads: int) -> int:
    """A scan's sectors run side by side, on one thread each. So does the hole network, beside a camera's other."""
    if architecture.traits.takes in ("scan", "cells"):
        return 1
    return max(threads - (architecture.sensor == "depth camera"), 1)


class OnnxBackend:
    def __init__(self, path: Path, device: str, threads: int) -> None:
        self._path, self.description, self.is_gpu = path, f"{device} (ONNX Runtime)", device != "cpu"
        session, migrated = open_session(path, device, threads if self.is_gpu else 1), b""
        metadata = session.get_modelmeta().custom_metadata_map
        self.architecture = from_metadata(metadata, path)
        if self.architecture.kind == "scan" and metadata["format_version"] == "1":
            from depth_completion_ros.runtime.migration import scan_convolutions  # onnx is slow to import

            session = open_session(path, device, 1, migrated := scan_convolutions(path))
        if not self.is_gpu and (share := session_threads(self.architecture, threads)) > 1:
            session = open_session(path, device, share)
        self.parallel_runs = threads if self.architecture.kind == "scan" and not self.is_gpu else 1
        # A session for each run, because in a shared one the cores pass buffers back and forth between their caches.
        self._shared = session
        self._idle = [open_session(path, device, 1, migrated) for _ in range(self.parallel_runs - 1)]

    def build_engine(self, extremes: Iterable[Mapping[str, Array]]) -> None:
        """The provider widens an engine's shape profile to each size that it meets, and builds it anew each time.

        A profile given as an option fails wherever the provider splits the graph, so it meets the extremes now.
        """
        folder = engine_folder(self._path)
        log.info("Preparing TensorRT's engine in %s. The first time, that takes minutes.", folder)
        for inputs in extremes:
            self.run(inputs)
        if not any(folder.glob("*.engine")):
            raise BadInputError("TensorRT took no part of this model. Set device to cuda.")

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        # No lock, which Ctrl-C could leave held. Any session may be run by several threads at once.
        try:
            session = self._idle.pop()
        except IndexError:
            session = self._shared
        outputs = session.run(None, inputs)
        if session is not self._shared:
            self._idle.append(session)
        return dict(zip(self.architecture.traits.output_names, outputs, strict=True))

    def prepare(self) -> None:
        """Nothing is put off here."""
