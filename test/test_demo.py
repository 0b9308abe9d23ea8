import cv2
import numpy as np
from making import read_bag
from rosbags.highlevel import AnyReader

from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.recording import DEMO_CAMERA, in_room
from depth_completion_ros.simulation.demo.scenes import HARD_ROOM


def test_the_demo_writes_an_image_and_two_drives_with_odometry(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "depth_completion_demo"
    assert "siunet.launch.py bag:=depth_completion_demo/lidar_bag" in cli("demo")
    assert cv2.imread(str(folder / "demo.png")).std() > 30
    for name in ("lidar_bag", "rgbd_bag"):
        with AnyReader([folder / name]) as reader:
            assert reader.duration > 5e9 and reader.topics["/tf"].msgcount == reader.topics["/camera_info"].msgcount
    assert "Wrote 3 frames" in cli("run", folder / "rgbd_bag", "-o", "out", "--duration", 0.25)
    assert {"/den/likely/image", "/den/likely/points", "/den/preview/image"} <= read_bag(tmp_path / "out").keys()


def test_the_demos_camera_misses_black_objects_glass_and_shadows_and_little_else():
    truth, hit = sensors.render(HARD_ROOM, DEMO_CAMERA, in_room(0))
    depth, _ = sensors.stereo_frame(HARD_ROOM, DEMO_CAMERA, in_room(0), np.random.default_rng(0))
    material, is_right = np.array([shape.material for shape in HARD_ROOM])[hit], np.abs(depth / truth - 1) < 0.03
    assert (material == "black").mean() > 0.03 and not depth[material == "black"].any()
    assert (material == "glass").sum() > 200 and is_right[material == "glass"].mean() < 0.2
    assert 0.85 < is_right[material == "matt"].mean() < 0.97
    in_shadow = depth[:, :-1][truth[:, :-1] > 1.5 * truth[:, 1:]]  # just left of a much nearer surface
    assert len(in_shadow) > 100 and (in_shadow == 0).mean() > 0.9
