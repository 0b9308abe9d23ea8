"""The network for a few scattered points, among which a U-Net would spend its work on empty pixels.

Each point gets a plane, fitted to those of its neighbours that the network takes for the same
surface, and an extent: how far that surface goes in each direction. A pixel's depth is a blend of
the planes of the points round it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from depth_completion_ros.networks.point_geometry import (
    REACHES,
    Links,
    along_plane,
    bounded,
    coarse_to_fine,
    fit_planes,
    link,
    looked_up,
    misfits,
)

LINK_INPUTS = 16
CLOSE = 0


class PointPrediction(NamedTuple):
    """[Q] for each query; the last three are [candidates, Q], a mixture that only training reads."""

    log_depth: Tensor
    contour_logit: Tensor
    log_relative_error: Tensor
    first_log_depth: Tensor
    log_chances: Tensor
    log_candidates: Tensor
    log_spreads: Tensor


class Mix(nn.Linear):
    """A linear layer on the first axis."""

    def forward(self, input: Tensor) -> Tensor:
        mixed = self.weight @ input.flatten(1)
        if self.bias is not None:
            mixed = mixed + self.bias[:, None].to(mixed.dtype)
        return mixed.view(-1, *input.shape[1:])

    def zeroed(self) -> "Mix":
        for parameter in self.parameters():
            nn.init.zeros_(parameter)
        return self


def normed(features: Tensor) -> Tensor:
    return features * ((features * features).mean(0) + 1e-5).rsqrt()


def pooled(weights: Tensor, messages: Tensor) -> Tensor:
    """[heads, K, N] and [C, K, N] to [C, N]: each head sums its own share of the channels."""
    heads, count = weights.shape[:2]
    return (weights[:, None] * messages.view(heads, messages.shape[0] // heads, count, -1)).sum(2).flatten(0, 1)


class Exchange(nn.Module):
    """Each point compares its plane with its neighbours', and learns from them."""

    HEADS = 4

    def __init__(self, width: int, link_width: int, refits: bool) -> None:
        super().__init__()
        self.refits = refits
        self.sense, self.gate = Mix(LINK_INPUTS, link_width, bias=False), Mix(width, link_width, bias=False)
        self.ask, self.tell = Mix(width, link_width), Mix(width, link_width, bias=False)
        self.weight_head = Mix(link_width, self.HEADS + refits)
        self.gather = Mix(3 * link_width + 8, width)
        self.widen, self.scale = Mix(width, 2 * width), Mix(width, 2 * width)
        self.narrow = Mix(2 * width, width).zeroed()

    def forward(self, features: Tensor, slopes: Tensor, links: Links) -> tuple[Tensor, Tensor]:
        own = normed(features)
        sensed = self.sense(torch.cat([links.direction, links.inputs, misfits(links, slopes)]))
        sensed = sensed * (1 + self.gate(own))[:, None]
        messages = F.relu(sensed + self.ask(own)[:, None] + looked_up(self.tell(own), links.to))
        logits = self.weight_head(messages).float()
        if self.refits:
            prior = (1 + (links.farther * 10) ** 2) * (0.3 + links.across**2 + links.down**2)
            slopes = fit_planes(links, (2 * logits[self.HEADS]).clamp(-12, 4).exp() / prior)
        # The mean says what is round a point, and the two moments say on which side.
        weights = logits[: self.HEADS].softmax(1)
        heard = [
            pooled(part, messages) for part in (weights, *(2 * weights * links.direction[axis] for axis in (0, 1)))
        ]
        tilt = torch.cat([slopes * gain for gain in (2, 8, 30, 100)]).tanh()
        features = features + self.gather(torch.cat([*heard, tilt]))
        own = normed(features)
        return features + self.narrow(F.relu(self.widen(own)) * self.scale(own)), slopes


