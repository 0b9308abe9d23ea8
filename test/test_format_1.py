"""Files that users stored with the first release still open, and mean what they meant."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from making import CAMERA, T0, floats, image, info, lidar_recording, read_bag, write_bag

from depth_completion_ros import Completer

FILES = Path(__file__).parent / "format_1"
INPUTS = {"anchored": "rings", "tuned": "rings", "siunet": "rings", "points": "points"}
INPUTS |= {"anchored_colour": "holes", "den": "holes", "guided": "holes"}
ANSWERS = {name: array for file in FILES.glob("answers*.npz") for name, array in np.load(file).items()}


def opened(name):
    if name.endswith(".safetensors"):
        pytest.importorskip("torch")
    # With every fill believed, `dense` is the network's own.
    return Completer(FILES / name, "cpu", max_uncertainty=10)


@pytest.mark.parametrize(
    "name",
    [*(f"{name}.safetensors" for name in INPUTS), "tuned.onnx", "points.onnx", "anchored_colour.onnx", "guided.onnx"],
)
def test_weights_give_what_they_gave(name):
    network = Path(name).stem
    measured = ANSWERS[f"{INPUTS[network]}_input"].astype(np.float32)
    dense = opened(name).complete(measured, ANSWERS["rgb"] if INPUTS[network] == "holes" else None).dense[3::4, 3::4]
    # The rules round a network may change the odd pixel.
    assert np.quantile(np.abs(dense / ANSWERS[network] - 1)[measured[3::4, 3::4] == 0], 0.98) < 0.002


@pytest.mark.parametrize("name", ["scan.safetensors", "scan.onnx"])
def test_a_scan_networks_weights_give_what_they_gave(name):
    points, rays = (ANSWERS[part].astype(np.float32) for part in ("scan_input", "scan_rays"))
    found = opened(name).complete_scan(points).along(rays)
    assert np.quantile(np.abs(found.dense / ANSWERS["scan"] - 1), 0.99) < 0.001
    assert np.quantile(np.abs(found.uncertainty / ANSWERS["scan_uncertainty"] - 1), 0.9) < 0.01


def test_a_checkpoint_resumes_with_its_recipe(cli, tmp_path):
    pytest.importorskip("torch")
    shutil.copy(FILES / "checkpoint.safetensors", tmp_path)
    said = cli("train", FILES / "recipe.yaml", "-o", tmp_path, "--device", "cpu", "--set", "steps=5")
    assert "Resuming" in said and "Step 5" in said
    measured = np.full((64, 64), 4, np.float32) * (np.arange(64) % 4 == 0)[:, None]
    assert np.median(Completer(tmp_path / "weights.safetensors", "cpu").complete(measured).dense) == pytest.approx(
        4, rel=0.01
    )


def test_a_parameter_file_and_a_tuned_model_serve_a_lidars_bag(cli, tmp_path):
    bag = write_bag(tmp_path / "in", lidar_recording(1, camera=False))
    cli("run", bag, "-o", tmp_path / "out", "--params-file", FILES / "parameters.yaml", "--model", FILES / "tuned.onnx")
    dense = floats(read_bag(tmp_path / "out")["/siunet/depth/image"][0])
    assert dense.shape[1] == 320 and np.nanmedian(dense[: len(dense) // 2]) == pytest.approx(20, rel=0.02)


def test_the_unit_of_16_bit_depth_in_a_parameter_file_leaves_float_metres_alone(cli, tmp_path):
    messages = [("/camera_info", T0, info()), ("/depth", T0, image(np.full(CAMERA.shape, 2, np.float32), "32FC1"))]
    cli("run", write_bag(tmp_path / "in", messages), "-o", tmp_path / "out", "--params-file", FILES / "parameters.yaml")
    assert (floats(read_bag(tmp_path / "out")["/den/depth/image"][0]) == 2).all()
