"""A circuit's strongest nodes as plain values, with all that a picture of them needs."""

from typing import NamedTuple

import numpy as np

from headscope.models.analysis.circuits.branch_effects import EffectSplit
from headscope.models.analysis.circuits.circuit import circuit_work
from headscope.models.analysis.circuits.contrast import Contrast
from headscope.models.analysis.metric import Metric
from headscope.models.core.sinks import top_key
from headscope.models.heads import CircuitLink, Node
from headscope.models.runs.trace import Trace, as_array
from headscope.models.work import Work


class TopKey(NamedTuple):
    """The key that a node attends to most in text A, and that key's weight in each text."""

    key: int
    weight_in_a: float
    weight_in_b: float
    is_sink: bool


class OutlineNode(NamedTuple):
    """One node of a circuit, with its effect, its top key and where its effect goes."""

    node: Node
    effect: float
    top_key: TopKey | None  # None for an MLP
    effect_split: EffectSplit


class Outline(NamedTuple):
    """A circuit's strongest nodes, and the links among them."""

    members: list[OutlineNode]  # the strongest first
    links: list[CircuitLink]

    def among(self, count: int) -> "Outline":
        """Returns the `count` strongest nodes, with their links to each other and the answer."""
        nodes = {None, *(member.node for member in self.members[:count])}  # None is the answer
        links = [link for link in self.links if link.sender in nodes and link.receiver in nodes]
        return Outline(self.members[:count], links)


def outline_circuit(
    a: Trace, b: Trace, metric: Metric, max_nodes: int, mlps: bool
) -> Work[Outline]:
    circuit = yield from circuit_work(Contrast(a, b, metric), mlps)
    nodes = circuit.nodes(min(max_nodes, int(np.count_nonzero(circuit.effects))))
    members = [
        OutlineNode(node, float(circuit.effects[node]), _top_key(a, b, node), outlets)
        for node, outlets in zip(nodes, circuit.effect_split(nodes), strict=True)
    ]
    links = yield from circuit.links_work(nodes)
    return Outline(members, links)


def metrics_keeping(
    a: Trace, b: Trace, metric: Metric, nodes: tuple[Node, ...], counts: tuple[int, ...], mlps: bool
) -> Work[dict[int, float]]:
    """Returns, for each count, the metric of a real run that keeps that many of the nodes."""
    contrast = Contrast(a, b, metric)
    metrics = yield from contrast.metrics(contrast.keep_masks(nodes, counts, mlps))
    return dict(zip(counts, metrics.tolist(), strict=True))


def patch_each_node(
    a: Trace, b: Trace, metric: Metric, nodes: tuple[Node, ...]
) -> Work[dict[Node, float]]:
    """Returns, for each node, what the metric loses in a real run that takes it alone from B."""
    config = a.model.config
    is_kept = np.ones((len(nodes), config.n_layers, config.n_heads + 1, len(a.tokens)), bool)
    for n, node in enumerate(nodes):
        is_kept[n, *node] = False
    baseline = metric.value(a)
    patched = yield from Contrast(a, b, metric).metrics(is_kept)
    return dict(zip(nodes, (baseline - patched).tolist(), strict=True))


def _top_key(a: Trace, b: Trace, node: Node) -> TopKey | None:
    layer, head, query = node
    if head == a.model.config.n_heads:
        return None
    a_weights = a.layer_attention(layer, query, query + 1)[head, 0]
    b_weights = b.layer_attention(layer, query, query + 1)[head, 0]
    is_sink = a.sinks(layer)[head].cpu().numpy()
    key = top_key(as_array(a_weights), is_sink)
    return TopKey(key, float(a_weights[key]), float(b_weights[key]), bool(is_sink[key]))
