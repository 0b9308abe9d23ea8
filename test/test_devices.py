"""What guards the GPU's path, as far as a CPU can show it."""

import shutil

import pytest

torch = pytest.importorskip("torch")

from depth_completion_ros import DepthCompletionError
from depth_completion_ros.completer import probe_inputs
from depth_completion_ros.runtime import backend
from depth_completion_ros.runtime.catalogue import MODELS_FOLDER, SHIPPED
from depth_completion_ros.runtime.onnx_backend import OnnxBackend, engine_folder
from depth_completion_ros.runtime.probes import extreme_inputs
from depth_completion_ros.runtime.torch_backend import TorchBackend
from depth_completion_ros.runtime.weights import build_network
from depth_completion_ros.settings import CompletionSettings


def on_onnx(name):
    return OnnxBackend(MODELS_FOLDER / f"{name}.onnx", "cpu", 1)


def on_torch(name):
    return TorchBackend.from_file(MODELS_FOLDER / f"{name}.safetensors", "cpu", 1)


@pytest.mark.parametrize("name", ["lidar", "lidar_scan", "rgbd"])
def test_another_engine_with_the_same_weights_passes_the_check(name):
    other = on_torch(name)
    other.half_features = other.architecture.kind == "anchored"
    assert backend.verified(lambda: other, on_onnx(name), probe_inputs) is other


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


def test_tensorrts_engines_are_kept_by_the_models_content(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "new_user"))
    folders = [
        engine_folder(shutil.copy(MODELS_FOLDER / f"{name}.onnx", tmp_path / "weights.onnx"))
        for name in ("lidar", "rgbd", "lidar")
    ]
    assert folders[0] == folders[2] != folders[1] and all(folder.is_dir() for folder in folders)


@pytest.mark.parametrize("name", ["lidar_scan", "lidar_points", "rgbd"])
def test_the_inputs_that_prepare_tensorrt_are_valid(name):
    session = on_onnx(name)
    assert (next(iter(session.run(next(extreme_inputs(session.architecture, probe_inputs))).values())) > 0).all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("name", SHIPPED)
def test_cuda_passes_the_check(name):
    assert backend.open_backend(CompletionSettings(model=name, device="cuda"), probe_inputs).description.startswith(
        "cuda"
    )
