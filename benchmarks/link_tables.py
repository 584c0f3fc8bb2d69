"""A link's table of words: how long it takes, and whether its words beat random ones.

.venv/bin/python benchmarks/link_tables.py --model gpt2 --model smollm2-135m
"""

import argparse
import random
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path
from statistics import median

import numpy as np
from timing import against, header, ms, row, seconds, text_of_length

from headscope.explorer.compute.engine import Engine
from headscope.explorer.compute.frame import Frame, Request
from headscope.explorer.compute.link_rows import LinkTable
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.explorer.views.steps.compute import StepsResult
from headscope.models import describe_link, load
from headscope.models.analysis.one_head.swaps import Reruns, Swap, rerun
from headscope.models.heads import Head
from headscope.models.runs.model import Model
from headscope.models.work import finish

SENTENCES = Path(__file__).with_name("sentences.txt")  # model-written, before the first run
N_LINKS = 30
N_RANDOM_WORDS = 200
STRONG = 0.3
ROUNDS = 3

_openings = count(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", action="append", help="default: gpt2")
    parser.add_argument("--only", choices=("speed", "words"), help="default: both")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.model or ["gpt2"]:
        model = load(name)
        if options.only != "words":
            report_speed(name, model)
        if options.only != "speed":
            report_words(name, model, random.Random(options.seed))


def report_speed(name: str, model: Model) -> None:
    engine = Engine(model, ModelChoice(name))
    last = model.config.n_layers - 1
    early, middle, late = ((layer, 2) for layer in (last // 3, 2 * last // 3, last))
    fresh_text = text_of_length(model, 256)
    header(name, "Ours", "Beside", "Ratio")
    _wait(engine, _link(engine, late, 3), _is_done)  # the vocabulary and the means are made once

    def beside_fresh_texts(title: str, work: Callable[[], float], target: float = 0) -> None:
        pairs = [(work(), seconds(lambda: model.run(fresh_text).logits())) for _ in range(ROUNDS)]
        ours, fresh = map(median, zip(*pairs, strict=True))
        ratio = against(ours / fresh, target, at_most=True) if target else f"{ours / fresh:.2f}×"
        row(title, ms(ours), f"256 tokens {ms(fresh)}", ratio)

    def first(head: Head, span: int, until: Callable[[LinkTable], bool]) -> Callable[[], float]:
        return lambda: _wait(engine, _link(engine, head, span), until)

    beside_fresh_texts("First rows, over 50 tokens, last layer", first(late, 50, _has_rows), 2)
    beside_fresh_texts("All of that table", first(late, 50, _is_done))
    for head in (early, late):
        beside_fresh_texts(f"A table over 3 tokens, layer {head[0]}", first(head, 3, _is_done))

    def second(before: Head, head: Head, span: int) -> float:
        state = _link(engine, before, span)
        list(engine.answer(Request(state)))  # with what the window does in its spare time
        return _wait(engine, replace(state, head=head), _is_done)

    for span, before, head in ((5, late, middle), (5, middle, late), (20, late, middle)):
        pairs = [(second(before, head, span), first(head, span, _is_done)()) for _ in range(ROUNDS)]
        ours, alone = map(median, zip(*pairs, strict=True))
        title = f"Layer {head[0]} after layer {before[0]}, over {span} tokens"
        row(title, ms(ours), f"as the first {ms(alone)}", against(ours / alone, 0.4, at_most=True))


def _link(engine: Engine, head: Head, span: int) -> State:
    """Runs a new text, and returns the State that shows its link over the last `span` tokens."""
    text = f"{next(_openings)}. {text_of_length(engine.model, span + 10)}"
    tokens = engine.model.tokenize(text, None)
    state = State(engine.model_info.choice, text, head=head, second=tokens.anchor(-1 - span))
    engine.complete(replace(state, view=View.LAYERS))
    return state


def _wait(engine: Engine, state: State, until: Callable[[LinkTable], bool]) -> float:
    start = time.perf_counter()
    for reply in engine.answer(Request(state)):
        result = reply.focus.view if isinstance(reply, Frame) and reply.focus else None
        if isinstance(result, StepsResult) and result.table and until(result.table):
            return time.perf_counter() - start
    raise AssertionError("the last Frame has the whole table")


def _has_rows(table: LinkTable) -> bool:
    return len(table.rows) > 1 and all(line.writes for line in table.rows)


def _is_done(table: LinkTable) -> bool:
    return bool(table.tried and table.tried.selectivity) and _has_rows(table)


def report_words(name: str, model: Model, rng: random.Random) -> None:
    """Each named word is compared with random tokens of the whole vocabulary, by real runs."""
    swaps = [
        Swap(trace, head, query, key, key)
        for trace in map(model.run, SENTENCES.read_text("utf-8").splitlines())
        for head in model.config.all_heads
        for query, key in np.argwhere(trace.attention(head) >= STRONG).tolist()
        if 0 < key < query
    ]
    header(f"{name}: {N_LINKS} of {len(swaps):,} strong links", "Named", "Random words beaten")
    beaten = []
    for swap in rng.sample(swaps, N_LINKS):
        trace, (layer, head_index), query, key, _ = swap
        link = describe_link(trace, swap.head, query, key)
        others = rng.sample(range(model.tokenizer.base_vocab_size), N_RANDOM_WORDS)
        reruns: Reruns = {}
        finish(rerun(swap, others, reruns))
        weights = np.array([run.layers[layer].weights[head_index] for run in reruns.values()])
        title = f"{layer}.{head_index}, {trace.labels[query]} to {trace.labels[key]}"
        if link.best:
            beaten.append(float((weights < min(map(link.tried.__getitem__, link.best))).mean()))
            row(title, " ".join(map(model.tokenizer.label, link.best)), f"{beaten[-1]:.0%}")
        else:
            row(title, f"none: a typical word gets {link.typical:.0%}", "")
    n_met = sum(share >= 0.9 for share in beaten)
    print(f"\nWords are named for {len(beaten)} links. In {n_met}, the weakest beats nine in ten.")


if __name__ == "__main__":
    main()
