"""The settings. These classes feed the ROS parameters, the command options and the reference page."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, TypeVar

from pydantic import ConfigDict, Field, ValidationError, field_validator, model_validator
from pydantic.fields import FieldInfo

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.limits import MAX_SCAN_DENSITY, NEAREST_RETURN_M
from depth_completion_ros.base.names import NONE, Sensor, listed
from depth_completion_ros.base.validation import Strict, explain

NODE_ONLY = frozenset(
    {
        "format_version",
        "autostart",
        "input_reliability",
        "use_camera_info",
        "camera_info_topics",
        "color_topics",
        "use_color",
    }
)
# These shape the model or the subscriptions, so a node takes them only while it is unconfigured.
FIXED_ONCE_CONFIGURED = NODE_ONLY | {"model", "device", "engine", "threads"}
# A depth camera's `max_hole_fraction`, where none is given.
CAMERA_HOLE_FRACTION = 0.12
VIRTUAL_CAMERA = ("virtual_yaw_deg", "virtual_pitch_deg", "virtual_fov_deg", "virtual_width", "virtual_height")
REAL_CAMERA = (
    "camera_info_topics",
    "camera_frame",
    "camera_axes",
    "image_geometry",
    "baseline_source",
    "check_principal_point",
    "sync_tolerance_s",
)
SYNC_TOLERANCE = "How far colour's stamp may lie from depth's; 0 is exact."


class ModelSettings(Strict):
    """Those that act on both sensors, with a LiDAR's defaults."""

    # A frame may well be named 0, which YAML reads as a number.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: str = Field(
        "lidar",
        description="lidar, lidar_scan, lidar_points, rgbd, siunet, den, or the path of a .onnx or .safetensors file.",
    )
    device: str = Field(
        "auto",
        pattern=r"^(auto|cpu|cuda(:\d+)?|tensorrt)$",
        description="auto, cpu, cuda, cuda:N or tensorrt. auto keeps a cloud on the CPU.",
    )
    engine: Literal["auto", "onnxruntime", "torch"] = Field(
        "auto", description="What runs the network. auto prefers ONNX Runtime on the CPU and torch on CUDA."
    )
    threads: int = Field(0, ge=0, le=256, description="CPU threads for the network; 0 takes up to four cores.")
    max_uncertainty: float = Field(
        0.1,
        ge=0.001,
        le=10,
        description="Depth is NaN where the expected relative error is higher.",
    )
    max_hole_fraction: float = Field(
        0.08,
        ge=0,
        le=1,
        description="Wider gaps stay NaN. It is a share of an image's longer side, and for a cloud of 360 degrees.",
    )
    contour_threshold: float = Field(0.25, ge=0.01, le=0.99, description="The least contour probability that is drawn.")
    min_range_m: float = Field(0.0, ge=0, le=1000, description="Nearer measurements and fills are left out.")
    max_range_m: float = Field(1000.0, ge=0.1, le=100_000, description="Farther ones are left out.")
    memory_s: float = Field(
        1.0, ge=0, le=10, description="How long earlier frames' measurements are kept. 0 turns memory off."
    )

    @property
    def range_m(self) -> tuple[float, float]:
        """Of a LiDAR's returns. A point at the sensor is none, and would overflow the arithmetic."""
        return max(self.min_range_m, NEAREST_RETURN_M), self.max_range_m

    @model_validator(mode="after")
    def _range_is_not_empty(self) -> "ModelSettings":
        if self.min_range_m >= self.max_range_m:
            raise ValueError("min_range_m must be below max_range_m")
        return self


class CompletionSettings(ModelSettings):
    """The keywords of `Completer`."""

    smoothing: float = Field(
        0.0,
        ge=0,
        le=0.1,
        description="Smooths a depth camera's noise of this share of the depth; try 0.01. 0 is off.",
    )


