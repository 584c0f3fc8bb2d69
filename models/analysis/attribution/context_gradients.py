"""The gradient of a prediction at each head's context vectors, from one backward pass.

The backward pass goes a layer at a time and runs each block again, so only one layer's graph is
ever held, and a keystroke waits for one block.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from headscope.models.core.hooks import NO_EDIT, Edit
from headscope.models.core.torch_defaults import gradients_enabled
from headscope.models.core.transformer import Activations, Transformer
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
    for layer, _, context_grad in backward_through_blocks(
        trace.model.transformer,
        lambda layer: trace.resid(layer, 0, n_tokens)[None],
        output_grad,
        trace.masking,
    ):
        gradients.append(context_grad[0])
        yield Progress(progress_text, 1 - layer / n_layers)
    return gradients[::-1]


def backward_through_blocks(
    transformer: Transformer,
    input_of: Callable[[int], Tensor],
    output_grad: Tensor,
    edit: Edit = NO_EDIT,
) -> Iterator[tuple[int, Activations, Tensor]]:
    """Yields each layer from the last, with its activations and the gradient at its contexts.

    `input_of` gives the residual stream that enters a layer.
    """
    for layer in reversed(range(transformer.config.n_layers)):
        with gradients_enabled():
            x = input_of(layer).clone().requires_grad_()
            activations = transformer.block(layer, x, edit)
            output_grad, context_grad = torch.autograd.grad(
                activations.output, [x, activations.context], output_grad
            )
        yield layer, Activations(*(tensor.detach() for tensor in activations)), context_grad
