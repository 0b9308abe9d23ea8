"""A depth camera's image at any size: as it is, coarser than its colour, or as a lattice of dots."""

from dataclasses import replace

from depth_completion_ros.base.completion import Completion
from depth_completion_ros.base.history import Past
from depth_completion_ros.base.threads import thread_count
from depth_completion_ros.geometry.camera import Camera
from depth_completion_ros.images.depth_camera import CameraNetworks, complete_depth
from depth_completion_ros.images.lattice import find_lattice
from depth_completion_ros.images.measurements import Measurements
from depth_completion_ros.images.upsampling import upsampled
from depth_completion_ros.settings import CompletionSettings

# Each earlier image of dots has to be gathered anew.
REMEMBERED_LATTICES = 2


def complete_image(
    given: Measurements, networks: CameraNetworks, settings: CompletionSettings, past: Past, camera: Camera | None
) -> Completion:
    threads = thread_count(settings.threads)
    if given.picture is not None:
        coarse = complete_depth(given, networks, settings, past, camera)
        return upsampled(coarse, given.rgb, given.picture, given.picture.shape[:2], threads)
    if lattice := find_lattice(given.is_measured):
        frames = past.frames[:REMEMBERED_LATTICES]
        past = replace(past, frames=tuple(one._replace(measured=lattice.depth(one.measured)) for one in frames))
        samples = lattice.measurements(given)
        coarse = complete_depth(samples, networks, settings, past, camera and lattice.camera(camera))
        return lattice.upsampled(coarse, samples, given, threads)
    return complete_depth(given, networks, settings, past, camera)
