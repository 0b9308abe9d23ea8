"""Records what one of ROS's own libraries answers to seeded inputs, for test_conformance.py.

    python test/peers/record.py PEER VERSION

It needs NumPy and that library, and nothing of this package. Each file holds its inputs, so none depends on the seed.
"""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

RNG = np.random.default_rng(0)
T0 = 1_700_000_000 * 10**9


def uniform(low, high, size=None):
    return np.round(RNG.uniform(low, high, size), 4).tolist()


def random_placement():
    quaternion = RNG.normal(size=4)
    return [*uniform(-3, 3, 3), *(quaternion / np.linalg.norm(quaternion)).tolist()]


def tf2():
    from geometry_msgs.msg import Quaternion, TransformStamped, Vector3
    from rclpy.time import Time
    from tf2_py import BufferCore, TransformException

    static = [("base", "lidar"), ("arm", "camera"), ("camera", "optical"), ("island", "buoy")]
    moving = [("map", "odom"), ("odom", "base"), ("base", "arm")]
    links = [(*pair, None, random_placement()) for pair in static]
    # Out of order, and at each link's own times.
    links += [
        (*pair, T0 + int(step) * 10**8 + int(RNG.integers(10**7)), random_placement())
        for pair in moving
        for step in RNG.permutation(5)
    ]
    buffer = BufferCore()
    for parent, child, stamp, placement in links:
        stamped = TransformStamped(child_frame_id=child)
        stamped.header.frame_id, stamped.header.stamp = parent, Time(nanoseconds=stamp or 0).to_msg()
        stamped.transform.translation = Vector3(**dict(zip("xyz", placement[:3], strict=True)))
        stamped.transform.rotation = Quaternion(**dict(zip("xyzw", placement[3:], strict=True)))
        (buffer.set_transform_static if stamp is None else buffer.set_transform)(stamped, "test")
    frames = ["map", "odom", "base", "lidar", "arm", "camera", "optical", "buoy"]
    for _ in range(60):
        target, source = RNG.choice(frames, 2, replace=False).tolist()
        stamp = T0 + int(RNG.integers(-5 * 10**7, 45 * 10**7))
        try:
            found = buffer.lookup_transform_core(target, source, Time(nanoseconds=stamp)).transform
            answer = [*(getattr(found.translation, axis) for axis in "xyz")]
            answer += [getattr(found.rotation, axis) for axis in "xyzw"]
        except TransformException:
            answer = None
        yield {"links": links, "target": target, "source": source, "stamp": stamp, "answer": answer}
        links = []


def image_geometry():
    import cv2
    from image_geometry import PinholeCameraModel

    lenses = [[-0.2, 0.05, 0.001, -0.002, 0.01], [0.5, -0.6, 0.0006, -0.0003, 0.1, 0.4, -0.4, 0.1]]
    lenses += [[*lenses[1], 0.003, -0.001, 0.002, 0.001], [*lenses[1], 0.003, -0.001, 0.002, 0.001, 0.02, -0.03]]
    for number in range(12):
        fx, fy, cx, cy = uniform([800, 800, 600, 440], [1000, 1000, 680, 520])
        is_cropped, binning = number % 3 == 2, number % 3
        info = {
            "width": 1280,
            "height": 960,
            "distortion_model": "rational_polynomial" if number % 4 else "plumb_bob",
            "d": lenses[number % 4],
            "k": [fx, 0, cx, 0, fy, cy, 0, 0, 1],
            "r": cv2.Rodrigues(np.array(uniform(-0.03, 0.03, 3)))[0].ravel().tolist(),
            # image_geometry does not scale Tx with the binning, so only unbinned cameras have a baseline here.
            "p": [fx - 40, 0, cx + 9, -90.0 * (binning < 2 and number % 2), 0, fy - 40, cy - 7, 0, 0, 0, 1, 0],
            "binning_x": binning,
            "binning_y": binning,
        }
        roi = dict(
            zip(("x_offset", "y_offset", "width", "height"), [100, 40, 800, 600] * is_cropped or [0] * 4, strict=True)
        )
        model, header = PinholeCameraModel(), SimpleNamespace(frame_id="camera", stamp=0)
        model.fromCameraInfo(SimpleNamespace(**info, roi=SimpleNamespace(**roi), header=header))
        points, raw = uniform([-1, -1, 3], [1, 1, 9], (4, 3)), RNG.integers(100, 290, (4, 2)).tolist()
        yield {
            "info": info,
            "roi": roi,
            "points": points,
            "pixels": [list(map(float, model.project3dToPixel(point))) for point in points],
            "raw_pixels": raw,
            "rectified_pixels": [list(map(float, model.rectifyPoint(pixel))) for pixel in raw],
        }


