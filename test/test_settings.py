import pytest
from reference_page import generated_files

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.names import CONFIG
from depth_completion_ros.cli.parameter_files import read_parameter_file
from depth_completion_ros.settings import NODES, make_settings


@pytest.mark.parametrize("node", NODES)
def test_the_shipped_parameter_files_hold_the_defaults(node):
    assert make_settings(NODES[node], read_parameter_file(CONFIG / f"{node}.yaml", node)) == NODES[node]()


def test_a_parameter_file_serves_only_its_own_node(tmp_path):
    path = tmp_path / "robot.yaml"
    path.write_text(
        "robot:\n  siunet:\n    ros__parameters: {virtual_width: 100, use_sim_time: true}\n"
        "  planner:\n    ros__parameters: {speed: 3}\n"
    )
    assert read_parameter_file(path, "siunet") == {"virtual_width": 100}
    with pytest.raises(BadInputError, match="ros__parameters"):
        read_parameter_file(path, "den")


def test_the_generated_files_match_the_settings():
    for path, content in generated_files().items():
        assert path.read_text() == content, "run: python test/reference_page.py"
