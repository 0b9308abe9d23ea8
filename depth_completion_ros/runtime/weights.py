"""Building networks, and keeping their weights as half-precision safetensors."""

from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from depth_completion_ros.base.errors import BadInputError
from depth_completion_ros.base.files import atomic_output
from depth_completion_ros.networks.anchored import AnchoredNet
from depth_completion_ros.networks.guided import GuidedNet
from depth_completion_ros.networks.holes import HoleNet
from depth_completion_ros.networks.papers.den import DEN
from depth_completion_ros.networks.papers.siunet import SIUNet
from depth_completion_ros.networks.points import PointNetwork
from depth_completion_ros.networks.scan import ScanNetwork
from depth_completion_ros.runtime.description import Architecture, from_metadata, to_metadata

Network = AnchoredNet | GuidedNet | HoleNet | PointNetwork | ScanNetwork | SIUNet | DEN
NETWORKS: dict[str, type[Network]] = {
    "anchored": AnchoredNet,
    "guided": GuidedNet,
    "holes": HoleNet,
    "points": PointNetwork,
    "scan": ScanNetwork,
    "siunet": SIUNet,
    "den": DEN,
}


def build_network(architecture: Architecture) -> Network:
    return NETWORKS[architecture.kind](**architecture.model_dump(exclude={"kind"}))


def load_network(path: Path) -> tuple[Network, Architecture]:
    try:
        with safe_open(path, "pt") as file:
            architecture = from_metadata(file.metadata(), path)
        network, tensors = build_network(architecture), load_file(path)
        network.load_state_dict(tensors)
    except (SafetensorError, RuntimeError) as error:
        raise BadInputError(f"{path} is damaged or is not a weights file ({error}). Copy it again.") from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise BadInputError(f"{path} holds weights that are not finite. Train again, at a lower learning rate.")
    return network.eval(), architecture


def save_network(network: torch.nn.Module, architecture: Architecture, path: Path, *, replace: bool = False) -> None:
    tensors = {name: value.detach().cpu().half().contiguous() for name, value in network.state_dict().items()}
    with atomic_output(path, replace=replace) as draft:
        draft.write_bytes(save(tensors, to_metadata(architecture)))
