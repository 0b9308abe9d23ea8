"""The closest pixel that holds something."""

import cv2
import numpy as np

from depth_completion_ros.base.arrays import Array
from depth_completion_ros.base.compiled import compiled


@compiled
def look_up_labels(values: Array, labels: Array, held_values: Array) -> None:
    """OpenCV numbers the held pixels from 1, in their order."""
    count = 1
    for value in values:
        held_values[count] = value
        count += value >= 0
    for pixel in range(len(labels)):
        labels[pixel] = held_values[np.uint32(labels[pixel])]


def closest_held(values: Array) -> Array:
    """An int32 image, in which each negative value is replaced by the closest other one. There must be one."""
    empty = (values < 0).view(np.uint8)
    labels: Array = cv2.distanceTransformWithLabels(empty, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    look_up_labels(values.ravel(), labels.ravel(), np.zeros(values.size + 2, np.int32))
    return labels
