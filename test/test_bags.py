import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import fields, is_dataclass

import cv2
import mcap.writer
import numpy as np
import pytest
from making import CAMERA, SECOND, T0, cloud, floats, image, info, lidar_recording, read_bag, write_bag
from rosbags import rosbag1, rosbag2

from depth_completion_ros.pipeline.outputs import OUTPUT_TYPES
from depth_completion_ros.pipeline.scans.outputs import SCAN_TYPES
from depth_completion_ros.recordings.bags.reading import Bag
from depth_completion_ros.recordings.bags.types import ros1_types, ros2_types

COMMAND = [sys.executable, "-m", "depth_completion_ros"]


def as_ros1(message):
    if isinstance(message, list):
        return [as_ros1(item) for item in message]
    if not is_dataclass(message):
        return message
    kind = ros1_types().types[message.__msgtype__]
    names = [
        field.name
        for field in fields(kind)
        if not (field.name.isupper() and len(field.name) > 1) and field.name != "__msgtype__"
    ]
    return kind(**{name: as_ros1(getattr(message, name.lower(), 0)) for name in names})


def ros1_records(frames):
    for topic, time_ns, message in lidar_recording(frames):
        yield (
            topic,
            message.__msgtype__,
            time_ns,
            bytes(ros1_types().serialize_ros1(as_ros1(message), message.__msgtype__)),
        )


def ros1_bag(folder, frames=3, compression=None):
    writer = rosbag1.Writer(folder / "old.bag")
    writer.chunk_threshold = 1000
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        connections = {}
        for topic, kind, time_ns, data in ros1_records(frames):
            connections[topic] = connections.get(topic) or writer.add_connection(topic, kind, typestore=ros1_types())
            writer.write(connections[topic], time_ns, data)
    return folder / "old.bag"


def ros1_mcap(folder, frames=3):
    with (folder / "old.mcap").open("wb") as file:
        writer = mcap.writer.Writer(file, chunk_size=1000)
        writer.start("ros1")
        for topic, kind, time_ns, data in ros1_records(frames):
            channel = writer.register_channel(
                topic, "ros1", writer.register_schema(kind.replace("/msg", ""), "ros1msg", b"")
            )
            writer.add_message(channel, time_ns, data, time_ns)
        writer.finish()
    return folder / "old.mcap"


