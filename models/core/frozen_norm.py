"""Norms with their divisor frozen at its value in a real run, which makes them linear.

`norm_input` is always the whole vector that the norm was given in that run. The shift is left out.
"""

import torch
from torch import Tensor

from headscope.models.core.config import Config
from headscope.models.core.parameters import Norm


def frozen_norm(config: Config, norm: Norm | None, component: Tensor, norm_input: Tensor) -> Tensor:
    """Returns what one additive component of `norm_input` contributes to the norm's output."""
    if norm is None:
        return component
    return _centred(config, component) * norm.scale / _std(config, norm_input)


def pull_back_direction(
    config: Config, norm: Norm | None, direction: Tensor, norm_input: Tensor
) -> Tensor:
    """Maps a direction in the norm's output to the direction in its input with the same effect."""
    return fold_norm(config, norm, direction) / norm_divisor(config, norm, norm_input)


def fold_norm(config: Config, norm: Norm | None, direction: Tensor) -> Tensor:
    """Folds the norm's scale and centring into a direction. That is the same for every token."""
    return direction if norm is None else _centred(config, direction * norm.scale)


def norm_divisor(config: Config, norm: Norm | None, norm_input: Tensor) -> Tensor:
    """Returns [..., 1]: what the norm divides `norm_input` by, or 1 if there is no norm."""
    return torch.ones_like(norm_input[..., :1]) if norm is None else _std(config, norm_input)


def norm_jvp(config: Config, norm: Norm | None, change: Tensor, norm_input: Tensor) -> Tensor:
    """Returns how a small change in `norm_input` moves the output, with the divisor not frozen."""
    if norm is None:
        return change
    normalized = _centred(config, norm_input) / _std(config, norm_input)
    parallel_part = normalized * (normalized * change).mean(-1, keepdim=True)
    return frozen_norm(config, norm, change - parallel_part, norm_input)


def _centred(config: Config, x: Tensor) -> Tensor:
    return x - x.mean(-1, keepdim=True) if config.norm == "layer" else x


def _std(config: Config, x: Tensor) -> Tensor:
    """Returns the standard deviation or, for an RMSNorm, the root mean square."""
    return (_centred(config, x).square().mean(-1, keepdim=True) + config.epsilon).sqrt()
