"""The network for a few scattered points, among which a U-Net would spend its work on empty pixels.

Each point gets a plane, fitted to those of its neighbours that the network takes for the same
surface. A pixel's depth is a blend of the planes of the points round it. Planes are linear in
inverse depth, so they are exact under any pinhole camera.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CUES = 16
CLOSE = 0
# How far each of `PointGraph`'s sets of neighbours reaches, in spacings.
REACHES = (1.0, 1.3, 2.2, 5.0)


class PointPrediction(NamedTuple):
    """[Q] for each query; the last three are [Q, candidates], a mixture that only training reads."""

    log_depth: Tensor
    contour_logit: Tensor
    log_relative_error: Tensor
    first_log_depth: Tensor
    log_chances: Tensor
    log_candidates: Tensor
    log_spreads: Tensor


class Links(NamedTuple):
    """From each point to one set of its neighbours: [N, K], and `cues` [N, CUES / 2, K]."""

    to: Tensor
    across: Tensor
    down: Tensor
    farther: Tensor
    cues: Tensor


def rows_of(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`, in the form whose gradient is quick."""
    return table.index_select(0, index.flatten()).view(-1, index.shape[1], table.shape[1])


def columns_of(table: Tensor, index: Tensor) -> list[Tensor]:
    return [rows_of(column, index).flatten(1) for column in table.split(1, 1)]


