"""Modules with the tensor names of nanoGPT and Raschka's book, independent of our own pass."""

import shutil

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional

from support.tiny import scrambled

CONTEXT = 24


def bag(**parts):
    return nn.ModuleDict(parts)


def attend(q, k, v, heads):
    q, k, v = (x.view(len(x), heads, -1).transpose(0, 1) for x in (q, k, v))
    return (
        functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(0, 1).flatten(1)
    )


class Nano(nn.Module):
    def __init__(self, width=16, heads=2, vocabulary=50304, bias=False, approximate="none"):
        super().__init__()
        self.heads = heads
        self.approximate = approximate

        def linear(a, b):
            return nn.Linear(a * width, b * width, bias=bias)

        def block():
            return bag(
                ln_1=nn.LayerNorm(width, bias=bias),
                attn=bag(c_attn=linear(1, 3), c_proj=linear(1, 1)),
                ln_2=nn.LayerNorm(width, bias=bias),
                mlp=bag(c_fc=linear(1, 4), c_proj=linear(4, 1)),
            )

        self.transformer = bag(
            wte=nn.Embedding(vocabulary, width),
            wpe=nn.Embedding(CONTEXT, width),
            h=nn.ModuleList([block(), block()]),
            ln_f=nn.LayerNorm(width, bias=bias),
        )
        self.lm_head = nn.Linear(width, vocabulary, bias=False)
        self.lm_head.weight = self.transformer.wte.weight
        scrambled(self)

    def forward(self, ids):
        t = self.transformer
        x = t.wte(torch.as_tensor(ids)) + t.wpe.weight[: len(ids)]
        for b in t.h:
            x = x + b.attn.c_proj(attend(*b.attn.c_attn(b.ln_1(x)).chunk(3, 1), self.heads))
            x = x + b.mlp.c_proj(
                functional.gelu(b.mlp.c_fc(b.ln_2(x)), approximate=self.approximate)
            )
        return self.lm_head(t.ln_f(x))


class ScaleShift(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(width))
        self.shift = nn.Parameter(torch.ones(width))

    def forward(self, x):
        x = x - x.mean(-1, keepdim=True)
        return x / (x.square().mean(-1, keepdim=True) + 1e-5).sqrt() * self.scale + self.shift


class Book(nn.Module):
    def __init__(self, width=128, heads=2, vocabulary=50257, bias=False, fast=False):
        super().__init__()
        self.heads = heads
        norm = nn.LayerNorm if fast else ScaleShift

        def block():
            if fast:
                att = bag(qkv=nn.Linear(width, 3 * width, bias=bias), proj=nn.Linear(width, width))
            else:
                names = ("W_query", "W_key", "W_value")
                att = bag(**{name: nn.Linear(width, width, bias=bias) for name in names})
                att["out_proj"] = nn.Linear(width, width)
                att.register_buffer("mask", torch.ones(CONTEXT, CONTEXT).triu(1))
            layers = nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width)
            return bag(
                att=att, ff=bag(layers=nn.Sequential(*layers)), norm1=norm(width), norm2=norm(width)
            )

        self.tok_emb = nn.Embedding(vocabulary, width)
        self.pos_emb = nn.Embedding(CONTEXT, width)
        self.trf_blocks = nn.ModuleList([block(), block()])
        self.final_norm = norm(width)
        self.out_head = nn.Linear(width, vocabulary, bias=False)
        scrambled(self)

    def forward(self, ids):
        x = self.tok_emb(torch.as_tensor(ids)) + self.pos_emb.weight[: len(ids)]
        for b in self.trf_blocks:
            *inputs, output = b.att.values()
            qkv = torch.cat([each(b.norm1(x)) for each in inputs], dim=1).chunk(3, 1)
            x = x + output(attend(*qkv, self.heads))
            x = x + b.ff.layers(b.norm2(x))
        return self.out_head(self.final_norm(x))


def at_step(source, folder, step):
    """A copy of a model's folder, whose weights differ by the step."""
    shutil.copytree(source, folder)
    tensors = {k: v * (1 + step / 5000) for k, v in load_file(folder / "model.safetensors").items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder
