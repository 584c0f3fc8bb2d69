"""The angles by which a rotary model turns its queries and keys."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from headscope.models.core.config import Config, Rotary
from headscope.models.limits import MAX_TOKENS


class Turns(NamedTuple):
    """The cosines and sines that rotate queries and keys at each position.

    A pair (a, b) turns into (a cos − b sin, b cos + a sin). Any other dimension turns by 0.
    """

    cos: Tensor  # [positions, key_width]
    sin: Tensor  # [positions, key_width], negated for the first of each pair
    partner: Tensor  # [key_width] the other dimension of each one's pair


def turns_of(rotary: Rotary, config: Config, device: torch.device) -> Turns:
    angles = torch.arange(min(config.n_ctx, MAX_TOKENS))[:, None] * rotary_speeds(rotary)
    turning = 2 * angles.shape[1]
    axis = 2 if rotary.interleaved else 1
    partner = torch.arange(config.d_head)
    angles = torch.stack([-angles, angles], axis)
    partner[:turning] = partner[:turning].view(angles.shape[1:]).flip(axis - 1).flatten()
    angles = functional.pad(angles.flatten(1), (0, config.d_head - turning))
    return Turns(angles.cos().to(device), angles.sin().to(device), partner.to(device))


def rotary_speeds(rotary: Rotary) -> Tensor:
    """Returns the angle that each pair of dimensions turns by from one position to the next."""
    speeds: Tensor = 1.0 / rotary.base ** (torch.arange(0, rotary.d_rotary, 2) / rotary.d_rotary)
    if rotary.ramp is None:
        return speeds / rotary.factor
    fast, slow = (2 * math.pi / wavelength for wavelength in rotary.ramp)
    kept = ((speeds - slow) / (fast - slow)).clamp(0, 1)
    return (1 - kept) * speeds / rotary.factor + kept * speeds
