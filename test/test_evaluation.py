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

from depth_completion_ros.base.history import Earlier, Past
from depth_completion_ros.evaluation import metrics
from depth_completion_ros.evaluation.baselines import BASELINES, classical_fills, nearest_fill, nearest_from_around
from depth_completion_ros.evaluation.comparison import Comparison
from depth_completion_ros.evaluation.hiding import (
    hide_patches,
    hide_rings,
    hide_surfaces,
    hold_out,
    ring_numbers,
    whole_frame,
)
from depth_completion_ros.evaluation.methods import Answer, classical_answers
from depth_completion_ros.evaluation.obstacles import ObstacleMap
from depth_completion_ros.evaluation.tables import summary
from depth_completion_ros.evaluation.trial import Trial
from depth_completion_ros.pipeline.frame import ImageFrame
from depth_completion_ros.pipeline.messages.clouds import Cloud
from depth_completion_ros.recordings.bags.types import bag_encoder
from depth_completion_ros.runtime.catalogue import MODELS_FOLDER
from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.recording import rgbd_messages
from depth_completion_ros.simulation.demo.shapes import Shape
from depth_completion_ros.simulation.scan_patterns import even_rings


def test_accuracy_by_hand():
    figures = metrics.accuracy(np.array([1.0, 5, 4, 20]), np.array([1.0, 4, 5, 10]))
    expected = {"mae_m": 3, "rmse_m": 25.5**0.5, "imae_per_km": 37.5, "irmse_per_km": 1875**0.5, "rel": 1.45 / 4}
    assert figures == pytest.approx(
        expected
        | {
            "log_error": np.log(1.25 * 1.25 * 2) / 4,
            "delta1": 0.25,
            "delta2": 0.75,
            "delta3": 0.75,
            "too_far_share": 0.5,
        }
    )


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


def test_the_error_ratio_is_over_the_best_fill_and_sources_count_the_same():
    def scored(model_m):
        answer = Answer(*np.full((2, 1, 2), model_m))
        comparison = Comparison({"model": lambda _: answer})
        comparison.add(Trial("", "", np.float32([[2, 0]]), np.float32([[0, 1]])))  # every fill says 2 m
        return comparison.result()

    sources = [scored(4.0), scored(2 ** (1 / 8))]
    assert [one["scores"]["all"]["model"]["error_ratio"] for one in sources] == pytest.approx([2, 1 / 8], rel=1e-4)
    expected = {"error_ratio": 0.5, "coverage": 1, "published_wrong_share": 0.5, "depth_too_far": 0.5}
    assert summary(sources, "model") == pytest.approx(expected, rel=1e-4)


def test_each_layer_is_scored_by_itself():
    nan, truth = np.nan, np.full((1, 5), 2, np.float32)
    answer = Answer(
        dense=np.float32([[2, 3, 2.1, 1, 3]]),
        likely=np.float32([[2, 3, 2.1, 1, nan]]),
        depth=np.float32([[2, 3, nan, nan, nan]]),
    )
    comparison = Comparison({"model": lambda _: answer})
    comparison.add(Trial("", "", truth, truth))
    layers = comparison.result()["scores"]["all"]["model"]["layers"]
    assert layers == {
        "depth": {"filled": 0.4, "found": 0.2, "phantom": 0, "too_far": 0.2},
        "likely": {"filled": 0.8, "found": 0.4, "phantom": 0.2, "too_far": 0.2},
        "dense": {"filled": 1, "found": 0.4, "phantom": 0.2, "too_far": 0.4},
    }


@pytest.mark.parametrize("grey", [200, 0, None], ids=["colour", "black", "no colour"])
def test_a_surface_is_hidden_whole_and_a_bare_wall_loses_patches(grey):
    wall, rng = np.full((120, 160), 3, np.float32), np.random.default_rng(0)
    rgb = None if grey is None else np.full((*wall.shape, 3), grey, np.uint8)
    bare = hide_surfaces("", ImageFrame(0, "", None, wall, (), rgb), rng)
    assert "no surface" in bare.protocol and np.mean(bare.truth > 0) == pytest.approx(0.1, abs=0.02)
    if grey:  # a poster, which only the colour shows
        rgb[40:70, 50:90] = 30
    else:
        wall[40:70, 50:90] = 2
    trial = hide_surfaces("", ImageFrame(0, "", None, wall, (), rgb), rng)
    assert "whole surfaces" in trial.protocol and np.array_equal(trial.measured + trial.truth, wall)
    assert trial.truth[42:68, 52:88].all() and np.count_nonzero(trial.truth) <= 34 * 44


