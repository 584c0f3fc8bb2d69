"""One block of several runs of the same tokens, for one read of the weights."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.models.core.hooks import Edit, KVCache
from headscope.models.core.network import Activations
from headscope.models.core.transformer import Transformer


class BlockInput(NamedTuple):
    """What one run brings to a block."""

    x: Tensor  # [1, new, d_model]
    edit: Edit
    past: KVCache


def block_side_by_side(
    transformer: Transformer, layer: int, runs: Sequence[BlockInput]
) -> list[Activations]:
    """Returns what `block` gives for each run. They attend apart, and share all other products."""
    if len(runs) == 1:
        return [transformer.block(layer, *runs[0])]
    (first,) = {run.past.count for run in runs}
    x = torch.cat([run.x for run in runs])
    queries, keys, values = (part.split(1) for part in transformer.head_inputs(layer, x, first))
    contexts = [
        transformer.attend(layer, query, *run.past.join(layer, key, value), run.edit)
        for run, query, key, value in zip(runs, queries, keys, values, strict=True)
    ]
    edit = _EachItsOwn([run.edit for run in runs])
    outputs = transformer.add_to_resid(layer, x, torch.cat(contexts), edit, first).split(1)
    return list(map(Activations, queries, keys, values, contexts, outputs))


class _EachItsOwn(Edit):
    """Gives each row of a batch its own edit of the MLP."""

    def __init__(self, edits: Sequence[Edit]) -> None:
        self._edits = edits

    def mlp_input(self, layer: int, x: Tensor, first: int) -> Tensor:
        rows = zip(self._edits, x.split(1), strict=True)
        return torch.cat([edit.mlp_input(layer, row, first) for edit, row in rows])

    def mlp_output(self, layer: int, output: Tensor, first: int) -> Tensor:
        rows = zip(self._edits, output.split(1), strict=True)
        return torch.cat([edit.mlp_output(layer, row, first) for edit, row in rows])
