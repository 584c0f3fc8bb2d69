"""The effects of the nodes and the links in one branch of a metric, from its gradients."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headscope.language import Message
from headscope.models.analysis.circuits.contrast import BranchContrast
from headscope.models.analysis.circuits.gradients import PATH_POINTS, Gradients
from headscope.models.analysis.ports import QKV_PORTS, HeadProjections
from headscope.models.core.backward import vjp
from headscope.models.core.frozen_norm import norm_jvp
from headscope.models.core.torch_defaults import gradients_enabled
from headscope.models.heads import CircuitLink, Node, Port
from headscope.models.runs.trace import Array, as_array
from headscope.models.work import Progress, Work


class EffectSplit(NamedTuple):
    """A node's effect, split by where its output goes first. The parts sum to the effect."""

    answer: float
    heads: float  # into any later head, kept or not
    mlps: tuple[float, ...]  # into each layer's MLP


class BranchEffects:
    """The estimated effect of every node (a head at a token) on how two texts' answers differ.

    With `mlps`, each layer's MLP is one more head, after the others.
    """

    def __init__(self, contrast: BranchContrast, gradients: Gradients, mlps: bool) -> None:
        config = contrast.a.model.config
        self._contrast = contrast
        self._gradients = gradients
        self._mlp_index = config.n_heads  # what an MLP's node has for its head
        n_columns = config.n_heads + 1 if mlps else config.n_heads
        shape = config.n_layers, n_columns, contrast.stop
        self.effects: Array = np.zeros(shape, np.float32)
        positions = slice(contrast.start, contrast.stop)
        for layer, layer_gradients in enumerate(gradients.layers):
            effects = (self._context_diff(layer) * layer_gradients.context_grad.mean(0)).sum(-1)
            self.effects[layer, : config.n_heads, positions] = as_array(effects)
            if mlps and config.d_mlp:
                effects = (self._mlp_diff(layer) * layer_gradients.output_grad.mean(0)).sum(-1)
                self.effects[layer, -1, positions] = as_array(effects)

    def links_work(self, nodes: Sequence[Node]) -> Work[list[CircuitLink]]:
        """Returns the links among some nodes, and from them to the answer."""
        trace = self._contrast.a
        nodes = sorted(nodes)
        output_diffs = self._output_diffs(nodes)
        links = []
        for node, diff in zip(nodes, output_diffs, strict=True):
            _, _, position = node
            if position >= self._contrast.position:
                links.append(
                    CircuitLink(node, None, Port.ANSWER, self._into_answer(diff, position))
                )
        links += self._links_into_mlps(nodes, output_diffs)
        heads = (node for node in nodes if not self._is_mlp(node))
        for layer, receivers in groupby(heads, _node_layer):
            senders = [node for node in nodes if _node_layer(node) < layer]
            with gradients_enabled():
                ports = HeadProjections(trace.model.transformer, layer)
                gradients = {
                    node: self._port_gradients(ports, node) for node in receivers if senders
                }
            sender_diffs = output_diffs[: len(senders)]  # the nodes are sorted by layer
            sender_positions = [position for _, _, position in senders]
            for receiver, by_port in gradients.items():
                for port, gradient in by_port.items():
                    effects = _attribution(sender_diffs, gradient[sender_positions]).tolist()
                    links += [
                        CircuitLink(sender, receiver, port, effect)
                        for sender, effect in zip(senders, effects, strict=True)
                        if effect
                    ]
            yield Progress(Message("Linking the heads"), layer / len(trace.layers))
        return links

    def effect_split(self, nodes: Sequence[Node]) -> list[EffectSplit]:
        """Splits each node's effect by what reads its output first."""
        contrast = self._contrast
        splits = []
        # [L, points, new, d_model]
        mlp_grads = torch.stack([layer.mlp_input_grad for layer in self._gradients.layers])
        for node, diff in zip(nodes, self._output_diffs(nodes), strict=True):
            _, _, position = node
            into_mlps = _attribution(diff, mlp_grads[:, :, position - contrast.start])
            into_mlps[: self._first_mlp_after(node)] = 0
            into_answer = self._into_answer(diff, position)
            into_heads = float(self.effects[node]) - into_answer - float(into_mlps.sum())
            splits.append(EffectSplit(into_answer, into_heads, tuple(into_mlps.tolist())))
        return splits

    def _into_answer(self, diff: Tensor, position: int) -> float:
        gradient = self._gradients.answer_grad[:, position - self._contrast.start]
        return float(_attribution(diff, gradient))

    def _is_mlp(self, node: Node) -> bool:
        _, head, _ = node
        return head == self._mlp_index

    def _first_mlp_after(self, node: Node) -> int:
        """Returns the first layer whose MLP reads a node's output."""
        if self._contrast.a.model.config.parallel or self._is_mlp(node):
            return _node_layer(node) + 1
        return _node_layer(node)

    def _links_into_mlps(
        self, nodes: Sequence[Node], output_diffs: Tensor
    ) -> Iterator[CircuitLink]:
        """Yields the links into the MLPs among some nodes. An MLP reads only its own token."""
        for receiver in filter(self._is_mlp, nodes):
            layer, _, position = receiver
            mlp_grad = self._gradients.layers[layer].mlp_input_grad
            gradient = mlp_grad[:, position - self._contrast.start]
            for sender, diff in zip(nodes, output_diffs, strict=True):
                _, _, sender_position = sender
                if sender_position != position or self._first_mlp_after(sender) > layer:
                    continue
                if effect := float(_attribution(diff, gradient)):
                    yield CircuitLink(sender, receiver, Port.MLP, effect)

    def _mlp_diff(self, layer: int) -> Tensor:
        """Returns [new, d_model]: a layer's MLP output in A, minus that in B."""
        contrast = self._contrast
        return contrast.mlp_output(contrast.a, layer) - contrast.mlp_output(contrast.b, layer)

    def _context_diff(self, layer: int) -> Tensor:
        """Returns [heads, new, d_value]: a layer's context vectors in A, minus those in B."""
        contrast = self._contrast
        return (contrast.context(contrast.a, layer) - contrast.context(contrast.b, layer))[0]

    def _output_diffs(self, nodes: Sequence[Node]) -> Tensor:
        """Returns [nodes, points, d_model]: what each node adds to the residual, A minus B."""
        transformer = self._contrast.a.model.transformer
        output_matrices = cache(transformer.output_matrices)
        context_diff = cache(self._context_diff)
        mlp_diff = cache(self._mlp_diff)
        diffs = []
        for layer, head, position in nodes:
            offset = position - self._contrast.start
            if head == self._mlp_index:
                diffs.append(mlp_diff(layer)[offset].expand(len(PATH_POINTS), -1))
                continue
            diff = output_matrices(layer)[head] @ context_diff(layer)[head, offset]
            diff = diff.expand(len(PATH_POINTS), -1)
            attention_output = self._gradients.layers[layer].attention_output
            if attention_output is not None:
                norm = transformer.parameters.blocks[layer].output_norm
                norm_input = attention_output[:, offset]
                diff = norm_jvp(transformer.config, norm, diff, norm_input)
            diffs.append(diff)
        return torch.stack(diffs) if diffs else torch.zeros(0)

    def _port_gradients(self, ports: HeadProjections, node: Node) -> dict[Port, Tensor]:
        """Returns [tokens, points, d_model] gradients at a head's inputs, through one query."""
        layer, head, position = node
        trace = self._contrast.a
        start = self._contrast.start
        stop = position + 1
        layer_gradients = self._gradients.layers[layer]
        prefix = trace.resid(layer, 0, start).expand(len(PATH_POINTS), -1, -1)
        # [points, 1, tokens, d_model]
        residual = torch.cat([prefix, layer_gradients.residual], dim=1)[:, None]
        inputs = {port: residual.clone().requires_grad_() for port in QKV_PORTS}
        query = ports.vectors(head, Port.QUERY, inputs[Port.QUERY][..., position:stop, :], position)
        keys = ports.vectors(head, Port.KEY, inputs[Port.KEY][..., :stop, :], 0)
        values = ports.vectors(head, Port.VALUE, inputs[Port.VALUE][..., :stop, :], 0)
        masking = trace.masking.for_head(head)
        context_grad = layer_gradients.context_grad[:, head, position - start]
        context = trace.model.transformer.attend(layer, query, [keys], [values], masking)[:, 0, 0]
        gradients = vjp(context, list(inputs.values()), context_grad)
        return {
            port: gradient[:, 0].transpose(0, 1)
            for port, gradient in zip(inputs, gradients, strict=True)
        }


def _node_layer(node: Node) -> int:
    return node[0]


def _attribution(diff: Tensor, gradient: Tensor) -> Tensor:
    """Returns a difference's effect, averaged over the path: [...] from [..., points, d_model]."""
    return (diff * gradient).sum(-1).mean(-1)
