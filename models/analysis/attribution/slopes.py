"""How fast a prediction changes with each head's context vectors, from one backward pass.

The way back goes a layer at a time and runs each block again, so only one layer's graph is ever
held, and a keystroke waits for one block.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from headscope.models.core.torch_defaults import differentiating
from headscope.models.runs.trace import Trace
from headscope.models.work import Progress, Work


def log_odds(logits: Tensor, tokens: tuple[int, ...]) -> Tensor:
    """Returns some tokens' logit against all the others. Unlike a chance, it never levels."""
    others = logits.index_fill(-1, torch.tensor(tokens, device=logits.device), -torch.inf)
    return logits[..., list(tokens)].logsumexp(-1) - others.logsumexp(-1)


def context_slopes(
    trace: Trace, position: int, score: Callable[[Tensor], Tensor], doing: str
) -> Work[list[Tensor]]:
    """Returns each layer's [heads, tokens, value_width], for the tokens up to `position`.

    It is the gradient of `score`, which takes the residual stream as it leaves the last layer
    at that position.
    """
    transformer = trace.model.transformer
    count = position + 1
    slopes = []
    with differentiating():
        last = trace.resid(len(trace.layers), 0, count)[None].clone().requires_grad_()
        (gradient,) = torch.autograd.grad(score(last[0, -1]), last)
    for layer in reversed(range(len(trace.layers))):
        yield Progress(doing, 1 - (layer + 1) / len(trace.layers))
        with differentiating():
            x = trace.resid(layer, 0, count)[None].clone().requires_grad_()
            block = transformer.block(layer, x, trace.masking)
            gradient, slope = torch.autograd.grad(block.output, [x, block.context], gradient)
        slopes.append(slope[0])
    return slopes[::-1]
