"""Measures how each layer of a watched module turns q·k into weights, by scaling q·k."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.models.core.hooks import Edit
from headscope.models.core.network import Activations
from headscope.models.core.scoring import Extra, Scoring, Visibility
from headscope.models.watched.layout import AttentionSite
from headscope.models.watched.network import WatchedNetwork

TOLERANCE = 1e-3  # in a score or a weight
LARGE_SCORE = 8.0  # a cap of 50 bends it by 0.07
MIN_MEASURED_WEIGHT = 1e-25


@dataclass(frozen=True)
class _HoldContexts(Edit):
    """Keeps every layer's result as it really was, so that all can be probed in one run."""

    real: list[Activations]

    def context(self, layer: int, context: Tensor, first: int) -> Tensor:
        return self.real[layer].context


class _Response(NamedTuple):
    """How one layer's weights follow q·k."""

    raw: Tensor  # [n_heads, T, T]
    weights: Tensor
    flat: Tensor  # the weights with q·k at 0

    @classmethod
    def of(cls, layer: Activations, flat: Tensor, n_heads: int | None = None) -> "_Response":
        raw = (layer.query @ layer.key.mT)[0].cpu()
        return cls(raw[:n_heads], _weights(layer)[:n_heads], flat[:n_heads])

    @property
    def spread(self) -> float:
        return float(self.centred(self.raw).abs().max())

    @property
    def score_change(self) -> Tensor:
        return self.centred((self.weights.double() / self.flat).log())

    @property
    def fit(self) -> float:
        """The cosine between q·k and the change that it makes in the scores."""
        change = self.score_change.nan_to_num(0, 0, 0)
        return float(torch.cosine_similarity(self.centred(self.raw).flatten(), change.flatten(), 0))

    def centred(self, x: Tensor) -> Tensor:
        """Takes from each row its mean over the keys that count, and leaves 0 for the others."""
        counts = self.flat > MIN_MEASURED_WEIGHT
        x = x.double().where(counts, 0)
        return (x - x.sum(-1, keepdim=True) / counts.sum(-1, keepdim=True)).where(counts, 0)


def with_scorings(
    network: WatchedNetwork, ids: Tensor, longest_flat: list[Activations]
) -> WatchedNetwork:
    """Returns the network with its layers' divisors, windows and extras.

    `longest_flat` is a run of the longest text that it takes, with q·k at 0.
    """
    config = network.config
    real = list(network.run(ids))

    def scaled_by(scales: list[float]) -> list[Activations]:
        return network.run_with_scaled_queries(ids, scales, _HoldContexts(real))

    flat = list(map(_weights, scaled_by([0.0] * config.n_layers)))
    to_unit = [1 / (_Response.of(*each).spread or 1) for each in zip(real, flat, strict=True)]
    layers = list(network.layout.layers)
    divisors = []
    for layer, run in enumerate(scaled_by(to_unit)):
        response = _Response.of(run, flat[layer])
        if (swapped := response._replace(raw=response.raw.mT)).fit > response.fit:
            layers[layer] = tuple(map(_with_keys_first, layers[layer]))
            response = swapped
        d_head = max((site.d_head for site in layers[layer]), default=config.d_head)
        divisors.append(_divisor(response, to_unit[layer]) or math.sqrt(d_head))
    network = replace(network, layout=network.layout._replace(layers=tuple(layers)))
    real = list(network.run(ids))

    to_large = [LARGE_SCORE * a * b for a, b in zip(to_unit, divisors, strict=True)]
    windows: list[int | None] = [None] * config.n_layers
    extras: list[tuple[Extra, ...]] = [()] * config.n_layers
    for layer, run in enumerate(scaled_by(to_large)):
        if n_heads := sum(site.n_heads for site in layers[layer]):
            large, as_it_is = (_Response.of(x, flat[layer], n_heads) for x in (run, real[layer]))
            long_weights = _weights(longest_flat[layer])[:n_heads]
            windows[layer] = _window(long_weights)
            scoring = Scoring(divisors[layer], windows[layer])
            is_bent = _is_bent(large, to_large[layer] / scoring.divisor)
            extras[layer] = _extras(scoring, as_it_is, long_weights, is_bent)

    config = replace(
        config,
        divisors=tuple(divisors),
        extras=tuple(extras),
        windows=tuple(windows) if any(windows) else (),
    )
    return replace(network, config=config)


def _weights(layer: Activations) -> Tensor:
    assert layer.weights is not None
    return layer.weights[0].cpu()


def _with_keys_first(site: AttentionSite) -> AttentionSite:
    return site._replace(scores=site.scores._replace(query_factor=1))


def _divisor(response: _Response, scale: float) -> float | None:
    """Fits what q·k is divided by, or returns None if the scores do not grow with it."""
    raw = response.centred(response.raw) * scale
    divisor = float(raw.square().sum() / (raw * response.score_change).sum())
    if not 0 < divisor < math.inf:
        return None
    # It is nearly always the root of a whole number, which the fit gives only to a few digits.
    root = math.sqrt(round(divisor**2))
    return root if math.isclose(root, divisor, rel_tol=TOLERANCE) else float(f"{divisor:.5g}")


def _window(flat: Tensor) -> int | None:
    """Returns how many keys a query sees, if a sliding window hides the others."""
    strongest = flat.amax(0)
    n_tokens = len(strongest)
    window = int((strongest[-1] > 0).sum())
    if not 0 < window < n_tokens or strongest[-1, -window] < MIN_MEASURED_WEIGHT:
        return None
    is_seen = torch.from_numpy(Scoring(1, window).visibility(n_tokens) == Visibility.SEEN)
    return window if torch.equal(strongest > 0, is_seen) else None


def _is_bent(response: _Response, slope: float) -> bool:
    rounding = 1e-6 * slope * float(response.raw.abs().max())
    expected = response.centred(response.raw) * slope
    return not torch.allclose(response.score_change, expected, 0, TOLERANCE + rounding)


def _extras(scoring: Scoring, real: _Response, flat: Tensor, is_bent: bool) -> tuple[Extra, ...]:
    sums = flat.sum(-1, keepdim=True)
    even = scoring.softmax(torch.zeros_like(flat[0]))
    found = {
        Extra.BIAS: not torch.allclose(flat / sums, even, TOLERANCE, 0),
        Extra.BEND: is_bent,
        Extra.LEAK: bool(min(sums.min(), real.weights.sum(-1).min()) < 1 - TOLERANCE / 10),
    }
    if not any(found.values()):
        scaled = scoring.scaled(real.raw.clone())
        tolerance = TOLERANCE + 1e-6 * float(scaled.abs().max())
        found[Extra.BEND] = not torch.allclose(scoring.softmax(scaled), real.weights, 0, tolerance)
    return tuple(extra for extra, is_found in found.items() if is_found)
