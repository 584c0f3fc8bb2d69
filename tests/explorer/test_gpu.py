"""A GPU gives the numbers that the CPU gives. With no real one, it is simulated."""

import csv
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch

from headscope import models
from headscope.explorer.compute.engine import Engine
from headscope.explorer.compute.results import NoResult
from headscope.explorer.document.masks import MaskEntry
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import Pair, Show, Side, State, WallChoices
from headscope.explorer.exports.export import export_view
from headscope.explorer.registry import Room, View
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.models.core.config import OpaqueError
from headscope.models.core.scoring import Memory
from headscope.models.masks import Mode
from headscope.models.tokenizers.base import Anchor
from headscope.models.work import finish
from support.gpu import SimulatedGpu
from support.own_code import save_family
from support.tiny import FAMILIES

MASKS = (
    *map(MaskEntry.of_head, [(0, 0), (0, 1), (1, 0)], Mode),
    MaskEntry((0, 1), "all", 0.5, (Anchor(4),), (Anchor(0),)),
    MaskEntry((1, 1), 1, Mode.MEAN, (Anchor(4),), (Anchor(-1),)),
)
BASE = State(text="the man and the", other="the old and the", head=(1, 1), second=Anchor(4))
PAIRS = (Pair(BASE.text, BASE.other, " the", " and"),)
STATES = [
    replace(BASE, view=View.STEPS, rule_heads=2),
    *(replace(BASE, view=view) for view in View if view.room is not Room.MAKE),
    *(replace(BASE, view=view, masks=MASKS) for view in View if view.room is not Room.MAKE),
    *(replace(BASE, side=Side.DIFFERENCE, wall=WallChoices(x), view=View.LAYERS) for x in Show),
    *(replace(BASE, view=View.EFFECTS).choosing(EffectsChoices(method)) for method in Method),
    *(replace(BASE, view=view).with_pairs(PAIRS) for view in (View.EFFECTS, View.CIRCUIT)),
    replace(BASE, view=View.READ, memory=Memory(1, 2)),
]
IS_REAL = torch.cuda.is_available()
OWN_CODE = ["gemma2", "mixtral", "bloom"]
# The simulation is slow, and cannot follow a module's own code.
TRIED = [*FAMILIES, "llama-bfloat16-sharded", *OWN_CODE] if IS_REAL else ["gpt2", "gemma"]


@pytest.fixture(params=TRIED)
def folder(request, tiny, tmp_path):
    name = request.param
    return save_family(name, tmp_path / name) if name in OWN_CODE else tiny(name)


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """A context in which "cuda" is a device. The cache is empty, so it has to measure."""
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path / "cache"))
    if IS_REAL:
        return nullcontext()
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (10**10, 10**10))
    return SimulatedGpu()


def numbers(source, device):
    engine = finish(Engine.opening(choice := ModelChoice(str(source)), device))
    for state in STATES:
        frame = engine.complete(replace(state, model=choice), view=True)
        if isinstance(frame.focus.view, NoResult):
            yield []
            continue
        rows = csv.reader(b"".join(export_view(frame, ".csv")).decode().splitlines())
        yield [float(x) for row in rows for x in row if x.lstrip("-")[:1].isdigit() and "." in x]
    assert engine.page(frame)()


def test_the_simulation_refuses_what_cuda_refuses():
    with SimulatedGpu():
        there = torch.ones(2, 2, device="cuda")
        here = torch.ones(2, 2)
        assert (there[torch.tensor([0])] * torch.tensor(2.0)).cpu().numpy().sum() == 4
        for mixed in (
            lambda: there + here,
            lambda: here[there.long()],
            lambda: torch.nn.functional.embedding(torch.tensor(0), there),
            there.numpy,
        ):
            with pytest.raises((RuntimeError, TypeError)):
                mixed()


@pytest.mark.slow
def test_every_view_works_on_a_gpu(qapp, folder, gpu):
    with gpu:
        there = list(numbers(folder, "cuda"))
    with_numbers = {state.view for state, row in zip(STATES, there, strict=True) if row}
    assert with_numbers >= {View.STEPS, View.ANSWER, View.EFFECTS, View.READ}
    for state, ours, theirs in zip(STATES, there, numbers(folder, "cpu"), strict=True):
        assert ours == pytest.approx(theirs, abs=2e-3), state.view


def public_results(folder, device):
    model = models.load(folder, device=device)
    masks = {(0, 1): "mean", (1, 0): "rule", (1, 1, 4, 0): 0.5, "memory": (1, 3)}
    trace = model.run(BASE.text, masks=masks, reuse=model.run(BASE.text[:-4], masks=masks))
    donor = model.run(BASE.other)
    head, word, words = (1, 2), " the", " and the man"
    study = models.study_pairs(model, [(BASE.text, BASE.other, word, " and")])
    calls = {
        "run": lambda: [trace.attention(head), trace.query(head), trace.logits(), trace.losses()],
        "generate": lambda: model.generate(BASE.text, 4).ids,
        "sample": lambda: model.generate(BASE.text, 4, temperature=1.0, seed=1).ids,
        "block": lambda: trace.block(1).hidden,
        "ablation_effects": lambda: [
            models.ablation_effects(trace, answer, mode=mode)
            for answer in (word, words)
            for mode in ("zero", "mean")
        ],
        "answer_chance": lambda: models.answer_chance(trace, words),
        "compare_models": lambda: models.compare_models(model, model.untrained(), [BASE.text]),
        "describe_link": lambda: models.describe_link(trace, head, 4, 3).weight(" old"),
        "direct_effects": lambda: models.direct_effects(trace, word, mlps=True),
        "find_circuit": lambda: models.find_circuit(trace, donor, word).effects,
        "find_links": lambda: models.find_links(trace, word).probability(3),
        "head_evidence": lambda: models.head_evidence(model, head).distances,
        "head_examples": lambda: [x.weight for x in models.head_examples(model, head)],
        "head_rules": lambda: models.head_rules(model)[head].overlap,
        "head_scores": lambda: models.head_scores(model)["previous"],
        "knockout_chances": lambda: models.knockout_chances(donor, word, [[1], [2, 3]]),
        "logit_lens": lambda: models.logit_lens(trace),
        "patching_effects": lambda: models.patching_effects(trace, donor, word),
        "score_sources": lambda: list(models.score_sources(trace, head, 4, 3).key.values()),
        "study_pairs": lambda: [study.metrics, study.patching(), study.ablation()],
        "what_and_where": lambda: models.what_and_where(donor, head).weights,
        "where_it_matters": lambda: [
            x.without for x in models.where_it_matters(model, head, texts=[BASE.text * 4])
        ],
    }
    need_no_device = {"HeadscopeError", "HeadscopeWarning", "by_hand", "train_tiny"}
    assert set(models.__all__) - set(calls) == {"load", *need_no_device}
    for name, call in calls.items():
        try:
            result = call()
        except OpaqueError:
            continue
        parts = result if isinstance(result, list) else [result]
        yield name, [float(x) for part in parts for x in np.ravel(part)]


@pytest.mark.slow
def test_every_public_function_works_on_a_gpu(folder, gpu):
    with gpu:
        there = dict(public_results(folder, "cuda"))
    here = dict(public_results(folder, "cpu"))
    assert there.keys() == here.keys()
    for name, result in there.items():
        assert result == pytest.approx(here[name], abs=2e-3, nan_ok=True), name


@pytest.mark.skipif(not IS_REAL, reason="the simulation holds on one thread only")
def test_the_window_works_on_a_gpu(launch, tiny):
    ui = launch(BASE.text, "--compare", BASE.other, "--model", tiny("llama"), "--device", "cuda")
    before = torch.cuda.memory_allocated()
    for view in View:
        ui.store.update(view=view, head=BASE.head)
        assert ui.settle().store.current_frame and not ui.error, view
    assert torch.cuda.max_memory_allocated() > before
