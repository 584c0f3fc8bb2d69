"""How well rules stand in for heads, on texts that they were not fitted on: docs/rules.md.

.venv/bin/python benchmarks/rules.py [--model NAME]... [--length 64]... [--text FILE]...

The targets for the rise in perplexity, on the worse of the two texts:

    model     tokens  a quarter  half             three quarters
    SmolLM2   64      +20%       +80%
    GPT-2     64                 +16% (aim +10%)  +51% (aim +25%)
    GPT-2     256     aim +8%    aim +20%
"""

import argparse
import math
import os
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from timing import TEXTS, header, row, seconds
from torch.nn import functional

from headscope.models import head_rules, load
from headscope.models.core.hooks import Edit
from headscope.models.heads import Head
from headscope.models.rules.passages import cut_passages, run_passages
from headscope.models.rules.rule import Rule, overlap
from headscope.models.runs.model import Model
from headscope.models.runs.trace import Trace
from headscope.models.work import finish

TOKENS = 1024  # of each text
SPARE = 4  # a piece that is tokenized alone may have a few more tokens


def passages(model: Model, text: str, length: int) -> list[str]:
    """Consecutive pieces of the text, each `length` tokens with its start token."""
    spans = model.tokenizer.split(text, TOKENS + 1)[1]
    starts = [start for start, _ in spans[:: length - 1]]
    return [text[a:b] for a, b in pairwise(starts)]


def mean_overlap(traces: list[Trace], rules: dict[Head, Rule]) -> float:
    def one(trace: Trace, head: Head) -> float:
        patterns = trace.attention(head), trace.rule_attention(head[0], rules[head])
        return float(overlap(*map(torch.from_numpy, patterns)))

    return float(np.mean([one(trace, head) for trace in traces for head in rules]))


def perplexity(traces: list[Trace]) -> float:
    return math.exp(np.concatenate([trace.losses() for trace in traces]).mean())


class ByPosition(Edit):
    """Gives heads their average pattern over the reference text, whatever the words."""

    def __init__(self, model: Model, length: int) -> None:
        self.model = model
        self.heads = list[Head]()
        config = model.config
        text = "\n\n".join(model.cache.reference.texts)
        passages = cut_passages(text, model.tokenizer, config, length + SPARE)
        self.patterns = torch.zeros(config.n_layers, config.n_heads, *[passages.shape[1]] * 2)
        for _, layer, block, _ in run_passages(model.transformer, passages):
            weights = model.network.unedited_weights(layer, block)
            self.patterns[layer] += weights.sum(0) / len(passages)

    def weights(self, layer: int, weights: torch.Tensor, first: int) -> torch.Tensor:
        heads = [h for at, h in self.heads if at == layer]
        (new, total) = weights.shape[-2:]
        weights[:, heads] = self.patterns[layer, heads, total - new : total, :total]
        return weights

    def overlap(self, trace: Trace) -> float:
        count = len(trace.ids)
        real = torch.stack([trace.layer_attention(n, 0, count) for n in range(len(self.patterns))])
        return float(overlap(real, self.patterns[..., :count, :count]).mean())

    def perplexity(self, traces: list[Trace], heads: list[Head]) -> float:
        self.heads = heads
        transformer = self.model.transformer
        losses = []
        for ids in (torch.tensor([trace.ids]) for trace in traces):
            *_, last = run_passages(transformer, ids, self)
            logits = transformer.logits(last.activations.output[0, :-1])
            losses.append(functional.cross_entropy(logits, ids[0, 1:], reduction="none"))
        return math.exp(torch.cat(losses).mean())


def report(model: Model, name: str, pieces: list[str], average: ByPosition) -> None:
    rules = head_rules(model)
    plain = [model.run(piece) for piece in pieces]
    start_only = {
        h: replace(r, coefficients=(("start token", r.start_only_coefficient),))
        for h, r in rules.items()
    }
    untouched = perplexity(plain)
    counts = [len(rules) * quarters // 4 for quarters in (1, 2, 3)]

    def rise(count: int, mode: str, using: dict[Head, Rule]) -> str:
        fitted = model.rules.result
        model.rules.result = using
        masks = dict.fromkeys(list(rules)[:count], mode)
        value = perplexity([model.run(piece, masks=masks) for piece in pieces])
        model.rules.result = fitted
        return f"{value / untouched - 1:+.0%}"

    for label, mode, using in (
        ("**rules**", "rule", rules),
        ("start-only rules", "rule", start_only),
        ("means", "mean", rules),
        ("zeroed", "zero", rules),
    ):
        fit = f"{mean_overlap(plain, using):.2f}" if mode == "rule" else "–"
        rises = [rise(count, mode, using) for count in counts]
        row(
            f"{name} ({untouched:.1f})" if using is rules and mode == "rule" else "",
            label,
            fit,
            *rises,
        )
        if using is start_only:
            values = [average.perplexity(plain, list(rules)[:count]) for count in counts]
            fit = f"{np.mean(list(map(average.overlap, plain))):.2f}"
            row("", "average by position", fit, *(f"{x / untouched - 1:+.0%}" for x in values))


def time_the_fit(model: Model) -> None:
    batches = list(model.cache.reference.passages.batches())
    one_pass = seconds(
        lambda: [None for ids in batches for _ in run_passages(model.transformer, ids)]
    )
    print()
    for name, once in (("fit", model.rules), ("order", model.rule_order)):
        taken = seconds(lambda once=once: finish(once.work()))
        print(
            f"The {name} took {taken:.1f} s: {taken / one_pass:.1f} passes over the reference text."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", action="append", help="default: gpt2")
    parser.add_argument("--length", action="append", type=int, help="default: 64 and 256")
    parser.add_argument("--text", action="append", type=Path, help="default: those in texts/")
    options = parser.parse_args()
    with TemporaryDirectory() as os.environ["HEADSCOPE_CACHE"]:
        for source in options.model or ["gpt2"]:
            print(f"\n### {source}")
            time_the_fit(model := load(source))
            counts = [f"{len(head_rules(model)) * quarters // 4} heads" for quarters in (1, 2, 3)]
            for length in options.length or [64, 256]:
                header(f"{length} tokens (perplexity)", "Heads become", "Overlap", *counts)
                average = ByPosition(model, length)
                for path in options.text or sorted(TEXTS.glob("*.txt")):
                    pieces = passages(model, path.read_text("utf-8"), length)
                    report(model, path.stem, pieces, average)


if __name__ == "__main__":
    main()
