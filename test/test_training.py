import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from depth_completion_ros.simulation.scan_patterns import rings_in_image

torch = pytest.importorskip("torch")

import cv2
from making import lidar_recording, write_bag
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from depth_completion_ros import Completer, DepthCompletionError
from depth_completion_ros.networks.papers.siunet import SIUNet
from depth_completion_ros.recordings.datasets.example import Example
from depth_completion_ros.runtime.weights import save_network
from depth_completion_ros.simulation import solids
from depth_completion_ros.simulation.demo import shapes
from depth_completion_ros.simulation.examples import ProceduralExamples
from depth_completion_ros.simulation.raycast import MISS_M, cast
from depth_completion_ros.simulation.rng import Rng
from depth_completion_ros.training.augmentation import Sample, disturb, make_sample
from depth_completion_ros.training.batches import load_batches, shares
from depth_completion_ros.training.checkpoint import stored_recipe
from depth_completion_ros.training.config import Augmentation, Loss, load_recipe, read_request, shipped_recipes
from depth_completion_ros.training.finetuning import advice
from depth_completion_ros.training.loop import starting_network
from depth_completion_ros.training.losses import siunet_loss
from depth_completion_ros.training.planning import plan_run
from depth_completion_ros.training.scan_loss import scan_loss
from depth_completion_ros.training.sources import open_samples

TINY = [
    "crop=[64,64]",
    "batch=2",
    "validation_frames=2",
    "data.scenes=4",
    "warm_up_steps=2",
    "data.workers=0",
    "start=kaiming",
    "compile=false",
]
COMMAND = ["-m", "depth_completion_ros", "train", "--device", "cpu"]


def overrides(*more):
    by_name = {override.partition("=")[0]: override for override in (*TINY, *more)}
    if "data.path" in by_name:
        del by_name["data.scenes"]
    return [word for override in by_name.values() for word in ("--set", override)]


def test_a_value_that_is_set_twice_is_refused(cli):
    assert "steps is set twice" in cli("train", "--set", "steps=1", "--set", "steps=2", status=1)


@pytest.mark.parametrize(
    ("recipe", "settings", "cause"),
    [
        ("siunet", "data.path=anything", "anything does not exist"),
        ("siunet", "data.kind=procedural data.path=anything", "data.path cannot act"),
        ("lidar", "data.real_frames=anything", "for a depth camera"),
        ("den_paper", "data.real_frames=anything", "for procedural scenes"),
        ("lidar", "augmentation.lost_surfaces_chance=0.5", "for a depth camera"),
        ("rgbd_holes", "augmentation.lost_surfaces_chance=0.5", "for a network of kind"),
        ("lidar_scan", "augmentation.holes_chance=0.5", "holes_chance cannot act"),
        ("siunet_paper", "data.scenes=5", "for procedural scenes"),
        ("lidar", "loss.side_weight=1", "of kind den"),
        ("siunet_paper", "steps=3 epochs=3", "either steps or epochs"),
    ],
)
def test_a_setting_that_cannot_act_is_refused(cli, tmp_path, recipe, settings, cause):
    options = [f"--set={one}" for one in ("start=kaiming", *settings.split())]
    assert cause in cli("train", recipe, "-o", tmp_path / "run", *options, status=1)
    assert not (tmp_path / "run").exists()


def test_data_that_cannot_act_are_refused_in_a_file_and_as_an_option(cli, tmp_path):
    (tmp_path / "mine.yaml").write_text("steps: 1\ndata: {kind: procedural, path: anything}")
    assert "data.path cannot act" in cli("train", tmp_path / "mine.yaml", "-o", tmp_path, status=1)
    assert "--points is for a recording" in cli("train", "-o", tmp_path, "--points", "/points", status=1)


@pytest.mark.parametrize(("recipe", "as_png"), [("siunet", True), ("lidar_scan", False)])
def test_training_takes_a_recording(cli, tmp_path, recipe, as_png):
    path = write_bag(tmp_path / "bag", lidar_recording(2))
    if as_png:
        cli("run", path, "-o", path := tmp_path / "png", "--format", "png", "--layers", "measured")
    options = "--device", "cpu", *overrides("steps=1", "network.widths=[4,4,4]", f"data.path={path}")
    assert "Step 1: validation" in cli("train", recipe, "-o", tmp_path / "run", *options)
    assert stored_recipe(tmp_path / "run").data.kind == "recording"
    if not as_png:
        assert "is a LiDAR's" in cli("train", "den", "-o", tmp_path / "camera", f"--set=data.path={path}", status=1)


