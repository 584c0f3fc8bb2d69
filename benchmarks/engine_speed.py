"""The engine beside `transformers`, the floor and, if it is installed, TransformerLens."""

import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from importlib.util import find_spec
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import torch
from timing import against, header, medians, ms, row, seconds, text_of_length
from transformers import AutoModelForCausalLM

from headscope.models import (
    ablation_effects,
    find_circuit,
    find_links,
    score_sources,
    study_pairs,
    what_and_where,
)
from headscope.models.loading.catalog import CATALOG
from headscope.models.loading.load import load
from headscope.models.runs.model import Model
from headscope.models.runs.trace import Trace
from headscope.models.work import finish

PROJECTIONS = ("attn.c_proj", "attention.dense", "self_attn.o_proj")
DRINK = "When Mary and John went to the store, John gave a drink to"
START = """
import sys
from headscope.models import head_evidence, head_rules, load

model = load(sys.argv[1])
model.run("The fat cat").logits()
"""
MEASUREMENTS = """
head_rules(model), head_evidence(model, (0, 0)), model.run("The", masks={(0, 0): "mean"})
"""
HELD = """
import gc, psutil, sys
from headscope.models import load
from headscope.models.core.heap import release_freed_memory

def resident():
    gc.collect()
    release_freed_memory()
    return psutil.Process().memory_info().rss

model = load(sys.argv[1])
tokenizer, size, before = model.tokenizer, model.config.float32_bytes, resident()
del model
print(before - resident(), size)
"""


class Peer:
    """`transformers` in float32, with eager attention, the weights kept and the last logit only."""

    def __init__(self, name: str) -> None:
        self.model = AutoModelForCausalLM.from_pretrained(
            CATALOG[name].repo, attn_implementation="eager", dtype=torch.float32
        )
        self.projections = [m for n, m in self.model.named_modules() if n.endswith(PROJECTIONS)]
        self._read = [
            tensor.detach()
            for module in [*self.model.base_model.modules(), self.model.get_output_embeddings()]
            if not isinstance(module, torch.nn.Embedding)  # only a row of those is read
            for tensor in module.parameters(recurse=False)
            if tensor.ndim == 2
        ]

    def floor(self) -> None:
        """Read once every matrix that a pass multiplies by."""
        for tensor in self._read:
            tensor.sum()

    @torch.inference_mode()
    def run(self, ids: list[int], masked: tuple[int, int] | None = None) -> torch.Tensor:
        def zero(module: Any, inputs: Any) -> None:
            inputs[0].unflatten(-1, (self.model.config.num_attention_heads, -1))[
                :, :, masked[1]
            ] = 0

        hook = masked and self.projections[masked[0]].register_forward_pre_hook(zero)
        options = {"output_attentions": True, "logits_to_keep": 1, "use_cache": False}
        logits = self.model(torch.tensor([ids]), **options).logits[0, -1]
        if hook:
            hook.remove()
        return logits


def transformer_lens(name: str) -> Callable[[list[int]], object] | None:
    if not find_spec("transformer_lens"):
        return None
    from transformer_lens.model_bridge import TransformerBridge

    model = TransformerBridge.boot_transformers(
        CATALOG[name].repo, device="cpu", dtype=torch.float32
    )
    return torch.inference_mode()(lambda ids: model.run_with_cache(torch.tensor([ids])))


