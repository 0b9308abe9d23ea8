"""Where DEN's depth bins lie. Free of torch, because an exported DEN needs its range too."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BinSpacing:
    """Centre `i` lies at `nearest_m * ratio ** i`."""

    count: int
    nearest_m: float
    farthest_m: float

    @property
    def ratio(self) -> float:
        return float((self.farthest_m / self.nearest_m) ** (1 / (self.count - 1)))

    @property
    def range_m(self) -> tuple[float, float]:
        """The end bins only serve as neighbours, so this is what the network can express."""
        return self.nearest_m * self.ratio, self.farthest_m / self.ratio
