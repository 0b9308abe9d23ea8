import json
import tracemalloc

import cv2
import numpy as np
import pytest
from making import (
    BOX,
    CAMERA,
    GROUND,
    SECOND,
    T0,
    WALL,
    assemble,
    cloud,
    image,
    lidar_assembler,
    lidar_recording,
    optical_at,
    read_bag,
    scan,
    write_bag,
)

from depth_completion_ros.evaluation import metrics
from depth_completion_ros.evaluation.baselines import BASELINES, classical_fills, nearest_fill
from depth_completion_ros.evaluation.comparison import Comparison
from depth_completion_ros.evaluation.hiding import hide_rings, ring_numbers
from depth_completion_ros.evaluation.methods import Answer
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.pipeline.messages.clouds import Cloud
from depth_completion_ros.recordings.bags.types import bag_encoder
from depth_completion_ros.runtime.catalogue import MODELS_FOLDER
from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.recording import rgbd_messages


def test_accuracy_by_hand():
    figures = metrics.accuracy(np.array([1.0, 5, 4, 20]), np.array([1.0, 4, 5, 10]))
    expected = {"mae_m": 3, "rmse_m": 25.5**0.5, "imae_per_km": 37.5, "irmse_per_km": 1875**0.5, "rel": 1.45 / 4}
    assert figures == pytest.approx(expected | {"delta1": 0.25, "delta2": 0.75, "delta3": 0.75, "too_far_share": 0.5})


def test_edges_by_hand():
    predicted, truth = np.array([2.0, 6, 10, 9]), np.array([2.0, 2, 2, 3])
    figures = metrics.at_edges(predicted, truth, nearest=np.array([2, 2, 2, 3]), farthest=np.array([10, 10, 10, 3.1]))
    assert figures == pytest.approx({"edge_mae_m": 4, "mixed_share": 1 / 3})


def test_dropping_by_uncertainty_by_hand():
    error = np.array([1.0] * 9 + [10])
    assert metrics.rmse_when_dropping(error, error)[2] == 1
    assert metrics.rmse_when_dropping(error, -error)[2] == pytest.approx(12**0.5)


def test_contour_f_score_by_hand():
    truth, found = np.zeros((2, 20, 20), bool)
    truth[:, 5] = found[:, 7] = found[:, 15] = True
    assert metrics.f_score(metrics.contour_counts(found, truth)) == pytest.approx(2 / 3)


def test_frames_are_averaged_as_kitti_does_and_withholding_does_not_flatter():
    def withholding(trial):
        return Answer(trial.measured, np.where(trial.measured == trial.truth, trial.measured, np.nan))

    comparison = Comparison({"model": withholding})
    comparison.add(Trial("a", "", np.float32([[4, 7, 7, 7]]), np.float32([[4, 4, 4, 4]])))
    comparison.add(Trial("b", "", np.float32([[31, 9]]), np.float32([[30, 0]])))
    scores = comparison.result()["scores"]["all"]["model"]
    assert scores["mae_m"] == (2.25 + 1) / 2 and scores["rmse_m"] == pytest.approx((6.75**0.5 + 1) / 2)
    assert (scores["coverage"], scores["published_mae_m"]) == (0.125, 0)
    assert scores["mae_by_range_m"] == {"2-5 m": 2.25, "20-40 m": 1} and scores["median_error_m"] == pytest.approx(
        3, rel=0.005
    )


def test_the_fills():
    ramp = np.float32(1 + np.arange(12) + np.arange(9)[:, None] / 2)
    corners = np.zeros_like(ramp)
    corners[::8, ::11] = ramp[::8, ::11]
    assert np.allclose(classical_fills(corners)["linear"][0], ramp) and nearest_fill(corners)[2, 9] == ramp[0, 11]
    one_point = np.pad(np.float32([[7]]), 9)
    assert all(np.allclose(dense, 7) for dense, _ in classical_fills(one_point).values())


@pytest.mark.parametrize("clue", ["field", "rows", "order", "elevation"])
def test_rings_are_recovered(clue):
    points, truth = sensors.lidar_rays(32, 300) * 9, 31 - np.repeat(np.arange(32), 300)
    order = np.arange(len(truth)) if clue in ("rows", "order") else np.random.default_rng(0).permutation(len(truth))
    if clue != "elevation":  # beams that start off the axis blur the elevations together
        points[2] += np.random.default_rng(1).normal(0, 0.06, len(truth))
    fields = {"ring": (truth[order] * 7 % 32).astype("u2")} if clue == "field" else {}
    found = ring_numbers(Cloud(cloud(points[:, order], height=32 if clue == "rows" else 1, **fields)))
    assert np.mean(found == truth[order]) > 0.99


def test_a_scattered_scan_has_no_rings():
    points = np.random.default_rng(0).uniform([5, -3, -3], [9, 3, 3], (20_000, 3)).T
    assert ring_numbers(Cloud(cloud(points, line=np.arange(20_000, dtype="u2") % 8))) is None


