"""Getting messages of megabytes through Fast DDS, whose shared memory holds half of one by default."""

import os
from pathlib import Path
from string import Template

from depth_completion_ros.base.names import CONFIG

PROFILE = CONFIG / "large_messages.xml"
# Kilted reads the first, and Humble and Jazzy the second.
PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
PROFILES_IN_WORKING_FOLDER = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")
LARGEST_BUFFER_BYTES = 2**24


def is_fast_dds(middleware: str) -> bool:
    return "fastrtps" in middleware or "fastdds" in middleware


def large_message_remedy(middleware: str, reliable: bool) -> str:
    """For an RMW implementation's name, and the QoS of the driver whose messages are lost or late."""
    remedies = [] if reliable else ["make the driver's QoS reliable"]
    if is_fast_dds(middleware):
        remedies.append(
            f"start a driver on this machine with {PROFILE_VARIABLES[0]}={PROFILE} "
            f"(before Kilted: {PROFILE_VARIABLES[1]})"
        )
    elif "cyclonedds" in middleware:
        remedies.append(
            f"run `sudo sysctl net.core.rmem_max={LARGEST_BUFFER_BYTES}` and raise SocketReceiveBufferSize "
            "in the file that CYCLONEDDS_URI names"
        )
    else:
        remedies.append(f"enlarge the buffers of {middleware}")
    return f"Large messages overflow the transport's buffers: {', or '.join(remedies)}."


def profile_environment() -> dict[str, str]:
    """For a process that publishes large messages, unless the user has a profile. The discovery range holds."""
    import rclpy

    users_own = (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")
    if any(map(os.environ.get, users_own)) or any(map(os.path.exists, PROFILES_IN_WORKING_FOLDER)):
        return {}
    before_kilted = not hasattr(rclpy, "InitContextManager")
    return {PROFILE_VARIABLES[before_kilted]: str(PROFILE)}


def relay_environment(folder: Path) -> dict[str, str] | None:
    """For a process that receives over loopback UDP alone; None where the user has set up DDS otherwise."""
    variable = next((name for name in PROFILE_VARIABLES if os.environ.get(name) == str(PROFILE)), None)
    kernel_limit = Path("/proc/sys/net/core/rmem_max")
    if variable is None or os.environ.get("ROS_DISCOVERY_SERVER") or not kernel_limit.exists():
        return None
    # Older Fast DDS fails outright on a buffer that the kernel will not give.
    buffer_bytes = min(int(kernel_limit.read_text()), LARGEST_BUFFER_BYTES)
    profile = folder / "loopback_udp.xml"
    profile.write_text(Template((CONFIG / profile.name).read_text()).substitute(buffer_bytes=buffer_bytes))
    # These would add shared memory again. The profile's reach is this machine, which is within any range.
    from_profile_alone = {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "ROS_LOCALHOST_ONLY": "0",
        "ROS_STATIC_PEERS": "",
    }
    return {**os.environ, variable: str(profile), **from_profile_alone}
