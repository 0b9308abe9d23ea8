"""The random draws that scenes and sensors are made of."""

import math
import random


class Rng(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def either_way(self, reach: float) -> float:
        return self.uniform(-reach, reach)
