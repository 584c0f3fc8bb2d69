"""Estimates of the harm in replacing each head by its rule. None is best for every model."""

from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core.frozen_norm import frozen_norm
from headscope.models.core.measures import token_losses
from headscope.models.core.network import Activations, Network
from headscope.models.core.scoring import grouped_matmul
from headscope.models.core.torch_defaults import gradients_enabled
from headscope.models.core.transformer import Transformer
from headscope.models.rules.patterns import RulePatterns
from headscope.models.rules.rule import overlap
from headscope.models.work import Progress, Work

PROGRESS_TEXT = Message("Finding the heads that are safest to replace")
# Tokens' gradients are clipped to this quantile of their norms, or a few would decide the order.
USUAL = 0.95
LOGIT_ROWS_PER_BATCH = 64  # a row of logits is as long as the vocabulary


class Risks(NamedTuple):
    """Three estimates of the harm in replacing each head by its rule, summed over passages."""

    attention_error: Tensor  # [layers * heads] the attention that the rule puts on the wrong keys
    output_error: Tensor  # [layers * heads] the output's squared error, over the residual's norm
    fisher: Tensor  # [layers * heads, layers * heads] of the predictions, at each rule's gate

    def orders(self) -> list[list[int]]:
        """Returns three candidate orders of the heads, each with the safest to replace first."""
        by_error = (self.attention_error * self.output_error).argsort(stable=True).tolist()
        by_fisher = self.fisher.diagonal().argsort(stable=True).tolist()
        return [self._greedy_order(), by_error, by_fisher]

    def _greedy_order(self) -> list[int]:
        """Orders the heads by the error that each adds to those before, since errors can cancel."""
        fisher = self.fisher.nan_to_num()
        added_error = fisher.diagonal().clone()
        remaining = list(range(len(fisher)))
        order = []
        while remaining:
            head = remaining.pop(int(added_error[remaining].argmin()))
            order.append(head)
            added_error += 2 * fisher[head]
        return order


class _LayerRisks(NamedTuple):
    """One layer's part of the `Risks`, with the gradients that the Fisher matrix is made from."""

    attention_error: Tensor  # [heads]
    output_error: Tensor  # [heads]
    gate_grads: Tensor  # [heads, tokens] at a gate that goes from the real weights to the rule's


def measure_risks(
    network: Network, ids: Tensor, patterns: RulePatterns, generator: torch.Generator
) -> Work[Risks]:
    """Estimates the harm in replacing each head by its rule, on one batch of passages."""
    ids = ids.to(network.device)
    residuals = [network.embed(ids)]
    for activations in network.run(ids):
        residuals.append(activations.output)
        yield Progress(PROGRESS_TEXT)
    final_grads = []
    for rows in residuals.pop().flatten(0, 1).split(LOGIT_ROWS_PER_BATCH):
        final_grads.append(_sampled_gradient(network, rows, generator))
        yield Progress(PROGRESS_TEXT)
    residual_grad = torch.cat(final_grads).unflatten(0, ids.shape)
    layers = []
    for layer, activations, context_grad in network.backward(
        ids, residuals.__getitem__, residual_grad
    ):
        layers.append(_layer_risks(network, layer, activations, context_grad, patterns))
        yield Progress(PROGRESS_TEXT)
    layers.reverse()
    attention_error = torch.cat([risks.attention_error for risks in layers]).cpu()
    output_error = torch.cat([risks.output_error for risks in layers]).cpu()
    gate_grads = torch.cat([risks.gate_grads for risks in layers]).cpu()
    norms = gate_grads.norm(dim=0)
    gate_grads *= (norms.quantile(USUAL) / norms).nan_to_num(1).clamp(max=1)
    return Risks(attention_error, output_error, gate_grads @ gate_grads.T)


def _sampled_gradient(network: Network, residual: Tensor, generator: torch.Generator) -> Tensor:
    """Returns the gradient at the final residual of the loss on tokens sampled from the model."""
    with gradients_enabled():
        residual = residual.clone().requires_grad_()
        logits = network.logits(residual)
        cumulative = logits.detach().softmax(-1).cumsum(-1)
        uniform = torch.rand(len(residual), 1, generator=generator).to(cumulative)
        tokens = torch.searchsorted(cumulative, uniform)[:, 0].clamp(max=cumulative.shape[1] - 1)
        loss = token_losses(logits, tokens).sum()
        return torch.autograd.grad(loss, residual)[0]


def _layer_risks(
    network: Network,
    layer: int,
    activations: Activations,
    context_grad: Tensor,
    patterns: RulePatterns,
) -> _LayerRisks:
    real = network.unedited_weights(layer, activations)
    predicted = patterns.like(layer, real)
    # [passages, heads, tokens, d_value]
    context_change = grouped_matmul(predicted - real, activations.value)
    if isinstance(network, Transformer):
        output_error = _output_error(network, layer, activations, context_change)
    else:
        output_error = context_change.square().sum(-1).mean(-1)
    gate_grads = (context_change * context_grad).sum(-1).transpose(0, 1).flatten(1)
    attention_error = 1 - overlap(real, predicted)
    return _LayerRisks(attention_error.sum(0), output_error.sum(0), gate_grads)


def _output_error(
    transformer: Transformer, layer: int, activations: Activations, context_change: Tensor
) -> Tensor:
    """Returns [passages, heads]: the size of the change in what each head adds to the residual."""
    output_change = context_change @ transformer.output_matrices(layer).mT
    if norm := transformer.parameters.blocks[layer].output_norm:
        attention_output = transformer.project_out(layer, activations.context)[:, None]
        output_change = frozen_norm(transformer.config, norm, output_change, attention_output)
    # The residual grows from layer to layer, so an error's own size understates early heads, and
    # its size relative to the residual overstates them. This takes the geometric mean of the two.
    squared_residual = activations.output[:, 1:].square().sum(-1).mean(-1, keepdim=True)
    return output_change.square().sum(-1).mean(-1) / squared_residual.sqrt()
