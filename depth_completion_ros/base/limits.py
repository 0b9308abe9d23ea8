"""The largest inputs that are accepted. Each is checked before anything is allocated for it."""

from depth_completion_ros.base.errors import BadInputError

MAX_POINTS = 10_000_000
NEAREST_RETURN_M = 1e-4
# A denser scan is completed on a coarser grid.
MAX_SCAN_CELLS = 500_000
MAX_SCAN_DENSITY = 16
MAX_RANGE_IMAGE_SAMPLES = 8_000_000
MAX_PIXELS = 4096 * 4096
MAX_SIDE_PX = 16384
MAX_TF_FRAMES = 4096
MAX_TF_HISTORY = 10_000
MAX_WAITING_FRAMES = 16
MAX_COLOUR_IMAGES = 16
MAX_CAMERA_INFOS = 64


def check_image_size(width: int, height: int, what: str) -> None:
    if width < 1 or height < 1:
        raise BadInputError(f"{what} is {width}x{height}, which is empty. Check its source.")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE_PX:
        raise BadInputError(
            f"{what} is {width}x{height}, over the limit of {MAX_PIXELS:,} pixels and "
            f"{MAX_SIDE_PX:,} a side. Lower the resolution."
        )
