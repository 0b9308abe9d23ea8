"""`siunet_node`: dense depth from a LiDAR."""

from typing import ClassVar

from depth_completion_ros.base.names import camera_roles, color_roles, listed
from depth_completion_ros.nodes.base import CompletionNode
from depth_completion_ros.nodes.process import run
from depth_completion_ros.pipeline.messages.encoding import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, POINT_CLOUD
from depth_completion_ros.pipeline.scans.assembler import LidarAssembler
from depth_completion_ros.pipeline.topics import names_compressed
from depth_completion_ros.settings import LidarSettings


class LidarNode(CompletionNode):
    settings_class, assembler_class = LidarSettings, LidarAssembler
    echoed_types: ClassVar = {"points": POINT_CLOUD}

    def input_topics(self) -> dict[str, tuple[str, str]]:
        settings = self.parameters.settings
        topics = listed(settings.camera_info_topics) or ["camera_info"]
        roles = camera_roles(topics) if settings.use_camera_info else {}
        inputs = {role: (topic, CAMERA_INFO) for role, topic in roles.items()}
        for role, topic in color_roles(roles, listed(settings.color_topics)).items():
            inputs[role] = topic, COMPRESSED_IMAGE if names_compressed(self.resolve_topic_name(topic)) else IMAGE
        return inputs | {"points": ("points", POINT_CLOUD)}


def main() -> None:
    run(lambda: LidarNode("siunet"))