def test_a_run_needs_no_tensorboard_and_resumes_without_its_start_but_not_as_another_recipe(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", None)
    start = Path(shutil.copy(Path(__file__).parent / "format_1/anchored.safetensors", tmp_path))
    options = "-o", tmp_path / "run", "--device", "cpu", *overrides(f"start={start}")
    said = cli("train", "lidar", *options, "--set=steps=1")
    assert "pip install tensorboard" in said and "Step 1: validation" in said
    start.unlink()
    assert "holds a run of lidar" in cli("train", "lidar_broad", *options, status=1)
    assert "after step 1" in cli("train", "lidar", *options, "--set=steps=2")


def test_a_network_may_gain_a_part_that_its_start_lacks_and_keeps_those_that_it_has(tmp_path):
    def planned(start, *changes):
        return plan_run(read_request("rgbd", [f"start={start}", *changes]), tmp_path, None)

    gaining = planned(Path(__file__).parent / "format_1/guided.safetensors", "network.standing=true")
    save_network(starting_network(gaining), gaining.network, weights := tmp_path / "standing.safetensors")
    assert planned(weights).network == gaining.network
    with pytest.raises(DepthCompletionError, match="another network"):
        starting_network(planned(weights, "network.standing=false"))


def test_ctrl_c_during_the_imports_gives_no_traceback(cli, monkeypatch):
    def interrupted(name):
        signal.raise_signal(signal.SIGINT)
        return import_module(name)

    monkeypatch.setattr("depth_completion_ros.cli.main.import_module", interrupted)
    assert cli("finetune", "anything", status=130) == "Interrupted.\n"


def test_the_bundled_ray_caster_agrees_with_a_plain_one():
    rng, scene, plain = np.random.default_rng(0), solids.Scene(Rng(0)), []
    for index in range(40):
        centre, size = tuple(rng.uniform([-6, -4, 6], [6, 4, 20])), tuple(rng.uniform(0.1, 3, 3))
        scene.add(centre, size, solids.BALL if index % 2 else solids.BOX)
        plain.append(shapes.Shape(centre, size, round=bool(index % 2)))
    rays = np.stack([*np.meshgrid(np.linspace(-0.5, 0.5, 96), np.linspace(-0.4, 0.4, 64)), np.ones((64, 96))]).reshape(
        3, -1
    )
    rays /= np.linalg.norm(rays, axis=0)
    expected = np.minimum(shapes.cast(plain, np.zeros((3, 1)), rays)[0], MISS_M)
    found = cast(torch.from_numpy(scene.table()), torch.zeros(3), torch.from_numpy(rays.T).float())[0].numpy()
    assert 0.1 < np.mean(expected < MISS_M) < 0.9 and np.mean(np.abs(found - expected) < 1e-3) > 0.999


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")),
    ],
)
@pytest.mark.parametrize("sensor", ["lidar", "points", "depth_camera"])
def test_simulated_sensors_are_seeded_and_measure_the_scene(sensor, device):
    examples = ProceduralExamples(sensor, (96, 128), seed="test", length=6, device=device)
    assert np.array_equal(examples[0].measured, examples[0].measured) and not np.array_equal(
        examples[0].truth, examples[1].truth
    )
    ratios = np.concatenate(
        [one.measured[both] / one.truth[both] for one in examples for both in [(one.measured > 0) & (one.truth > 0)]]
    )
    assert np.median(np.abs(ratios - 1)) < 0.02


def test_the_siunet_loss_by_hand():
    network = SIUNet()
    network.predict = lambda _: torch.tensor([[[[3.0, 9, 5, 1]], [[0, 0, 7, 0]]]])
    truth, contour = torch.tensor([[[[2.0, 0, 2, 2]]]]), torch.tensor([[[[0.0, 1, 1, 0]]]])
    batch = Sample(truth, truth, contour, None, None)
    assert siunet_loss(network, batch, Loss())[0].item() == pytest.approx(5 / 3 + 5)
    assert siunet_loss(network, batch, Loss(norm="l2", contour_weight=0))[0].item() == pytest.approx((11 / 3) ** 0.5)


def test_the_siunet_loss_leaves_out_truth_beyond_85_m():
    network, truth = SIUNet(), torch.tensor([[[[80.0, 90]]]])
    network.predict = lambda _: torch.full((1, 2, 1, 2), 78.0)
    assert siunet_loss(network, Sample(truth, truth, 0 * truth, None, None), Loss())[0].item() == pytest.approx(2)


