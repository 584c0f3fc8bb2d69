"""Models that only their own code can run: families of `transformers`, and modules written here.

Each written module keeps its weights in `seen`, and multiplies its heads' results by `gains`.
That is the oracle for what is watched.
"""

import math

import torch
import transformers
from torch import nn
from torch.nn import functional

from support import tiny

V, D, H, L = tiny.VOCABULARY, 32, 4, 2
SIZES = tiny.SIZES | {"intermediate_size": 48, "num_key_value_heads": 2, "pad_token_id": 1}
EXPERTS = {"num_local_experts": 4, "num_experts": 4, "num_experts_per_tok": 2}
SMALL_EXPERTS = EXPERTS | {"moe_intermediate_size": 16, "shared_expert_intermediate_size": 16}
LINEAR_ATTENTION = {
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "head_dim": 16,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
FAMILIES = {
    "bloom": {},
    "codegen": {"rotary_dim": 4},
    "cohere": {},
    "deepseek_v3": {
        "num_key_value_heads": 4,
        "n_routed_experts": 4,
        "num_experts_per_tok": 2,
        "n_group": 1,
        "topk_group": 1,
        "first_k_dense_replace": 1,
        "moe_intermediate_size": 16,
        "kv_lora_rank": 12,
        "q_lora_rank": 12,
        "qk_rope_head_dim": 4,
        "qk_nope_head_dim": 8,
        "v_head_dim": 6,
    },
    "falcon": {},
    "gemma": {"head_dim": 12},
    "gemma2": {"head_dim": 12, "sliding_window": 5, "query_pre_attn_scalar": 20},
    "gpt_bigcode": {"num_key_value_heads": 1},
    "gpt_oss": EXPERTS | {"head_dim": 8, "sliding_window": 5},
    "gptj": {"rotary_dim": 4},
    "granite": {"attention_multiplier": 0.2, "logits_scaling": 3.0},
    "jamba": EXPERTS | {"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False},
    "lfm2": {"layer_types": ["conv", "full_attention", "full_attention"]},
    "mistral": {"sliding_window": 30},
    "mixtral": EXPERTS,
    "mpt": {"max_seq_len": 200},
    "nanochat": {},
    "olmo2": {},
    "olmoe": EXPERTS,
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 32},
    "phi": {},
    "phi3": {},
    "qwen3_5_text": LINEAR_ATTENTION,
    "qwen3_moe": SMALL_EXPERTS,
    "smollm3": {},
    "stablelm": {"partial_rotary_factor": 0.5},
    "starcoder2": {},
}


def family(name, attention="eager"):
    config = transformers.AutoConfig.for_model(name, **SIZES | FAMILIES[name])
    made = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    return tiny.scrambled(made)


def save_family(name, folder):
    family(name).save_pretrained(folder)
    tiny.tokenizer().save(str(folder / "tokenizer.json"))
    return folder


class Hidden(nn.Module):
    """Wraps a `transformers` model so that nothing tells our own pass what it is."""

    def __init__(self, model):
        super().__init__()
        self.inner = model
        self.unknown = nn.Parameter(torch.zeros(1))

    def forward(self, ids):
        return self.inner(ids, use_cache=False).logits


def future(n):
    return torch.ones(n, n, dtype=torch.bool).triu(1)


class Attention(nn.Module):
    """The projections of a layer. Subclasses mix the values, each in its own way."""

    def __init__(self):
        super().__init__()
        self.to_qkv = nn.Linear(D, 3 * D)
        self.out = nn.Linear(D, D)
        self.gains = torch.ones(H)

    def forward(self, x):
        q, k, v = self.to_qkv(x).unflatten(-1, (3, H, -1)).unbind(-3)  # [..., T, H, d]
        return self.out((self.mix(q, k, v) * self.gains[:, None]).flatten(-2))


class Einsum(Attention):
    def mix(self, q, k, v):
        scores = torch.einsum("...ihd,...jhd->...hij", q, k) / 3
        self.seen = scores.masked_fill(future(q.shape[-3]), -torch.inf).softmax(-1)
        return torch.einsum("...hij,...jhd->...ihd", self.seen, v)


class KeysFirst(Attention):
    """Has its keys along the rows, and its heads before the batch."""

    def mix(self, q, k, v):
        q, k, v = (x.permute(2, 0, 1, 3) for x in (q, k, v))
        weights = (k @ q.mT / 2).masked_fill(future(q.shape[-2]).T, -torch.inf).softmax(-2)
        self.seen = weights.permute(1, 0, 3, 2)
        return (v.mT @ weights).permute(1, 3, 0, 2)


class OwnSoftmax(Attention):
    """With ALiBi, and the 1 in the denominator that lets a head attend to nothing."""

    def mix(self, q, k, v):
        q, k, v = (x.transpose(1, 2) for x in (q, k, v))
        positions = torch.arange(q.shape[-2])
        slopes = 2.0 ** -torch.arange(1, H + 1)[:, None, None]
        scores = q @ k.mT / math.sqrt(8) - slopes * (positions[:, None] - positions).abs()
        powers = scores.exp().tril()
        self.seen = powers / (1 + powers.sum(-1, keepdim=True))
        return (self.seen @ v).transpose(1, 2)


class Fused(Attention):
    def mix(self, q, k, v):
        q, k, v = (x.transpose(1, 2) for x in (q, k, v))
        scores = torch.tensor(q.detach().numpy() @ k.detach().mT.numpy()) / math.sqrt(8)
        self.seen = scores.masked_fill(future(q.shape[-2]), -torch.inf).softmax(-1)
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2)


