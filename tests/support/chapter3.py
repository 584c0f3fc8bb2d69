"""Attention classes with the names and the maths of those in chapter 3 of Raschka's book."""

import torch
from torch import nn


def mixed(query, key, value, mask=None):
    scores = query @ key.mT / key.shape[-1] ** 0.5
    if mask is not None:
        count = scores.shape[-1]
        scores = scores.masked_fill(mask[:count, :count].bool(), -torch.inf)
    return scores.softmax(-1) @ value


class WithParameters(nn.Module):
    def __init__(self, d_in, d_out):
        super().__init__()
        for name in ("W_query", "W_key", "W_value"):
            setattr(self, name, nn.Parameter(torch.rand(d_in, d_out)))

    def forward(self, x):
        return mixed(x @ self.W_query, x @ self.W_key, x @ self.W_value)


class WithLinears(nn.Module):
    def __init__(self, d_in, d_out, bias=False):
        super().__init__()
        for name in ("W_query", "W_key", "W_value"):
            setattr(self, name, nn.Linear(d_in, d_out, bias))

    def forward(self, x):
        return mixed(self.W_query(x), self.W_key(x), self.W_value(x))


class Causal(WithLinears):
    def __init__(self, d_in, d_out, bias=False, context=6):
        super().__init__(d_in, d_out, bias)
        self.dropout = nn.Dropout(0.5)
        self.register_buffer("mask", torch.ones(context, context).triu(1))

    def forward(self, x):
        _, _, _ = x.shape  # it takes only a batch
        return self.dropout(mixed(self.W_query(x), self.W_key(x), self.W_value(x), self.mask))


class Wrapper(nn.Module):
    def __init__(self, d_in, d_out, num_heads):
        super().__init__()
        self.heads = nn.ModuleList(Causal(d_in, d_out) for _ in range(num_heads))

    def forward(self, x):
        return torch.cat([head(x) for head in self.heads], -1)


class MultiHead(Causal):
    def __init__(self, d_in, d_out, num_heads, bias=False):
        super().__init__(d_in, d_out, bias)
        self.num_heads = num_heads
        self.out_proj = nn.Linear(d_out, d_out)

    def contexts(self, x):
        parts = self.W_query(x), self.W_key(x), self.W_value(x)
        split = (each.unflatten(-1, (self.num_heads, -1)).transpose(1, 2) for each in parts)
        return mixed(*split, self.mask).transpose(1, 2).flatten(-2)

    def forward(self, x):
        return self.out_proj(self.contexts(x))