def test_augmentations_do_what_they_say():
    rng, wall = np.random.default_rng(0), np.full((200, 200), 100, np.float32)
    assert np.std(disturb(wall, Augmentation(depth_noise=0.01), rng)) == pytest.approx(1, rel=0.05)
    assert np.ptp(disturb(wall, Augmentation(uniform_noise_m=0.5), rng)) == pytest.approx(1, rel=0.01)
    faded = 1 - np.exp(-0.4) / 0.8
    assert np.mean(disturb(wall, Augmentation(intensity_drop_off=1), rng) == 0) == pytest.approx(faded, abs=0.01)
    kept = [np.mean(disturb(wall, Augmentation(dropout_chance=1), rng) > 0) for _ in range(100)]
    assert 0.005 < min(kept) < 0.1 and max(kept) > 0.9
    assert np.diff(np.flatnonzero(rings_in_image((100, 100), 573, 2, 0.05)[:, 50])).tolist() == [20] * 4


def test_crops_and_flips_keep_the_images_together():
    truth = np.float32(1 + np.arange(80 * 90).reshape(80, 90))
    for seed in range(4):
        sample = make_sample(
            Example("", truth, truth, contour=truth % 7 == 0), (32, 48), Augmentation(), np.random.default_rng(seed)
        )
        assert sample.truth.shape == (1, 32, 48) and torch.equal(sample.measured, sample.truth)
        assert torch.equal(sample.contour > 0, sample.truth % 7 == 0)


def test_every_recipe_loads_and_the_papers_is_as_published():
    recipes = {name: load_recipe(name) for name in shipped_recipes()}
    assert {f"table2_test{number}" for number in range(1, 8)} | {"table3_nyu", "unet_paper"} <= recipes.keys()
    first, second = recipes["siunet_paper"], recipes["table2_test7"]
    assert (first.optimiser, first.learning_rate, first.batch, first.epochs, first.decay_share) == (
        "adam",
        0.001,
        4,
        20,
        0,
    )
    assert (second.data.kind, second.epochs, second.layers, second.loss.contour_weight) == (
        "kitti",
        10,
        "last_three",
        0,
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("steps: 5\nlearning_rte: 1", "no setting learning_rte"),
        ("steps: 5\ncrop: [50, 64]", "multiples of 32"),
        ("steps: [5", "not valid YAML"),
        ("steps: 5\nsteps: 6", "given twice"),
        ("extends: recipe.yaml", "extends itself"),
        ("format_version: 2\nsteps: 5", "format_version"),
    ],
)
def test_a_bad_recipe_names_its_fault(tmp_path, text, cause):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(DepthCompletionError, match=cause):
        load_recipe(str(tmp_path / "recipe.yaml"))


@pytest.mark.parametrize(
    ("recipe", "precision"),
    [("lidar", "bfloat16"), ("rgbd_gpu", "auto"), ("rgbd_holes", "auto"), ("siunet", "auto"), ("den", "auto")],
)
def test_training_gives_weights_that_run_and_images(cli, tmp_path, recipe, precision):
    cli("train", recipe, "-o", tmp_path, *overrides("steps=3", f"precision={precision}"))
    assert np.isfinite(
        Completer(tmp_path / "weights.safetensors", "cpu").complete(np.eye(40, dtype=np.float32)).dense
    ).all()
    tags = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Tags()
    assert tags["images"] and "validation/mae_m" in tags["scalars"]


def test_training_lowers_the_validation_error(cli, tmp_path):
    cli("train", "siunet", "-o", tmp_path, *overrides("steps=60", "checkpoint_every=2", "learning_rate=0.003"))
    errors = [
        event.value
        for event in EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("validation/relative_error")
    ]
    assert errors[-1] < 0.6 * errors[0]


def test_transfer_learning_on_kitti_changes_only_the_last_three_layers(cli, tmp_path):
    for kind in ("velodyne_raw", "groundtruth_depth"):
        (tmp_path / kind).mkdir()
        for number in range(5):
            cv2.imwrite(str(tmp_path / kind / f"{number}.png"), np.full((70, 90), 2560, np.uint16))
    cli("train", "siunet_paper", "-o", tmp_path / "first", *overrides("data.kind=procedural", "steps=1"))
    first = tmp_path / "first/weights.safetensors"
    cli(
        "train",
        "table2_test7",
        "-o",
        tmp_path / "second",
        *overrides(f"data.path={tmp_path}", "epochs=2", "data.workers=1", f"start={first}"),
    )
    before, after = load_file(first), load_file(tmp_path / "second/weights.safetensors")
    changed = {
        name.removesuffix(".weight").removesuffix(".convolution").removesuffix(".bias")
        for name in before
        if not torch.equal(before[name], after[name])
    }
    assert changed == {"decoder.3.first", "decoder.3.second", "last"}