def test_realsenses_filter_carries_the_nearest_neighbour_down_and_to_the_right():
    measured = np.float32([[5, 5, 5, 5, 0, 5], [0, 2, 0, 0, 0, 0], [7, 7, 7, 0, 7, 0], [7, 7, 1, 7, 7, 0]])
    filled = [[5, 5, 5, 5, 0, 5], [0, 2, 2, 2, 0, 5], [7, 7, 7, 1, 7, 5], [7, 7, 1, 7, 7, 0]]
    assert nearest_from_around(measured).tolist() == filled


def test_the_fill_that_stops_at_jumps_withholds_between_two_surfaces():
    measured = np.zeros((5, 13), np.float32)
    measured[::4, ::4] = [2, 2.4, 8, 8]
    answer, _ = classical_answers(measured)["stops at jumps"]
    assert answer.depth[2, 2] == pytest.approx(1 / np.mean([1 / 2, 1 / 2.4])) and np.isnan(answer.depth[:, 5:8]).all()
    assert answer.dense[0, [5, 7]] == pytest.approx([2.4, 8])


def test_obstacle_voxels_are_found_on_a_wall_and_false_before_it():
    frame = assemble(lidar_assembler(), ("points", cloud(scan([GROUND, Shape((10.55, 0, 5), (1, 30, 10))], beams=16))))
    trial = hide_rings("", frame, np.random.default_rng(0))
    obstacles = ObstacleMap(trial.cloud, trial.truth)
    exact, too_near, nothing = (obstacles.counts(trial.truth * factor, trial.cloud) for factor in (1, 0.7, np.nan))
    assert exact["voxels_found"] == exact["voxels_missing"] > 50 and exact["voxels_false"] == 0
    assert too_near["voxels_found"] == 0 and too_near["voxels_false"] > 50
    assert nothing == exact | {"voxels_found": 0}
    floor = hide_rings("", assemble(lidar_assembler(), ("points", cloud(scan([GROUND])))), np.random.default_rng(0))
    assert not any(ObstacleMap(floor.cloud, floor.truth).counts(floor.truth, floor.cloud).values())


def test_what_is_hidden_of_an_image_is_hidden_of_the_earlier_ones():
    depth = np.full((60, 80), 2, np.float32)
    frame = ImageFrame(0, "", None, depth, (), past=Past((Earlier(depth, None, 0.1),)))
    trial = hide_patches("", frame, np.random.default_rng(0))
    for one in (trial, trial.thinned(0.5, np.random.default_rng(0))):
        assert not one.measured.all() and np.array_equal(one.past.frames[0].measured, one.measured)


def test_enlarged_depth_is_hidden_at_its_own_size_and_held_against_truth_at_the_images(rgbd):
    coarse = ImageFrame(0, "", None, np.full((60, 80), 2, np.float32), ())
    frame, rng = coarse.at_size_of((120, 160), None, np.full((120, 160, 3), 99, np.uint8)), np.random.default_rng(0)
    assert hold_out("", frame, "surfaces", rng).truth.shape == (60, 80)
    thinned = whole_frame("", "", frame).thinned(0.25, rng)
    assert not thinned.measured.all() and np.array_equal(thinned.measured[::2, ::2], thinned.coarse.measured)
    assert thinned.complete(rgbd).dense == pytest.approx(np.full((120, 160), 2), rel=0.05)


def test_hidden_rings_are_hidden_of_earlier_sweeps_though_the_beams_start_off_the_axis():
    rays, ring = even_rings(32, 720), np.repeat(np.arange(32, dtype="u2"), 720)
    points = np.float32(rays * (12 + 8 * rays[1]) + [[0], [0], [0.05]])
    frame = assemble(lidar_assembler(), ("points", cloud(points, ring=ring)))
    frame.scan.past = Past((Earlier(points[:, ::-1], None, 0.1),))
    trial = hide_rings("", frame, np.random.default_rng(0))
    for one in (trial, trial.with_rings(8)):
        assert not one.cloud.kept.all()
        assert np.array_equal(one.past.frames[0].measured[:, ::-1], one.cloud.returns()[0])
    halved = trial.thinned(0.5, np.random.default_rng(0)).past.frames[0].measured
    assert halved.shape[1] == pytest.approx(trial.cloud.kept.sum() / 2, rel=0.05)


