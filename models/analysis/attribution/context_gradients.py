"""The gradient of a prediction at each head's context vectors, from one backward pass.

The backward pass goes a layer at a time and runs each block again, so only one layer's graph is
ever held, and a keystroke waits for one block.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from headscope.models.core.torch_defaults import gradients_enabled
from headscope.models.runs.trace import Trace
from headscope.models.work import Progress, Work


def log_odds(logits: Tensor, tokens: tuple[int, ...]) -> Tensor:
    """Returns the log-odds of some tokens. Unlike a probability, it never saturates."""
    others = logits.index_fill(-1, torch.tensor(tokens, device=logits.device), -torch.inf)
    return logits[..., list(tokens)].logsumexp(-1) - others.logsumexp(-1)


def context_gradients(
    trace: Trace, position: int, score: Callable[[Tensor], Tensor], progress_text: str
) -> Work[list[Tensor]]:
    """Returns each layer's [heads, tokens, d_value], for the tokens up to `position`.

    It is the gradient of `score`, which takes the residual stream as it leaves the last layer
    at that position.
    """
    transformer = trace.model.transformer
    n_layers = len(trace.layers)
    n_tokens = position + 1
    gradients = []
    with gradients_enabled():
        final_residual = trace.resid(n_layers, 0, n_tokens)[None].clone().requires_grad_()
        (residual_grad,) = torch.autograd.grad(score(final_residual[0, -1]), final_residual)
    for layer in reversed(range(n_layers)):
        yield Progress(progress_text, 1 - (layer + 1) / n_layers)
        with gradients_enabled():
            x = trace.resid(layer, 0, n_tokens)[None].clone().requires_grad_()
            activations = transformer.block(layer, x, trace.masking)
            residual_grad, context_grad = torch.autograd.grad(
                activations.output, [x, activations.context], residual_grad
            )
        gradients.append(context_grad[0])
    return gradients[::-1]