def test_a_killed_run_resumes_to_the_same_weights(cli, tmp_path):
    arguments = overrides("steps=24", "checkpoint_every=4")
    # All in fresh processes of one thread: sums otherwise differ in their last digits, and training magnifies that.
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

    def start(run):
        # As after a new install: a run compiles the ray caster when it begins, and loads it when it resumes.
        cache = {"NUMBA_CACHE_DIR": str(tmp_path / f"{run}_cache")}
        command = [sys.executable, *COMMAND, "lidar", "-o", tmp_path / run, *arguments]
        return subprocess.Popen(command, env=environment | cache, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    with start("whole") as unbroken:
        with start("killed") as process:
            while process.poll() is None and not (tmp_path / "killed/checkpoint.safetensors").exists():
                time.sleep(0.01)
            process.kill()
        assert process.returncode < 0 and not (tmp_path / "killed/weights.safetensors").exists()
        assert b"Resuming" in start("killed").communicate(timeout=200)[0]
        unbroken.communicate(timeout=200)
    resumed, whole = (load_file(tmp_path / run / "weights.safetensors") for run in ("killed", "whole"))
    assert all(torch.equal(resumed[name], whole[name]) for name in whole)
    assert "differs in seed" in cli("train", "lidar", "-o", tmp_path / "whole", *arguments, "--set", "seed=9", status=1)


def test_two_processes_train_as_one_with_twice_the_batch(cli, tmp_path):
    arguments = overrides("steps=3", "optimiser=adam")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
    torchrun += ["--master-port", str(20_000 + os.getpid() % 9000)]
    subprocess.run(
        [*torchrun, *COMMAND, "lidar", "-o", tmp_path / "two", *arguments],
        check=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        timeout=200,
    )
    cli("train", "lidar", "--device", "cpu", "-o", tmp_path / "one", *overrides("steps=3", "optimiser=adam", "batch=4"))
    two, one = (
        torch.cat([value.flatten() for value in load_file(tmp_path / run / "weights.safetensors").values()])
        for run in ("two", "one")
    )
    assert ((two - one).abs() < 2e-4).float().mean() > 0.99


def test_finetuning_resumes_scores_frames_it_did_not_train_on_and_claims_nothing_from_one(cli, tmp_path, monkeypatch):
    bag = write_bag(tmp_path / "in", lidar_recording(5))
    options, step = ["-o", tmp_path / "tuned", "--steps", 2, "--learning-rate", 1e-9], torch.optim.Adam.step
    with monkeypatch.context() as patch:
        # In the middle of the first update, long before a checkpoint is due.
        patch.setattr(torch.optim.Adam, "step", lambda self: (signal.raise_signal(signal.SIGTERM), step(self)))
        assert "resumes it" in cli("finetune", bag, *options, status=130) and not (tmp_path / "tuned").exists()
    assert "on other frames" in cli("finetune", bag, *options, "--start", 0.25, status=1)
    said = cli("finetune", bag, *options)
    assert "after step 1" in said and not (tmp_path / "tuned.unfinished").exists()
    assert "Trained on 4 frames" in said and "cannot show a gain" in said and said.count("MAE") == 1
    assert Completer(tmp_path / "tuned/weights.onnx", "cpu").backend.architecture.kind == "scan"


@pytest.mark.parametrize(
    ("after_m", "words"),
    [
        ([0.8, 0.9, 0.8, 0.9, 0.85], "15 % better"),
        ([0.5, 0.5], "cannot show a gain"),
        ([0.1, 1.1, 1, 1.1, 1], "no better"),
        ([0.995] * 5, "no better"),
    ],
)
def test_a_gain_must_show_in_enough_frames(after_m, words):
    assert words in advice(np.ones(len(after_m)), np.array(after_m), "lidar", Path())


def test_finetuning_a_depth_cameras_network_learns_from_hidden_surfaces(cli, tmp_path):
    for number in range(2):
        depth_mm = np.linspace(3000, 2000, 128)[:, None].repeat(256, 1)
        depth_mm[30:70, 60 + number : 120] = 1200
        cv2.imwrite(str(tmp_path / f"{number}.png"), depth_mm.astype(np.uint16))
    start = Path(__file__).parent / "format_1/guided.safetensors"
    cli("finetune", tmp_path, "-o", tmp_path / "tuned", "--model", start, "--steps", 1, "--learning-rate", 0.01)
    before, after = load_file(start), load_file(tmp_path / "tuned/weights.safetensors")
    assert np.mean([not torch.equal(before[name], after[name]) for name in before]) > 0.8


def test_finetuning_teaches_what_the_truth_shows(cli, tmp_path):
    """This sensor reads 10 % short, which only the dataset's truth can tell."""
    for number in range(35):
        wall = np.linspace(8 + number % 5, 6, 128)[:, None].repeat(256, 1) * 256
        sparse = 0.9 * wall * (np.random.default_rng(number).random(wall.shape) < 0.06)
        for kind, depth in (("velodyne_raw", sparse), ("groundtruth_depth", wall)):
            (tmp_path / "kitti" / kind).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(tmp_path / "kitti" / kind / f"{number}.png"), depth.astype(np.uint16))
    options = "--model", "siunet", "--steps", 12, "--learning-rate", 3e-4, "-o", tmp_path / "tuned"
    assert "% better. Use it with model:=" in cli("finetune", tmp_path / "kitti", *options)
    new_wall = np.float32(6.3 * (np.random.default_rng(9).random((128, 256)) < 0.06))
    before, after = (
        Completer(model, "cpu").complete(new_wall).dense for model in ("siunet", tmp_path / "tuned/weights.onnx")
    )
    assert np.abs(after - 7).mean() < 0.6 * np.abs(before - 7).mean()


