"""Files that users stored with earlier releases still open, and mean what they meant."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from making import CAMERA, T0, floats, image, info, lidar_recording, read_bag, write_bag

from depth_completion_ros import Completer
from depth_completion_ros.completer import predictor_class
from depth_completion_ros.evaluation.hiding import CAMERA_HOLES
from depth_completion_ros.images.measurements import checked_image
from depth_completion_ros.images.working_view import choose_view
from depth_completion_ros.runtime.catalogue import MODELS_FOLDER
from depth_completion_ros.training import config

FILES = Path(__file__).parent / "format_1"
INPUTS = {"anchored": "rings", "tuned": "rings", "siunet": "rings", "points": "points"}
ANSWERS = {name: array for file in FILES.glob("answers*.npz") for name, array in np.load(file).items()}


def opened(name):
    if name.endswith(".safetensors"):
        pytest.importorskip("torch")
    # With every fill believed, `dense` is the network's own.
    return Completer(FILES / name, "cpu", max_uncertainty=10)


@pytest.mark.parametrize("name", [*(f"{name}.safetensors" for name in INPUTS), "tuned.onnx", "points.onnx"])
def test_a_lidars_weights_give_what_they_gave(name):
    network = Path(name).stem
    measured = ANSWERS[f"{INPUTS[network]}_input"].astype(np.float32)
    dense = opened(name).complete(measured).dense[3::4, 3::4]
    # The rules round a network may change the odd pixel.
    assert np.quantile(np.abs(dense / ANSWERS[network] - 1)[measured[3::4, 3::4] == 0], 0.98) < 0.002


@pytest.mark.parametrize(
    "name",
    ["guided.safetensors", "guided.onnx", "anchored_colour.safetensors", "anchored_colour.onnx", "den.safetensors"],
)
def test_a_depth_cameras_weights_give_what_they_gave(name):
    """The stored fills are the network's own. Today's rules move fills, so they are compared before those."""
    given, completer = checked_image(ANSWERS["holes_input"].astype(np.float32), ANSWERS["rgb"]), opened(name)
    predictor = predictor_class(completer.backend.architecture)(completer.backend)
    view = choose_view(given.depth_m, given.mask, predictor.architecture)
    fill_m = view.enlarge_depth(predictor.predict(given, view).depth_m)
    holes = ~given.is_measured[3::4, 3::4]
    assert fill_m[3::4, 3::4][holes] == pytest.approx(ANSWERS[Path(name).stem][holes], rel=0.001)
    assert np.isfinite(completer.complete(given.depth_m, given.rgb).dense).all()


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


SHORT = "steps=2 batch=1 validation_frames=1 compile=false precision=float32 network.widths=[4,4,4]"


@pytest.fixture
def stored_runs(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.chdir(shutil.copytree(FILES / "runs", tmp_path / "runs"))


@pytest.mark.parametrize(
    ("run", "settings", "is_still_shipped"),
    [("0_2/siunet", "crop=[32,32] data.path=anything", True), ("0_3/rgbd_holes", "crop=[64,64]", False)],
)
def test_a_training_run_goes_on_with_the_recipe_that_it_stored(
    cli, stored_runs, monkeypatch, run, settings, is_still_shipped
):
    from depth_completion_ros.training.checkpoint import stored_recipe

    began, options = stored_recipe(Path(run)), ["-o", run, *(f"--set={one}" for one in f"{SHORT} {settings}".split())]
    if is_still_shipped:
        assert "differs in network.kind" in cli("train", "lidar_scan", "-o", run, status=1)
    else:
        monkeypatch.setattr(config, "shipped_recipes", dict)
    assert "differs in seed" in cli("train", Path(run).name, *options, "--set=seed=9", status=1)
    assert "after step 1" in cli("train", Path(run).name, *options, "--device", "cpu")
    assert stored_recipe(Path(run)) == began.model_copy(update={"extends": Path(run).name})
    assert Completer(Path(run, "weights.safetensors"), "cpu").backend.architecture == began.network


def test_a_recipe_that_extends_a_shipped_one_keeps_the_sizes_of_its_weights(cli, tmp_path):
    pytest.importorskip("torch")
    recipe, start = tmp_path / "mine.yaml", FILES / "siunet.safetensors"
    # No release had a use for side_weight here, and none refused it.
    recipe.write_text(f"extends: siunet\nstart: {start}\nsteps: 1\ncrop: [32, 32]\nloss: {{side_weight: 1}}\n")
    command = "train", recipe, "-o", tmp_path, "--device", "cpu", "--set=validation_frames=1"
    assert "loss.side_weight has no effect" in cli(*command)
    trained, began = (Completer(one, "cpu").backend.architecture for one in (tmp_path / "weights.safetensors", start))
    assert trained == began != config.load_recipe("siunet").network
    assert "after step 1" in cli(*command, "--set=steps=2")


def test_a_lidars_finetuning_goes_on_though_its_frames_and_its_start_have_changed(cli, stored_runs):
    shutil.copy(MODELS_FOLDER / "lidar_scan.safetensors", "scan.safetensors")
    command = "finetune", write_bag(Path("bag"), lidar_recording(4)), "-o", "0_2/scan", "--steps", 2
    assert "differs in model" in cli(*command, status=1)
    said = cli(*command, "--model", "scan.safetensors")
    assert "after step 1" in said and "came out otherwise" in said
    assert Completer("0_2/scan/weights.onnx", "cpu").backend.architecture == opened("scan.onnx").backend.architecture


def test_a_cameras_finetuning_goes_on_with_its_patches_though_its_start_is_gone(cli, stored_runs, monkeypatch):
    monkeypatch.delitem(CAMERA_HOLES, "surfaces")
    Path("depth").mkdir()
    for number in range(5):
        depth_mm = np.linspace(3000, 2000, 96)[:, None].repeat(128, 1)
        depth_mm[30:54, 20 + 10 * number : 50 + 10 * number] = 1200
        cv2.imwrite(f"depth/{number}.png", depth_mm.astype(np.uint16))
    said = cli("finetune", "depth", "-o", "0_3/guided", "--steps", 2, "--model", "guided.safetensors")
    assert "after step 1" in said and "mm with rgbd" in said and Path("0_3/guided/weights.onnx").exists()


def test_a_parameter_file_and_a_tuned_model_serve_a_lidars_bag(cli, tmp_path):
    bag = write_bag(tmp_path / "in", lidar_recording(1, camera=False))
    cli("run", bag, "-o", tmp_path / "out", "--params-file", FILES / "parameters.yaml", "--model", FILES / "tuned.onnx")
    dense = floats(read_bag(tmp_path / "out")["/siunet/depth/image"][0])
    assert dense.shape[1] == 320 and np.nanmedian(dense[: len(dense) // 2]) == pytest.approx(20, rel=0.02)


def test_the_unit_of_16_bit_depth_in_a_parameter_file_leaves_float_metres_alone(cli, tmp_path):
    messages = [("/camera_info", T0, info()), ("/depth", T0, image(np.full(CAMERA.shape, 2, np.float32), "32FC1"))]
    cli("run", write_bag(tmp_path / "in", messages), "-o", tmp_path / "out", "--params-file", FILES / "parameters.yaml")
    assert (floats(read_bag(tmp_path / "out")["/den/depth/image"][0]) == 2).all()
