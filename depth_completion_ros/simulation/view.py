"""A random ideal camera in a scene, with its exact depth and contours."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from depth_completion_ros.simulation.raycast import cast
from depth_completion_ros.simulation.rng import Rng
from depth_completion_ros.simulation.solids import MOST_PLACINGS, OBJECT, Triple, rotation

SKY_M = 150.0


def dilated(image: Tensor, size: int) -> Tensor:
    """The maximum over a square, as two passes of shifts: max pooling is slow on one channel."""
    for dim in (0, 1):
        length, reach = image.shape[dim], size // 2
        index = torch.arange(-reach, length + reach, device=image.device).clamp(0, length - 1)
        padded = image.index_select(dim, index)
        for shift in range(size):
            image = torch.maximum(image, padded.narrow(dim, shift, length))
    return image


def blurred(image: Tensor, size: int) -> Tensor:
    """The mean over a square, of [H, W] or [C, H, W]."""
    planes = image.reshape(-1, *image.shape[-2:]).float()
    return F.avg_pool2d(planes, size, 1, size // 2, count_include_pad=False).view(image.shape)


def dot(a: Tensor, b: Tensor) -> Tensor:
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]


def unit(vectors: Tensor) -> Tensor:
    return vectors * (dot(vectors, vectors) + 1e-20).rsqrt()[..., None]


class View:
    """Camera axes are the world's: x right, y up, z forward. Images are [H, W] or [H, W, 3]."""

    fewest_solids = 8

    def __init__(
        self, solids: Tensor, outdoor: bool, size: tuple[int, int], rng: Rng, whole_room: bool = False
    ) -> None:
        """A view is part of a camera's image, or with `whole_room` mostly all of a level, wide one."""
        self._whole_room = whole_room
        self.solids, self.outdoor, self.size, self.rng = solids, outdoor, size, rng
        self.device = solids.device
        self._generator = torch.Generator(self.device).manual_seed(rng.getrandbits(62))
        self.row, self.column = torch.meshgrid(self.count(size[0]), self.count(size[1]), indexing="ij")
        for _ in range(MOST_PLACINGS):
            self._place_camera()
            if self._is_varied():
                break
        rays = self._camera_rays()
        self.rays = rays @ self.pose.T
        self.range, self.solid = cast(solids, self.eye, self.rays)
        seen = self.range < SKY_M
        self.depth = self.range * rays[..., 2] * seen
        self.objects = solids[:, OBJECT][self.solid] * seen
        self.contour = dilated(self.objects, 3) != -dilated(-self.objects, 3)

    def _camera_rays(self, step: int = 1) -> Tensor:
        x, y = self.column[::step, ::step] - self.cx, self.cy - self.row[::step, ::step]
        return unit(torch.stack([x, y, torch.full_like(x, self.focal)], -1))

    def _is_varied(self) -> bool:
        """A bare wall or the side of a lorry teaches little, so most such views are drawn again."""
        distance, solid = cast(self.solids, self.eye, self._camera_rays(step=16) @ self.pose.T)
        depth_range = distance.clamp(max=SKY_M).log().std().item()
        return len(solid.unique()) >= self.fewest_solids and depth_range > (0.3 if self.outdoor else 0.12)

    def _place_camera(self) -> None:
        rng, between, (height, width) = self.rng, self.rng.uniform, self.size
        if self.outdoor:
            self.focal = between(620, 820) if rng.chance(0.6) else rng.log_uniform(300, 1400)
            self.cx = width / 2 + rng.either_way(0.65 * self.focal)
            self.cy = height * (between(0.05, 0.45) if rng.chance(0.8) else between(-0.7, 0.9))
            eye = (rng.either_way(1.5), between(1.5, 1.8) if rng.chance(0.7) else between(0.4, 2.6), between(0, 40))
            yaw, pitch = rng.either_way(0.15 if rng.chance(0.85) else 1.2), rng.either_way(0.03)
        elif self._whole_room and rng.chance(0.8):
            self.focal, self.cx, self.cy = width * between(0.6, 1.1), width / 2, height / 2
            eye = (rng.either_way(0.3), between(0.9, 1.7), rng.either_way(0.3))
            yaw, pitch = between(0, math.tau), between(-0.05, 0.4)
        else:
            self.focal = (between(210, 320) if rng.chance(0.6) else between(320, 620)) * (height / 160) ** 0.4
            self.cx, self.cy = width / 2 + rng.either_way(0.2 * self.focal), height * between(0.2, 0.8)
            eye = (rng.either_way(0.3), between(0.4, 1.8), rng.either_way(0.3))
            yaw, pitch = between(0, math.tau), between(-0.15, 0.7)
        self.eye = self.vector(eye)
        self.pose = self.turn((yaw, pitch, rng.either_way(0.04 if rng.chance(0.85) else 0.3)))

    def vector(self, values: Triple) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def turn(self, yaw_pitch_roll: Triple) -> Tensor:
        return torch.from_numpy(rotation(yaw_pitch_roll)).to(self.device, torch.float32)

    def count(self, length: int) -> Tensor:
        return torch.arange(length, dtype=torch.float32, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device)

    def smooth_noise(self, cell_px: int) -> Tensor:
        """Roughly unit noise over the image, with blobs of the given size."""
        coarse = self.normal(1, 1, self.size[0] // cell_px + 2, self.size[1] // cell_px + 2) * 1.5
        return F.interpolate(coarse, self.size, mode="bilinear")[0, 0]

    def depth_at(self, row: Tensor, column: Tensor) -> Tensor:
        """The depth of the pixel nearest to each place."""
        height, width = self.size
        return self.depth[row.round().clamp(0, height - 1).long(), column.round().clamp(0, width - 1).long()]

    def surface(self) -> tuple[Tensor, Tensor]:
        """World points, and normals that face the camera, from the smaller one-sided differences."""
        points = self.eye + self.rays * self.range[..., None].clamp(max=200)

        def tangent(dim: int) -> Tensor:
            after, before = points.roll(-1, dim) - points, points - points.roll(1, dim)
            return torch.where((dot(after, after) < dot(before, before))[..., None], after, before)

        normals = unit(torch.cross(tangent(0), tangent(1), dim=-1))
        return points, normals * -dot(normals, self.rays).sign()[..., None]
