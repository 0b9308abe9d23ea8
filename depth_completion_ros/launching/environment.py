"""Running a node in the virtual environment that pip installed into, whether or not that is active."""

import os
import shlex
import sys
from importlib import import_module
from pathlib import Path

from depth_completion_ros.base.names import PACKAGE

# Ubuntu 22.04's own pip builds with the system's setuptools, and fails.
INSTALL_COMMANDS = f"""\
python3 -m venv --system-site-packages venv && touch venv/COLCON_IGNORE && source venv/bin/activate
pip install --upgrade pip && pip install "$(colcon list --paths-only --packages-select {PACKAGE})"
"""


def holds_package(environment: Path) -> bool:
    return all((environment / name).exists() for name in ("pyvenv.cfg", "bin/python3", "bin/depth-completion"))


def workspace_of(executable: Path) -> Path | None:
    """Links are not followed: --symlink-install points them at the sources, which may lie anywhere."""
    installs = (folder for folder in executable.absolute().parents if (folder / ".colcon_install_layout").exists())
    return next((install.parent for install in installs), None)


def environment_in(workspace: Path) -> Path | None:
    found = (marker.parent for marker in sorted(workspace.glob("*/pyvenv.cfg")))
    return next(filter(holds_package, found), None)


def install_advice(error: ImportError, workspace: Path | None) -> str:
    folder = shlex.quote(str(workspace)) if workspace else "YOUR_COLCON_WORKSPACE"
    return (
        f"The node cannot start in {sys.executable}: {error}.\n"
        f"Source ROS's setup.bash, and activate the environment into which pip installed {PACKAGE}. To make one:\n\n"
        f"cd {folder}\n{INSTALL_COMMANDS}"
    )


def run_node(name: str) -> None:
    """An active environment that holds the package wins over one in the workspace."""
    workspace = workspace_of(Path(sys.argv[0]))
    if workspace and not holds_package(Path(sys.prefix)) and (environment := environment_in(workspace)):
        python = str(environment / "bin/python3")
        os.execv(python, [python, *sys.argv])
    try:
        node = import_module(f"{PACKAGE}.nodes.{name}")
    except ImportError as error:
        sys.exit(install_advice(error, workspace))
    node.main()
