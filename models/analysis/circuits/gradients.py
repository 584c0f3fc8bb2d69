"""The metric's gradients on the path from text B to text A, for integrated gradients.

The backward pass goes a layer at a time and runs each block again, so only one layer's graph is
ever held, and a keystroke waits for one block.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.circuits.contrast import BranchContrast
from headscope.models.analysis.metric import Metric
from headscope.models.core.backward import vjp
from headscope.models.core.hooks import Edit
from headscope.models.core.torch_defaults import gradients_enabled
from headscope.models.work import Progress, Work

PATH_POINTS = (0.1, 0.3, 0.5, 0.7, 0.9)  # how far from B's input embedding towards A's
PROGRESS_TEXT = Message("Following the difference back")


class LayerGradients(NamedTuple):
    """One layer's input, and the metric's gradients inside it, at each point from B to A."""

    residual: Tensor  # [points, new, d_model] entering the layer
    context_grad: Tensor  # [points, heads, new, d_value]
    mlp_input_grad: Tensor  # [points, new, d_model]
    output_grad: Tensor  # [points, new, d_model] at the block's output, and so at the MLP's
    attention_output: Tensor | None  # [points, new, d_model] only where a norm follows it


class Gradients(NamedTuple):
    """The metric's gradients in every layer, and at the last layer's output."""

    layers: list[LayerGradients]
    answer_grad: Tensor  # [points, new, d_model] at the last layer's output


def path_gradients(branches: list[BranchContrast], metric: Metric) -> Work[list[Gradients]]:
    """Returns the gradients in each branch."""
    residuals = []
    for branch in branches:
        residuals.append((yield from _forward(branch)))
    with gradients_enabled():
        outputs = [each.pop().clone().requires_grad_() for each in residuals]
        ends = [branch.end_of(output) for branch, output in zip(branches, outputs, strict=True)]
        answer_grads = torch.autograd.grad(metric.read_out(ends).sum(), outputs)
    gradients = []
    for arguments in zip(branches, residuals, answer_grads, strict=True):
        gradients.append((yield from _backward(*arguments)))
    return gradients


def _forward(contrast: BranchContrast) -> Work[list[Tensor]]:
    """Returns the residual stream entering each layer and leaving the last, at each point."""
    transformer = contrast.a.model.transformer
    a = contrast.a.resid(0, contrast.start, contrast.stop)
    b = contrast.b.resid(0, contrast.start, contrast.stop)
    residuals = [b + a.new_tensor(PATH_POINTS)[:, None, None] * (a - b)]
    for activations in transformer.blocks(residuals[0], None, contrast.a.masking, contrast):
        residuals.append(activations.output)
        yield Progress(PROGRESS_TEXT, len(residuals) / transformer.config.n_layers / 4)
    return residuals


def _backward(
    contrast: BranchContrast, residuals: list[Tensor], answer_grad: Tensor
) -> Work[Gradients]:
    n_layers = len(residuals)
    gradient = answer_grad
    layers = []
    for layer in reversed(range(n_layers)):
        gradient, layer_gradients = _block_backward(contrast, layer, residuals.pop(), gradient)
        layers.append(layer_gradients)
        yield Progress(PROGRESS_TEXT, 1 - layer / n_layers * 3 / 4)
    return Gradients(layers[::-1], answer_grad)


def _block_backward(
    contrast: BranchContrast, layer: int, residual: Tensor, output_grad: Tensor
) -> tuple[Tensor, LayerGradients]:
    """Takes the gradient at a block's output, and returns those at its input and inside it."""
    transformer = contrast.a.model.transformer
    with gradients_enabled():
        x = residual.clone().requires_grad_()
        recorder = _MlpInputRecorder()
        activations = transformer.block(layer, x, contrast.a.masking.then(recorder), contrast)
        input_grad, context_grad, *mlp_grads = vjp(
            activations.output, [x, activations.context, *recorder.inputs], output_grad
        )
    mlp_input_grad = mlp_grads[0] if mlp_grads else residual * 0  # a block may have no MLP
    attention_output = None
    if transformer.parameters.blocks[layer].output_norm:
        attention_output = transformer.project_out(layer, activations.context.detach())
    return input_grad, LayerGradients(
        residual, context_grad, mlp_input_grad, output_grad, attention_output
    )


class _MlpInputRecorder(Edit):
    """Records the MLP's input, so that the gradient there can be asked for."""

    def __init__(self) -> None:
        self.inputs: list[Tensor] = []

    def mlp_input(self, layer: int, x: Tensor, first: int) -> Tensor:
        self.inputs.append(x.view_as(x))  # a new graph node, so its gradient is the MLP's alone
        return self.inputs[-1]
