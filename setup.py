"""The metadata lives here because colcon cannot build a package with a [project] table."""

import site
from glob import glob
from importlib.metadata import distributions

from setuptools import find_packages, setup

NAME = "depth_completion_ros"


def installed_versions(name: str) -> list[str]:
    # Not sys.path, from which pip hides the environment while it builds.
    folders = site.getsitepackages() + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
    return [found.version for found in distributions(name=name, path=folders)]


# The CPU's package would overwrite the GPU's files, and pip does not know that they conflict.
ONNX_RUNTIME = "onnxruntime-gpu" if installed_versions("onnxruntime-gpu") else "onnxruntime"
# Ubuntu's and ROS's modules that were built against NumPy 1 fail under NumPy 2, and their metadata do not say so.
NUMPY_LIMIT = ",<2" if any(version.startswith("1.") for version in installed_versions("numpy")) else ""

setup(
    name=NAME,
    version="0.4.0",
    description="Dense depth, contours and uncertainty from a sparse LiDAR or a holey depth camera, for ROS 2",
    license="Apache-2.0",
    maintainer="The depth_completion_ros maintainers",
    maintainer_email="maintainers@example.org",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        NAME: ["py.typed", "config/*", "models/*"],
        f"{NAME}.training": ["recipes/*"],
        f"{NAME}.evaluation": ["*.html"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob(f"{NAME}/config/*")),
        # ROS looks for nodes here, while console scripts go to bin/ and so onto the PATH.
        (f"lib/{NAME}", ["scripts/siunet_node", "scripts/den_node"]),
    ],
    entry_points={"console_scripts": [f"depth-completion = {NAME}.cli.main:main"]},
    install_requires=[
        # Never used here, but Numba fails to import beside an older one, such as Ubuntu's that colcon brings.
        "coverage>=7.6.1",
        "h5py>=3.6",
        "jinja2>=3",
        "matplotlib>=3.5",
        "mcap>=1.1",
        "numba>=0.59",
        f"numpy>=1.22{NUMPY_LIMIT}",
        "onnx>=1.15",
        f"{ONNX_RUNTIME}>=1.17",
        "opencv-python-headless>=4.6",  # 4.5.5 crashes in connectedComponents
        "pillow>=9",
        "pydantic>=2.6",
        "pypcd4>=1.5",
        "python-neo-lzf>=0.3.5",
        "rosbags>=0.11",
        "ruamel.yaml>=0.17",
        "scipy>=1.8",
        "tabulate>=0.9",
        "tqdm>=4.60",
        "trimesh>=4.4",
        "zstandard>=0.20",
    ],
    extras_require={
        "torch": ["torch>=2.5", "safetensors>=0.4", "tensorboard>=2.14"],
        "gpu-rendering": ["numba-cuda[cu12]"],
        "test": ["pytest", "pytest-xdist>=3.8", "hypothesis", "psutil", "ruff", "mypy", "import-linter"],
    },
)