def test_hidden_rings_are_whole_and_absent_from_every_input():
    frame = assemble(lidar_assembler(), ("points", cloud(scan([GROUND, WALL], beams=64))))
    trial = hide_rings("", frame, np.random.default_rng(0))
    middle = slice(frame.camera.width // 2 - 3, frame.camera.width // 2 + 3)
    assert trial.truth[:, middle].any(1).sum() in (15, 16)
    thinner = [trial.with_rings(count).measured for count in (32, 16, 8)]
    assert [image[:, middle].any(1).sum() for image in thinner] == [32, 16, 8]
    assert not any((image * trial.truth).any() for image in (trial.measured, *thinner))


def evaluated(cli, folder, *arguments):
    cli("evaluate", *arguments, "--json", folder / "results.json")
    results = json.loads((folder / "results.json").read_text())
    (folder / "results.json").unlink()
    return results


def test_a_bag_without_truth_gives_tables_json_and_a_report_that_keeps_text_as_text(cli, tmp_path):
    bag = write_bag(tmp_path / "<img src=x>", lidar_recording(2))
    results = evaluated(cli, tmp_path, bag, "--report", tmp_path / "report.html", "--sweep-frames", 1)
    assert (results["format_version"], results["frames"], list(results["scores"]["all"])) == (
        1,
        2,
        ["lidar", *BASELINES],
    )
    assert list(results["sweeps"]["rings"]["lidar"]) == ["32", "16", "8"]
    sweep = results["sweeps"]["dropped_percent"]["lidar"]
    assert sweep["99"]["mae_m"] > sweep["0"]["mae_m"] and results["settings"]["topics"]["points"] == "/points"
    report = (tmp_path / "report.html").read_text()
    assert "&lt;img src=x&gt;" in report and "<img src=x>" not in report
    assert report.count('src="data:image') == report.count(' src="') >= 14


def test_truth_and_a_recorded_node_are_scored(cli, tmp_path):
    truth = sensors.render([GROUND, WALL, BOX], CAMERA, optical_at(0, 0, 1.5))[0]
    truth[:70] = truth[170:] = 0
    stamps = (T0, T0 + SECOND // 10)
    truths = [("/truth", stamp, image(truth, "32FC1", stamp=stamp)) for stamp in stamps]
    # A node that was 10 % too far, and published only one of the frames.
    recorded = [("/siunet/depth/image", T0, image(truth * np.float32(1.1), "32FC1"))]
    results = evaluated(
        cli,
        tmp_path,
        write_bag(tmp_path / "in", [*lidar_recording(2), *truths, *recorded]),
        "--truth",
        "/truth",
        "--sweep-frames",
        0,
    )
    scores = results["scores"]["all"]
    assert (
        results["frames"] == 1
        and scores["as recorded"]["rel"] == pytest.approx(0.1, abs=1e-6)
        and scores["lidar"]["rel"] < 0.03
    )


def test_a_bag_of_only_the_nodes_outputs_is_scored(cli, tmp_path):
    cli("run", write_bag(tmp_path / "in", lidar_recording(2)), "-o", tmp_path / "out")
    results = evaluated(cli, tmp_path, tmp_path / "out", "--sweep-frames", 0)
    assert (
        results["frames"] == len(read_bag(tmp_path / "out")["/siunet/sparse/image"])
        and "lidar" in results["scores"]["all"]
    )


@pytest.mark.parametrize(("holes", "protocol"), [("patches", "ragged patches"), ("borrowed", "another frame's holes")])
def test_a_depth_cameras_bag_with_two_models(cli, tmp_path, holes, protocol):
    copy = MODELS_FOLDER / "rgbd.onnx"
    bag = write_bag(tmp_path / "in", rgbd_messages(bag_encoder(), 2, CAMERA))
    results = evaluated(cli, tmp_path, bag, "--holes", holes, "--model", "rgbd", "--model", copy, "--sweep-frames", 0)
    assert protocol in results["scored_on"] and list(results["scores"]["all"])[:2] == ["rgbd", str(copy)]


def test_ten_times_the_length_takes_the_same_memory(cli, tmp_path):
    peaks = []
    for frames in (6, 6, 60):  # the first run pays for imports
        bag = write_bag(tmp_path / str(len(peaks)), lidar_recording(frames))
        tracemalloc.start()
        cli("evaluate", bag, "--sweep-frames", 0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_kitti_test_images_become_pngs_for_the_server(cli, tmp_path):
    folder = tmp_path / "depth_selection/test_depth_completion_anonymous/velodyne_raw"
    folder.mkdir(parents=True)
    sparse = np.zeros((352, 1216), np.uint16)
    sparse[120::4, ::3] = 10 * 256
    cv2.imwrite(str(folder / "0000000000.png"), sparse)
    assert "--kitti-png" in cli("evaluate", tmp_path, status=1)
    cli("evaluate", tmp_path, "--kitti-png", tmp_path / "upload")
    written = cv2.imread(str(tmp_path / "upload/0000000000.png"), -1)
    assert written.dtype == np.uint16 and written.shape == sparse.shape and np.abs(written / 256 - 10).max() < 0.5


def test_bench_reports_every_stage_beside_the_fills(cli, tmp_path):
    cli(
        "bench",
        write_bag(tmp_path / "in", lidar_recording()),
        "--repeats",
        2,
        "--live-seconds",
        0,
        "--json",
        tmp_path / "bench.json",
    )
    times = json.loads((tmp_path / "bench.json").read_text())["models"]["lidar"]["p50_p99_ms"]
    assert {
        "decode",
        "project or register",
        "network",
        "pre- and post-process",
        "encode",
        "nearest fill",
    } <= times.keys()


def test_bench_takes_the_size_of_its_built_in_input(cli):
    quick = "--repeats", 1, "--live-seconds", 0
    assert "all stages" in cli("bench", "--model", "rgbd", "--size", 160, 90, *quick)
    assert "over the limit" in cli("bench", "--model", "lidar", "--size", 9000, 9000, *quick, status=1)
    assert "--model lidar or" in cli("bench", "--size", 16, 900, *quick, status=1)