def test_a_compiled_run_gives_the_same_weights(cli, tmp_path, monkeypatch):
    """Traced, but without generating C++, which takes minutes."""
    graphs = []
    backend = lambda graph, _: graphs.append(graph) or graph  # noqa: E731
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    for compiled in ("true", "false"):
        settings = overrides("steps=2", "network.widths=[4,4,4]", "optimiser=adam", f"compile={compiled}")
        cli("train", "siunet", "--device", "cpu", "-o", tmp_path / compiled, *settings)
    traced, eager = (load_file(tmp_path / run / "weights.safetensors") for run in ("true", "false"))
    assert graphs and all(torch.allclose(traced[name], eager[name], atol=1e-3) for name in eager)


def test_each_view_goes_to_one_loader_process_and_the_batches_stay_the_same():
    samples, _ = open_samples(load_recipe("lidar_scan", ["data.scenes=2", "data.reuse=4"]), torch.device("cpu"))
    batches = [range(first, first + 6) for first in range(0, 60, 6)]
    parts = list(shares(samples, batches, 3))
    views = [{samples.source_of(number) for part in parts[worker::3] for number in part} for worker in range(3)]
    assert sum(map(len, views)) == len(set.union(*views)) == 15
    for alone, shared in zip(
        *(load_batches(samples, batches[:3], workers, torch.device("cpu")) for workers in (0, 2)), strict=True
    ):
        assert all(map(torch.equal, alone, shared))


def test_the_scan_networks_loss_falls_and_reaches_every_part():
    recipe = load_recipe("lidar_scan", ["data.scenes=2"])
    (batch,) = load_batches(open_samples(recipe, torch.device("cpu"))[0], [range(0, 24, 6)], 0, torch.device("cpu"))
    network, errors = starting_network(recipe), []
    optimiser = torch.optim.Adam(network.parameters(), 0.003)
    for _ in range(40):
        optimiser.zero_grad()
        loss, range_m = scan_loss(network, batch, recipe.loss)
        loss.backward()
        optimiser.step()
        errors.append((range_m / batch.truth_m)[batch.truth_m > 0].log().abs().mean().item())
    assert errors[-1] < 0.95 * errors[0] and all(weight.grad.any() for weight in network.parameters())


def test_a_trained_scan_network_runs_and_has_images(cli, tmp_path):
    cli("train", "lidar_scan", "-o", tmp_path, *overrides("steps=2", "crop=[16,32]"))
    assert EventAccumulator(str(tmp_path / "tensorboard")).Reload().Tags()["images"]
    completed = Completer(tmp_path / "weights.safetensors", "cpu").complete_scan(3 * np.eye(3))
    assert completed.along(np.eye(3)).dense == pytest.approx(3, rel=0.05)
