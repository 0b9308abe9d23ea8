"""What image_transport's topic names imply."""

TRANSPORTS = ("compressed", "compressedDepth")


def names_compressed(topic: str) -> bool:
    return topic.rpartition("/")[2] in TRANSPORTS


def camera_info_beside(image_topic: str) -> str:
    raw_topic = image_topic.rpartition("/")[0] if names_compressed(image_topic) else image_topic
    return raw_topic.rpartition("/")[0] + "/camera_info"
