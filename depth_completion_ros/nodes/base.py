"""The lifecycle node that both sensors share."""

import time
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from rclpy.clock import Clock, ClockType
from rclpy.exceptions import ParameterException
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions

from depth_completion_ros.base.errors import BadInputError, DepthCompletionError
from depth_completion_ros.completer import Completer
from depth_completion_ros.geometry.transforms import Link
from depth_completion_ros.nodes.inputs import STALL_S, Input
from depth_completion_ros.nodes.parameters import Parameters
from depth_completion_ros.nodes.ros_types import ENCODER, message_class
from depth_completion_ros.nodes.worker import Worker
from depth_completion_ros.pipeline.assembler import Assembler
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.messages.encoding import DIAGNOSTICS, TRANSFORMS
from depth_completion_ros.pipeline.publishing import Publication, output_types
from depth_completion_ros.pipeline.scans.outputs import SCAN_TYPES
from depth_completion_ros.settings import CompletionSettings

MATCH_PERIOD_S, REPORT_PERIOD_S = 0.2, 1.0


class CompletionNode(LifecycleNode):
    """Configuring loads the model and advertises the outputs; activating subscribes and starts the worker."""

    settings_class: ClassVar[Any]
    assembler_class: ClassVar[Any]
    echoed_types: ClassVar[dict[str, str]] = {}
    """The inputs, by role, that are repeated on `~/input/ROLE`. RViz cannot match a driver's QoS as the node does."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._completer: Completer | None = None
        self._outputs: dict[str, Any] = {}
        self._echoes: dict[str, Any] = {}
        self._inputs: dict[str, Input] = {}
        self._transform_readers: list[Any] = []
        self._running: tuple[Assembler[Any], Worker] | None = None
        self._links: dict[str, Link] = {}
        self.health, self._activated_s = Health(), 0.0
        self.parameters = Parameters(self, self.settings_class, lambda: self._completer is not None)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._static_publisher = self.create_publisher(message_class(TRANSFORMS), "/tf_static", latched)
        self._diagnostics = self.create_publisher(message_class(DIAGNOSTICS), "/diagnostics", 10)
        # On the steady clock, so that a missing /clock cannot silence the report of it.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(MATCH_PERIOD_S, self._match_publishers, clock=steady)
        self.create_timer(REPORT_PERIOD_S, self._report, clock=steady)

    def input_topics(self) -> dict[str, tuple[str, str]]:
        """The name and type of each input, by role. The main input comes last."""
        raise NotImplementedError

    def on_configure(self, state: Any) -> Any:
        return self._transition("configure", self._configure, undo=self.on_cleanup)

    def on_activate(self, state: Any) -> Any:
        return self._transition("activate", self._activate, undo=self.on_deactivate)

    def _transition(self, name: str, step: Callable[[], None], undo: Callable[[Any], Any]) -> Any:
        """rclpy would swallow an exception, and leave half of the step done."""
        try:
            step()
        except Exception as error:
            is_expected = isinstance(error, DepthCompletionError | OSError)
            self.get_logger().error(f"Cannot {name}. {error if is_expected else traceback.format_exc()}")
            undo(None)
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _configure(self) -> None:
        completer = Completer.from_settings(self.parameters.settings, self.parameters.settings.sensor)
        completer.warm_up()
        self._completer, self.health = completer, Health(completer.backend.description)
        for topic, kind in output_types(self.input_topics(), completer).items():
            self._outputs[topic] = self._advertise(topic, kind)
        for role, kind in self.echoed_types.items():
            self._echoes[role] = self._advertise(f"input/{role}", kind)
        self.get_logger().info(f"Running '{completer.settings.model}' on {completer.backend.description}.")

    def _advertise(self, topic: str, kind: str) -> Any:
        """Reliable, which every subscriber can match; one deep, so that a slow one holds nothing up."""
        overridable = QoSOverridingOptions.with_default_policies()
        try:
            return self.create_publisher(message_class(kind), f"~/{topic}", 1, qos_overriding_options=overridable)
        except (RuntimeError, TypeError, ValueError, ParameterException) as error:
            raise BadInputError(
                f"{self.resolve_topic_name(f'~/{topic}')} cannot be advertised: {error}. In qos_overrides, reliability "
                "is reliable or best_effort, history is keep_last or keep_all, and depth is a whole number."
            ) from error

    def _activate(self) -> None:
        settings, inputs = self.parameters.settings, self.input_topics()
        names = {role: self.resolve_topic_name(topic) for role, (topic, _) in inputs.items()}
        assembler = self.assembler_class(settings, self.get_fully_qualified_name(), names, self.health)
        assembler.completer = self._completer
        worker = Worker(assembler, self._publish)
        self._running, self._activated_s = (assembler, worker), time.monotonic()
        for role, durability in (("tf_static", DurabilityPolicy.TRANSIENT_LOCAL), ("tf", DurabilityPolicy.VOLATILE)):
            qos = QoSProfile(depth=100, durability=durability)
            self._transform_readers.append(
                self.create_subscription(message_class(TRANSFORMS), f"/{role}", partial(worker.post, role), qos)
            )
        for role, (topic, kind) in inputs.items():
            self._inputs[role] = Input(
                self, topic, kind, settings.input_reliability, partial(self._post, role), self.health
            )
        self._match_publishers()
        self.get_logger().info(f"Listening on {', '.join(dict.fromkeys(reversed(names.values())))}.")

    def on_deactivate(self, state: Any) -> Any:
        if self._running:
            self._running[1].stop()
            self._running = None
        while self._inputs:
            self._inputs.popitem()[1].close()
        while self._transform_readers:
            self.destroy_subscription(self._transform_readers.pop())
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> Any:
        self.on_deactivate(state)
        for publishers in (self._outputs, self._echoes):
            while publishers:
                self.destroy_publisher(publishers.popitem()[1])
        self._completer = None
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def _post(self, role: str, message: Any) -> None:
        if running := self._running:  # read once: a relay calls from its own thread
            assembler, worker = running
            assembler.settings = self.parameters.settings
            worker.post(role, message)
            if (echo := self._echoes.get(role)) and echo.get_subscription_count():
                echo.publish(message)

    def _publish(self, publication: Publication, began_s: float) -> None:
        """On the worker's thread."""
        completer, settings = self._completer, self.parameters.settings
        assert completer
        completer.settings = CompletionSettings.model_construct(**dict(settings))
        # A latched topic keeps only its last message, so that must hold every camera's links.
        if (links := self._links | {link.child: link for link in publication.links}) != self._links:
            self._links = links
            self._static_publisher.publish(ENCODER.transforms((publication.stamp, link) for link in links.values()))
        for note in publication.notes:
            self.health.note(note)
        wanted = [topic for topic, publisher in self._outputs.items() if publisher.get_subscription_count()]
        sent = 0
        for topic, message in publication.messages(ENCODER, wanted):
            self._outputs[topic].publish(message)
            sent += 1
        if sent and not (publication.follows_scan and SCAN_TYPES.keys() & wanted):
            delay_s = (self.get_clock().now().nanoseconds - publication.stamp) / 1e9
            self.health.complete(delay_s, time.monotonic() - began_s, publication.coverage)
        completer.prepare()

    def _match_publishers(self) -> None:
        late_drivers = {driver for source in self._inputs.values() for driver in source.late_drivers}
        for source in self._inputs.values():
            source.match_publishers(late_drivers)
        if self._running:
            self._running[0].offered = {role for role, source in self._inputs.items() if source.is_offered}

    def _report(self) -> None:
        now_ns, stalls = self.get_clock().now().nanoseconds, []
        if self._running:
            # A depth image's calibration may be the colour's, and the assembler says when one is really needed.
            stalls = [
                source.stall() for role, source in reversed(self._inputs.items()) if not role.endswith("_camera_info")
            ]
            if not now_ns and time.monotonic() - self._activated_s > STALL_S:
                stalls.append(
                    "use_sim_time is true, but nothing has come on /clock. Play the bag with --clock, or set it false."
                )
        stalls = [stall for stall in stalls if stall]
        for stall in stalls:
            self.health.say(stall)
        report = self.health.report(time.monotonic(), stalls)
        self._diagnostics.publish(ENCODER.diagnostics(now_ns, self.get_fully_qualified_name(), *report))