def report(name: str, model: Model, peer: Peer) -> None:
    lens = transformer_lens(name)
    header("Work", "Ours", "transformers", "TransformerLens", "Floor", "Speed-up", "Over the floor")

    def compare(
        work: str,
        text: str,
        target: float,
        reuse: Trace | None = None,
        masked: tuple[int, int] | None = None,
        floors: float | None = None,
    ) -> None:
        def ours() -> object:
            return model.run(text, masks=masked and {masked: "zero"}, reuse=reuse).logits()

        ids = list(model.tokenize(text, start_token=True).ids)
        gap = abs(ours() - peer.run(ids, masked).numpy()).max()
        assert gap < (0.5 if name.startswith("pythia") else 2e-3), f"{work}: logits differ by {gap}"
        works = {"ours": ours, "peer": partial(peer.run, ids, masked), "floor": peer.floor}
        if lens:
            works["lens"] = partial(lens, ids)
        times = medians(works, rounds=5 if len(ids) > 500 else 15)
        over = times["ours"] / times["floor"]
        row(
            work,
            ms(times["ours"]),
            ms(times["peer"]),
            ms(times["lens"]) if lens else "–",
            ms(times["floor"]),
            against(times["peer"] / times["ours"], target),
            against(over, floors, at_most=True) if floors and is_gpt2 else f"{over:.1f}×",
        )

    is_gpt2 = name == "gpt2"  # the targets in floors are for it alone
    one_more = {}
    for count, target, floors in ((128, 8, 2), (1000, 30, None)):
        base = model.run(text_of_length(model, count))
        shorter = text_of_length(model, count - 1)
        longer = text_of_length(model, count + 1)
        compare(f"One more token on {count:,}", longer, target, base, floors=floors)
        compare(f"Last of {count:,} changed", shorter + " house", target, base, floors=floors)
        one_more[str(count)] = lambda text=longer, base=base: model.run(text, reuse=base).logits()
    short, long = medians(one_more, rounds=21).values()
    growth = against(long / short, 1.3, at_most=True)
    row("One more token on 1,000, over one on 128", ms(long), "", "", "", "", growth)
    for count, target in ((8, 2), (32, 1.7), (1000, 1.1)):
        compare(f"Fresh text of {count:,}", text_of_length(model, count), target)
    text = text_of_length(model, 32)
    middle = model.config.n_layers // 2
    compare(f"Mask in layer {middle}, 32 tokens", text, 2.5, model.run(text), (middle, 0))

    trace = model.run(DRINK)
    config = model.config
    heads = [(layer, h) for layer in range(config.n_layers) for h in range(config.n_heads)]
    works = {
        "ours": partial(ablation_effects, trace, " Mary", " John"),
        "peer": lambda: [peer.run(trace.ids, head) for head in heads],
    }
    times = medians(works, rounds=1)
    speed_up = against(times["peer"] / times["ours"], 6)
    row(
        f"Sweep of {len(heads)} heads",
        ms(times["ours"]),
        ms(times["peer"]),
        "–",
        "–",
        speed_up,
        "–",
    )


def report_memory(name: str) -> None:
    """In a process of its own: what it gives back to the system when the parameters go."""
    header("Memory", "Ours", "In float32", "Ratio")
    held, size = map(int, subprocess.check_output([sys.executable, "-c", HELD, name]).split())
    ratio = f"{held / size:.2f}×" if "gpt2" in name else against(held / size, 0.7, at_most=True)
    row("The weights", f"{held / 1e6:,.0f} MB", f"{size / 1e6:,.0f} MB", ratio)


def report_gradients(name: str) -> None:
    """A model that is stored in 16 bits, beside its own copy in float32."""
    header("A backward pass, 15 tokens", "In 16 bits", "In float32", "Ratio")
    narrow = load(name)
    wide = load(Peer(name).model, tokenizer=CATALOG[name].repo)

    def backward(model: Model) -> float:
        transformer = model.transformer
        ids = torch.tensor([model.run(DRINK).ids])
        x = start = transformer.embed(ids).requires_grad_()
        for activations in transformer.blocks(start):
            x = activations.output
        logit = transformer.logits(x[0, -1])[0]
        return seconds(lambda: torch.autograd.grad(logit, start))

    first, *later = [(backward(narrow), backward(wide)) for _ in range(8)]
    for what, (own, plain) in (
        ("The first", first),
        ("Later ones", map(median, zip(*later, strict=True))),
    ):
        row(what, ms(own), ms(plain), against(own / plain, 2, at_most=True))


def report_empty_cache(name: str) -> None:
    header("With an empty cache", "Ours", "Without them", "Ratio")

    def start(more: str) -> None:
        with TemporaryDirectory() as folder:
            own = os.environ | {"HEADSCOPE_CACHE": folder}
            subprocess.check_call([sys.executable, "-c", START + more, name], env=own)

    times = medians({"with": partial(start, MEASUREMENTS), "without": partial(start, "")}, 3)
    ratio = against(times["with"] / times["without"], 1.5, at_most=True)
    row(
        "Rules, their order, means and links",
        ms(times["with"]),
        ms(times["without"]),
        ratio,
    )


