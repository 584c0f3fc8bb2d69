"""The names that learners' code gives its tensors. The maths is one of two kinds, so they suffice.

A model with learned positions has LayerNorm and a plain MLP, as GPT-2 does. One without has rotary
positions, RMSNorm and a gated MLP, as Llama does.
"""

import re
from collections.abc import Container
from dataclasses import dataclass, replace

from headscope.language import Message
from headscope.models.assumptions import Activation
from headscope.models.core.config import Config
from headscope.models.core.parameters import Block, Linear, Mlp, Norm
from headscope.models.formats.tensors import Layout, Tensors

HEAD_PLACEHOLDER = "{head}"  # in a name, where each head has a module of its own


@dataclass(frozen=True)
class Naming:
    """The names of a model's modules. Those inside a block come after `blocks` and its number."""

    author: str  # whose code has these names
    token_embedding: str
    position_embedding: str | None
    blocks: str
    attention_norm: str
    mlp_norm: str
    qkv: tuple[str, ...]  # one layer for all three, or one for each
    projection: str
    up: tuple[str, ...]  # in a gated MLP, the gate and then what it gates
    down: str
    final_norm: str
    unembedding: str
    activation: Activation | None  # None if it varies
    qk_norms: tuple[str, str] | None = None  # which a model may or may not have
    tied: bool = False  # the output matrix may be left out
    transposed: bool = False  # the blocks' matrices are [in, out], and always have biases
    interleaved: bool = False  # rotary pairs are neighbouring dimensions

    def first_block_weight(self, module: str) -> str:
        """Returns the name of a module's matrix in the first block."""
        return f"{self.blocks}.0.{module.format(head=0)}.weight"

    def count_matches(self, names: Container[str]) -> int:
        """Returns how many of this naming's five characteristic tensors are among the names."""
        modules = (self.qkv[0], self.projection, self.up[0], self.down)
        expected = [f"{self.token_embedding}.weight"]
        expected += [self.first_block_weight(module) for module in modules]
        return sum(name in names for name in expected)


