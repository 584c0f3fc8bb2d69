"""How well rules stand in for heads, on texts that they were not fitted on: docs/rules.md.

.venv/bin/python benchmarks/rules.py [--model NAME]... [--length 64]... [--text FILE]...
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

from headscope.models import head_rules, load
from headscope.models.heads import Head
from headscope.models.rules.passages import cut_passages, reference_text, visit
from headscope.models.rules.rule import Rule, overlap
from headscope.models.runs.model import Model
from headscope.models.runs.trace import Trace

TOKENS = 1024  # of each text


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


def report(model: Model, name: str, pieces: list[str]) -> None:
    rules, plain = head_rules(model), [model.run(piece) for piece in pieces]
    start_only = {
        h: replace(r, coefficients=(("start token", r.start_only_coefficient),))
        for h, r in rules.items()
    }
    untouched = perplexity(plain)

    def rise(count: int, mode: str, using: dict[Head, Rule]) -> str:
        model.rules.result = using
        masks = dict.fromkeys(list(rules)[:count], mode)
        value = perplexity([model.run(piece, masks=masks) for piece in pieces])
        model.rules.result = rules
        return f"{value / untouched - 1:+.0%}"

    for label, mode, using in (
        ("**rules**", "rule", rules),
        ("start-only rules", "rule", start_only),
        ("means", "mean", rules),
        ("zeroed", "zero", rules),
    ):
        fit = f"{mean_overlap(plain, using):.2f}" if mode == "rule" else "–"
        rises = [rise(len(rules) * quarters // 4, mode, using) for quarters in (1, 2, 3)]
        row(
            f"{name} ({untouched:.1f})" if using is rules and mode == "rule" else "",
            label,
            fit,
            *rises,
        )


def time_the_fit(model: Model) -> None:
    reference = cut_passages(reference_text(), model.tokenizer, model.config)
    one_pass = seconds(lambda: [None for _ in visit(model.transformer, reference)])
    fit = seconds(lambda: head_rules(model))
    print(f"\nThe fit took {fit:.1f} s: {fit / one_pass:.1f} passes over the reference text.")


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
                for path in options.text or sorted(TEXTS.glob("*.txt")):
                    report(model, path.stem, passages(model, path.read_text("utf-8"), length))


if __name__ == "__main__":
    main()
