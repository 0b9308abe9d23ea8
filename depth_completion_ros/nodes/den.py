"""`den_node`: a depth camera's holes filled, guided by colour."""

from depth_completion_ros.nodes.base import CompletionNode
from depth_completion_ros.nodes.process import run
from depth_completion_ros.pipeline.messages.encoding import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE
from depth_completion_ros.pipeline.rgbd import RgbdAssembler
from depth_completion_ros.pipeline.topics import camera_info_beside, names_compressed
from depth_completion_ros.settings import RgbdSettings


class RgbdNode(CompletionNode):
    settings_class, assembler_class = RgbdSettings, RgbdAssembler

    def input_topics(self) -> dict[str, tuple[str, str]]:
        infos, images = {}, {}
        for role in ("color", "depth") if self.parameters.settings.use_color else ("depth",):
            image, info = self.resolve_topic_name(role), f"{role}_camera_info"
            remapped = self.resolve_topic_name(info) != self.resolve_topic_name(info, only_expand=True)
            infos[info] = (info if remapped else camera_info_beside(image), CAMERA_INFO)
            images[role] = (role, COMPRESSED_IMAGE if names_compressed(image) else IMAGE)
        return infos | images


def main() -> None:
    run(lambda: RgbdNode("den"))
