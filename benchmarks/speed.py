"""Speed and memory against their targets, as Markdown tables. docs/speed.md has a summary.

    .venv/bin/python benchmarks/speed.py [--model NAME]... [--only PART]...

The window's targets are for GPT-2 alone. With no display, the window is painted offscreen.
"""

import argparse
import os
from functools import partial

import engine_speed
import forgetting
import growth
import own_code
import stalls
import torch
import waits
import window_speed
from transformers.utils import logging

from headscope.explorer import system
from headscope.models import load
from headscope.models.loading.catalog import CATALOG

PARTS = (
    "engine",
    "own-code",
    "start",
    "gradients",
    "memory",
    "forgetting",
    "writing",
    "circuits",
    "window",
    "stalls",
    "growth",
    "waits",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", action="append", choices=CATALOG, help="default: gpt2")
    parser.add_argument("--only", action="append", choices=PARTS, help="default: all")
    options = parser.parse_args()
    if system.qt_start_problem():
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    logging.disable_progress_bar()
    for name in options.model or ["gpt2"]:
        print(f"\n### {name} (torch {torch.__version__}, {torch.get_num_threads()} threads)")
        model = load(name)
        peer = engine_speed.Peer(name)
        reports = {
            "engine": partial(engine_speed.report, name, model, peer),
            "own-code": partial(own_code.report, name, peer),
            "start": partial(engine_speed.report_empty_cache, name),
            "gradients": partial(engine_speed.report_gradients, name),
            "memory": partial(engine_speed.report_memory, name),
            "forgetting": partial(forgetting.report, model),
            "writing": partial(engine_speed.report_writing, model, peer),
            "circuits": partial(engine_speed.report_circuits, model),
            "window": partial(window_speed.report, name, model, peer.floor),
            "stalls": partial(stalls.report, name, model, peer.floor),
            "growth": partial(growth.report, name, model),
            "waits": partial(waits.report, name),
        }
        left_out = ["gradients"] if "gpt2" in name else []  # those two are stored in float32
        left_out += [] if name == "gpt2" else ["window", "stalls"]
        for part in options.only or PARTS:
            if part not in left_out:
                reports[part]()


if __name__ == "__main__":
    main()
