"""Clouds, depth images and calibrations in loose files, each written here byte by byte."""

import io
import json
import struct

import cv2
import lzf
import numpy as np
import pytest
from making import BOX, GROUND, WALL, floats, read_bag, scan

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.pipeline.messages.clouds import Cloud
from depth_completion_ros.recordings.bags.types import bag_encoder
from depth_completion_ros.recordings.loose_files.clouds import read_cloud

ORGANISED = scan([GROUND, WALL, BOX]).T.astype("<f4")
XYZ = ORGANISED[np.isfinite(ORGANISED[:, 0])]
XYZI = np.column_stack([XYZ, np.arange(len(XYZ)) % 100]).astype("<f4")
FEW = XYZI[::200]

# The camera is 1 m ahead of the LiDAR. KITTI's files put it there in two steps, with a turn between them.
TURN, AXES = cv2.Rodrigues(np.array([0.02, -0.05, 0.01]))[0], np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])
K = np.array([[250, 0, 160], [0, 250, 120], [0, 0, 1]])
P, RECTIFIED = np.column_stack([K, K @ [0.5, 0, 0]]), np.column_stack([AXES, [-0.5, 0, -1]])
YAML = """image_width: 320
image_height: 240
camera_name: front
camera_matrix: {rows: 3, cols: 3, data: [250, 0, 160, 0, 250, 120, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}
"""


def lines(separator=": ", **matrices):
    return "".join(f"{name}{separator}{' '.join(f'{v:e}' for v in np.ravel(m))}\n" for name, m in matrices.items())


def pcd(count, data, body, fields="x y z intensity", size="4 4 4 4", kind="F F F F", counts="1 1 1 1", height=1):
    header = f"# .PCD v0.7\nVERSION 0.7\nFIELDS {fields}\nSIZE {size}\nTYPE {kind}\nCOUNT {counts}\n"
    header += f"WIDTH {count // height}\nHEIGHT {height}\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {count}\nDATA {data}\n"
    return header.encode() + body


def ply(layout, body, more=""):
    fields = "".join(f"property float {name}\n" for name in ("x", "y", "z", "scalar_Intensity"))
    header = f"ply\nformat {layout} 1.0\ncomment Küche\nelement vertex {len(FEW)}\n{fields}{more}end_header\n"
    return header.encode("latin-1") + body


TEXT = "".join(" ".join(map(repr, row)) + "\n" for row in FEW.tolist()).encode()
PACKED = lzf.compress(FEW.T.tobytes(), 2 * FEW.nbytes)
PADDED = np.insert(FEW, [3, 4, 4, 4], 7, axis=1).tobytes()
PCL_ELEMENTS = "element face 0\nelement camera 1\nproperty float view_px\nproperty int viewportx\n"
PCL_PADDING = "property list uint uchar _\n"
CLOUDS = {
    "text.pcd": pcd(len(FEW), "ascii", TEXT),
    "windows.pcd": pcd(len(FEW), "ascii", TEXT).replace(b"\n", b"\r\n"),
    "spaced.pcd": pcd(len(FEW), "ascii", TEXT.replace(b" ", b" \t").replace(b"\n", b" \n")),
    "padded.PCD": pcd(
        len(FEW), "binary", PADDED + bytes(99), "x y z _ intensity _", "4 4 4 1 4 1", "F F F U F U", "1 1 1 4 1 12"
    ),
    "compressed.pcd": pcd(len(FEW), "binary_compressed", struct.pack("<II", len(PACKED), FEW.nbytes) + PACKED),
    "text.ply": ply("ascii", TEXT),
    "big.ply": ply("binary_big_endian", FEW.astype(">f4").tobytes()),
    "old.pcd": b"# K\xfcche\nVERSION .5\nCOLUMNS x y z intensity\nPOINTS %d\nDATA ascii\n" % len(FEW) + TEXT,
    "no_count.pcd": pcd(len(FEW), "binary", FEW.tobytes()).replace(b"COUNT 1 1 1 1\n", b""),
    "pcl.ply": ply("binary_little_endian", FEW.tobytes() + bytes(8), PCL_ELEMENTS),
    "pcl_text.ply": ply("ascii", TEXT.replace(b"\n", b" 2 0 0\n") + b"0 0\n", PCL_PADDING + PCL_ELEMENTS),
    "mesh.ply": ply(
        "ascii", TEXT + b"3 0 1 2\n4 0 1 2 3\n", "element face 2\nproperty list uchar int vertex_indices\n"
    ),
    "kitti.bin": FEW.tobytes(),
    "nuscenes.pcd.bin": np.insert(FEW, 4, 3, axis=1).tobytes(),
    "rows.npy": FEW.astype(float),
    "columns.npy": FEW.T,
    "named.npy": FEW.copy().view([(name, "<f4") for name in ("x", "y", "z", "intensity")])[:, 0],
}


