"""A circuit's strongest nodes as plain values, with all that a picture of them needs."""

from typing import NamedTuple

import numpy as np

from headscope.models.analysis.circuits.circuit import Outlets, circuit_work
from headscope.models.analysis.circuits.contrast import Contrast
from headscope.models.analysis.metric import Metric
from headscope.models.analysis.one_head.patterns import favoured
from headscope.models.heads import CircuitLink, Node
from headscope.models.runs.trace import Trace
from headscope.models.work import Work


class FavouredKey(NamedTuple):
    """The key that a node attends to most in text A, and that key's weight in each text."""

    key: int
    in_a: float
    in_b: float


class Member(NamedTuple):
    """One node of a circuit, with its effect, its favourite key and where its effect goes."""

    node: Node
    effect: float
    look: FavouredKey | None  # none for an MLP
    outlets: Outlets


class Outline(NamedTuple):
    """A circuit's strongest nodes, and the links among them."""

    members: list[Member]  # the strongest first
    links: list[CircuitLink]

    def among(self, count: int) -> "Outline":
        kept = {None, *(member.node for member in self.members[:count])}
        links = [link for link in self.links if link.sender in kept and link.receiver in kept]
        return Outline(self.members[:count], links)


def outline(a: Trace, b: Trace, metric: Metric, most: int, mlps: bool) -> Work[Outline]:
    circuit = yield from circuit_work(Contrast(a, b, metric), mlps)
    nodes = circuit.nodes(min(most, int(np.count_nonzero(circuit.effects))))
    members = [
        Member(node, float(circuit.effects[node]), _look(a, b, node), outlets)
        for node, outlets in zip(nodes, circuit.outlets(nodes), strict=True)
    ]
    return Outline(members, (yield from circuit.links_work(nodes)))


def metrics_keeping(
    a: Trace, b: Trace, metric: Metric, nodes: tuple[Node, ...], counts: tuple[int, ...], mlps: bool
) -> Work[dict[int, float]]:
    """Returns, for each count, the metric of a real run that keeps that many of the nodes."""
    contrast = Contrast(a, b, metric)
    metrics = yield from contrast.metrics(contrast.keeping(nodes, counts, mlps))
    return dict(zip(counts, metrics.tolist(), strict=True))


def patched_alone(
    a: Trace, b: Trace, metric: Metric, nodes: tuple[Node, ...]
) -> Work[dict[Node, float]]:
    """Returns, for each node, what the metric loses in a real run that takes it alone from B."""
    config = a.model.config
    kept = np.ones((len(nodes), config.n_layers, config.n_heads + 1, len(a.tokens)), bool)
    for n, node in enumerate(nodes):
        kept[n, *node] = False
    losses = metric.value(a) - (yield from Contrast(a, b, metric).metrics(kept))
    return dict(zip(nodes, losses.tolist(), strict=True))


def _look(a: Trace, b: Trace, node: Node) -> FavouredKey | None:
    layer, head, at = node
    if head == a.model.config.n_heads:
        return None
    in_a, in_b = (trace.layer_attention(layer, at, at + 1)[head, 0] for trace in (a, b))
    key = int(favoured(in_a))
    return FavouredKey(key, float(in_a[key]), float(in_b[key]))
