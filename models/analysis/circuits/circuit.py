"""Which heads, at which tokens, make the difference between two texts, and who feeds whom.

This is edge attribution with integrated gradients (Hanna, Pezzelle and Belinkov 2024), keeping
token positions. Effects and links are estimates. Faithfulness is measured.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.circuits.contrast import Contrast, check_comparable
from headscope.models.analysis.circuits.faithfulness import faithfulness
from headscope.models.analysis.circuits.gradients import POINTS, Gradients, gradients
from headscope.models.analysis.metric import Metric, TokenSet
from headscope.models.analysis.ports import INPUTS, Ports
from headscope.models.core import frozen
from headscope.models.core.torch_defaults import default_torch_settings, differentiating
from headscope.models.errors import HeadscopeError, brief, is_integer
from headscope.models.heads import CircuitLink, Node, Port
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Array, Trace, as_array
from headscope.models.tokenizers.base import shared_length
from headscope.models.work import Progress, Work, finish


class Outlets(NamedTuple):
    """A node's effect, split by where its output goes first. The parts sum to the effect."""

    answer: float
    heads: float  # into any later head, kept or not
    mlps: tuple[float, ...]  # into each layer's MLP


class Circuit:
    """The estimated effect of every node (a head at a token) on how two texts' answers differ.

    With `mlps`, each layer's MLP is one more head, after the others.
    """

    def __init__(self, contrast: Contrast, found: Gradients, mlps: bool) -> None:
        config = contrast.a.model.config
        (first, stop) = contrast.span
        self._contrast = contrast
        self._gradients = found
        self._mlps = mlps
        self._mlp = config.n_heads
        shape = config.n_layers, config.n_heads + mlps, len(contrast.a.tokens)
        self.effects: Array = np.zeros(shape, "f4")
        for layer, each in enumerate(found.layers):
            effects = (self._change(layer) * each.context.mean(0)).sum(-1)
            self.effects[layer, : config.n_heads, first:stop] = as_array(effects)
            if mlps and config.d_mlp:
                effects = (self._mlp_change(layer) * each.output.mean(0)).sum(-1)
                self.effects[layer, -1, first:stop] = as_array(effects)
        self._order = np.argsort(-np.abs(self.effects), axis=None, kind="stable")
        self._live = int(np.count_nonzero(self.effects))

    def __repr__(self) -> str:
        return f"<Circuit of {self._live} nodes with an effect>"

    @default_torch_settings()
    def links(self, n: int) -> list[CircuitLink]:
        """Returns the links (sender, receiver, port, effect) among the n strongest nodes.

        The strongest link comes first.
        """
        return finish(self.links_work(self.nodes(n)[: self._live]))

    @default_torch_settings()
    def faithfulness(self, n: int) -> float:
        """Returns the share of the difference that the n strongest nodes make, in a real run."""
        contrast = self._contrast
        nodes = self.nodes(n)
        keeping = contrast.keeping(nodes, [0, len(nodes)], self._mlps)
        none, kept = finish(contrast.metrics(keeping)).tolist()
        return faithfulness(kept, none, contrast.metric.value(contrast.a))

    # The rest serves the window, and is not part of the public interface.

    def nodes(self, n: int) -> list[Node]:
        """Returns the n strongest nodes, by the size of their effects."""
        if not is_integer(n) or n < 0:
            raise HeadscopeError(
                "{number} is not a number of nodes. Give 0 or more.", number=brief(n)
            )
        places = np.column_stack(np.unravel_index(self._order[:n], self.effects.shape))
        return [(layer, head, position) for layer, head, position in places.tolist()]

    def links_work(self, nodes: Sequence[Node]) -> Work[list[CircuitLink]]:
        trace = self._contrast.a
        nodes = sorted(nodes)
        written = self._written(nodes)
        links = [
            CircuitLink(node, None, Port.ANSWER, float(_along(change, self._gradients.answer)))
            for node, change in zip(nodes, written, strict=True)
            if node[2] == self._contrast.metric.position
        ]
        links += self._into_mlps(nodes, written)
        heads = (node for node in nodes if node[1] != self._mlp)
        for layer, receivers in groupby(heads, lambda node: node[0]):
            senders = [node for node in nodes if node[0] < layer]
            with differentiating():
                ports = Ports(trace.model.transformer, layer)
                into = {node: self._at_ports(ports, node) for node in receivers if senders}
            at = [position for _, _, position in senders]
            for receiver, by_port in into.items():
                for port, gradient in by_port.items():
                    effects = _along(written[: len(senders)], gradient[at]).tolist()
                    each = zip(senders, effects, strict=True)
                    links += [CircuitLink(sender, receiver, port, x) for sender, x in each if x]
            yield Progress(Message("Linking the heads"), layer / len(trace.layers))
        return sorted(links, key=lambda link: -abs(link.effect))

    def outlets(self, nodes: Sequence[Node]) -> list[Outlets]:
        contrast = self._contrast
        outlets = []
        mlps = torch.stack([each.mlp for each in self._gradients.layers])  # [L, points, new, width]
        for node, change in zip(nodes, self._written(nodes), strict=True):
            position = node[2]
            into = _along(change, mlps[:, :, position - contrast.count])
            into[: self._first_mlp_after(node)] = 0
            answer = float(_along(change, self._gradients.answer)) * (
                position == contrast.metric.position
            )
            rest = float(self.effects[node]) - answer - float(into.sum())
            outlets.append(Outlets(answer, rest, tuple(into.tolist())))
        return outlets

    def _first_mlp_after(self, node: Node) -> int:
        """Returns the first layer whose MLP reads what a node writes."""
        return node[0] + (self._contrast.a.model.config.parallel or node[1] == self._mlp)

    def _into_mlps(self, nodes: Sequence[Node], written: Tensor) -> Iterator[CircuitLink]:
        """Yields the links into the MLPs among some nodes. An MLP reads only its own token."""
        for layer, part, at in (node for node in nodes if node[1] == self._mlp):
            gradient = self._gradients.layers[layer].mlp[:, at - self._contrast.count]
            for sender, change in zip(nodes, written, strict=True):
                reaches = sender[2] == at and self._first_mlp_after(sender) <= layer
                if reaches and (effect := float(_along(change, gradient))):
                    yield CircuitLink(sender, (layer, part, at), Port.MLP, effect)

    def _mlp_change(self, layer: int) -> Tensor:
        """Returns [new, width]: what a layer's MLP writes in A, minus what it writes in B."""
        contrast = self._contrast
        return contrast.mlp_output(contrast.a, layer) - contrast.mlp_output(contrast.b, layer)

    def _change(self, layer: int) -> Tensor:
        """Returns [heads, new, value_width]: a layer's context vectors in A, minus those in B."""
        contrast = self._contrast
        return (contrast.context(contrast.a, layer) - contrast.context(contrast.b, layer))[0]

    def _written(self, nodes: Sequence[Node]) -> Tensor:
        """Returns [nodes, points, width]: the change in what each node writes into the stream."""
        transformer = self._contrast.a.model.transformer
        first = self._contrast.count
        outputs = cache(transformer.output_matrices)
        change = cache(self._change)
        rows = []
        mlp_change = cache(self._mlp_change)
        for layer, head, at in nodes:
            if head == self._mlp:
                rows.append(mlp_change(layer)[at - first].expand(len(POINTS), -1))
                continue
            row = (outputs(layer)[head] @ change(layer)[head, at - first]).expand(len(POINTS), -1)
            if (joined := self._gradients.layers[layer].joined) is not None:
                norm = transformer.parameters.blocks[layer].output_norm
                row = frozen.change_through(transformer.config, norm, row, joined[:, at - first])
            rows.append(row)
        return torch.stack(rows) if rows else torch.zeros(0)

    def _at_ports(self, ports: Ports, node: Node) -> dict[Port, Tensor]:
        """Returns [tokens, points, width] gradients at a head's inputs, through one query alone."""
        (layer, head, at) = node
        trace = self._contrast.a
        first = self._contrast.count
        found = self._gradients.layers[layer]
        past = trace.resid(layer, 0, first).expand(len(POINTS), -1, -1)
        stream = torch.cat([past, found.stream], dim=1)[:, None]  # [points, 1, tokens, width]
        inputs = {port: stream.clone().requires_grad_() for port in INPUTS}
        query = ports.vectors(head, Port.QUERY, inputs[Port.QUERY][..., at : at + 1, :], at)
        keys, values = (ports.vectors(head, p, inputs[p][..., : at + 1, :], 0) for p in INPUTS[1:])
        masking = trace.masking.for_head(head)
        after = found.context[:, head, at - first]
        context = trace.model.transformer.attend(layer, query, [keys], [values], masking)[:, 0, 0]
        each = torch.autograd.grad(context, list(inputs.values()), after)
        return {
            port: gradient[:, 0].transpose(0, 1)
            for port, gradient in zip(inputs, each, strict=True)
        }


