"""Small trees in the layouts in which the datasets are distributed."""

import json
import struct
import zlib

import cv2
import h5py
import numpy as np
import pytest
from scipy.io import savemat

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.recordings.datasets.discovery import choose_split, find_dataset, open_dataset
from depth_completion_ros.recordings.datasets.nyu import sample_points

BLUE = np.zeros((48, 64, 3), np.uint8) + np.uint8([250, 0, 0])


def put(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), values)


def flat(value, shape=(48, 64)):
    return np.full(shape, value, np.uint16)


@pytest.mark.parametrize(("scans", "truths"), [("", ""), ("data_depth_velodyne", "data_depth_annotated")])
def test_kitti(tmp_path, scans, truths):
    for split, metres in (("train", 5), ("val", 6)):
        drive = f"{split}/2011_09_26_drive_0001_sync/proj_depth"
        put(tmp_path / scans / drive / "velodyne_raw/image_02/0000000005.png", flat(metres * 256))
        put(tmp_path / truths / drive / "groundtruth/image_02/0000000005.png", flat(metres * 256 + 128))
    example = open_dataset(tmp_path, "kitti", "train")[0]
    assert (example.measured.max(), example.truth.max(), open_dataset(tmp_path, "kitti", "val")[0].truth.max()) == (
        5,
        5.5,
        6.5,
    )

    selection = tmp_path / "depth_selection/val_selection_cropped"
    for kind in ("velodyne_raw", "groundtruth_depth"):
        put(selection / kind / f"2011_09_26_drive_0002_sync_{kind}_0000000005_image_02.png", flat(7 * 256))
    (selection / "velodyne_raw/._junk.png").write_text("")
    kind, splits = find_dataset(tmp_path)
    assert kind == "kitti" and [example.truth.max() for example in choose_split(splits, None)] == [7]


def test_nyu_h5_and_mat_give_the_usual_crop(tmp_path):
    depth = np.float32(1 + np.arange(640) / 100 + np.arange(480)[:, None] / 1000)
    rgb = np.zeros((3, 480, 640), np.uint8) + np.uint8([9, 0, 0])[:, None, None]
    (tmp_path / "h5/nyudepthv2/val/official").mkdir(parents=True)
    with h5py.File(tmp_path / "h5/nyudepthv2/val/official/00001.h5", "w") as file:
        file.update(depth=depth, rgb=rgb)
    with h5py.File(tmp_path / "nyu_depth_v2_labeled.mat", "w") as file:
        file.update(depths=[depth.T * 0, depth.T], images=[rgb.transpose(0, 2, 1)] * 2)
    savemat(tmp_path / "splits.mat", {"trainNdxs": [[1]], "testNdxs": [[2]]})
    for folder in (tmp_path / "h5", tmp_path):
        example = open_dataset(folder, "nyu", "val")[0]
        assert (
            example.truth.shape == (228, 304)
            and example.truth[0, 0] == depth[12, 16]
            and example.rgb[0, 0].tolist() == [9, 0, 0]
        )
    assert np.count_nonzero(sample_points(example.truth, 500, np.random.default_rng(0))) == 500


def test_synthia_al_and_sequences(tmp_path):
    labels = BLUE.copy()
    labels[:, 32:] = (0, 49, 0)  # another class, of the same grey
    code = round(12 / 5000 * (256**3 - 1))
    run = tmp_path / "al/train/test5_10segs_weather_0/23-10-2018_14-11-19"
    for name, values in (
        ("Depth", BLUE * 0 + np.uint8([code >> 16, code >> 8 & 255, code & 255])),
        ("SemSeg", labels),
        ("RGB", BLUE),
    ):
        put(run / name / "000000.png", values)
    for name, values in (("Depth", flat(1200, (48, 64, 3))), ("GT/COLOR", labels), ("RGB", BLUE)):
        put(tmp_path / "seqs/SYNTHIA-SEQS-01-DAWN" / name / "Stereo_Left/Omni_F/000000.png", values)
    for folder in ("al", "seqs"):
        kind, splits = find_dataset(tmp_path / folder)
        example = choose_split(splits, None)[0]
        assert kind == "synthia" and example.truth == pytest.approx(12, abs=1e-3)
        assert np.flatnonzero(example.contour.any(0)).tolist() == [31, 32]


def test_scannet_from_sens_and_from_its_export(cli, tmp_path):
    raw = flat(2000)
    raw[10:14, 10:14] = 0
    colour, depth = cv2.imencode(".jpg", cv2.resize(BLUE, (129, 97)))[1].tobytes(), zlib.compress(raw.tobytes())
    for scene in ("scene0000_00", "scene0001_00"):
        put(tmp_path / "scans" / scene / "mesh_images/000000001_mesh_depth.png", flat(8400))
    header = (
        struct.pack("<IQ", 4, 15)
        + b"StructureSensor"
        + bytes(256)
        + struct.pack("<iiIIIIfQ", 2, 1, 129, 97, 64, 48, 1000, 2)
    )
    frame = bytes(80) + struct.pack("<QQ", len(colour), len(depth)) + colour + depth
    (tmp_path / "scans/scene0000_00/scene0000_00.sens").write_bytes(header + frame * 2)
    put(tmp_path / "scans/scene0001_00/depth/1.png", raw)
    put(tmp_path / "scans/scene0001_00/color/1.jpg", BLUE)
    for example in choose_split(find_dataset(tmp_path)[1], None):
        assert np.array_equal(example.measured, raw / np.float32(1000)) and example.rgb[0, 0, 2] > 240
    cli("evaluate", tmp_path, "--json", tmp_path / "results.json", "--sweep-frames", 0)
    scores = json.loads((tmp_path / "results.json").read_text())["scores"]
    assert [region["nearest fill"]["pixels"] for region in scores.values()] == [2 * 48 * 64, 2 * (48 * 64 - 16), 2 * 16]
    assert scores["N: holes"]["nearest fill"]["median_error_m"] == pytest.approx(0.1, rel=0.005)


@pytest.mark.parametrize(
    ("kind", "hint"),
    [("kitti", "proj_depth/velodyne_raw"), ("synthia", "SemSeg"), ("nyu", ".h5"), ("scannet", "mesh_images")],
)
def test_a_wrong_folder_shows_the_layout(tmp_path, kind, hint):
    with pytest.raises(BadInputError, match=hint):
        open_dataset(tmp_path, kind, "train")
