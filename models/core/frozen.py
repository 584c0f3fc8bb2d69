"""Norms with their divisor frozen at its real value. They are linear then, but for the shift."""

import torch
from torch import Tensor

from headscope.models.core.config import Config
from headscope.models.core.parameters import Norm


def through(config: Config, norm: Norm | None, part: Tensor, whole: Tensor) -> Tensor:
    """Returns what one part of the vector `whole` adds to the norm's output."""
    return part if norm is None else _centred(config, part) * norm.scale / _spread(config, whole)


def back_through(config: Config, norm: Norm | None, direction: Tensor, whole: Tensor) -> Tensor:
    """Returns the direction in the norm's input that reads what `direction` reads in its output."""
    return undivided(config, norm, direction) / divisor(config, norm, whole)


def undivided(config: Config, norm: Norm | None, direction: Tensor) -> Tensor:
    """Returns `back_through` before its division, the part that is the same for every token."""
    return direction if norm is None else _centred(config, direction * norm.scale)


def divisor(config: Config, norm: Norm | None, whole: Tensor) -> Tensor:
    """Returns [..., 1]: what the norm divides `whole` by, or 1 if there is no norm."""
    return torch.ones_like(whole[..., :1]) if norm is None else _spread(config, whole)


def change_through(config: Config, norm: Norm | None, change: Tensor, whole: Tensor) -> Tensor:
    """Returns how a small change in `whole` moves the norm's output, with the divisor unfrozen."""
    if norm is None:
        return change
    unit = _centred(config, whole) / _spread(config, whole)
    return through(config, norm, change - unit * (unit * change).mean(-1, keepdim=True), whole)


def _centred(config: Config, x: Tensor) -> Tensor:
    return x - x.mean(-1, keepdim=True) if config.norm == "layer" else x


def _spread(config: Config, x: Tensor) -> Tensor:
    return (_centred(config, x).square().mean(-1, keepdim=True) + config.epsilon).sqrt()
