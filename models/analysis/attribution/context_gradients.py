"""The gradient of a prediction at each head's context vectors, from one backward pass."""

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
    n_layers = len(trace.layers)
    n_tokens = position + 1
    with gradients_enabled():
        final_residual = trace.resid(n_layers, 0, n_tokens)[None].clone().requires_grad_()
        (output_grad,) = torch.autograd.grad(score(final_residual[0, -1]), final_residual)
    gradients = []
    yield Progress(progress_text, 0)
    for layer, _, context_grad in trace.model.network.backward(
        trace.id_batch(n_tokens),
        lambda layer: trace.resid(layer, 0, n_tokens)[None],
        output_grad,
        trace.masking,
    ):
        gradients.append(context_grad[0])
        yield Progress(progress_text, 1 - layer / n_layers)
    return gradients[::-1]
