"""Which heads, at which tokens, make the difference between two texts, and who feeds whom.

This is edge attribution with integrated gradients (Hanna, Pezzelle and Belinkov 2024), keeping
token positions. Effects and links are estimates. Faithfulness is measured.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from headscope.models.analysis.answer_tokens import TokenSet
from headscope.models.analysis.circuits.branch_effects import BranchEffects, EffectSplit
from headscope.models.analysis.circuits.contrast import Contrast, check_comparable
from headscope.models.analysis.circuits.faithfulness import faithfulness
from headscope.models.analysis.circuits.gradients import PATH_POINTS, path_gradients
from headscope.models.analysis.metric import Metric
from headscope.models.core.torch_defaults import default_torch_settings
from headscope.models.errors import HeadscopeError, brief, is_integer
from headscope.models.heads import CircuitLink, Node, Port
from headscope.models.runs.loaded import LoadedModel
from headscope.models.runs.running import run_work
from headscope.models.runs.trace import Array, Trace
from headscope.models.tokenizers.base import common_prefix_length
from headscope.models.work import Work, finish


class Circuit:
    """The estimated effect of every node (a head at a token) on how two texts' answers differ.

    With `mlps`, each layer's MLP is one more head, after the others. A node at the token that a
    long answer follows also stands for that head at the answer's own tokens.
    """

    def __init__(self, contrast: Contrast, branches: list[BranchEffects], mlps: bool) -> None:
        self._contrast = contrast
        self._branches = branches
        self._has_mlps = mlps
        self._position = position = contrast.metric.position
        shape = *branches[0].effects.shape[:2], len(contrast.a.tokens)
        self.effects: Array = np.zeros(shape, np.float32)
        for branch in branches:
            self.effects[..., :position] += branch.effects[..., :position]
            self.effects[..., position] += branch.effects[..., position:].sum(-1)
        self._order = np.argsort(-np.abs(self.effects), axis=None, kind="stable")
        self._n_nonzero = int(np.count_nonzero(self.effects))

    def __repr__(self) -> str:
        return f"<Circuit of {self._n_nonzero} nodes with an effect>"

    @default_torch_settings()
    def links(self, n: int) -> list[CircuitLink]:
        """Returns the links (sender, receiver, port, effect) among the n strongest nodes.

        The strongest link comes first.
        """
        return finish(self.links_work(self.nodes(n)[: self._n_nonzero]))

    @default_torch_settings()
    def faithfulness(self, n: int) -> float:
        """Returns the share of the difference that the n strongest nodes make, in a real run."""
        contrast = self._contrast
        nodes = self.nodes(n)
        is_kept = contrast.keep_masks(nodes, [0, len(nodes)], self._has_mlps)
        none_kept, some_kept = finish(contrast.metrics(is_kept)).tolist()
        return faithfulness(some_kept, none_kept, contrast.metric.value(contrast.a))

    # The rest serves the window, and is not part of the public interface.

    def nodes(self, n: int) -> list[Node]:
        """Returns the n strongest nodes, by the size of their effects."""
        if not is_integer(n) or n < 0:
            raise HeadscopeError(
                "{number} is not a number of nodes. Give 0 or more.", number=brief(n)
            )
        indices = np.column_stack(np.unravel_index(self._order[:n], self.effects.shape))
        return [(layer, head, position) for layer, head, position in indices.tolist()]

    def links_work(self, nodes: Sequence[Node]) -> Work[list[CircuitLink]]:
        """Returns the links among some nodes, and from them to the answer, the strongest first."""
        effects: dict[tuple[Node, Node | None, Port], float] = defaultdict(float)
        for branch in self._branches:
            owners = self._owners(branch, nodes)
            for sender, receiver, port, effect in (yield from branch.links_work(list(owners))):
                effects[owners[sender], receiver and owners[receiver], port] += effect
        links = [CircuitLink(*ends, effect) for ends, effect in effects.items()]
        return sorted(links, key=lambda link: -abs(link.effect))

    def effect_split(self, nodes: Sequence[Node]) -> list[EffectSplit]:
        """Splits each node's effect by what reads its output first."""
        sums = {node: np.zeros(2 + len(self.effects)) for node in nodes}
        for branch in self._branches:
            owners = self._owners(branch, nodes)
            for node, split in zip(owners.values(), branch.effect_split(list(owners)), strict=True):
                sums[node] += split.answer, split.heads, *split.mlps
        rows = (sums[node].tolist() for node in nodes)
        return [EffectSplit(answer, heads, tuple(mlps)) for answer, heads, *mlps in rows]

    def _owners(self, branch: BranchEffects, nodes: Sequence[Node]) -> dict[Node, Node]:
        """Maps the nodes of a branch to those of `nodes` that stand for them."""
        answer_positions = range(self._position, branch.effects.shape[-1])
        return {
            (layer, head, each): (layer, head, position)
            for layer, head, position in nodes
            for each in (answer_positions if position == self._position else [position])
        }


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
    trace.model.config.check_shows_blocks()
    if not isinstance(other, Trace) or other.model is not trace.model:
        raise HeadscopeError("The other text must be a trace of the same model.")
    check_comparable(trace.tokens, other.tokens)
    other = finish(run_work(trace.model, other.tokens, trace.masks, [other.layers]))
    return finish(circuit_work(Contrast(trace, other, metric), mlps))


def circuit_work(contrast: Contrast, mlps: bool) -> Work[Circuit]:
    branches = yield from contrast.branches()
    gradients = yield from path_gradients(branches, contrast.metric)
    effects = [BranchEffects(*each, mlps) for each in zip(branches, gradients, strict=True)]
    return Circuit(contrast, effects, mlps)


def circuit_seconds(model: LoadedModel, a: tuple[int, ...], b: tuple[int, ...]) -> float:
    """Estimates the seconds to find a circuit: each point goes forward twice, and back."""
    n_new = len(a) - common_prefix_length(a, b)
    return model.speed.of_pass(n_new) * 3 * len(PATH_POINTS) + model.speed.of_pass(100)