def at_three_gains(difference: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Sensitive to another object, to a slope and to range noise."""
    return difference * 1.5, difference * 8, difference * 40


def bounded(*planes: Tensor) -> Tensor:
    return torch.stack(planes, 1).tanh()


def along_plane(change: Tensor) -> Tensor:
    """A relative change of inverse depth as one of log depth, bounded where the plane nears its horizon."""
    return -(1 + change).clamp(0.4, 2.5).log()


def pooled(weights: Tensor, messages: Tensor) -> Tensor:
    """[N, heads, K] and [N, K, C] to [N, C]: each head sums its own share of the channels."""
    heads, count = weights.shape[1:]
    shares = messages.view(-1, count, heads, messages.shape[2] // heads)
    return (weights.transpose(1, 2)[..., None] * shares).sum(1).flatten(1)


def link(points: Tensor, index: Tensor, reach: float) -> Links:
    own = points[:, :3]
    across, down, farther = (
        theirs - ours for theirs, ours in zip(columns_of(own, index), own.split(1, 1), strict=True)
    )
    x, y = across / reach, down / reach
    closeness = 1 / (0.5 + (x * x + y * y).sqrt())
    direction = torch.stack([x * closeness, y * closeness, closeness, (x.abs() - y.abs()) * closeness], 1)
    return Links(index, across, down, farther, torch.cat([direction, bounded(y / 2, *at_three_gains(farther))], 1))


def fit_planes(links: Links, weights: Tensor) -> Tensor:
    """Weighted least squares through each point: [N, 2] relative slopes of inverse depth."""
    x, y, change = links.across, links.down, (-links.farther).clamp(max=1).exp() - 1
    terms = torch.stack([x * x, x * y, y * y, x * change, y * change], 1)
    xx, xy, yy, xc, yc = (terms * weights[:, None]).sum(2).unbind(1)
    # The ridge keeps the plane level across a single line of points.
    ridge = 0.002 * (1 + xx + yy)
    xx, yy = xx + ridge, yy + ridge
    return torch.stack([yy * xc - xy * yc, xx * yc - xy * xc], 1) / (xx * yy - xy * xy)[:, None]


class Exchange(nn.Module):
    """Each point compares its plane with its neighbours', and learns from them."""

    HEADS = 4

    def __init__(self, width: int, link_width: int, refits: bool) -> None:
        super().__init__()
        self.refits = refits
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.sense = nn.Linear(CUES, link_width, bias=False)
        self.ask, self.tell = nn.Linear(width, link_width), nn.Linear(width, link_width, bias=False)
        self.weight_head = nn.Linear(link_width, self.HEADS + refits)
        self.gather = nn.Linear(link_width + 8, width)
        self.widen, self.narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        nn.init.zeros_(self.narrow.weight)

    def forward(self, features: Tensor, slopes: Tensor, links: Links) -> tuple[Tensor, Tensor]:
        (our_x, our_y), (their_x, their_y) = slopes.split(1, 1), columns_of(slopes, links.to)
        off_ours = links.farther - along_plane(our_x * links.across + our_y * links.down)
        off_theirs = -links.farther - along_plane(-their_x * links.across - their_y * links.down)
        misfit = bounded(
            *at_three_gains(off_ours), *at_three_gains(off_theirs), (their_x - our_x) * 10, (their_y - our_y) * 10
        )
        seen, normed = torch.cat([links.cues, misfit], 1).transpose(1, 2), self.norm(features)
        messages = F.relu(self.sense(seen) + self.ask(normed)[:, None] + rows_of(self.tell(normed), links.to))
        logits = self.weight_head(messages).float().transpose(1, 2)
        if self.refits:
            prior = (1 + (links.farther * 10) ** 2) * (0.3 + links.across**2 + links.down**2)
            slopes = fit_planes(links, (2 * logits[:, self.HEADS]).clamp(-12, 4).exp() / prior)
        tilt = torch.cat([slopes * gain for gain in (2, 8, 30, 100)], 1).tanh()
        features = features + self.gather(torch.cat([pooled(logits[:, : self.HEADS].softmax(2), messages), tilt], 1))
        return features + self.narrow(F.relu(self.widen(self.norm(features)))), slopes


class Chooser(nn.Module):
    """In two rounds, weighs the surfaces that each query may lie on."""

    def __init__(self, point_width: int, width: int) -> None:
        super().__init__()
        self.tell = nn.Sequential(nn.LayerNorm(point_width, elementwise_affine=False), nn.Linear(point_width, width))
        self.sense, self.first_head = nn.Linear(CUES, width, bias=False), nn.Linear(width, 3)
        self.share, self.keep = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.sense_again, self.second_head = nn.Linear(6, width, bias=False), nn.Linear(width, 4)
        self.conclude, self.value_head = nn.Linear(2 * width, width), nn.Linear(width, 3)
        nn.init.zeros_(self.value_head.weight)
        nn.init.zeros_(self.value_head.bias)

    def forward(self, features: Tensor, planes: Tensor, queries: Tensor, candidates: Tensor) -> PointPrediction:
        x, y, level, slope_x, slope_y = columns_of(planes, candidates)
        across, down = queries[:, :1] - x, queries[:, 1:] - y
        distance = (across * across + down * down).sqrt()
        closeness = 1 / (0.3 + distance)
        prior = 2 * closeness.log()
        rise = along_plane(slope_x * across + slope_y * down)
        reached, share = level + rise, (1.5 * prior).softmax(1)
        direction = [across * closeness, down * closeness, 0.6 * closeness, (across.abs() - down.abs()) * closeness]
        comparison = bounded(
            *(0.6 * across, 0.6 * down, distance - distance[:, :1], 4 * rise, 25 * rise),
            *at_three_gains(reached - (share * reached).sum(1, keepdim=True)),
            *at_three_gains(reached - reached[:, :1]),
        )
        seen = torch.cat([torch.stack([*direction, 2 * share], 1), comparison], 1).transpose(1, 2)
        messages = F.relu(self.sense(seen) + rows_of(self.tell(features), candidates))
        weights = (2 * self.first_head(messages).float().transpose(1, 2) + prior[:, None]).softmax(2)
        first = (weights[:, 0] * reached).sum(1, keepdim=True)
        context = self.share(pooled(weights[:, 1:], messages))

        seen = bounded(*at_three_gains(reached - first), *at_three_gains(level - first)).transpose(1, 2)
        messages = F.relu(self.keep(messages) + context[:, None] + self.sense_again(seen))
        chance, trust, spread, favour = self.second_head(messages).float().transpose(1, 2).unbind(1)
        chance, reached = 2 * chance + prior, level + rise * 1.2 * (trust + 1).sigmoid()
        # The best answer is not the mixture's mean, so the blend may depart from the chances.
        blend = (chance + favour).softmax(1)
        summary = F.relu(self.conclude(torch.cat([pooled(blend[:, None], messages), context], 1)))
        correction, contour, error = self.value_head(summary).float().unbind(1)
        log_depth = (blend * reached).sum(1) + 0.05 * correction
        mixture = chance.log_softmax(1), reached, (spread - 3.5).clamp(-5.5, 0)
        return PointPrediction(log_depth, contour - 2, error - 3, first[:, 0], *mixture)


class PointNet(nn.Module):
    """`exchanges` names the set of neighbours that each layer talks to. Inputs are `PointGraph`'s."""

    def __init__(self, width: int, link_width: int, exchanges: Sequence[int]) -> None:
        super().__init__()
        self.sets = tuple(exchanges)
        self.start = nn.Linear(4, width)
        self.exchanges = nn.ModuleList(Exchange(width, link_width, kind == CLOSE) for kind in exchanges)
        self.choose = Chooser(width, link_width)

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
        links = {kind: link(points, neighbours[:, kind], REACHES[kind]) for kind in sorted(set(self.sets))}
        features, slopes = self.start(points[:, 2:].clamp(-2, 2)), torch.zeros_like(points[:, :2])
        for exchange, kind in zip(self.exchanges, self.sets, strict=True):
            features, slopes = exchange(features, slopes, links[kind])
        prediction: PointPrediction = self.choose(features, torch.cat([points[:, :3], slopes], 1), queries, candidates)
        return prediction