def report_writing(model: Model, peer: Peer) -> None:
    header("Writing", "Ours", "transformers", "Speed-up")
    text = text_of_length(model, 16)
    ids = torch.tensor([model.run(text).ids])
    options = {"attention_mask": torch.ones_like(ids), "do_sample": False, "pad_token_id": 0}
    works = {
        "ours": lambda: model.generate(text, 64).ids,
        "peer": lambda: peer.model.generate(ids, max_new_tokens=64, **options)[0].tolist(),
    }
    written = works["ours"]()
    assert written == works["peer"]() and len(written) == 16 + 64
    times = medians(works, rounds=3)
    speed_up = against(times["peer"] / times["ours"], 1)
    row("64 tokens after 16, with its cache", ms(times["ours"]), ms(times["peer"]), speed_up)


def report_circuits(model: Model) -> None:
    header("Analyses, of 15 tokens", "Ours", "Beside", "Ratio")
    trace = model.run(DRINK)
    finish(model.means.work())
    works = {
        "ours": lambda: find_links(trace).probability(20),
        "sweep": partial(ablation_effects, trace, " Mary", " John"),
    }
    times = medians(works, rounds=5)
    ratio = against(times["ours"] / times["sweep"], 0.6, at_most=True)
    row("20 links, and one check", ms(times["ours"]), f"sweep {ms(times['sweep'])}", ratio)
    for what, old, new in (("the 11th", ", John", ", Mary"), ("the 2nd", "When", "After")):
        changed = model.run(DRINK.replace(old, new))

        def circuit(changed: Trace = changed) -> None:
            found = find_circuit(trace, changed, " Mary", " John")
            found.links(30)
            found.faithfulness(30)

        sweep = partial(ablation_effects, trace, " Mary", " John")
        times = medians({"ours": circuit, "sweep": sweep}, rounds=3)
        ratio = against(times["ours"] / times["sweep"], 0.6, at_most=True)
        row(
            f"A circuit, {what} token changed",
            ms(times["ours"]),
            f"sweep {ms(times['sweep'])}",
            ratio,
        )

    last = model.config.n_layers - 1, 0
    works = {
        "ours": partial(score_sources, trace, last, -1, 2),
        "key": lambda: model.run(DRINK + " the", reuse=trace).logits(),
    }
    times = medians(works, rounds=15)
    ratio = against(times["ours"] / times["key"], 2, at_most=True)
    row("Why there?, in the last layer", ms(times["ours"]), f"keystroke {ms(times['key'])}", ratio)

    cat = model.run("The fat cat sat on the mat")
    head = (3, 2)
    table = what_and_where(cat, head)
    spans = cat.tokens.spans
    texts = [
        cat.tokens.text[: spans[place][0]]
        + (model.tokenizer.text_of(word) or "")
        + cat.tokens.text[spans[place][1] :]
        for word in table.words
        for place in table.places
    ]
    works = {
        "ours": partial(what_and_where, cat, head),
        "each": lambda: [model.run(text).attention(head) for text in texts],
    }
    times = medians(works, rounds=1)
    ratio = against(times["ours"] / times["each"], 0.5, at_most=True)
    row("What and where, 8 tokens", ms(times["ours"]), f"one by one {ms(times['each'])}", ratio)

    pair = DRINK, DRINK.replace(", John", ", Mary"), " Mary", " John"
    few, many = (_peak_memory(partial(study_pairs, model, [pair] * count)) for count in (4, 40))
    row(
        "Peak memory, 40 pairs",
        f"{many / 1e6:,.0f} MB",
        f"4 pairs {few / 1e6:,.0f} MB",
        f"{many / few:.2f}×",
    )


def _peak_memory(work: Callable[[], object]) -> int:
    process = psutil.Process()
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while wait([running], timeout=0.005).not_done:
            peak = max(peak, process.memory_info().rss)
        running.result()
    return peak
