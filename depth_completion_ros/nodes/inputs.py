"""A subscription that matches its publishers' QoS, and can say why it is silent."""

import time
from collections.abc import Callable, Set
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# Its home module differs between Humble and later releases, and all of them import it here.
from rclpy.subscription import SubscriptionEventCallbacks
from rclpy.utilities import get_rmw_implementation_identifier

from depth_completion_ros.launching.transport import large_message_remedy
from depth_completion_ros.nodes.bursts import LARGE_BYTES, Bursts
from depth_completion_ros.nodes.relay import Relay
from depth_completion_ros.nodes.ros_types import message_class
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.messages.encoding import CAMERA_INFO
from depth_completion_ros.pipeline.messages.headers import Message, stamp_ns

# Discovery alone can take 2.5 s.
STALL_S = 3.0
RELAY_AFTER_S, RELAY_AFTER_LOSSES = 1.0, 3
# A relay that only silence has started ends once this many messages have come without it.
TRIAL_MESSAGES = 3
# A reliable driver sends what was lost in a burst, and pairing by stamp needs each message of it.
QUEUE_DEPTH = 10
RELIABILITIES = {"reliable": ReliabilityPolicy.RELIABLE, "best_effort": ReliabilityPolicy.BEST_EFFORT}
# A publishing node's namespace and name.
Driver = tuple[str, str]


