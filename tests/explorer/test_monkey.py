"""Rough use. MONKEY_ACTIONS=50000 gives the long run, and MONKEY_SEED another one.

MONKEY_MODEL=gpt2 keeps it on one real model.
"""

import gc
import os

import psutil
import pytest

from headscope.explorer.document.saved import encode
from headscope.models.core.heap import release_freed_memory
from support.checkpoints import at_step
from support.fresh import fresh_model, fresh_run
from support.monkey import SITUATIONS, Monkey
from support.own_code import save_family
from support.tiny import FAMILIES

ACTIONS = int(os.environ.get("MONKEY_ACTIONS", "500"))
SEED = int(os.environ.get("MONKEY_SEED", "0"))
REAL = os.environ.get("MONKEY_MODEL")
TINY = *FAMILIES, "llama-bfloat16-sharded", "llama-32-heads"
LONG = 5000  # actions, from which it must have been everywhere, and memory must have levelled off
READINGS = 20


@pytest.mark.slow
@pytest.mark.timeout(600 + 2 * ACTIONS)
def test_rough_use(launch, tiny, answer, tmp_path, monkeypatch):
    (broken := tmp_path / "broken.pt").write_bytes(b"PK")
    for step in (10, 20, 30):
        at_step(tiny("gpt2"), tmp_path / "run" / f"checkpoint-{step}", step)
    own = save_family("gemma2", tmp_path / "own")
    sources = [*map(tiny, TINY), own, "toy", broken, tmp_path / "run", "tiny:article"]
    sources = [REAL] if REAL else list(map(str, sources))
    monkey = Monkey(launch, sources, answer, tmp_path, monkeypatch, SEED)
    memory = []
    for done in range(1, ACTIONS + 1):
        try:
            monkey.act()
        except BaseException:
            (kept := tmp_path / "failed.headscope").write_bytes(encode(monkey.ui.store.state))
            print(f"Seed {SEED} failed at action {done}, after {monkey.log[-20:]}. See {kept}.")
            raise
        if ACTIONS >= LONG and done % (ACTIONS // READINGS) == 0:
            memory.append(at_rest(monkey))
            print(f"{done} actions: {memory[-1]} MB", flush=True)
    monkey.check()
    print({str(name): count for name, count in monkey.seen.items()})
    if ACTIONS >= LONG:
        other_models = {"a trained step", "a checkpoint", "a head by hand", "a visible future"}
        other_models.add("its own code")
        assert set(+monkey.seen) >= SITUATIONS - (other_models if REAL else set())
        assert max(memory[READINGS // 2 :]) < 1.15 * max(memory[: READINGS // 2])


def at_rest(monkey):
    """In MB, with one window on the first model."""
    while monkey.other:
        monkey.windows()
    monkey.ui.window.document.take_back()
    monkey.ui.window.models.open(monkey.sources[0])
    monkey.check()
    fresh_model.cache_clear()  # the checks' own models are no part of the app's memory
    fresh_run.cache_clear()
    gc.collect()
    release_freed_memory()
    return psutil.Process().memory_info().rss // 10**6
