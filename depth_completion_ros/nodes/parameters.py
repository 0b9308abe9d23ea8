"""A settings class as described, range-checked ROS parameters."""

import difflib
import json
from collections.abc import Callable
from typing import Any, Generic, get_args

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.launching.arguments import SETTINGS_PARAMETER
from depth_completion_ros.settings import (
    FIXED_ONCE_CONFIGURED,
    SensorSettings,
    bounds,
    make_settings,
    of_the_other_sensor,
)


def describe(name: str, field: Any) -> ParameterDescriptor:
    # Dynamic, so that `max_range_m: 80` is as good as 80.0. The settings class checks the type.
    descriptor = ParameterDescriptor(description=field.description, dynamic_typing=True)
    constraints = [f"One of: {', '.join(map(str, choices))}."] if (choices := get_args(field.annotation)) else []
    if name in FIXED_ONCE_CONFIGURED:
        constraints.append("Changes only while the node is unconfigured.")
    descriptor.additional_constraints = " ".join(constraints)
    if limits := bounds(field):
        if field.annotation is int:
            descriptor.integer_range = [IntegerRange(from_value=limits[0], to_value=limits[1])]
        else:
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(limits[0]), to_value=float(limits[1]))
            ]
    return descriptor


class Parameters(Generic[SensorSettings]):
    """`settings` is replaced whole on every accepted change, so another thread may read it at any time."""

    def __init__(self, node: Node, kind: type[SensorSettings], is_configured: Callable[[], bool]) -> None:
        self._is_configured = is_configured
        given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
        given |= json.loads(given.pop(SETTINGS_PARAMETER, "{}"))
        self.settings = make_settings(kind, {name: value for name, value in given.items() if name in kind.model_fields})
        for name, field in kind.model_fields.items():
            node.declare_parameter(name, getattr(self.settings, name), describe(name, field), ignore_override=True)
        # A shared file may hold other nodes' parameters, so only near misses are worth a word.
        if others := of_the_other_sensor(kind, given):
            node.get_logger().info(f"These parameters are for the other node: {', '.join(others)}.")
        for name in given.keys() - kind.model_fields.keys() - set(others):
            if meant := difflib.get_close_matches(name, kind.model_fields, 1, 0.75):
                node.get_logger().warning(f"The parameter '{name}' is unknown and ignored. Did you mean '{meant[0]}'?")
        node.add_on_set_parameters_callback(self._on_set)

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        current = self.settings.model_dump()
        changes = {one.name: one.value for one in parameters if one.name in current and one.value != current[one.name]}
        if self._is_configured() and (fixed := sorted(changes.keys() & FIXED_ONCE_CONFIGURED)):
            reason = (
                f"{', '.join(fixed)} cannot change while the node is configured. Deactivate it and clean it up first."
            )
            return SetParametersResult(successful=False, reason=reason)
        try:
            self.settings = make_settings(type(self.settings), current | changes)
        except BadInputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