def saved(path, content):
    path.parent.mkdir(exist_ok=True)
    if isinstance(content, np.ndarray):
        np.save(path, content) if path.suffix == ".npy" else cv2.imwrite(str(path), content)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def as_cloud(path, stamp=0):
    return Cloud(bag_encoder().table(bag_encoder().header(stamp, "lidar"), read_cloud(path).table))


@pytest.mark.parametrize("name", CLOUDS)
def test_every_kind_of_file_gives_the_same_cloud(tmp_path, name):
    cloud = as_cloud(saved(tmp_path / name, CLOUDS[name]))
    assert np.array_equal(cloud.points, FEW[:, :3].T) and np.array_equal(cloud.field("intensity"), FEW[:, 3])


def test_an_organised_cloud_keeps_its_rows(tmp_path):
    content = pcd(len(ORGANISED), "binary", ORGANISED.tobytes(), "x y z", "4 4 4", "F F F", "1 1 1", height=32)
    assert as_cloud(saved(tmp_path / "rows.pcd", content)).shape == (32, 720)


def test_an_archive_gives_its_points_and_rings(tmp_path):
    np.savez(tmp_path / "a.npz", points=FEW[:, :3], ring=np.arange(len(FEW)) % 4, K=K)
    cloud = as_cloud(tmp_path / "a.npz")
    assert np.array_equal(cloud.points, FEW[:, :3].T) and cloud.beam_labels()[:5].tolist() == [0, 1, 2, 3, 0]


def test_two_32_bit_words_are_one_time(tmp_path):
    """As Isaac Sim writes it. The low word overflows within this sweep."""
    rows = np.zeros(2, [("xyz", "<f4", 3), ("timestamp", "<u8")])
    rows["xyz"], rows["timestamp"] = 1, [5 * 2**32 - 10**7, 5 * 2**32 + 10**7]
    content = pcd(2, "binary", rows.tobytes(), "x y z timestamp", "4 4 4 4", "F F F U", "1 1 1 2")
    cloud = as_cloud(saved(tmp_path / "a.pcd", content), stamp=5 * 2**32)
    assert cloud.time_offsets_s() == pytest.approx([-0.01, 0.01])


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("columns", [3, 5, 6, 8])
def test_a_bin_of_another_width_is_refused_with_the_option_that_reads_it(tmp_path, columns, shuffled):
    rng = np.random.default_rng(0)
    left = np.ascontiguousarray(XYZ[XYZ[:, 1] > 0][:4000])  # y is never negative, so it can pass for an intensity
    left = rng.permutation(left) if shuffled else left
    file = saved(tmp_path / "a.bin", np.hstack([left, rng.random((4000, columns - 3), "f4")]).tobytes())
    with pytest.raises(BadInputError, match=f"seems to have {columns}") as refusal:
        read_cloud(file)
    assert np.array_equal(read_cloud(file, str(refusal.value).split("'")[1].split()).table["z"], left[:, 2])
    with pytest.raises(BadInputError, match="It is not 10 float32"):
        read_cloud(saved(file, file.read_bytes() + bytes(4)), [*"xyz", *"_" * 7])