class Chooser(nn.Module):
    """In two rounds, weighs the surfaces that each query may lie on."""

    def __init__(self, point_width: int, width: int) -> None:
        super().__init__()
        self.tell, self.gate = Mix(point_width, width), Mix(point_width, width, bias=False)
        self.extent_head = Mix(point_width, 8).zeroed()
        self.sense, self.first_head = Mix(LINK_INPUTS, width, bias=False), Mix(width, 3)
        self.share, self.keep = Mix(width, width), Mix(width, width, bias=False)
        self.sense_again, self.second_head = Mix(6, width, bias=False), Mix(width, 4)
        self.conclude, self.value_head = Mix(2 * width, width), Mix(width, 3).zeroed()

    def forward(self, features: Tensor, planes: Tensor, queries: Tensor, candidates: Tensor) -> PointPrediction:
        of_points = self.extent_head(features).float(), 1 + self.gate(features), self.tell(features)
        extents, gates, told = (looked_up(part, candidates) for part in of_points)
        x, y, level, slope_x, slope_y = looked_up(planes, candidates).unbind()
        across, down = queries[0] - x, queries[1] - y
        distance = (across * across + down * down).sqrt()
        closeness = 1 / (0.3 + distance)
        x, y = across / (1 + 0.5 * distance), down / (1 + 0.5 * distance)
        terms = 2 * x, 2 * y, x * x, x * y, y * y, x.abs(), y.abs()
        everywhere, *by_direction = extents.unbind()
        prior = 2 * closeness.log() + sum((a * b for a, b in zip(by_direction, terms, strict=True)), everywhere)

        rise = along_plane(slope_x * across + slope_y * down)
        reached, share = level + rise, (1.5 * prior).softmax(0)
        direction = [across * closeness, down * closeness, 0.6 * closeness, (across.abs() - down.abs()) * closeness]
        comparison = bounded(
            *(0.6 * across, 0.6 * down, distance - distance[0], 4 * rise, 25 * rise),
            *coarse_to_fine(reached - (share * reached).sum(0)),
            *coarse_to_fine(reached - reached[0]),
        )
        messages = F.relu(self.sense(torch.cat([torch.stack([*direction, 2 * share]), comparison])) * gates + told)
        weights = (2 * self.first_head(messages).float() + prior).softmax(1)
        first = (weights[0] * reached).sum(0)
        context = self.share(pooled(weights[1:], messages))

        seen = bounded(*coarse_to_fine(reached - first), *coarse_to_fine(level - first))
        messages = F.relu(self.keep(messages) + context[:, None] + self.sense_again(seen))
        chance, trust, spread, favour = self.second_head(messages).float().unbind()
        chance, reached = 2 * chance + prior, level + rise * 1.2 * (trust + 1).sigmoid()
        # The best answer is not the mixture's mean, so the blend may depart from the chances.
        blend = (chance + favour).softmax(0)
        summary = F.relu(self.conclude(torch.cat([pooled(blend[None], messages), context])))
        correction, contour, error = self.value_head(summary).float().unbind()
        log_depth = (blend * reached).sum(0) + 0.05 * correction
        mixture = chance.log_softmax(0), reached, (spread - 3.5).clamp(-5.5, 0)
        return PointPrediction(log_depth, contour - 2, error - 3, first, *mixture)


class PointNetwork(nn.Module):
    """`exchanges` names the set of neighbours that each layer talks to. Inputs are `PointGraph`'s."""

    def __init__(self, width: int, link_width: int, query_width: int, exchanges: Sequence[int]) -> None:
        super().__init__()
        self.sets = tuple(exchanges)
        self.start = Mix(4, width)
        self.exchanges = nn.ModuleList(Exchange(width, link_width, kind == CLOSE) for kind in exchanges)
        self.choose = Chooser(width, query_width)

    def forward(
        self, points: Tensor, neighbours: Tensor, queries: Tensor, candidates: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For each query: depth as a multiple of the median, contour probability and expected relative error."""
        prediction = self.predict(points, neighbours, queries, candidates)
        return (
            prediction.log_depth.exp(),
            prediction.contour_logit.sigmoid(),
            prediction.log_relative_error.clamp(max=2).exp(),
        )

    def predict(self, points: Tensor, neighbours: Tensor, queries: Tensor, candidates: Tensor) -> PointPrediction:
        points, queries, candidates = (part.T.contiguous() for part in (points, queries, candidates))
        links = {kind: link(points, neighbours[:, kind].T.contiguous(), REACHES[kind]) for kind in set(self.sets)}
        features, slopes = self.start(points[2:].clamp(-2, 2)).float(), torch.zeros_like(points[:2])
        for exchange, kind in zip(self.exchanges, self.sets, strict=True):
            features, slopes = exchange(features, slopes, links[kind])
        planes = torch.cat([points[:3], slopes])
        prediction: PointPrediction = self.choose(normed(features), planes, queries, candidates)
        return prediction
