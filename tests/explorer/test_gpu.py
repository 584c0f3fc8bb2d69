"""Every view on a simulated GPU gives the numbers that it gives on the CPU."""

import csv
from dataclasses import replace

import pytest
import torch

from headscope.explorer.compute.engine import Engine
from headscope.explorer.document.masks import MaskEntry
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import Pair, Show, Side, State, WallChoices
from headscope.explorer.exports.export import export_view
from headscope.explorer.registry import Room, View
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.models.masks import Mode
from headscope.models.tokenizers.base import Anchor
from headscope.models.work import finish
from support.gpu import SimulatedGpu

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
]


def numbers(source, device):
    engine = finish(Engine.opening(choice := ModelChoice(str(source)), device))
    for state in STATES:
        frame = engine.complete(replace(state, model=choice), view=True)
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
@pytest.mark.parametrize("family", ["gpt2", "gemma"])
def test_every_view_works_on_a_gpu(qapp, tiny, family, monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (10**10, 10**10))
    monkeypatch.setenv("HEADSCOPE_CACHE", str(tmp_path))  # so that the GPU has to measure
    folder = tiny(family)
    with SimulatedGpu():
        there = list(numbers(folder, "cuda"))
    for state, ours, theirs in zip(STATES, there, numbers(folder, "cpu"), strict=True):
        assert ours == pytest.approx(theirs, abs=2e-3), state.view
