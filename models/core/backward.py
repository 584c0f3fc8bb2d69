"""Takes a gradient back through part of a run."""

from collections.abc import Sequence

import torch
from torch import Tensor


def vjp(output: Tensor, inputs: Sequence[Tensor], output_grad: Tensor) -> tuple[Tensor, ...]:
    """Returns the gradient at each input, from that at an output. Gradients must be enabled.

    Given `output_grad` itself, torch would import sympy to check its shape, in half a second.
    """
    return torch.autograd.grad((output * output_grad.clone()).sum(), inputs)