class PipelineSettings(ModelSettings):
    format_version: Literal[1] = Field(1, description="The format of a parameter file.")
    autostart: bool = Field(True, description="Configure and activate at start; false waits for a lifecycle manager.")
    input_reliability: Literal["auto", "reliable", "best_effort"] = Field(
        "auto", description="QoS of the inputs; auto matches their publishers."
    )
    depth_encoding: Literal["32FC1", "16UC1"] = Field(
        "32FC1", description="Of the depth and likely outputs: metres, or millimetres."
    )
    image_geometry: Literal["auto", "rectified", "raw"] = Field(
        "auto",
        description="rectified uses R and P of the CameraInfo, raw K and D. auto is rectified for a LiDAR "
        "and for images with 'rect' in their topic, else raw.",
    )
    camera_axes: Literal["auto", "optical", "body"] = Field(
        "auto", description="optical is z forward, body x forward. auto is optical, and refuses what looks like body."
    )
    baseline_source: Literal["auto", "camera_info", "tf"] = Field(
        "auto",
        description="What places a stereo pair's second camera: the last column of P, or TF alone. auto counts "
        "the baseline once.",
    )
    check_principal_point: bool = Field(
        True, description="Refuse a calibration that fits another image size; false for a crop far off centre."
    )
    base_frame: str = Field(
        "base_link", description="The robot's frame, x forward and z up. The virtual camera looks along it."
    )
    fixed_frame: str = Field(
        "",
        description="The odometry's frame. Named, a LiDAR's motion is undone in it. Left out, no measurement is moved, "
        "and memory takes its poses from odom; none turns that off too.",
    )
    max_wait_s: float = Field(0.3, ge=0, le=10, description="How long a frame waits for TF, calibration or colour.")


class LidarSettings(PipelineSettings):
    sensor: ClassVar[Sensor] = "LiDAR"

    use_camera_info: bool = Field(False, description="Project into the camera on camera_info, not a virtual one.")
    camera_info_topics: str = Field(
        "", description="With use_camera_info, several cameras' CameraInfo topics, with commas between them."
    )
    color_topics: str = Field(
        "", description="With use_camera_info, each camera's colour topic or none, with commas between them."
    )
    sync_tolerance_s: float = Field(0.1, ge=0, le=1, description=SYNC_TOLERANCE)
    output_scale: float = Field(1.0, ge=0.05, le=1, description="The outputs' size, as a share of the camera's.")
    every_camera_frame: bool = Field(
        False, description="With a fixed_frame, give depth at the stamp of every CameraInfo, and not once a sweep."
    )
    scan_density: int = Field(
        0,
        ge=0,
        le=MAX_SCAN_DENSITY,
        description="Rows of the 360-degree cloud for each ring. 0 takes 2 to 4, by the rings' spacing, "
        "and fills every other column of the densest scanners.",
    )
    scan_voxel_m: float = Field(
        0.0,
        ge=0,
        le=10,
        description="A voxel of this size gets one filled point, if it has no return. 0 thins them only to stay "
        "under 150,000, and 0.001 keeps all.",
    )
    camera_frame: str = Field("", description="Use this frame in place of the CameraInfo's.")
    sensor_frame: str = Field(
        "", description="The LiDAR's own frame, for a cloud in another, such as map. By default it is found in TF."
    )
    sensor_xyz_m: str = Field(
        "", description="The LiDAR's place in sensor_frame, or else in the cloud's frame, such as '1.2 0 1.8'."
    )
    cloud_unit_m: float = Field(
        0.0, ge=0, le=1, description="Metres in one unit of the cloud. 0 is metres, and refuses what looks like mm."
    )
    deskew: bool = Field(True, description="With a named fixed_frame, correct each point for its own time.")
    min_range_m: float = Field(0.05, ge=0, le=1000, description="Returns nearer to the LiDAR are dropped.")
    max_range_m: float = Field(1000.0, ge=0.1, le=100_000, description="Returns farther from it are dropped.")
    virtual_yaw_deg: float = Field(0.0, ge=-360, le=360, description="Turns the virtual camera to the left.")
    virtual_pitch_deg: float = Field(0.0, ge=-90, le=90, description="Turns it downwards.")
    virtual_fov_deg: float = Field(90.0, ge=5, le=150, description="Its horizontal field of view.")
    virtual_width: int = Field(960, ge=32, le=4096, description="Its image's width.")
    virtual_height: int = Field(0, ge=0, le=4096, description="Its image's height; 0 fits the scan.")

    @field_validator("sensor_xyz_m")
    @classmethod
    def _is_a_place(cls, text: str) -> str:
        try:
            if not text or [math.isfinite(float(word)) for word in text.split()] == [True] * 3:
                return text
        except ValueError:
            pass
        raise ValueError(f"'{text}' must be three numbers with spaces between them, such as '1.2 0 1.8'")

    @model_validator(mode="after")
    def _cameras_fit(self) -> "LidarSettings":
        if self.every_camera_frame and (self.fixed_frame in ("", NONE) or not self.use_camera_info):
            raise ValueError("every_camera_frame needs a camera_info, and a fixed_frame such as odom")
        if self.camera_frame and self.use_camera_info and len(listed(self.camera_info_topics)) > 1:
            raise ValueError("camera_frame is for one camera. With several, each CameraInfo must name its frame")
        return self

    def idle(self) -> list[str]:
        """A sentence for each setting that was changed, and that acts only with another choice of camera or frame."""
        idle = dict.fromkeys(VIRTUAL_CAMERA, "the virtual camera, and camera_info names a real one")
        if not self.use_camera_info:
            idle = dict.fromkeys(REAL_CAMERA, "a real camera, and camera_info names none")
        if self.fixed_frame in ("", NONE):
            idle["deskew"] = "a named fixed_frame, without which no sweep is de-skewed"
        changed = self.model_dump(exclude_defaults=True)
        return [f"{name} has no effect: it is for {why}." for name, why in idle.items() if name in changed]


