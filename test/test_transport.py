import numpy as np
import pytest

from depth_completion_ros.launching import transport
from depth_completion_ros.nodes.bursts import Bursts


def test_the_users_own_dds_profile_is_left_alone(monkeypatch):
    pytest.importorskip("rclpy")
    monkeypatch.setattr(transport.os, "environ", {"FASTRTPS_DEFAULT_PROFILES_FILE": "mine.xml"})
    assert not transport.profile_environment()
    transport.os.environ.clear()
    assert list(transport.profile_environment().values()) == [str(transport.PROFILE)]
    assert "UDP" not in transport.PROFILE.read_text()


@pytest.mark.parametrize("reliable", [False, True])
@pytest.mark.parametrize(
    ("middleware", "advice"),
    [("rmw_fastrtps_cpp", "large_messages.xml"), ("rmw_cyclonedds_cpp", "rmem_max"), ("rmw_zenoh_cpp", "zenoh")],
)
def test_the_remedy_fits_the_middleware_and_the_drivers_qos(middleware, advice, reliable):
    remedy = transport.large_message_remedy(middleware, reliable)
    assert advice in remedy and ("FASTDDS" in remedy) == ("fastrtps" in middleware)
    assert ("QoS reliable" in remedy) != reliable


@pytest.mark.parametrize(
    ("period_s", "arrival_s", "size_bytes", "noticed"),
    [
        pytest.param(0.2, lambda step: 0.2 * (step | 1), 10**6, True, id="every other one is sent again"),
        pytest.param(0.2, lambda step: 0.2 * (step | 1), 10**4, False, id="small messages"),
        pytest.param(0.2, lambda step: 0.2 * (step + (step % 50 == 0)), 10**6, False, id="seldom"),
        pytest.param(0.2, lambda step: 0.05 * step, 10**6, False, id="a bag at four times its speed"),
        pytest.param(0.03, lambda step: 0.03 * (step + (step % 15 == 0)), 10**6, False, id="a busy executor"),
        pytest.param(0.03, lambda step: 0.03 * (step + (step % 5 == 0)), 10**6, True, id="a camera at 30 Hz"),
    ],
)
def test_only_frequent_bursts_of_large_messages_are_noticed(period_s, arrival_s, size_bytes, noticed):
    bursts = Bursts()
    assert any(bursts.add(round(step * period_s * 1e9), arrival_s(step), size_bytes) for step in range(200)) == noticed


@pytest.mark.parametrize(("frames", "at_once"), [(4, 2), (30, 3), (60, 10)])
def test_a_player_that_starts_each_loop_with_a_burst_is_not_noticed(frames, at_once):
    bursts = Bursts()
    for loop, frame in np.ndindex(20, frames):
        assert not bursts.add(frame * 10**8, (loop * frames + max(frame, at_once - 1)) / 10, 10**6)
