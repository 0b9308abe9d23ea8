"""What guards the GPU's path, as far as a CPU can show it."""

import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import onnxruntime

from depth_completion_ros import DepthCompletionError
from depth_completion_ros.completer import probe_inputs
from depth_completion_ros.runtime import backend
from depth_completion_ros.runtime.catalogue import MODELS_FOLDER, SHIPPED
from depth_completion_ros.runtime.onnx_backend import OnnxBackend, engine_folder, providers_for
from depth_completion_ros.runtime.probes import extreme_inputs
from depth_completion_ros.runtime.torch_backend import TorchBackend
from depth_completion_ros.runtime.weights import build_network, load_network
from depth_completion_ros.settings import CompletionSettings


def on_onnx(name):
    return OnnxBackend(MODELS_FOLDER / f"{name}.onnx", "cpu", 1)


def on_torch(name):
    return TorchBackend.from_file(MODELS_FOLDER / f"{name}.safetensors", "cpu", 1)


@pytest.mark.parametrize("name", SHIPPED)
def test_another_engine_with_the_same_weights_passes_the_check(name):
    other = on_torch(name)
    other.half_features = other.architecture.traits.gains_from_float16
    assert backend.verified(lambda: other, on_onnx(name), probe_inputs) is other


class Tf32Products(torch.overrides.TorchFunctionMode):
    """Both factors of a matrix product keep ten bits, as on a GPU. Stored weights have no more than that anyway."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        if function.__name__ in ("matmul", "__matmul__"):
            arguments = [((factor.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32) for factor in arguments]
        return function(*arguments, **keywords or {})


def test_tf32_fails_the_check():
    right, rounding = on_onnx("rgbd"), on_torch("rgbd")
    with Tf32Products(), pytest.raises(DepthCompletionError, match="differs from the CPU"):
        backend.verified(lambda: rounding, right, probe_inputs)


@pytest.mark.parametrize("name", ["lidar_scan", "rgbd", "siunet"])
def test_weights_that_are_rounded_to_four_bits_fail_the_check(name):
    network, architecture = load_network(MODELS_FOLDER / f"{name}.safetensors")
    for weight in network.parameters():
        weight.data = (weight.data.view(torch.int32) & ~0x7FFFF).view(torch.float32)
    with pytest.raises(DepthCompletionError, match="differs from the CPU"):
        backend.verified(lambda: TorchBackend(network, architecture, torch.device("cpu")), on_onnx(name), probe_inputs)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_the_check_holds_for_an_output_of_any_scale_and_sign(scale):
    def giving(values):
        architecture = SimpleNamespace(traits=SimpleNamespace(output_names=["features"]))
        return SimpleNamespace(
            architecture=architecture, description="", run=lambda _: {"features": scale * values}, prepare=lambda: None
        )

    features = np.linspace(-1, 1, 1001)
    assert backend.verified(lambda: giving(features + 1e-5), giving(features), lambda *_: {})
    with pytest.raises(DepthCompletionError, match="differs from the CPU"):
        backend.verified(lambda: giving(1.02 * features), giving(features), lambda *_: {})


@pytest.mark.parametrize(("version", "use_tf32"), [("1.17.3", None), ("1.18.0", 0)])
@pytest.mark.parametrize("device", ["cuda:1", "tensorrt"])
def test_tf32_is_off_with_the_options_that_each_version_knows(monkeypatch, tmp_path, device, version, use_tf32):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "1")
    monkeypatch.setattr(onnxruntime, "__version__", version)
    providers = dict(providers_for(device, MODELS_FOLDER / "rgbd.onnx"))
    assert providers["CUDAExecutionProvider"].get("use_tf32") == use_tf32 and os.environ["NVIDIA_TF32_OVERRIDE"] == "0"


def test_wrong_depth_and_any_error_fail_the_check():
    right = on_onnx("lidar_scan")
    torch.manual_seed(0)
    untrained = TorchBackend(build_network(right.architecture), right.architecture, torch.device("cpu"))
    with pytest.raises(DepthCompletionError, match="differs from the CPU"):
        backend.verified(lambda: untrained, right, probe_inputs)
    with pytest.raises(DepthCompletionError, match="failed on a built-in frame"):
        backend.verified(lambda: on_torch("rgbd"), right, probe_inputs)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which CUDA does not work")
def test_with_a_gpu_that_does_not_work_auto_says_so_and_a_named_device_fails(monkeypatch, caplog):
    monkeypatch.setattr(backend, "nvidia_gpu_count", lambda: 1)
    monkeypatch.setattr(backend, "torch_has_cuda", lambda: True)
    assert backend.open_backend(CompletionSettings(model="rgbd"), probe_inputs).description.startswith("cpu")
    assert "but the CPU is used. The GPU failed" in caplog.text
    with pytest.raises(DepthCompletionError, match="The GPU failed"):
        backend.open_backend(CompletionSettings(model="rgbd", device="cuda"), probe_inputs)


def test_auto_leaves_a_scan_on_the_cpu_and_never_tries_the_gpu(monkeypatch, caplog):
    monkeypatch.setattr(backend, "nvidia_gpu_count", lambda: 1)
    assert backend.open_backend(CompletionSettings(model="lidar_scan"), probe_inputs).description.startswith("cpu")
    assert not caplog.text


def test_tensorrts_engines_are_kept_by_the_models_content(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "new_user"))
    folders = [
        engine_folder(shutil.copy(MODELS_FOLDER / f"{name}.onnx", tmp_path / "weights.onnx"))
        for name in ("lidar", "rgbd", "lidar")
    ]
    assert folders[0] == folders[2] != folders[1] and all(folder.is_dir() for folder in folders)


@pytest.mark.parametrize("name", SHIPPED)
def test_the_inputs_that_prepare_tensorrt_are_valid(name):
    session = on_onnx(name)
    outputs = [
        next(iter(session.run(inputs).values())) for inputs in extreme_inputs(session.architecture, probe_inputs)
    ]
    assert len({output.shape for output in outputs}) == 3
    assert all(np.isfinite(output).all() and output.any() for output in outputs)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("name", SHIPPED)
def test_cuda_passes_the_check(name):
    assert backend.open_backend(CompletionSettings(model=name, device="cuda"), probe_inputs).description.startswith(
        "cuda"
    )