def sensor_msgs_py():
    from sensor_msgs.msg import PointCloud2, PointField
    from sensor_msgs_py.point_cloud2 import read_points

    datatypes = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}
    for number, ring in enumerate(datatypes):
        names = RNG.permutation([*"xyz", "ring"]).tolist()
        kinds = [ring if name == "ring" else "f8" if number % 3 == 2 else "f4" for name in names]
        ends = np.cumsum([int(kind[1]) + RNG.integers(4) for kind in kinds]).tolist()
        order, offsets = "<>"[number % 2], [0, *ends[:-1]]
        table = np.zeros(
            6, {"names": names, "formats": [order + k for k in kinds], "offsets": offsets, "itemsize": ends[-1]}
        )
        for name in names:
            table[name] = RNG.uniform(1, 90, 6)
        fields = [[name, offset, datatypes[kind]] for name, offset, kind in zip(names, offsets, kinds, strict=True)]
        height = 1 + number % 3
        layout = {"height": height, "width": 6 // height, "point_step": ends[-1], "row_step": ends[-1] * 6 // height}
        layout["is_bigendian"] = order == ">"
        described = [PointField(name=name, offset=offset, datatype=kind, count=1) for name, offset, kind in fields]
        found = read_points(PointCloud2(**layout, fields=described, data=table.tobytes()))
        answer = {name: found[name].tolist() for name in names}
        yield {"layout": layout, "fields": fields, "data": table.tobytes().hex(), "answer": answer}


def cv_bridge():
    from cv_bridge import CvBridge

    channels = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "mono": 1}
    channels |= {f"bayer_{pattern}": 1 for pattern in ("rggb", "bggr", "gbrg", "grbg")}
    kinds = [(f"{name}{8 * size}", f"u{size}", count) for name, count in channels.items() for size in (1, 2)]
    kinds += [("yuv422", "u1", 2), ("16UC1", "u2", 1), ("16UC1", ">u2", 1), ("32FC1", "f4", 1), ("32FC1", ">f4", 1)]
    for encoding, kind, count in kinds:
        values = RNG.uniform(1, 255 if kind == "u1" else 65000, (4, 6, count)).astype(kind)
        layout = {
            "height": 4,
            "width": 6,
            "encoding": encoding,
            "is_bigendian": int(">" in kind),
            "step": values[0].nbytes,
        }
        message = SimpleNamespace(**layout, data=values.tobytes())
        answer = CvBridge().imgmsg_to_cv2(message, "passthrough" if encoding[0].isdigit() else "rgb8")
        yield {"layout": layout, "data": values.tobytes().hex(), "answer": answer.tolist()}


if __name__ == "__main__":
    name, version = sys.argv[1:]
    record = {peer.__name__: peer for peer in (tf2, image_geometry, sensor_msgs_py, cv_bridge)}[name]
    cases = ",\n".join(json.dumps(case, separators=(",", ":")) for case in record())
    text = f'{{"peer": "{name}", "version": {json.dumps(version)}, "cases": [\n{cases}\n]}}\n'
    Path(__file__).with_name(f"{name}.json").write_text(text)
