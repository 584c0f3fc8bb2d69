"""What learners' code calls its tensors. The maths is one of two kinds, so a layout is a row here.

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

HEAD = "{head}"  # in a name, where each head has a module of its own


@dataclass(frozen=True)
class Naming:
    """The names of a model's modules. Those inside a block come after `blocks` and its number."""

    author: str  # whose code has these names
    tokens: str
    positions: str | None
    blocks: str
    norms: tuple[str, str]  # before attention, and before the MLP
    qkv: tuple[str, ...]  # one layer for all three, or one for each
    projection: str
    up: tuple[str, ...]  # in a gated MLP, the gate and then what it gates
    down: str
    final_norm: str
    output: str
    activation: Activation | None  # None if it varies
    qk_norms: tuple[str, str] | None = None  # which a model may or may not have
    tied: bool = False  # the output matrix may be left out
    transposed: bool = False  # the blocks' matrices are [in, out], and always have biases
    interleaved: bool = False  # neighbouring dimensions turn together

    def first(self, name: str) -> str:
        """Returns the name of a module's matrix in the first block."""
        return f"{self.blocks}.0.{name.format(head=0)}.weight"

    def fit(self, names: Container[str]) -> int:
        """Returns how many of some telling tensors are among the names."""
        telling = [
            f"{self.tokens}.weight",
            *map(self.first, (*self.qkv[:1], self.projection, *self.up[:1], self.down)),
        ]
        return sum(name in names for name in telling)


NANOGPT = Naming(
    "nanoGPT", "wte", "wpe", "h", ("ln_1", "ln_2"), ("attn.c_attn",), "attn.c_proj",
    ("mlp.c_fc",), "mlp.c_proj", "ln_f", "lm_head", activation=None, tied=True,
)  # fmt: skip
GPT2 = replace(NANOGPT, author="GPT-2", transposed=True)  # as transformers has it
BOOK = Naming(
    Message("Raschka's book"), "tok_emb", "pos_emb", "trf_blocks", ("norm1", "norm2"),
    ("att.W_query", "att.W_key", "att.W_value"), "att.out_proj",
    ("ff.layers.0",), "ff.layers.2", "final_norm", "out_head", Activation.GELU_TANH,
)  # fmt: skip
BOOK_FAST = replace(BOOK, qkv=("att.qkv",), projection="att.proj")
BOOK_LLAMA = replace(
    BOOK, positions=None, up=("ff.fc1", "ff.fc2"), down="ff.fc3", activation=Activation.SILU,
    qk_norms=("att.q_norm", "att.k_norm"),
)  # fmt: skip
LECTURE = Naming(
    Message("the “Let's build GPT” lecture"),
    "token_embedding_table", "position_embedding_table", "blocks", ("ln1", "ln2"),
    tuple(f"sa.heads.{HEAD}.{part}" for part in ("query", "key", "value")), "sa.proj",
    ("ffwd.net.0",), "ffwd.net.2", "ln_f", "lm_head", Activation.RELU,
)  # fmt: skip
LLAMA2_C = Naming(
    "llama2.c", "tok_embeddings", None, "layers", ("attention_norm", "ffn_norm"),
    ("attention.wq", "attention.wk", "attention.wv"), "attention.wo",
    ("feed_forward.w1", "feed_forward.w3"), "feed_forward.w2", "norm", "output", Activation.SILU,
    interleaved=True,
)  # fmt: skip
LLAMA = Naming(  # as transformers has it, and MiniMind
    "Llama", "embed_tokens", None, "layers", ("input_layernorm", "post_attention_layernorm"),
    ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"), "self_attn.o_proj",
    ("mlp.gate_proj", "mlp.up_proj"), "mlp.down_proj", "norm", "lm_head", Activation.SILU,
    qk_norms=("self_attn.q_norm", "self_attn.k_norm"),
)  # fmt: skip

NAMINGS = NANOGPT, BOOK, BOOK_FAST, BOOK_LLAMA, LECTURE, LLAMA2_C, LLAMA
KNOWN = Message(
    "nanoGPT, Raschka's book, the “Let's build GPT” lecture, llama2.c, MiniMind, GPT-2 or Llama"
)


def naming_of(names: Container[str]) -> Naming | None:
    """Returns the naming that fits best, if most of its telling tensors are there."""
    best = max(NAMINGS, key=lambda each: each.fit(names))
    return best if best.fit(names) >= 3 else None


def layout(naming: Naming, config: Config) -> Layout:
    """Returns where a model's weights are. What the first block has, every block must have."""
    width = config.d_model
    hidden = config.d_mlp
    has = dict[str, bool]()

    def is_there(tensors: Tensors, name: str) -> bool:
        return has.setdefault(re.sub(r"^\w+\.\d+\.", "", name), name in tensors)

    def norm(tensors: Tensors, name: str, size: int = width) -> Norm:
        scale, shift = ("scale", "shift") if f"{name}.scale" in tensors else ("weight", "bias")
        is_shifted = config.norm == "layer" and (
            naming.transposed or is_there(tensors, f"{name}.{shift}")
        )
        own = tensors.take(f"{name}.{scale}", size)
        return Norm(own, tensors.take(f"{name}.{shift}", size) if is_shifted else None)

    def block(tensors: Tensors, layer: int) -> Block:
        at = f"{naming.blocks}.{layer}"

        def linear(rows: dict[str, int], columns: int) -> Linear:
            rows = {f"{at}.{name}": count for name, count in rows.items()}
            (name, count), *others = rows.items()
            if naming.transposed:
                return Linear(
                    tensors.take(f"{name}.weight", columns, count).T,
                    tensors.take(f"{name}.bias", count),
                )
            bias = is_there(tensors, f"{name}.bias")
            return (
                tensors.stacked(rows, columns, bias)
                if others
                else tensors.linear(name, count, columns, bias)
            )

        qk_norms = (naming.qk_norms or ()) if config.qk_norm else ()
        return Block(
            norm(tensors, f"{at}.{naming.norms[0]}"),
            linear(_qkv_rows(naming, config), width),
            linear({naming.projection: width}, config.n_heads * config.d_value),
            Mlp(
                norm=norm(tensors, f"{at}.{naming.norms[1]}"),
                up=linear(dict.fromkeys(naming.up, hidden), width),
                down=linear({naming.down: width}, hidden),
            ),
            *(norm(tensors, f"{at}.{name}", config.d_head) for name in qk_norms),
        )

    return Layout(
        tokens=f"{naming.tokens}.weight",
        positions=naming.positions and f"{naming.positions}.weight",
        unembedding=f"{naming.output}.weight",
        block=block,
        final_norm=lambda tensors: norm(tensors, naming.final_norm),
        takes_output_bias=not naming.transposed,
    )


def _qkv_rows(naming: Naming, config: Config) -> dict[str, int]:
    if HEAD in naming.qkv[0]:
        return {
            name.format(head=n): config.d_head for name in naming.qkv for n in range(config.n_heads)
        }
    widths = config.qkv_sizes if len(naming.qkv) > 1 else [sum(config.qkv_sizes)]
    return dict(zip(naming.qkv, widths, strict=True))
