"""Each seed is one scene."""

from functools import lru_cache

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.simulation import places, rooms, streets
from depth_completion_ros.simulation.rng import Rng


@lru_cache(maxsize=8192)
def build_scene(seed: str, outdoor_share: float, off_road_share: float = 0.0) -> tuple[Array, bool]:
    """A table of solids, and whether they are outdoors. `off_road_share` are forests and yards, or indoors halls."""
    rng = Rng(seed)
    outdoor = rng.chance(outdoor_share)
    if Rng(f"{seed} off the road").chance(off_road_share):
        make = rng.choice([places.forest, places.yard]) if outdoor else places.hall
    else:
        make = streets.street if outdoor else rooms.room if rng.chance(0.85) else rooms.clutter
    return make(rng).table(), outdoor
