"""The metric's gradients on the way from text B to text A, for integrated gradients.

The way back goes a layer at a time and runs each block again, so only one layer's graph is ever
held, and a keystroke waits for one block.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.circuits.contrast import Contrast
from headscope.models.core.hooks import Edit
from headscope.models.core.torch_defaults import differentiating
from headscope.models.work import Progress, Work

POINTS = (0.1, 0.3, 0.5, 0.7, 0.9)  # how far along the way from B's input embedding to A's
DOING = Message("Following the difference back")


class LayerGradients(NamedTuple):
    """One layer's input, and the metric's gradients inside it, at each point from B to A."""

    stream: Tensor  # [points, new, width] entering the layer
    context: Tensor  # [points, heads, new, value_width] the gradient at the context vectors
    mlp: Tensor  # [points, new, width] the gradient at the MLP's input
    output: Tensor  # [points, new, width] the gradient at the block's output, and so the MLP's
    joined: Tensor | None  # [points, new, width] what the heads write, where a norm follows


class Gradients(NamedTuple):
    """The metric's gradients in every layer, and at the last layer's output."""

    layers: list[LayerGradients]
    answer: Tensor  # [points, width] the gradient at what leaves the last layer


def gradients(contrast: Contrast) -> Work[Gradients]:
    transformer = contrast.a.model.transformer
    count = len(contrast.a.layers)
    a, b = (trace.resid(0, *contrast.span) for trace in (contrast.a, contrast.b))
    streams = [b + a.new_tensor(POINTS)[:, None, None] * (a - b)]
    for activations in transformer.blocks(streams[0], None, contrast.a.masking, contrast):
        streams.append(activations.output)
        yield Progress(DOING, len(streams) / count / 4)

    with differentiating():
        last = streams.pop().clone().requires_grad_()
        (gradient,) = torch.autograd.grad(contrast.metric.read(last[:, -1]).sum(), last)
    answer = gradient[:, -1]
    layers = []
    for layer in reversed(range(count)):
        gradient, found = _back(contrast, layer, streams.pop(), gradient)
        layers.append(found)
        yield Progress(DOING, 1 - layer / count * 3 / 4)
    return Gradients(layers[::-1], answer)


def _back(
    contrast: Contrast, layer: int, stream: Tensor, after: Tensor
) -> tuple[Tensor, LayerGradients]:
    """Takes the gradient at a block's output, and returns those at its input and inside it."""
    with differentiating():
        x = stream.clone().requires_grad_()
        watch = _WatchMlp()
        activations = contrast.a.model.transformer.block(
            layer, x, contrast.a.masking.then(watch), contrast
        )
        at = [x, activations.context, *watch.inputs]
        before, context, *mlp = torch.autograd.grad(activations.output, at, after)
    transformer = contrast.a.model.transformer
    joined = None
    if transformer.parameters.blocks[layer].output_norm:
        joined = transformer.project_out(layer, activations.context.detach())
    return before, LayerGradients(stream, context, mlp[0] if mlp else stream * 0, after, joined)


class _WatchMlp(Edit):
    def __init__(self) -> None:
        self.inputs: list[Tensor] = []

    def mlp_input(self, layer: int, x: Tensor, first: int) -> Tensor:
        self.inputs.append(x.view_as(x))  # its own node, so its gradient is the MLP's alone
        return self.inputs[-1]