class Input:
    """A reliable reader hears nothing from a best-effort writer, and a best-effort one loses large messages."""

    def __init__(
        self, node: Node, topic: str, kind: str, reliability: str, on_message: Callable[[Message], None], health: Health
    ) -> None:
        self._node, self.kind, self._on_message, self._health = node, kind, on_message, health
        # Subscribing remaps a name, and asking the graph about one does not.
        self._unmapped, self.topic = topic, node.resolve_topic_name(topic)
        self._forced = RELIABILITIES.get(reliability)
        self._subscription: Any = None
        self._policies: tuple[ReliabilityPolicy, DurabilityPolicy] | None = None
        self._publishers: list[Any] = []
        self._relay: Relay | None = None
        self._heard_s, self.has_heard, self._lost = time.monotonic(), False, 0
        self._bursts, self._is_late, self._is_large = Bursts(), False, False
        self._relay_after_s = RELAY_AFTER_S
        # While a relay is on trial: messages that came directly, and those that only the relay got since the last.
        self._direct, self._missed, self._is_relayed = 0, 0, False
        self._drivers: set[Driver] = set()
        self.match_publishers()

    @property
    def is_offered(self) -> bool:
        return bool(self._publishers)

    @property
    def _has_best_effort_publisher(self) -> bool:
        return any(qos.reliability == ReliabilityPolicy.BEST_EFFORT for qos in self._publishers)

    @property
    def _remedy(self) -> str:
        return large_message_remedy(get_rmw_implementation_identifier(), reliable=not self._has_best_effort_publisher)

    @property
    def late_drivers(self) -> set[Driver]:
        return self._drivers if self._is_late else set()

    def match_publishers(self, late_drivers: Set[Driver] = frozenset()) -> None:
        """A driver's topics share its memory and overwrite each other there, so its large ones are relayed together."""
        found = [info for info in self._node.get_publishers_info_by_topic(self.topic) if info.topic_type == self.kind]
        publishers = [info.qos_profile for info in found]
        self._drivers = {(info.node_namespace, info.node_name) for info in found}
        self._is_late |= self._is_large and bool(self._drivers & late_drivers)
        if publishers and not self._publishers:
            self._heard_s = time.monotonic()
        self._publishers = publishers
        if self._policies and not publishers:
            return
        matching = ReliabilityPolicy.BEST_EFFORT if self._has_best_effort_publisher else ReliabilityPolicy.RELIABLE
        latched = publishers and all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in publishers)
        policies = self._forced or matching, DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
        silent_s = time.monotonic() - self._heard_s
        if policies != self._policies or (self._subscription is None and silent_s > STALL_S):
            self.close()
            self._policies, self._lost, self._is_late = policies, 0, False
            self._subscribe(*policies)
        elif self._is_relayed:
            if self._subscription is not None:
                self._unsubscribe()
                self._health.say(f"Receiving {self.topic} through a relay. {self._remedy}")
        elif self._relay:
            if self._direct >= TRIAL_MESSAGES and not self._is_losing:
                self._close_relay()
                self._relay_after_s *= 2  # so that a slow or halting driver is not tried over and over
        elif policies[0] == matching and (self._is_losing or self._may_lose_all(silent_s)):
            self._direct, reliable = 0, matching == ReliabilityPolicy.RELIABLE
            self._relay = Relay(self._node, self.topic, self.kind, reliable, self._receive_relayed, self._on_relay_lost)

    @property
    def _is_losing(self) -> bool:
        if self._has_best_effort_publisher:
            return max(self._lost, self._missed) >= RELAY_AFTER_LOSSES
        return self._is_late

    def _may_lose_all(self, silent_s: float) -> bool:
        """Only a relay can tell that from a pause: DDS reports a loss with the next message that arrives."""
        return self._has_best_effort_publisher and self.kind != CAMERA_INFO and silent_s > self._relay_after_s

    def _subscribe(self, reliability: ReliabilityPolicy, durability: DurabilityPolicy) -> None:
        qos = QoSProfile(depth=QUEUE_DEPTH, reliability=reliability, durability=durability)
        counts_losses = self._has_best_effort_publisher and self.kind != CAMERA_INFO
        on_lost = (lambda event: self._on_lost(event.total_count_change)) if counts_losses else None
        events = SubscriptionEventCallbacks(message_lost=on_lost, use_default_callbacks=False)
        self._subscription = self._node.create_subscription(
            message_class(self.kind), self._unmapped, self._receive_directly, qos, event_callbacks=events
        )

    def _unsubscribe(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def close(self) -> None:
        self._unsubscribe()
        self._close_relay()

    def _close_relay(self) -> None:
        if self._relay:
            self._relay.close()
        self._relay, self._missed, self._is_relayed = None, 0, False

    def _receive_directly(self, message: Message) -> None:
        # Behind the relay's messages, a late one would look like a jump of the clock.
        if not self._is_relayed:
            self._direct, self._missed = self._direct + 1, 0
            self._receive(message)

    def _receive_relayed(self, message: Message) -> None:
        self._missed += 1
        self._is_relayed |= self._is_losing
        if self._is_relayed:
            self._receive(message)

    def _receive(self, message: Message) -> None:
        self._heard_s, self.has_heard = time.monotonic(), True
        self._is_large = self.kind != CAMERA_INFO and len(message.data) > LARGE_BYTES
        if self.kind != CAMERA_INFO and self._bursts.add(stamp_ns(message), self._heard_s, len(message.data)):
            self._is_late = True
            self._health.note(f"Messages on {self.topic} come late, in bursts. {self._remedy}")
        self._on_message(message)

    def _on_relay_lost(self, count: int) -> None:
        if self._is_relayed:
            self._on_lost(count)

    def _on_lost(self, count: int) -> None:
        self._lost += count
        self._health.lost += count
        self._health.note(f"{self._lost} messages on {self.topic} were lost in transport. {self._remedy}")

    def stall(self) -> str:
        """What keeps this input silent, or nothing if it is not."""
        silent_s = time.monotonic() - self._heard_s
        if silent_s < STALL_S or (self.kind == CAMERA_INFO and self.has_heard):
            return ""
        silence = f"Nothing has come on {self.topic} for {silent_s:.0f} s"
        if self._has_best_effort_publisher:
            if self._forced == ReliabilityPolicy.RELIABLE:
                return f"{silence}: its publisher's QoS is best effort. Set input_reliability to auto."
            if self._lost or not self.has_heard:
                return f"{silence}: its best-effort publisher is idle, or all is lost. {self._remedy}"
        if self._publishers:
            return f"{silence}, though it has a publisher. Check the driver, or whether the bag is paused."
        if others := {info.topic_type for info in self._node.get_publishers_info_by_topic(self.topic)}:
            livox = " Set the Livox driver's xfer_format to 0." if any("CustomMsg" in kind for kind in others) else ""
            return f"{silence}: it carries {', '.join(sorted(others))}, not {self.kind}.{livox}"
        own = f"{self._node.get_fully_qualified_name()}/"
        live = [
            topic
            for topic, kinds in self._node.get_topic_names_and_types()
            if self.kind in kinds and not topic.startswith(own) and self._node.count_publishers(topic)
        ]
        return (
            f"{silence}: it has no publisher. Live {self.kind.rpartition('/')[2]} topics: {', '.join(live) or 'none'}."
        )
