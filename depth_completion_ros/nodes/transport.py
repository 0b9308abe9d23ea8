"""Getting messages of megabytes through Fast DDS."""

import os
from pathlib import Path

PROFILE = Path(__file__).resolve().parent.parent / "config" / "large_messages.xml"
# Kilted reads the first, and Humble and Jazzy the second.
PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
PROFILES_IN_WORKING_FOLDER = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")

LARGE_MESSAGE_REMEDY = (
    "Best-effort QoS loses large messages: make the driver's QoS reliable, or start the driver with "
    f"{PROFILE_VARIABLES[0]}={PROFILE} (before Kilted: {PROFILE_VARIABLES[1]})."
)


def use_profile_unless_the_user_has_one() -> None:
    """For this process's own outputs. The profile has no network transport, so the discovery range holds."""
    users_own = (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")
    if not any(map(os.environ.get, users_own)) and not any(map(os.path.exists, PROFILES_IN_WORKING_FOLDER)):
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(PROFILE)))
