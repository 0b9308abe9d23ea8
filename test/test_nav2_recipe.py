"""The manual's Nav2 parameters, in a model of the costmap's layers, while a person walks past."""

import re
from pathlib import Path

import numpy as np
import pytest
from making import (
    CAMERA,
    ENCODER,
    GROUND,
    SECOND,
    T0,
    cloud,
    floats,
    image,
    info,
    lidar_assembler,
    optical_at,
    publication_of,
    rgbd_assembler,
    scan,
)
from ruamel.yaml import YAML

from depth_completion_ros.simulation.demo import sensors
from depth_completion_ros.simulation.demo.scenes import person
from depth_completion_ros.simulation.demo.shapes import Shape

MANUAL = (Path(__file__).parents[1] / "docs/recipes.md").read_text()
RECIPE = YAML(typ="safe").load(re.search(r"```yaml\n(plugins:.*?)```", MANUAL, re.DOTALL)[1])
LAYER = RECIPE["completed_layer"]
SOURCE = LAYER[LAYER["observation_sources"]]
TOPICS = re.search(r"topic: /siunet/(\S+)  # for a depth camera, /den/(\S+)", MANUAL).groups()
CELL_M, HEIGHT_M, WALK_M = 0.05, 0.7, np.arange(-1.5, 1.5, 0.2)
SENSOR = np.array([0, 0, HEIGHT_M])
SCENE = [GROUND, Shape((9.5, 0, 2), (1, 40, 4))]


def voxels(points):
    """Those that an obstacle layer marks, from a sensor above the origin."""
    z = points[:, 2]
    points = points[
        (z >= SOURCE["min_obstacle_height"])
        & (z <= SOURCE["max_obstacle_height"])
        & (np.linalg.norm(points - SENSOR, axis=1) < SOURCE["obstacle_max_range"])
    ]
    index = np.floor((points - [0, 0, LAYER["origin_z"]]) / [CELL_M, CELL_M, LAYER["z_resolution"]]).astype(int)
    return {tuple(one) for one in np.unique(index[index[:, 2] < LAYER["z_voxels"]], axis=0).tolist()}


def forgetting_costmaps(clouds, plugins):
    """The layer starts afresh, but the costmap is redrawn only within the bounds of what the layer marks.

    An inflation layer after it widens those to the bounds of the update before.
    """
    lethal, earlier = set(), set()
    for points in clouds:
        marked = {voxel[:2] for voxel in voxels(points)}
        is_widened = "inflation_layer" in plugins[plugins.index("completed_layer") :]
        touched = np.array([*marked, *(earlier if is_widened else ())])
        low, high = touched.min(0), touched.max(0)
        lethal, earlier = marked | {cell for cell in lethal if (cell < low).any() or (cell > high).any()}, marked
        yield lethal


def remembering_costmap(clouds, measured_clouds):
    """Nav2's own voxel layer, cleared by the measured rays."""
    marked = set()
    for points, returns in zip(clouds, measured_clouds, strict=True):
        ahead = returns[np.abs(returns[:, 1]) < 0.3 * returns[:, 0]] - SENSOR
        along = (np.arange(5.5, 6.5, CELL_M / 2)[:, None] / ahead[:, 0]).clip(max=1)
        marked = marked - voxels((SENSOR + along[..., None] * ahead).reshape(-1, 3)) | voxels(points)
    return {voxel[:2] for voxel in marked}


def published(assembler, completer, topic, *pairs):
    assembler.completer = completer
    publication = publication_of(assembler, *pairs)
    points = floats(dict(publication.messages(ENCODER, [topic]))[topic])
    return points.reshape(-1, points.shape[-1])[:, :3]


def distances_m(cells, x, y):
    return np.linalg.norm((np.array(list(cells)) + 0.5) * CELL_M - [x, y], axis=1)


def check_no_trail(clouds, x, reach_m=0.55):
    for cells, y in zip(forgetting_costmaps(clouds, RECIPE["plugins"]), WALK_M, strict=True):
        assert distances_m(cells, x, y).min() < 0.2 and distances_m(cells, x, y).max() < reach_m


@pytest.mark.parametrize("rings", [16, 32])
def test_a_walker_past_a_lidar_leaves_a_trail_only_in_a_layer_that_remembers(lidar, rings):
    assembler, clouds, measured = lidar_assembler(use_camera_info=False), [], []
    for step, y in enumerate(WALK_M):
        points = scan([*SCENE, *person(6, y)], HEIGHT_M, rings, top_deg=rings - 1, bottom_deg=1 - rings)
        message = cloud(points, stamp=T0 + step * SECOND // 10)
        clouds.append(published(assembler, lidar, TOPICS[0], ("points", message)) + SENSOR)
        measured.append(points.T + SENSOR)
    check_no_trail(clouds, 6)
    *_, without_inflation = forgetting_costmaps(clouds, ["completed_layer"])
    for cells in (remembering_costmap(clouds, measured), without_inflation):
        assert distances_m(cells, 6, WALK_M[-1]).max() > 2


def test_a_walker_past_a_depth_camera_leaves_no_trail(rgbd):
    assembler, clouds, pose, rng = rgbd_assembler(), [], optical_at(0, 0, HEIGHT_M), np.random.default_rng(0)
    for step, y in enumerate(WALK_M):
        walker = [part._replace(colour=(60, 80, 150)) for part in person(3, y)]
        depth, rgb = sensors.stereo_frame([*SCENE, *walker], CAMERA, pose, rng)
        stamp = T0 + step * SECOND // 10
        pairs = ("color", image(rgb, "rgb8", stamp=stamp)), ("depth", image(depth, "32FC1", stamp=stamp))
        points = published(assembler, rgbd, TOPICS[1], ("color_camera_info", info()), *pairs)
        clouds.append(points @ pose[:3, :3].T + pose[:3, 3])
    # A few fills on the outline lie in the walker's own shadow.
    check_no_trail(clouds, 3, reach_m=1.2)
