"""What image_transport's topic names imply."""

# Lossless ones first.
TRANSPORTS = ("compressedDepth", "zstd", "compressed")


def names_compressed(topic: str) -> bool:
    return topic.rpartition("/")[2] in TRANSPORTS


def raw_topic(image_topic: str) -> str:
    return image_topic.rpartition("/")[0] if names_compressed(image_topic) else image_topic


def names_rectified(image_topic: str) -> bool:
    return "rect" in image_topic.replace("direct", "").replace("correct", "")


def camera_info_beside(image_topic: str) -> str:
    return raw_topic(image_topic).rpartition("/")[0] + "/camera_info"
