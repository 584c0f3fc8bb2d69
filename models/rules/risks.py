"""Estimates of the harm in replacing each head by its rule. None is best for every model."""

from typing import NamedTuple

import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.core import frozen
from headscope.models.core.measures import token_losses
from headscope.models.core.scoring import shared_product
from headscope.models.core.torch_defaults import differentiating
from headscope.models.core.transformer import Activations, Transformer
from headscope.models.rules.patterns import Patterns
from headscope.models.rules.rule import overlap
from headscope.models.work import Progress, Work

DOING = Message("Finding the heads that are safest to replace")
USUAL = 0.95  # the other tokens' gradients are cut down to size, or a few would decide the order
ROWS_AT_ONCE = 64  # a row of logits is as long as the vocabulary


class Risks(NamedTuple):
    """Three estimates of the harm in replacing each head by its rule, summed over passages."""

    missed: Tensor  # [layers * heads] the attention that the rule puts in the wrong place
    error: Tensor  # [layers * heads] what that writes, squared, over the length of the stream
    fisher: Tensor  # [layers * heads, layers * heads] of the predictions, at each rule's gate

    def orders(self) -> list[list[int]]:
        """Returns three candidate orders of the heads, each with the safest to replace first."""
        alone = self.missed * self.error, self.fisher.diagonal()
        return [self._together(), *(risk.argsort(stable=True).tolist() for risk in alone)]

    def _together(self) -> list[int]:
        """Orders the heads by the error that each adds to those before, since errors can cancel."""
        fisher = self.fisher.nan_to_num()
        added = fisher.diagonal().clone()
        left = list(range(len(fisher)))
        order = []
        while left:
            order.append(left.pop(int(added[left].argmin())))
            added += 2 * fisher[order[-1]]
        return order


def measure_risks(
    transformer: Transformer, ids: Tensor, patterns: Patterns, random: torch.Generator
) -> Work[Risks]:
    """Estimates the harm in replacing each head by its rule, on one batch of passages.

    The backward pass runs each block again, so that only one layer's graph is ever held.
    """
    streams = [transformer.embed(ids.to(transformer.device))]
    for activations in transformer.blocks(streams[0]):
        streams.append(activations.output)
        yield Progress(DOING)
    parts = []
    for rows in streams.pop().flatten(0, 1).split(ROWS_AT_ONCE):
        parts.append(_sampled_gradient(transformer, rows, random))
        yield Progress(DOING)
    gradient = torch.cat(parts).view_as(streams[0])
    found = []
    for layer in reversed(range(len(streams))):
        with differentiating():
            x = streams.pop().clone().requires_grad_()
            block = transformer.block(layer, x)
            gradient, at_context = torch.autograd.grad(block.output, [x, block.context], gradient)
        detached = Activations(*(each.detach() for each in block))
        found.append(_of_layer(transformer, layer, detached, at_context, patterns))
        yield Progress(DOING)
    missed, error, gates = (torch.cat(each[::-1]).cpu() for each in zip(*found, strict=True))
    sizes = gates.norm(dim=0)
    gates *= (sizes.quantile(USUAL) / sizes).nan_to_num(1).clamp(max=1)
    return Risks(missed, error, gates @ gates.T)


def _sampled_gradient(transformer: Transformer, last: Tensor, random: torch.Generator) -> Tensor:
    """Returns the gradient at `last` of the loss on tokens drawn from the model's predictions."""
    with differentiating():
        last = last.clone().requires_grad_()
        logits = transformer.logits(last)
        steps = logits.detach().softmax(-1).cumsum(-1)
        drawn = torch.searchsorted(steps, torch.rand(len(last), 1, generator=random).to(steps))
        tokens = drawn[:, 0].clamp(max=steps.shape[1] - 1)
        loss = token_losses(logits, tokens).sum()
        return torch.autograd.grad(loss, last)[0]


def _of_layer(
    transformer: Transformer, layer: int, block: Activations, gradient: Tensor, patterns: Patterns
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns one layer's missed attention, its error, and its gate gradients.

    The last is [heads, tokens]: the gradient at a gate from the real weights to the rule's.
    """
    config = transformer.config
    real = config.scoring(layer).weights(block.query, block.key)
    rule = patterns.like(layer, real)
    change = shared_product(rule - real, block.value)  # [passages, heads, tokens, value_width]
    written = change @ transformer.output_matrices(layer).mT
    if norm := transformer.parameters.blocks[layer].output_norm:
        together = transformer.project_out(layer, block.context)[:, None]
        written = frozen.through(config, norm, written, together)
    # The stream grows from layer to layer, so an error's own size understates early heads, and its
    # size relative to the stream overstates them. This takes the geometric mean of the two.
    stream = block.output[:, 1:].square().sum(-1).mean(-1, keepdim=True)
    error = written.square().sum(-1).mean(-1) / stream.sqrt()
    gates = (change * gradient).sum(-1).transpose(0, 1).flatten(1)
    return (1 - overlap(real, rule)).sum(0), error.sum(0), gates
