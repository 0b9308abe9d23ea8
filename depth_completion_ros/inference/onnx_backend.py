"""ONNX Runtime, on the CPU or through its CUDA and TensorRT providers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnxruntime

from depth_completion_ros.arrays import Array
from depth_completion_ros.description import from_metadata
from depth_completion_ros.errors import BadInputError

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}


def has_provider(device: str) -> bool:
    return PROVIDERS[device.partition(":")[0]] in onnxruntime.get_available_providers()


def providers_for(device: str) -> list[tuple[str, dict[str, Any]]]:
    """Best first: what one provider cannot run falls to the next."""
    kind, _, index = device.partition(":")
    cache = Path.home() / ".cache" / "depth_completion_ros"
    chain: list[tuple[str, dict[str, Any]]] = [
        (PROVIDERS["tensorrt"], {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache)}),
        (PROVIDERS["cuda"], {"device_id": int(index or 0), "cudnn_conv_algo_search": "HEURISTIC"}),
        (PROVIDERS["cpu"], {}),
    ]
    return chain[["tensorrt", "cuda", "cpu"].index(kind) :]


class OnnxBackend:
    def __init__(self, path: Path, device: str, threads: int) -> None:
        options, providers = onnxruntime.SessionOptions(), providers_for(device)
        options.intra_op_num_threads = threads
        # Threads spin between a frame's many small steps, but must not burn a core between frames.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # The input's size follows the data, and a plan for each size would pile up.
        options.enable_mem_pattern = False
        try:
            self._session = onnxruntime.InferenceSession(str(path), options, providers)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise BadInputError(f"ONNX Runtime cannot load {path} ({error}). Export or copy it again.") from error
        if self._session.get_providers()[0] != providers[0][0]:
            raise BadInputError(
                f"{providers[0][0]} did not start; its libraries are missing. Install them, or set device to cpu."
            )
        self.architecture = from_metadata(self._session.get_modelmeta().custom_metadata_map, path)
        self.description = f"{device} (ONNX Runtime)"

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        return dict(zip(self.architecture.output_names, self._session.run(None, inputs), strict=True))
