"""DEN's losses: reconstruction, cross-entropy and normals on the result; self, cycle and adversarial ones beside."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.func import functional_call

from depth_completion_ros.networks.papers.den import DEN, Code
from depth_completion_ros.networks.papers.depth_coefficients import bins_last
from depth_completion_ros.networks.papers.interpolation import Guesses
from depth_completion_ros.training.augmentation import Sample
from depth_completion_ros.training.config import Loss
from depth_completion_ros.training.loss_terms import masked_mean, mean_per_sample

# Colour in 0..1 has far smaller squared errors than the other terms.
COLOUR_WEIGHT = 10


def cross_entropy(logits: Tensor, coefficients: Tensor, mask: Tensor) -> Tensor:
    return masked_mean(-(bins_last(coefficients) * bins_last(logits).float().log_softmax(-1)).sum(-1), mask[:, 0])


def probabilities(logits: Tensor) -> Tensor:
    return bins_last(logits).float().softmax(-1).permute(0, 3, 1, 2)


def reconstruction_loss(depth: Tensor, truth: Tensor, valid: Tensor) -> Tensor:
    return masked_mean((depth - truth) ** 2, valid)


def relative_error_loss(depth: Tensor, truth: Tensor, valid: Tensor) -> Tensor:
    """Not in the paper, whose losses hardly see an error within a bin. The root keeps hard samples from taking over."""
    return (mean_per_sample((depth / truth.clamp(min=1e-3)).log().abs(), valid) + 1e-4).sqrt().mean()


def neighbours(image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Two pixels to the left, right, top and bottom, for all but a border of two."""
    return image[..., 2:-2, :-4], image[..., 2:-2, 4:], image[..., :-4, 2:-2], image[..., 4:, 2:-2]


def surface_normals(depth: Tensor, focal_px: Tensor) -> Tensor:
    left, right, up, down = neighbours(depth.clamp(min=1e-3).log() * focal_px / 4)
    across, along = right - left, down - up
    return torch.cat([across, along, torch.ones_like(across)], 1) * (across**2 + along**2 + 1).rsqrt()


def normal_loss(depth: Tensor, truth: Tensor, valid: Tensor, focal_px: Tensor) -> Tensor:
    """One minus the cosine, where all four pixels of the true normal are known."""
    agreement = (surface_normals(depth, focal_px) * surface_normals(truth, focal_px)).sum(1, keepdim=True)
    left, right, up, down = neighbours(valid)
    return masked_mean(1 - agreement, left * right * up * down)


def adversarial_loss(network: DEN, of_depth: Code, of_colour: Code) -> Tensor:
    """The discriminator learns 0 for depth and 1 for colour; the encoders pull its answer to 0.5."""
    frozen = {name: value.detach() for name, value in network.discriminator.named_parameters()}
    terms = []
    for label, code in ((0.0, of_depth), (1.0, of_colour)):
        content = network.discriminated_content(code)
        classified = network.discriminator(content.detach()).float()
        fooled = functional_call(network.discriminator, frozen, content).float()
        terms.append(F.binary_cross_entropy_with_logits(classified, torch.full_like(classified, label)))
        terms.append(0.05 * F.binary_cross_entropy_with_logits(fooled, torch.full_like(fooled, 0.5)))
    return torch.stack(terms).sum()


def self_loss(logits: Tensor, colour: Tensor, given: Tensor, rgb: Tensor) -> Tensor:
    """Each input, decoded from its own code."""
    return cross_entropy(logits, given, given.sum(1, keepdim=True)) + COLOUR_WEIGHT * F.mse_loss(colour.float(), rgb)


def cycle_loss(logits: Tensor, colour: Tensor, given: Tensor, rgb: Tensor) -> Tensor:
    """Each input, after the contents were exchanged twice."""
    depth = masked_mean(((probabilities(logits) - given) ** 2).sum(1, keepdim=True), given.sum(1, keepdim=True))
    return depth + COLOUR_WEIGHT * F.mse_loss(colour.float(), rgb)


def den_loss(network: DEN, batch: Sample, settings: Loss) -> tuple[Tensor, Tensor]:
    bins, unit = network.bins, network.unit(batch.measured)
    given, guesses = network.read(batch.measured / unit)
    of_depth, of_colour = network.encode(given, guesses, batch.rgb)
    logits = network.depth_logits(of_colour.content, of_depth.specific, guesses)
    depth, truth = network.depth_of(logits), batch.truth / unit
    valid = ((truth > bins.range_m[0]) & (truth < bins.range_m[1])).float()
    main = (
        (0 if network.regression else cross_entropy(logits, bins.encode(truth), valid))
        + settings.depth_weight * reconstruction_loss(depth, truth, valid)
        + settings.relative_weight * relative_error_loss(depth, truth, valid * (batch.measured == 0))
        + 0.2 * normal_loss(depth, truth, valid, batch.focal_px)
    )

    count = max(1, round(len(truth) * settings.side_share))
    own_depth, own_colour = (
        Code(*([level[:count] for level in part] for part in code)) for code in (of_depth, of_colour)
    )
    given, rgb = given[:count], batch.rgb[:count]
    guesses = Guesses(*(part[:count] for part in guesses)) if guesses else None
    itself = self_loss(network.depth_logits(*own_depth, guesses), network.colour_decoder(*own_colour), given, rgb)
    exchanged_colour = network.colour_decoder(own_depth.content, own_colour.specific).float()
    again_depth, again_colour = network.encode(probabilities(logits[:count]), guesses, exchanged_colour)
    depth_back = network.depth_logits(again_colour.content, again_depth.specific, guesses)
    cycle = cycle_loss(depth_back, network.colour_decoder(again_depth.content, again_colour.specific), given, rgb)
    side = itself + cycle + adversarial_loss(network, of_depth, of_colour)
    return main + settings.side_weight * side, depth * unit
