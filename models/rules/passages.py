"""The reference text, and a model's pass over it.

text.txt is model-written. It is varied English with names and phrases that recur, since
that is what shows the heads that copy. The people, places and events in it are invented.
"""

from collections.abc import Iterator
from importlib.resources import files
from typing import NamedTuple

import torch
from torch import Tensor

from headscope.models.core.config import Config
from headscope.models.core.hooks import NO_EDIT, Edit
from headscope.models.core.transformer import Activations, Transformer
from headscope.models.errors import HeadscopeError
from headscope.models.tokenizers.base import Tokenizer

LENGTH = 64
AT_ONCE = 3  # passages; small enough that a keystroke does not wait long for the block under way


class Visit(NamedTuple):
    rows: slice  # which passages
    layer: int
    activations: Activations
    done: float


def reference_text() -> str:
    return files(__package__).joinpath("text.txt").read_text(encoding="utf-8")


def cut_passages(text: str, tokenizer: Tokenizer, config: Config, length: int = LENGTH) -> Tensor:
    """[passages, length] ids. Each passage begins with the start token, if the model has one."""
    step = min(length, config.context) - (config.start_id is not None)
    ids = torch.tensor(tokenizer.split(text, limit=0)[0], dtype=torch.long)
    if config.context < 4 or len(ids) < 4 * step:
        raise HeadscopeError(
            "This model reads too little of the reference text for means or rules."
        )
    rows = ids[: len(ids) // step * step].view(-1, step)
    if config.start_id is None:
        return rows
    return torch.cat([torch.full((len(rows), 1), config.start_id), rows], dim=1)


def visit(transformer: Transformer, passages: Tensor, edit: Edit = NO_EDIT) -> Iterator[Visit]:
    """Every layer's activations, a few passages at a time."""
    layers = transformer.config.layers
    for first in range(0, len(passages), AT_ONCE):
        rows = slice(first, first + AT_ONCE)
        x = transformer.embed(passages[rows].to(transformer.device))
        for layer, activations in enumerate(transformer.blocks(x, edit=edit)):
            done = (first + len(x) * (layer + 1) / layers) / len(passages)
            yield Visit(rows, layer, activations, done)