class OneHead(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v = nn.Linear(D, 6), nn.Linear(D, 6), nn.Linear(D, D // H)

    def forward(self, x):
        scores = self.q(x) @ self.k(x).transpose(-2, -1) * D**-0.5
        self.seen = scores.masked_fill(future(x.shape[1]), -torch.inf).softmax(-1)
        return self.seen @ self.v(x)


class ModulePerHead(nn.Module):
    def __init__(self):
        super().__init__()
        self.each = nn.ModuleList(OneHead() for _ in range(H))
        self.gains = torch.ones(H)

    def forward(self, x):
        results = [head(x) * gain for head, gain in zip(self.each, self.gains, strict=True)]
        self.seen = torch.stack([head.seen for head in self.each], 1)
        return torch.cat(results, -1)


class Block(nn.Module):
    def __init__(self, attention):
        super().__init__()
        self.norm = nn.RMSNorm(D)
        self.attention = attention()
        self.mlp = nn.Sequential(nn.Linear(D, 40), nn.Tanh(), nn.Linear(40, D))

    def forward(self, x):
        x = x + self.attention(self.norm(x))
        return x + self.mlp(x)


class Written(nn.Module):
    def __init__(self, attention=Einsum, n_ctx=64):
        super().__init__()
        self.table = nn.Parameter(torch.randn(V, D))
        self.places = nn.Parameter(torch.randn(n_ctx, D))
        self.stack = nn.Sequential(*(Block(attention) for _ in range(L)))
        self.last = nn.Linear(D, V)

    def embedded(self, ids):
        return self.table[ids] + self.places[torch.arange(ids.shape[-1])]

    def forward(self, ids):
        return self.last(self.stack(self.embedded(ids)))


class OneText(Written):
    def forward(self, ids):
        (_,) = ids.shape
        return super().forward(ids)


class LastOnly(Written):
    def forward(self, ids):
        return self.last(self.stack(self.embedded(ids))[:, -1])


class CappedWithTargets(Written):
    """As nanoGPT, it gives every token's logits only with a loss."""

    def forward(self, ids, targets=None):
        logits = 3 * torch.tanh(super().forward(ids) / 3)
        if targets is None:
            return logits[:, [-1]], None
        return logits, functional.cross_entropy(logits.flatten(0, 1), targets.flatten())


WRITTEN = {
    "einsum": Written,
    "keys first": lambda: Written(KeysFirst),
    "own softmax": lambda: Written(OwnSoftmax),
    "fused": lambda: Written(Fused),
    "module per head": lambda: Written(ModulePerHead),
    "one text": OneText,
    "last only": LastOnly,
    "capped with targets": CappedWithTargets,
}


def written(name="einsum"):
    return tiny.scrambled(WRITTEN[name]())


class TorchLayers(nn.Module):
    def __init__(self, batch_first, causal=True):
        super().__init__()
        self.batch_first, self.causal = batch_first, causal
        self.embed = nn.Embedding(V, D)
        layer = nn.TransformerEncoderLayer(D, H, 48, batch_first=batch_first)
        self.encoder = nn.TransformerEncoder(layer, L, enable_nested_tensor=False)
        self.decoder = nn.Linear(D, V)

    def mask(self, n):
        return nn.Transformer.generate_square_subsequent_mask(n) if self.causal else None

    def forward(self, ids):
        x = self.encoder(self.embed(ids), self.mask(ids.shape[int(self.batch_first)]))
        return functional.log_softmax(self.decoder(x), dim=-1)


SCRIPT = """\
from pathlib import Path
from support import own_code, tiny

Path(__file__).with_name("ran").touch()

def build():
    return own_code.written(), tiny.tokenizer()._tokenizer
"""


def save_script(folder, source=SCRIPT):
    """Returns the source of a script, which leaves a file named "ran" beside it when it is run."""
    (folder / "mine.py").write_text(source, "utf-8")
    return f"{folder / 'mine.py'}:build"