class RgbdSettings(PipelineSettings, CompletionSettings):
    sensor: ClassVar[Sensor] = "depth camera"

    model: str = Field("rgbd", description=CompletionSettings.model_fields["model"].description)
    max_hole_fraction: float = Field(
        CAMERA_HOLE_FRACTION, ge=0, le=1, description="Holes wider than this share of the longer side stay NaN."
    )
    output_size: Literal["depth", "color"] = Field(
        "depth", description="With color, the outputs have the size of a colour image that is larger than the depth."
    )
    use_color: bool = Field(True, description="false works from depth alone.")
    depth_unit_m: float = Field(
        0.001, ge=1e-6, le=1, description="Metres in one unit of 16-bit depth; 0.00025 for an L515."
    )
    float_depth_unit_m: float = Field(
        0.0, ge=0, le=1, description="Metres in one unit of float depth. 0 is metres, and refuses what looks like mm."
    )
    sync_tolerance_s: float = Field(0.035, ge=0, le=1, description=SYNC_TOLERANCE)


NODES: dict[str, type[LidarSettings] | type[RgbdSettings]] = {"siunet": LidarSettings, "den": RgbdSettings}
AnySettings = TypeVar("AnySettings", bound=ModelSettings)
SensorSettings = TypeVar("SensorSettings", bound=PipelineSettings)


def of_the_other_sensor(kind: type[PipelineSettings], names: Iterable[str]) -> list[str]:
    known = {name for either in NODES.values() for name in either.model_fields}
    return [name for name in names if name in known and name not in kind.model_fields]


def make_settings(kind: type[AnySettings], values: Mapping[str, Any]) -> AnySettings:
    if issubclass(kind, PipelineSettings) and (misplaced := of_the_other_sensor(kind, values)):
        raise BadInputError(f"Bad setting: {', '.join(misplaced)} is for the other kind of sensor. Leave it out.")
    try:
        return kind.model_validate(dict(values))
    except ValidationError as error:
        raise BadInputError(f"Bad setting: {explain(error)}.") from error


def bounds(field: FieldInfo) -> tuple[Any, Any] | None:
    """The least and the greatest value of a number."""
    limits = {name: getattr(rule, name) for rule in field.metadata for name in ("ge", "le") if hasattr(rule, name)}
    return (limits["ge"], limits["le"]) if len(limits) == 2 else None
