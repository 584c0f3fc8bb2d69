"""The steps inside one block, computed again from what a trace keeps."""

from typing import Generic, NamedTuple, TypeVar

from torch import Tensor

from headscope.models.core.hooks import Edit
from headscope.models.core.transformer import Transformer

T = TypeVar("T")


class BlockSteps(NamedTuple, Generic[T]):
    """The vectors inside a block, with a row for each token."""

    normed: T  # [T, d_model] what the heads read
    attention: T  # [T, d_model] what they add together
    hidden: T  # [T, d_mlp] the MLP's middle, as its last matrix reads it
    mlp: T  # [T, d_model] what the MLP adds, after any mask


def block_steps(
    transformer: Transformer, layer: int, resid: Tensor, context: Tensor, edit: Edit, first: int
) -> BlockSteps[Tensor]:
    """Takes the block's input and its heads' context vectors, for the tokens from `first` on."""
    block = transformer.parameters.blocks[layer]
    normed = transformer.normalize(resid, block.norm)
    attention = transformer.normalize(transformer.project_out(layer, context), block.output_norm)
    if not block.mlp:
        return BlockSteps(normed, attention, resid[:, :0], resid.new_zeros(resid.shape))
    mlp_input = resid if transformer.config.parallel else resid + attention
    hidden = transformer.mlp_hidden(block.mlp, mlp_input)
    mlp = edit.mlp_output(layer, transformer.mlp_from_hidden(block.mlp, hidden)[None], first)[0]
    return BlockSteps(normed, attention, hidden, mlp)
