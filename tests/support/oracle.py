"""`transformers` as the independent source of right answers."""

from contextlib import ExitStack
from functools import cache, partial
from itertools import product

import torch
from torch.overrides import TorchFunctionMode
from transformers import AutoModelForCausalLM

from headscope.models.loading.catalog import CATALOG
from headscope.models.work import finish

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
    heads = model.config.num_attention_heads
    contexts = []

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


def chances_with_and_without(theirs, model, head, passage):
    """A passage's target, as `transformers` predicts it with the head and with our mean of it."""
    mean = finish(model.means.work()).heads[head]
    runs = (run(theirs, passage.ids, change) for change in (None, {head: mean}))
    return [float(each.logits[0, -1].softmax(0)[passage.target]) for each in runs]


def every_head(model):
    return [
        (layer, h) for layer in range(model.config.n_layers) for h in range(model.config.n_heads)
    ]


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


class Relinking(TorchFunctionMode):
    """Steps into eager attention: its softmax, and the product with the values that follows."""

    def __init__(self, weights, mixed):
        super().__init__()
        self.weights = weights
        self.mixed = mixed
        self.layer = -1
        self.is_open = False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        name = getattr(function, "__name__", "")
        if name == "softmax":
            self.layer = self.layer + 1
            self.is_open = True
            self.weights(self.layer, result[0])
        elif name == "matmul" and self.is_open:
            self.is_open = False
            self.mixed(self.layer, result[0], args[0][0], args[1][0])
        return result


def remembered(count, first, last):
    """[queries, keys]: which keys a memory lets each query see."""
    return torch.tensor(
        [[k <= q and (k < first or q - k < last) for k in range(count)] for q in range(count)]
    )


def run_masked(theirs, ids, masks, means=None, by_rule=None):
    """Applies masks at every kind of site, in plain loops. `by_rule` gives a rule's weights."""
    tokens = range(len(ids))
    heads = range(theirs.config.num_attention_heads)

    is_remembered = remembered(len(ids), *masks["memory"]) if "memory" in masks else None

    def narrowest(*sites):
        return next((masks[site] for site in sites if site in masks), 1.0)

    def of_head(layer, h, at):
        return narrowest((layer, h, at), (layer, None, at), (layer, h), (layer, None))

    def of_links(layer, h, at):
        sites = {key: [(layer, h, at, key), (layer, None, at, key)] for key in tokens}
        return {key: narrowest(*each) for key, each in sites.items() if masks.keys() & each}

    def changed(own, value, mean):
        return mean() if value == "mean" else own * {"zero": 0, "rule": 1}.get(value, value)

    def weights(layer, grid):
        for h, at in product(heads, tokens):
            seen = grid[h, at] > 0
            if of_head(layer, h, at) == "rule":
                grid[h, at] = torch.as_tensor(by_rule((layer, h))[at])
            if is_remembered is not None:
                seen &= is_remembered[at]
                grid[h, at] = grid[h, at] * seen / (grid[h, at] * seen).sum()
            if held := {key: x for key, x in of_links(layer, h, at).items() if x != "mean"}:
                row = grid[h, at]
                row[list(held)] = 0
                seen[list(held)] = False
                row *= max(1 - sum(held.values()), 0) / (row.sum() if seen.any() else 1)
                row[list(held)] = row.new_tensor(list(held.values()))
                row /= row.sum() or 1

    def mixed(layer, context, grid, values):
        for h, at in product(heads, tokens):
            for key in (key for key, x in of_links(layer, h, at).items() if x == "mean"):
                context[h, at] += grid[h, at, key] * (means.values[layer, h] - values[h, key])
            mean = partial(lambda h: means.heads[layer, h], h)
            context[h, at] = changed(context[h, at], of_head(layer, h, at), mean)

    def mlp(layer, module, inputs, written):
        for at in tokens:
            value = narrowest((f"mlp {layer}", at), f"mlp {layer}")
            written[0, at] = changed(written[0, at], value, lambda: means.mlps[layer])

    named = dict(theirs.named_modules())
    ends = [x for name, x in named.items() if name.endswith(".post_feedforward_layernorm")]
    ends = ends or [x for name, x in named.items() if name.endswith(".mlp")]
    with ExitStack() as hooks, Relinking(weights, mixed):
        for layer, module in enumerate(ends):
            hooks.enter_context(module.register_forward_hook(partial(mlp, layer)))
        return theirs(torch.tensor([ids]), output_attentions=True)


def logits(gpt2, text):
    return run(oracle("gpt2"), gpt2.run(text).ids).logits[0, -1]


def metric(logits, target, against):
    return float(logits[target] - (logits.mean() if against is None else logits[against]))


def mlps_of(model):
    """What writes each MLP's output into the stream."""
    last = ".post_feedforward_layernorm" if "gemma" in model.config.model_type else ".mlp"
    return [module for path, module in model.named_modules() if path.endswith(last)]


def mlp_outputs(model, ids):
    outputs = []
    with ExitStack() as hooks:
        for mlp in mlps_of(model):
            hooks.enter_context(mlp.register_forward_hook(lambda *seen: outputs.append(seen[2])))
        run(model, ids)
    return outputs


def lead(result, target, against):
    logits = result.logits[0, -1]
    return float(logits[list(target)].logsumexp(0) - logits[list(against)].logsumexp(0))