def ros2_bag(folder, storage="SQLITE3", mode="NONE", frames=3, unknown_type="vendor_msgs/msg/Status"):
    writer = rosbag2.Writer(folder / "bag", version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:
        writer.write(
            writer.add_connection("/vendor", unknown_type, msgdef="not a definition", rihs01="RIHS01_0"),
            T0,
            b"\0\1\0\0",
        )
        connections = {}
        for topic, time_ns, message in lidar_recording(frames):
            connections[topic] = connections.get(topic) or writer.add_connection(
                topic, message.__msgtype__, typestore=ros2_types()
            )
            writer.write(connections[topic], time_ns, ros2_types().serialize_cdr(message, message.__msgtype__))
    return folder / "bag"


def old_db3(folder):
    path = ros2_bag(folder) / "bag.db3"
    with closing(sqlite3.connect(path)) as database:
        database.executescript("DROP TABLE message_definitions; DROP TABLE schema; DROP TABLE metadata;")
    (path.parent / "metadata.yaml").unlink()
    return path.parent


def split_bag(folder):
    messages = list(lidar_recording())
    (folder / "split").mkdir()
    for number, part in ((2, messages[:3]), (10, messages[3:])):
        shutil.move(write_bag(folder / f"part_{number}", part) / f"part_{number}.mcap", folder / "split")
    return folder / "split"


KINDS = {
    "old db3 without metadata": old_db3,
    "bare mcap": lambda folder: ros2_bag(folder, "MCAP") / "bag.mcap",
    "file compression": lambda folder: ros2_bag(folder, "SQLITE3", "FILE"),
    "message compression": lambda folder: ros2_bag(folder, "MCAP", "MESSAGE"),
    "split": split_bag,
    "ROS 1": ros1_bag,
    "ROS 1, lz4": lambda folder: ros1_bag(folder, compression="LZ4"),
    "ROS 1 profile mcap": ros1_mcap,
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_bag_gives_the_box_and_the_wall(cli, tmp_path, kind):
    said = cli("run", KINDS[kind](tmp_path), "-o", tmp_path / "out")
    depths = read_bag(tmp_path / "out")["/siunet/depth/image"]
    assert [message.header.stamp.nanosec for message in depths] == [0, 10**8, 2 * 10**8] and "cut off" not in said
    assert [floats(depths[-1])[160, 160], floats(depths[-1])[100, 160]] == pytest.approx([5, 20], rel=0.02)


@pytest.mark.parametrize(
    "make",
    [
        lambda folder: ros2_bag(folder, "MCAP", frames=12) / "bag.mcap",
        lambda folder: ros2_bag(folder, frames=12) / "bag.db3",
        lambda folder: ros1_bag(folder, 12),
        lambda folder: ros1_bag(folder, 12, "BZ2"),
    ],
)
def test_a_cut_off_bag_gives_its_readable_frames_and_says_so(cli, tmp_path, make):
    file = make(tmp_path)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    assert "is cut off" in cli("run", file, "-o", tmp_path / "out")
    assert 7 <= len(read_bag(tmp_path / "out")["/siunet/depth/image"]) < 12


def test_messages_still_in_the_write_ahead_log_are_read(tmp_path):
    path = ros2_bag(tmp_path) / "bag.db3"
    with closing(sqlite3.connect(path)) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        recorder.execute(
            "INSERT INTO messages (topic_id, timestamp, data) SELECT topic_id, timestamp + 1, data FROM messages"
        )
        recorder.commit()
        with Bag(path) as bag:
            assert len(list(bag.records(["/points"]))) == 6


needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="an .mp4 needs the system's ffmpeg")


def test_without_ffmpeg_an_mp4_is_refused_with_what_to_install(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    bag = write_bag(tmp_path / "in", lidar_recording(1))
    assert "apt install ffmpeg" in cli("run", bag, "--video", tmp_path / "a.mp4", status=1)


@pytest.mark.parametrize(
    ("name", "codec"), [pytest.param("video.mp4", b"avc1", marks=needs_ffmpeg), ("video.webm", b"V_VP8")]
)
def test_run_writes_every_output_with_the_tf_to_view_it_and_a_video(cli, tmp_path, name, codec):
    bag = write_bag(tmp_path / "in", lidar_recording(camera=False))
    cli("run", bag, "-o", tmp_path / "out", "--video", tmp_path / name, "--virtual-width", 320)
    found = read_bag(tmp_path / "out")
    assert set(found) == {"/tf_static", "/diagnostics", *(f"/siunet/{topic}" for topic in OUTPUT_TYPES | SCAN_TYPES)}
    links = {(link.header.frame_id, link.child_frame_id) for link in found["/tf_static"][-1].transforms}
    assert {("lidar", "camera_optical"), ("lidar", "siunet_optical_frame")} <= links
    depth, points, k = (
        floats(found["/siunet/depth/image"][0]),
        floats(found["/siunet/points"][0]),
        found["/siunet/depth/camera_info"][0].k,
    )
    assert np.array_equal(points[..., 2], depth, equal_nan=True)
    assert np.allclose(points[..., 0], (np.arange(320) - k[2]) / k[0] * depth, atol=1e-4, equal_nan=True)
    assert cv2.VideoCapture(str(tmp_path / name)).get(cv2.CAP_PROP_FRAME_COUNT) == 3
    assert codec in (tmp_path / name).read_bytes()


def test_static_tf_is_found_before_a_start_offset_and_after_the_last_cloud(cli, tmp_path):
    (topic, _, static), *rest = lidar_recording()
    for name, messages in (
        ("early", [(topic, T0, static), *rest]),
        ("late", [*rest, (topic, T0 + 9 * SECOND, static)]),
    ):
        assert "Wrote 1 frame " in cli(
            "run", write_bag(tmp_path / name, messages), "-o", tmp_path / f"{name}_out", "--start", 0.15
        )


def test_a_bad_message_costs_only_its_own_frame(cli, tmp_path):
    messages = list(lidar_recording())
    messages[4][2].data = messages[4][2].data[:50]
    said = cli("run", write_bag(tmp_path / "in", messages), "-o", tmp_path / "out")
    assert "Wrote 2 frames" in said and "but it holds 50" in said


def test_nothing_is_overwritten(cli, tmp_path):
    bag = write_bag(tmp_path / "in", lidar_recording())
    assert "never overwritten" in cli("run", bag, "-o", bag, status=1)
    assert len(read_bag(bag)["/points"]) == 3


def test_several_candidates_get_an_option_each_that_works(cli, tmp_path):
    bag = write_bag(tmp_path / "in", [*lidar_recording(1), ("/rear/points", T0, cloud([[5], [0], [0]]))])
    options = cli("run", bag, "-o", tmp_path / "out", status=1).splitlines()[1:3]
    assert [line.split() for line in options] == [["--points", "/points"], ["--points", "/rear/points"]]
    assert "Wrote 1 frame" in cli("run", bag, "-o", tmp_path / "out", *options[1].split())


def test_a_livox_bag_names_the_drivers_setting(cli, tmp_path):
    path = ros2_bag(tmp_path, frames=0, unknown_type="livox_ros_driver2/msg/CustomMsg")
    assert "xfer_format" in cli("run", path, "-o", tmp_path / "out", status=1)


def test_a_depth_cameras_bag_finds_its_colour_and_takes_a_parameter_file(cli, tmp_path):
    messages = [
        ("/camera/color/camera_info", T0, info()),
        ("/camera/color/image_raw", T0, image(np.zeros((*CAMERA.shape, 3), np.uint8), "rgb8")),
        ("/camera/infra1/image_rect_raw", T0, image(np.zeros(CAMERA.shape, np.uint8), "mono8")),
        ("/camera/aligned_depth_to_color/image_raw", T0, image(np.full(CAMERA.shape, 8000, np.uint16), "16UC1")),
    ]
    (tmp_path / "l515.yaml").write_bytes(
        "\ufeff/robot/den:\r\n  ros__parameters:\r\n    depth_unit_m: 25e-5\r\n".encode()
    )
    said = cli(
        "run", write_bag(tmp_path / "in", messages), "-o", tmp_path / "out", "--params-file", tmp_path / "l515.yaml"
    )
    assert "color from /camera/color/image_raw" in said
    assert (floats(read_bag(tmp_path / "out")["/den/depth/image"][0]) == 2).all()


@pytest.mark.parametrize("name", ["absent", "empty.mcap", "text.db3", "text.bag", "notes.txt"])
def test_what_is_no_bag_is_refused(cli, tmp_path, name):
    if name != "absent":
        (tmp_path / name).write_text("" if name.startswith("empty") else "hello " * 100)
    assert name in cli("run", tmp_path / name, "-o", tmp_path / "out", status=1)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_full_disk_leaves_nothing_behind(tmp_path, storage):
    command = [
        *COMMAND,
        "run",
        write_bag(tmp_path / "in", lidar_recording(10)),
        "-o",
        tmp_path / "out",
        "--storage",
        storage,
    ]
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    )
    assert done.returncode == 1 and "error: " in done.stderr and "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_ctrl_c_leaves_nothing_behind(tmp_path):
    process = subprocess.Popen(
        [*COMMAND, "run", write_bag(tmp_path / "in", lidar_recording(300)), "-o", tmp_path / "out"]
    )
    while process.poll() is None and not any(file.stat().st_size > 10**5 for file in tmp_path.glob(".*/out/*.mcap")):
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    # A shell shows both as 130. Python gives the second if the signal lands in generated code.
    assert process.wait(30) in (130, -signal.SIGINT) and [path.name for path in tmp_path.iterdir()] == ["in"]


def test_the_first_kitti_frame_matches_the_reference_projection(cli, tmp_path, real_data):
    cli("run", real_data / "bags/kitti_drive", "-o", tmp_path / "out", "--duration", 0.05)
    sparse = floats(read_bag(tmp_path / "out")["/siunet/sparse/image"][0])
    assert np.isfinite(sparse).sum() == 16_818 and np.nanmean(sparse) == pytest.approx(16.909, abs=1e-3)


def test_the_three_spot_bags_give_the_same_metres(cli, tmp_path, real_data):
    depths = []
    for kind in ("raw", "compressed", "compressedDepth"):
        cli("run", real_data / f"foreign/spot_{kind}_ros1.bag", "-o", tmp_path / kind)
        depths.append(floats(read_bag(tmp_path / kind)["/den/depth/image"][0]))
    assert np.isfinite(depths[0]).any() and all(
        np.array_equal(depths[0], other, equal_nan=True) for other in depths[1:]
    )


def test_the_unaligned_realsense_bag_is_registered_to_its_colour(cli, tmp_path, real_data):
    bag = real_data / "foreign/realsense_unaligned_ros1.bag"
    assert "Wrote 2 frames" in cli("run", bag, "-o", tmp_path / "out")
    assert read_bag(tmp_path / "out")["/den/depth/camera_info"][0].k[0] == pytest.approx(613.2, abs=0.01)
