"""The gradient of a prediction at each head's context vectors, by backward passes."""

from collections.abc import Callable

import torch
from torch import Tensor

from headscope.models.analysis.metric import Branch, Ends
from headscope.models.core.torch_defaults import gradients_enabled
from headscope.models.work import Progress, Work


def context_gradients(
    branches: list[Branch], score: Callable[[Ends], Tensor], progress_text: str
) -> Work[list[Tensor]]:
    """Returns each layer's [heads, tokens, d_value], for the tokens that the branches share."""
    n_layers = len(branches[0].trace.layers)
    with gradients_enabled():
        outputs = [branch.input_of(n_layers).clone().requires_grad_() for branch in branches]
        ends = list(map(Branch.end_of, branches, outputs))
        output_grads = torch.autograd.grad(score(ends).sum(), outputs)
    gradients: dict[int, Tensor] = {}
    yield Progress(progress_text, 0)
    for branch, output_grad in zip(branches, output_grads, strict=True):
        trace, position, stop = branch
        for layer, _, context_grad in trace.model.network.backward(
            trace.id_batch(stop), branch.input_of, output_grad, trace.masking
        ):
            gradients[layer] = gradients.get(layer, 0) + context_grad[0, :, : position + 1]
            yield Progress(progress_text, 1 - layer / n_layers)
    return [gradients[layer] for layer in range(n_layers)]
