"""What the node would have published, for every frame of a bag."""

import time
from collections.abc import Iterable, Iterator

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.completer import Completer
from depth_completion_ros.geometry.transforms import Link
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.messages.headers import Message, link_of, stamp_ns
from depth_completion_ros.pipeline.publishing import Publication, output_types
from depth_completion_ros.pipeline.units import check_float32_holds
from depth_completion_ros.recordings.bags.replay import Replay
from depth_completion_ros.recordings.bags.types import bag_encoder
from depth_completion_ros.recordings.bags.writing import BagWriter


class TransformRecorder:
    """Copies TF. Each static message holds every link so far, because a latched topic keeps only its last."""

    def __init__(self, writer: BagWriter) -> None:
        self._writer, self._encoder = writer, bag_encoder()
        self._static: dict[str, Link] = {}
        self._written: dict[str, Link] = {}

    def copy(self, role: str, time_ns: int, message: Message) -> None:
        if role == "tf_static":
            self._static |= {link.child: link for link in map(link_of, message.transforms)}
        else:
            moving = ((stamp_ns(stamped), link_of(stamped)) for stamped in message.transforms)
            self._writer.write("/tf", time_ns, self._encoder.transforms(moving))

    def before_frame(self, time_ns: int, own_links: Iterable[Link]) -> None:
        self._static |= {link.child: link for link in own_links}
        if self._static != self._written:
            self._written = dict(self._static)
            self._writer.write(
                "/tf_static", time_ns, self._encoder.transforms((time_ns, link) for link in self._static.values())
            )


def left_out(publication: Publication, health: Health) -> set[str]:
    """A 360-degree cloud that cannot be written costs none of the other topics."""
    try:
        if publication.scan:
            check_float32_holds(publication.scan.frame.sweep.frame_from_sensor[:3, 3])
    except BadInputError as error:
        health.note(str(error))
        return {"scan/points"}
    return set()


def complete_bag(replay: Replay, completer: Completer, writer: BagWriter, with_color: bool) -> Iterator[Publication]:
    """Yields each frame once it is written."""
    encoder, health, transforms = bag_encoder(), replay.health, TransformRecorder(writer)
    health.device, reported_ns = completer.backend.description, -(10**9)
    topics = output_types(replay.topics, completer)
    for publication in replay.publications("Completing", completer, completer.takes_scans, transforms.copy):
        began, time_ns = time.perf_counter(), replay.time_ns
        messages = list(publication.messages(encoder, topics.keys() - left_out(publication, health)))
        health.complete((time_ns - publication.stamp) / 1e9, time.perf_counter() - began, publication.coverage)
        if with_color:
            messages += [pair for outputs in publication.cameras for pair in outputs.color_messages(encoder)]
        transforms.before_frame(time_ns, publication.links)
        for topic, message in messages:
            writer.write(f"{replay.node_name}/{topic}", time_ns, message)
        if time_ns - reported_ns >= 10**9:
            reported_ns = time_ns
            writer.write(
                "/diagnostics", time_ns, encoder.diagnostics(time_ns, replay.node_name, *health.report(time_ns / 1e9))
            )
        yield publication
