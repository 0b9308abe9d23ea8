"""Which of a bag's TF topics count. Robots that share frame names keep their TF in namespaces."""

import shlex
from collections.abc import Iterable
from contextlib import suppress

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.geometry.transforms import frame_name
from depth_completion_ros.pipeline.messages.encoding import TRANSFORMS
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.recordings.bags.reading import Bag


def namespace_of(topic: str) -> str:
    return f"/{topic.lstrip('/')}".rpartition("/")[0]


def is_within(topic: str, namespace: str) -> bool:
    return f"/{topic.lstrip('/')}".startswith(f"{namespace}/")


def tf_roles(bag: Bag) -> dict[str, str]:
    leaves = {name: name.rpartition("/")[2] for name, topic in bag.topics.items() if topic.type == TRANSFORMS}
    return {name: leaf for name, leaf in leaves.items() if leaf in ("tf", "tf_static")}


def other_robots(bag: Bag, main_topic: str) -> set[str]:
    """The namespaces that have TF of their own, and a sensor of the main input's kind."""
    alike = [name for name, topic in bag.topics.items() if topic.type == bag.topics[main_topic].type]
    spaces = {space for space in map(namespace_of, tf_roles(bag)) if not is_within(main_topic, space)}
    return {space for space in spaces if any(is_within(name, space) for name in alike)}


class TfTopics:
    """Where two namespaces place one frame, the one that is closer round the main input wins."""

    def __init__(self, bag: Bag, main_topic: str, inputs: Iterable[str], namespace: str | None = None) -> None:
        self.roles = tf_roles(bag)
        spaces = set(map(namespace_of, self.roles))
        if namespace is not None:
            if (wanted := f"/{namespace.strip('/')}".rstrip("/")) not in spaces:
                raise BadInputError(
                    f"--tf-namespace {namespace}: the bag has no TF there. It has: {', '.join(self.roles) or 'none'}."
                )
            spaces = {wanted}
        else:
            chosen = list(inputs)
            spaces -= {space for space in other_robots(bag, main_topic) if not any(is_within(t, space) for t in chosen)}
        self.roles = {name: role for name, role in self.roles.items() if namespace_of(name) in spaces}
        self._ranks = {space: len(space) if is_within(main_topic, space) else -1 for space in spaces}
        self._owners: dict[str, str] = {}
        if len(spaces) > 1:
            self._learn_owners(bag)

    def _learn_owners(self, bag: Bag) -> None:
        """Ahead of the replay, so that not even the first frame gets another robot's link."""
        for topic in sorted(self.roles, key=lambda name: -self._ranks[namespace_of(name)]):
            space, children = namespace_of(topic), set()
            for record in bag.records([topic]):
                with suppress(BadInputError):
                    children |= {frame_name(one.child_frame_id) for one in bag.decode(record).transforms}
            for child in sorted(children):
                owner = self._owners.setdefault(child, space)
                if owner != space and self._ranks[owner] == self._ranks[space]:
                    options = "".join(f"\n  --tf-namespace {shlex.quote(name or '/')}" for name in sorted(self._ranks))
                    raise BadInputError(f"The TF of both {owner} and {space} places '{child}'. Add one of:{options}")

    def own(self, topic: str, transforms: list[Message]) -> list[Message]:
        """Those of a topic's transforms that count."""
        space = namespace_of(topic)
        return [one for one in transforms if self._owners.get(frame_name(one.child_frame_id), space) == space]