def test_a_bin_whose_beams_fire_in_turn_is_read_and_one_of_float64_is_not(tmp_path):
    by_firing = ORGANISED.reshape(2, 16, 720, 3).transpose(2, 1, 0, 3).reshape(-1, 3)
    rows = np.insert(np.nan_to_num(by_firing, posinf=0, neginf=0), 3, 1, axis=1)
    assert np.array_equal(read_cloud(saved(tmp_path / "a.bin", rows.tobytes())).table["x"], rows[:, 0])
    with pytest.raises(BadInputError, match="It is not 4 float32"):
        read_cloud(saved(tmp_path / "a.bin", np.abs(rows).astype("f8").tobytes()))


def test_bin_fields_name_the_columns(cli, tmp_path):
    file = saved(tmp_path / "a.bin", np.column_stack([XYZI[:, 3], XYZI]).tobytes())
    cli("run", file, "-o", tmp_path / "a.pcd", "--bin-fields", "_ x y z intensity", "--scan-density", 1)
    assert np.array_equal(as_cloud(tmp_path / "a.pcd").points[:, : len(XYZ)], XYZ.T)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("cut.pcd", pcd(len(FEW), "binary", FEW.tobytes()[:-160]), "cut.pcd: It is cut off"),
        ("cut.ply", ply("ascii", TEXT[: len(TEXT) // 2]), "cut.ply: It is cut off"),
        ("half.pcd", pcd(40, "binary", FEW.tobytes()), f"counts 40 rows, and there are data for {len(FEW)}"),
        ("half_text.pcd", pcd(40, "ascii", TEXT), "counts 40 rows"),
        ("half_packed.pcd", pcd(40, "binary_compressed", struct.pack("<II", 0, FEW.nbytes)), "counts 40 rows"),
        ("half.ply", ply("binary_little_endian", FEW.tobytes() * 2), f"counts {len(FEW)} rows"),
        ("commas.pcd", pcd(len(FEW), "ascii", TEXT.replace(b".", b",")), "numbers such as 1.25"),
        ("types.pcd", pcd(len(FEW), "binary", FEW.tobytes(), kind="F F"), "no .pcd file. Save it again."),
        ("junk.npz", b"PK\x03\x04 and no more", "no .npz file. Save it again."),
        ("huge.pcd", pcd(10**10, "binary_compressed", b""), "over the limit"),
        (
            "bomb.pcd",
            pcd(10**7, "binary_compressed", struct.pack("<II", 9, 4 * 10**9), counts="1 1 1 97"),
            "claims 4,0",
        ),
        ("tail.pcd", pcd(len(FEW), "binary", FEW.tobytes() + bytes(10**5)), "far more than they take"),
        ("tail.ply", ply("ascii", TEXT + bytes(10**5)), "far more than they take"),
        ("five.bin", np.insert(XYZI, 4, 3, axis=1)[:4000].tobytes(), "It is not 4 float32 a point"),
        ("objects.npy", np.array([{}]), "objects.npy is cut off, damaged or no .npy"),
        ("mm.npy", XYZ * 1000, "if it is metres. (Option: --cloud-unit-m)"),
        ("colourised.png", np.zeros((48, 64, 3), np.uint8), "16-bit .png"),
        ("scan.png", np.eye(64, dtype=np.uint16), "Add --depth-unit-m"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(cli, tmp_path, name, content, words):
    assert words in cli("run", saved(tmp_path / name, content), "-o", tmp_path / "out", status=1)


CALIBRATIONS = {
    "raw": {
        "calib_cam_to_cam.txt": "calib_time: 09-Jan-2012 13:57:47\n"
        + lines(S_rect_02=[320, 240], R_rect_00=TURN, P_rect_02=P),
        "calib_velo_to_cam.txt": lines(R=TURN.T @ AXES, T=TURN.T @ RECTIFIED[:, 3]),
    },
    "object": {"000007.txt": lines(P0=P * 2, P2=P, R0_rect=TURN, Tr_velo_to_cam=TURN.T @ RECTIFIED)},
    "tracking": {"calib.txt": lines(P2=P) + lines(" ", R_rect=TURN, Tr_velo_cam=TURN.T @ RECTIFIED)},
    "odometry": {"calib.txt": "\ufeff" + lines(P2=P, Tr=RECTIFIED).replace("\n", "\r\n")},
    "ros": {"front.yaml": YAML},
}


@pytest.mark.parametrize("kind", CALIBRATIONS)
def test_every_kind_of_calibration_puts_the_box_on_its_pixels(cli, tmp_path, kind):
    files = [saved(tmp_path / "calib" / name, text) for name, text in CALIBRATIONS[kind].items()]
    options = [files[0], "--camera-pose", "1 0 0 -0.5 0.5 -0.5 0.5"] if kind == "ros" else [tmp_path / "calib"]
    photo = saved(tmp_path / "image_2/000007.png", np.full((240, 320, 3), 90, np.uint8))
    scans = saved(tmp_path / "velodyne/000007.bin", XYZI.tobytes()).parent
    cli("run", scans, "-o", tmp_path / "out", "--format", "png", "--color", photo.parent, "--calibration", *options)
    row = cv2.imread(str(tmp_path / "out/depth/000007.png"), -1)[175] / 256
    box = np.flatnonzero(abs(row - 4) < 0.1)
    assert [box[0], box[-1]] == pytest.approx([160 - 250 * 0.75 / 4, 160 + 250 * 0.75 / 4], abs=3)
    assert (cv2.imread(str(tmp_path / "out/color/000007.png")) == 90).all()


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("front.yaml", YAML, "Add --camera-pose"),
        ("front.yaml", YAML.replace("250, 0, 160,", ""), "camera_matrix must be 9 numbers"),
        ("calib.txt", lines(P2=P, Tr=RECTIFIED.T), "holds no rotation"),
        ("calib.txt", lines(P2=P, Tr=RECTIFIED).replace(".", ","), "P2 must be 12 numbers"),
        ("calib.txt", lines(P0=P, Tr=RECTIFIED), "--kitti-camera"),
        ("calib.txt", lines(P2=P, Tr=RECTIFIED) + lines(P2=2 * P), "twice"),
        ("calib.txt", lines(P2=P, Tr=RECTIFIED), "is the centre of a 320x240 image"),
    ],
)
def test_a_bad_calibration_is_refused_with_the_cause(cli, tmp_path, name, text, words):
    points, calibration = saved(tmp_path / "scan.npy", XYZ), saved(tmp_path / name, text)
    assert words in cli(
        "run", points, "-o", tmp_path / "out", "--format", "png", "--calibration", calibration, status=1
    )


def test_a_folder_of_depth_images_keeps_its_times_and_pairs_its_images_by_them(cli, tmp_path):
    for second, units in ((1305031102, 5000), (1305031103, 10000)):
        depth = np.full((240, 320), units, np.uint16)
        depth[102:105, 102:105] = 0
        saved(tmp_path / f"depth/{second}.16.png", depth)
        saved(tmp_path / f"rgb/{second}.175304.jpg", np.full((240, 320, 3), units // 100, np.uint8))
    saved(tmp_path / "depth/1305031104.16.png", b"cut off")
    options = ["--color", tmp_path / "rgb", "--calibration", saved(tmp_path / "camera.yaml", YAML), "--with-color"]
    said = cli("run", tmp_path / "depth", "-o", tmp_path / "out", "--depth-unit-m", 0.0002, *options)
    found = read_bag(tmp_path / "out")
    assert [floats(one)[103, 103] for one in found["/den/depth/image"]] == pytest.approx([1, 2], rel=0.02)
    assert [(one.header.stamp.sec, one.data[0]) for one in found["/den/color/image"]] == [
        (1305031102, 50),
        (1305031103, 100),
    ]
    assert found["/den/color/camera_info"][0].k[0] == 250 and "1 frames of" in said and "1305031104.16.png" in said


def test_a_projected_scan_gets_a_lidar_s_model_and_its_export_reads_back(cli, tmp_path):
    sparse = np.zeros((240, 320), np.uint16)
    sparse[60::4, ::3] = 10 * 256
    options = ["--format", "png", "--depth-unit-m", 1 / 256, "--calibration"]
    said = cli(
        "run",
        saved(tmp_path / "a.png", sparse),
        "-o",
        tmp_path / "out",
        *options,
        saved(tmp_path / "camera.yaml", YAML),
    )
    assert "with 'lidar'" in said and cv2.imread(str(tmp_path / "out/depth/a.png"), -1)[102, 100] == pytest.approx(
        2560, rel=0.01
    )
    cli("run", tmp_path / "out/depth", "-o", tmp_path / "a.pcd", "--calibration", tmp_path / "out/camera.yaml")
    x, _, z = as_cloud(tmp_path / "a.pcd").points
    assert [x.min(), np.median(z)] == pytest.approx([-6.4, 10], rel=0.02)


def test_a_file_past_the_limit_is_refused_unread(cli, tmp_path):
    with saved(tmp_path / "a.pcd", pcd(len(FEW), "binary", FEW.tobytes())).open("ab") as file:
        file.truncate(3 * 2**30)
    assert "over the limit of 1 GB" in cli("run", tmp_path / "a.pcd", "-o", tmp_path / "out", status=1)


def test_a_scan_in_utm_gives_exact_depth_and_no_rounded_cloud(cli, tmp_path):
    utm, text = np.array([500_000, 5_400_000, 300]), io.BytesIO()
    np.savetxt(text, XYZI + np.append(utm, 0), "%.4f")
    file = saved(tmp_path / "a.pcd", pcd(len(XYZ), "ascii", text.getvalue()))
    options = ["--sensor-xyz-m", " ".join(map(str, utm)), "--virtual-width", 320]
    assert "float32 has steps of 0.5 m" in cli("run", file, "-o", tmp_path / "out", *options)
    found = read_bag(tmp_path / "out")
    x, y, z = np.moveaxis(floats(found["/siunet/points"][0]), -1, 0)
    assert np.abs(x[(abs(z - 5) < 0.01) & (y < 1.3)]).max() == pytest.approx(0.75, abs=0.06)
    assert "/siunet/scan/points" not in found
    assert "float32" in cli("run", file, "-o", tmp_path / "dense.ply", *options, status=1)


def test_dots_are_a_depth_camera_s_if_the_model_is(cli, tmp_path):
    dots = np.zeros((120, 160), np.uint16)
    dots[::2, ::2] = 2000
    said = cli("run", saved(tmp_path / "a.png", dots), "-o", tmp_path / "out", "--format", "png", "--model", "rgbd")
    assert "of a depth camera" in said and cv2.imread(str(tmp_path / "out/depth/a.png"), -1)[61, 81] == pytest.approx(
        2000, rel=0.01
    )


def test_evaluate_takes_a_folder_of_clouds(cli, tmp_path):
    for name in ("2", "10"):
        saved(tmp_path / f"scans/{name}.npy", XYZ)
    cli("evaluate", tmp_path / "scans", "--json", tmp_path / "scores.json", "--sweep-frames", 0, "--virtual-width", 320)
    results = json.loads((tmp_path / "scores.json").read_text())
    assert results["frames"] == 2 and "every fourth ring" in results["scored_on"]