def _along(change: Tensor, gradient: Tensor) -> Tensor:
    """Returns the effect of a change, averaged over the points: [...] from [..., points, width]."""
    return (change * gradient).sum(-1).mean(-1)


@default_torch_settings()
def find_circuit(
    trace: Trace,
    other: Trace,
    target: TokenSet,
    against: TokenSet | None = None,
    position: int = -1,
    *,
    mlps: bool = False,
) -> Circuit:
    """Finds the heads, and the links between them, that make two texts' answers differ.

    `other` is the trace of a text of the same length. It is taken under the masks of `trace`.
    With `mlps`, they are nodes too: (layer, H, position), where H is the number of heads.
    """
    metric = Metric.of(trace, target, against, position)
    if not isinstance(other, Trace) or other.model is not trace.model:
        raise HeadscopeError("The other text must be a trace of the same model.")
    check_comparable(trace.tokens, other.tokens)
    other = finish(run_work(trace.model, other.tokens, trace.masks, [other.layers]))
    return finish(circuit_work(Contrast(trace, other, metric), mlps))


def circuit_work(contrast: Contrast, mlps: bool) -> Work[Circuit]:
    return Circuit(contrast, (yield from gradients(contrast)), mlps)


def circuit_seconds(model: LoadedModel, a: tuple[int, ...], b: tuple[int, ...]) -> float:
    """Estimates the seconds to find a circuit: each point goes forward twice, and back."""
    new = len(a) - shared_length(a, b)
    return model.pace.of_pass(new) * 3 * len(POINTS) + model.pace.of_pass(100)