def test_the_fills():
    ramp = np.float32(1 + np.arange(12) + np.arange(9)[:, None] / 2)
    corners = np.zeros_like(ramp)
    corners[::8, ::11] = ramp[::8, ::11]
    assert np.allclose(classical_fills(corners)["linear"][0], ramp) and nearest_fill(corners)[2, 9] == ramp[0, 11]
    one_point = np.pad(np.float32([[7]]), 9)
    assert all(np.allclose(dense, 7) for dense, _ in classical_fills(one_point).values())


@pytest.mark.parametrize("clue", ["field", "rows", "order", "elevation"])
def test_rings_are_recovered(clue):
    points, truth = even_rings(32, 300) * 9, 31 - np.repeat(np.arange(32), 300)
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
    assert results["settings"]["smoothing"] == 0
    assert list(results["scores"]["all"]["lidar"]["layers"]) == ["depth", "dense"]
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


def test_a_depth_camera_loses_surfaces_by_default_and_has_three_layers_in_every_output(cli, tmp_path):
    bag = write_bag(tmp_path / "in", rgbd_messages(bag_encoder(), 1, CAMERA))
    said = cli("evaluate", bag, "--sweep-frames", 0, "--json", tmp_path / "r.json", "--report", tmp_path / "r.html")
    results, report = json.loads((tmp_path / "r.json").read_text()), (tmp_path / "r.html").read_text()
    layers = results["scores"]["all"]["rgbd"]["layers"]
    assert "whole surfaces" in results["scored_on"] and "librealsense" in results["scores"]["all"]
    assert layers["depth"]["filled"] <= layers["likely"]["filled"] <= layers["dense"]["filled"] == 1
    assert all(f"rgbd: {layer}" in text for layer in layers for text in (said, report)) and 'alt="likely' in report


@pytest.mark.parametrize(
    ("sensor", "layer", "protocol"),
    [("lidar", "measured", "fifth of the returns"), ("lidar", "depth", "of its points"), ("rgbd", "depth", "surfaces")],
)
def test_a_png_export_is_read_in_its_own_unit(cli, tmp_path, sensor, layer, protocol):
    records = lidar_recording(1) if sensor == "lidar" else rgbd_messages(bag_encoder(), 1, CAMERA)
    cli("run", write_bag(tmp_path / "in", records), "-o", tmp_path / "png", "--format", "png", "--layers", layer)
    said = cli("evaluate", tmp_path / "png", "--sweep-frames", 0, "--json", tmp_path / "r.json")
    scores = json.loads((tmp_path / "r.json").read_text())["scores"]["all"][sensor]
    assert protocol in said and ("count as truth" in said) == (layer != "measured")
    assert sensor == "rgbd" or "10-20 m" in scores["mae_by_range_m"]  # in millimetres, the wall would be at 5 m


@pytest.mark.parametrize("holes", ["patches", "borrowed"])
def test_folders_of_pairs_get_a_row_each_and_a_bad_one_costs_no_other(cli, tmp_path, holes):
    slope = np.linspace(1000, 2000, 96)[:, None].repeat(128, 1).astype(np.uint16)
    holey = slope.copy()
    holey[10:40, 10:50] = 0
    for folder, kind, depth in (("a", "depth", holey), ("b", "truth", slope), ("bad", "depth", slope.T)):
        (tmp_path / folder).mkdir()
        cv2.imwrite(str(tmp_path / folder / f"0_{kind}.png"), depth)
        cv2.imwrite(str(tmp_path / folder / "0_color.jpg"), np.full((192, 256, 3), 99, np.uint8))
    folders = (tmp_path / name for name in ("a", "bad", "b"))
    said = cli("evaluate", *folders, "--holes", holes, "--json", tmp_path / "all.json", status=1)
    results = json.loads((tmp_path / "all.json").read_text())
    assert "all 2" in said and "Register the depth" in said and list(results["failed"]) == [str(tmp_path / "bad")]
    a, b = (one["scores"]["all"]["rgbd"] for one in results["sources"])
    assert results["summary"]["rgbd"]["error_ratio"] == pytest.approx((a["error_ratio"] * b["error_ratio"]) ** 0.5)
    assert b["rel"] < 0.02 and (holes == "patches" or b["pixels"] == 30 * 40)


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


def test_bench_takes_loose_files(cli, tmp_path):
    np.save(tmp_path / "scan.npy", scan([GROUND, WALL, BOX], 1.5, 16, 360).T)
    assert "the full circle, all stages" in cli("bench", tmp_path / "scan.npy", "--repeats", 1, "--live-seconds", 0)
