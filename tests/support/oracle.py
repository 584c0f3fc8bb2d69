"""`transformers` as the independent source of right answers."""

from contextlib import ExitStack
from functools import cache

import torch
from transformers import AutoModelForCausalLM

from headscope.models.loading.catalog import CATALOG

PROJECTIONS = ("attn.c_proj", "attention.dense", "self_attn.o_proj", "attention.out_proj")


@cache
def oracle(source, dtype=torch.float32):
    name = CATALOG[source].repo if source in CATALOG else str(source)
    model = AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager", dtype=dtype)
    return model.eval().requires_grad_(False)


def projections(model):
    """Each layer's output projection, whose input is the heads' context vectors side by side."""
    return [module for name, module in model.named_modules() if name.endswith(PROJECTIONS)]


def run(model, ids, replace=None):
    """`replace` maps a head to what its context vectors become, or to a function of them.

    The result also has `contexts`.
    """
    heads, contexts = model.config.num_attention_heads, []

    def hook(module, inputs):
        context = inputs[0].unflatten(-1, (heads, -1)).clone()  # [batch, tokens, heads, d]
        for (layer, head), value in (replace or {}).items():
            if layer == len(contexts):
                own = context[:, :, head].clone()
                context[:, :, head] = torch.as_tensor(value(own) if callable(value) else value)
        contexts.append(context)
        return context.flatten(-2)

    with ExitStack() as hooks:
        for module in projections(model):
            hooks.enter_context(module.register_forward_pre_hook(hook))
        ids = torch.atleast_2d(torch.as_tensor(ids))
        result = model(ids, output_attentions=True, output_hidden_states=True)
    result.contexts = contexts
    return result


def every_head(model):
    return [(layer, h) for layer in range(model.config.layers) for h in range(model.config.heads)]


def gaps(trace, expected):
    """The largest differences from the oracle: in attention, and in logits."""
    attention = max(
        abs(trace.attention(head) - expected.attentions[head[0]][0, head[1]].numpy()).max()
        for head in every_head(trace.model)
    )
    count = len(trace.ids)
    positions = {*range(0, count, max(1, count // 8)), count - 1}
    logits = max(abs(trace.logits(n) - expected.logits[0, n].numpy()).max() for n in positions)
    return attention, logits
