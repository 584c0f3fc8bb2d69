"""The angles by which rotary position embeddings rotate queries and keys."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from headscope.models.core.config import Config, Rotary
from headscope.models.limits import MAX_TOKENS


class RotaryTables(NamedTuple):
    """The cosines and sines that rotate queries and keys at each position.

    A pair (a, b) becomes (a cos − b sin, b cos + a sin). Any other dimension has an angle of 0.
    """

    cos: Tensor  # [positions, d_head]
    sin: Tensor  # [positions, d_head], negated for the first of each pair
    partner: Tensor  # [d_head] the index of the other dimension in each one's pair


def build_rotary_tables(rotary: Rotary, config: Config, device: torch.device) -> RotaryTables:
    angles = torch.arange(min(config.n_ctx, MAX_TOKENS))[:, None] * rotary_frequencies(rotary)
    n_rotated = 2 * angles.shape[1]
    pair_axis = 2 if rotary.interleaved else 1
    angles = torch.stack([-angles, angles], pair_axis)
    partner = torch.arange(config.d_head)
    partner[:n_rotated] = partner[:n_rotated].view(angles.shape[1:]).flip(pair_axis - 1).flatten()
    angles = functional.pad(angles.flatten(1), (0, config.d_head - n_rotated))
    return RotaryTables(angles.cos().to(device), angles.sin().to(device), partner.to(device))


def rotary_frequencies(rotary: Rotary) -> Tensor:
    """Returns the frequency of each pair of dimensions, in radians per position."""
    exponents = torch.arange(0, rotary.d_rotary, 2) / rotary.d_rotary
    frequencies: Tensor = 1.0 / rotary.base**exponents
    if rotary.ramp is None:
        return frequencies / rotary.factor
    high, low = (2 * math.pi / wavelength for wavelength in rotary.ramp)
    unscaled_share = ((frequencies - low) / (high - low)).clamp(0, 1)
    return (1 - unscaled_share) * frequencies / rotary.factor + unscaled_share * frequencies
