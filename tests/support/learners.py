"""Modules with the tensor names of other learners' code, each with a forward pass of its own."""

import torch
from torch import nn
from torch.nn import functional

from support.checkpoints import CONTEXT, bag
from support.tiny import VOCABULARY, scrambled


class Lecture(nn.Module):
    """A module for each head. Its notebook divides the scores by the root of the whole width."""

    def __init__(self, vocabulary=65, width=24, heads=3, notebook=False):
        super().__init__()
        self.scale = (width if notebook else width // heads) ** -0.5

        def head():
            made = bag(
                **{
                    x: nn.Linear(width, width // heads, bias=False)
                    for x in ("key", "query", "value")
                }
            )
            made.register_buffer("tril", torch.ones(CONTEXT, CONTEXT).tril())
            return made

        def block():
            net = nn.Sequential(nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width))
            sa = bag(
                heads=nn.ModuleList(head() for _ in range(heads)), proj=nn.Linear(width, width)
            )
            return bag(sa=sa, ffwd=bag(net=net), ln1=nn.LayerNorm(width), ln2=nn.LayerNorm(width))

        self.token_embedding_table = nn.Embedding(vocabulary, width)
        self.position_embedding_table = nn.Embedding(CONTEXT, width)
        self.blocks = nn.ModuleList([block(), block()])
        self.ln_f = nn.LayerNorm(width)
        self.lm_head = nn.Linear(width, vocabulary)
        scrambled(self)

    def forward(self, ids):
        x = self.token_embedding_table(ids) + self.position_embedding_table.weight[: ids.shape[1]]
        for b in self.blocks:
            read = b.ln1(x)
            each = [
                functional.scaled_dot_product_attention(
                    h.query(read), h.key(read), h.value(read), is_causal=True, scale=self.scale
                )
                for h in b.sa.heads
            ]
            x = x + b.sa.proj(torch.cat(each, -1))
            x = x + b.ffwd.net(b.ln2(x))
        return self.lm_head(self.ln_f(x)), None


class ScaleNorm(nn.Module):
    def __init__(self, width, eps):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(width))
        self._eps = eps

    def forward(self, x):
        return x * (x.square().mean(-1, keepdim=True) + self._eps).rsqrt() * self.scale


# Tokens, blocks, final norm and output. In a block: two norms, q k v o, the MLP, q and k norms.
LLAMA_NAMES = {
    "llama2.c": "tok_embeddings layers norm output attention_norm ffn_norm attention.wq "
    "attention.wk attention.wv attention.wo feed_forward.w1 feed_forward.w3 feed_forward.w2",
    "book": "tok_emb trf_blocks final_norm out_head norm1 norm2 att.W_query att.W_key att.W_value "
    "att.out_proj ff.fc1 ff.fc2 ff.fc3 att.q_norm att.k_norm",
    "minimind": "model.embed_tokens model.layers model.norm lm_head input_layernorm "
    "post_attention_layernorm self_attn.q_proj self_attn.k_proj self_attn.v_proj self_attn.o_proj "
    "mlp.gate_proj mlp.up_proj mlp.down_proj self_attn.q_norm self_attn.k_norm",
}


class Rotating(nn.Module):
    """Llama's maths under one of those sets of names. It rotates by complex multiplication."""

    def __init__(self, style, base, *, qk_norm=False, factor=None, size=8, vocabulary=VOCABULARY):
        super().__init__()
        self.names = LLAMA_NAMES[style].split()
        self.size = size
        self.pairs_are_neighbours = style == "llama2.c"
        self.qk_norm = qk_norm
        width = 32
        eps = 1e-6 if qk_norm else 1e-5
        norm = ScaleNorm if qk_norm and style == "book" else nn.RMSNorm
        tokens, blocks, final, output, *inner = self.names
        self.put(tokens, nn.Embedding(vocabulary, width))
        for layer in range(2):
            shapes = [
                (width, 4 * size),
                (width, 2 * size),
                (width, 2 * size),
                (4 * size, width),
                (width, 40),
                (width, 40),
                (40, width),
            ]
            parts = [
                norm(width, eps),
                norm(width, eps),
                *(nn.Linear(*x, bias=False) for x in shapes),
            ]
            parts += [norm(size, eps), norm(size, eps)] * qk_norm
            for name, part in zip(inner, parts, strict=False):
                self.put(f"{blocks}.{layer}.{name}", part)
        self.put(final, norm(width, eps))
        self.put(output, nn.Linear(width, vocabulary, bias=False))
        speeds = base ** -(torch.arange(0, size, 2) / size)
        if factor:  # Llama 3 slows the slow pairs
            fast = ((8192 * speeds / (2 * torch.pi) - 1) / 3).clamp(0, 1)
            speeds = speeds * (fast + (1 - fast) / factor)
        angles = torch.arange(2048)[:, None] * speeds
        self.register_buffer("cos", angles.cos(), persistent=style == "book")
        self.register_buffer("sin", angles.sin(), persistent=style == "book")
        scrambled(self)

    def put(self, name, part):
        *path, last = name.split(".")
        owner = self
        for step in path:
            if not hasattr(owner, step):
                owner.add_module(step, nn.Module())
            owner = getattr(owner, step)
        owner.add_module(last, part)

    def turned(self, x):
        a, b = (x[..., 0::2], x[..., 1::2]) if self.pairs_are_neighbours else x.chunk(2, -1)
        turned = torch.complex(a, b) * torch.complex(self.cos, self.sin)[: x.shape[-2]]
        return torch.cat([turned.real, turned.imag], -1)

    def forward(self, ids):
        tokens, blocks, final, output, *inner = self.names
        x = self.get_submodule(tokens)(ids)
        for layer in range(2):
            n1, n2, *layers = (
                self.get_submodule(f"{blocks}.{layer}.{name}")
                for name in inner[: 9 + 2 * self.qk_norm]
            )
            q, k, v = (f(n1(x)).unflatten(-1, (-1, self.size)).transpose(1, 2) for f in layers[:3])
            q, k = (layers[7](q), layers[8](k)) if self.qk_norm else (q, k)
            mixed = functional.scaled_dot_product_attention(
                self.turned(q), self.turned(k), v, is_causal=True, enable_gqa=True
            )
            x = x + layers[3](mixed.transpose(1, 2).flatten(2))
            x = x + layers[6](functional.silu(layers[4](n2(x))) * layers[5](n2(x)))
        return self.get_submodule(output)(self.get_submodule(final)(x))