NANOGPT = Naming(
    author="nanoGPT",
    token_embedding="wte",
    position_embedding="wpe",
    blocks="h",
    attention_norm="ln_1",
    mlp_norm="ln_2",
    qkv=("attn.c_attn",),
    projection="attn.c_proj",
    up=("mlp.c_fc",),
    down="mlp.c_proj",
    final_norm="ln_f",
    unembedding="lm_head",
    activation=None,
    tied=True,
)
GPT2 = replace(NANOGPT, author="GPT-2", transposed=True)  # as transformers has it
BOOK = Naming(
    author=Message("Raschka's book"),
    token_embedding="tok_emb",
    position_embedding="pos_emb",
    blocks="trf_blocks",
    attention_norm="norm1",
    mlp_norm="norm2",
    qkv=("att.W_query", "att.W_key", "att.W_value"),
    projection="att.out_proj",
    up=("ff.layers.0",),
    down="ff.layers.2",
    final_norm="final_norm",
    unembedding="out_head",
    activation=Activation.GELU_TANH,
)
BOOK_FAST = replace(BOOK, qkv=("att.qkv",), projection="att.proj")
BOOK_LLAMA = replace(
    BOOK,
    position_embedding=None,
    up=("ff.fc1", "ff.fc2"),
    down="ff.fc3",
    activation=Activation.SILU,
    qk_norms=("att.q_norm", "att.k_norm"),
)
LECTURE = Naming(
    author=Message("the “Let's build GPT” lecture"),
    token_embedding="token_embedding_table",
    position_embedding="position_embedding_table",
    blocks="blocks",
    attention_norm="ln1",
    mlp_norm="ln2",
    qkv=tuple(f"sa.heads.{HEAD_PLACEHOLDER}.{part}" for part in ("query", "key", "value")),
    projection="sa.proj",
    up=("ffwd.net.0",),
    down="ffwd.net.2",
    final_norm="ln_f",
    unembedding="lm_head",
    activation=Activation.RELU,
)
LLAMA2_C = Naming(
    author="llama2.c",
    token_embedding="tok_embeddings",
    position_embedding=None,
    blocks="layers",
    attention_norm="attention_norm",
    mlp_norm="ffn_norm",
    qkv=("attention.wq", "attention.wk", "attention.wv"),
    projection="attention.wo",
    up=("feed_forward.w1", "feed_forward.w3"),
    down="feed_forward.w2",
    final_norm="norm",
    unembedding="output",
    activation=Activation.SILU,
    interleaved=True,
)
LLAMA = Naming(  # as transformers has it, and MiniMind
    author="Llama",
    token_embedding="embed_tokens",
    position_embedding=None,
    blocks="layers",
    attention_norm="input_layernorm",
    mlp_norm="post_attention_layernorm",
    qkv=("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    projection="self_attn.o_proj",
    up=("mlp.gate_proj", "mlp.up_proj"),
    down="mlp.down_proj",
    final_norm="norm",
    unembedding="lm_head",
    activation=Activation.SILU,
    qk_norms=("self_attn.q_norm", "self_attn.k_norm"),
)

NAMINGS = NANOGPT, BOOK, BOOK_FAST, BOOK_LLAMA, LECTURE, LLAMA2_C, LLAMA
KNOWN_SOURCES = Message(
    "nanoGPT, Raschka's book, the “Let's build GPT” lecture, llama2.c, MiniMind, GPT-2 or Llama"
)


def detect_naming(names: Container[str]) -> Naming | None:
    """Returns the naming that fits best, if most of its characteristic tensors are there."""
    best = max(NAMINGS, key=lambda naming: naming.count_matches(names))
    return best if best.count_matches(names) >= 3 else None


def layout(naming: Naming, config: Config) -> Layout:
    """Returns where a model's weights are. What the first block has, every block must have."""
    d_model = config.d_model
    d_mlp = config.d_mlp
    is_in_first_block: dict[str, bool] = {}  # by a tensor's name within its block

    def is_expected(tensors: Tensors, name: str) -> bool:
        """Whether an optional tensor must be there. The first block decides for all."""
        name_in_block = re.sub(r"^\w+\.\d+\.", "", name)
        return is_in_first_block.setdefault(name_in_block, name in tensors)

    def norm(tensors: Tensors, name: str, size: int = d_model) -> Norm:
        if f"{name}.scale" in tensors:
            scale_name = f"{name}.scale"
            shift_name = f"{name}.shift"
        else:
            scale_name = f"{name}.weight"
            shift_name = f"{name}.bias"
        has_shift = config.norm == "layer" and (
            naming.transposed or is_expected(tensors, shift_name)
        )
        scale = tensors.take(scale_name, size)
        return Norm(scale, tensors.take(shift_name, size) if has_shift else None)

    def block(tensors: Tensors, layer: int) -> Block:
        prefix = f"{naming.blocks}.{layer}"

        def linear(rows_by_name: dict[str, int], columns: int) -> Linear:
            rows_by_name = {f"{prefix}.{name}": rows for name, rows in rows_by_name.items()}
            name, rows = next(iter(rows_by_name.items()))
            if naming.transposed:
                return Linear(
                    tensors.take(f"{name}.weight", columns, rows).T,
                    tensors.take(f"{name}.bias", rows),
                )
            has_bias = is_expected(tensors, f"{name}.bias")
            if len(rows_by_name) > 1:
                return tensors.fused_linear(rows_by_name, columns, has_bias)
            return tensors.linear(name, rows, columns, has_bias)

        result = Block(
            norm=norm(tensors, f"{prefix}.{naming.attention_norm}"),
            qkv=linear(_qkv_rows(naming, config), d_model),
            output=linear({naming.projection: d_model}, config.n_heads * config.d_value),
            mlp=Mlp(
                norm=norm(tensors, f"{prefix}.{naming.mlp_norm}"),
                up=linear(dict.fromkeys(naming.up, d_mlp), d_model),
                down=linear({naming.down: d_model}, d_mlp),
            ),
        )
        if not (config.qk_norm and naming.qk_norms):
            return result
        query_norm_name, key_norm_name = naming.qk_norms
        return replace(
            result,
            query_norm=norm(tensors, f"{prefix}.{query_norm_name}", config.d_head),
            key_norm=norm(tensors, f"{prefix}.{key_norm_name}", config.d_head),
        )

    position_module = naming.position_embedding
    return Layout(
        token_embedding=f"{naming.token_embedding}.weight",
        position_embedding=f"{position_module}.weight" if position_module else None,
        unembedding=f"{naming.unembedding}.weight",
        block=block,
        final_norm=lambda tensors: norm(tensors, naming.final_norm),
        allows_output_bias=not naming.transposed,
    )


def _qkv_rows(naming: Naming, config: Config) -> dict[str, int]:
    """Returns the name and the number of rows of each layer that makes queries, keys or values."""
    if HEAD_PLACEHOLDER in naming.qkv[0]:
        return {
            name.format(head=head): config.d_head
            for name in naming.qkv
            for head in range(config.n_heads)
        }
    widths = config.qkv_sizes if len(naming.qkv) > 1 else [sum(config.qkv_sizes)]
    return dict(zip(naming.qkv, widths, strict=True))
