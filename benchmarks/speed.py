"""Every speed figure in docs/speed.md, as Markdown tables.

    .venv/bin/python benchmarks/speed.py [--model NAME]... [--only engine|writing|circuits|window]

The targets are GPT-2's. With no display, the window is painted offscreen.
"""

import argparse
import os

import engine_speed
import torch
import window_speed
from transformers.utils import logging

from headscope.explorer import system
from headscope.models import load
from headscope.models.sources.catalog import CATALOG


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", action="append", choices=CATALOG, help="default: gpt2")
    parser.add_argument("--only", choices=["engine", "writing", "circuits", "window"])
    options = parser.parse_args()
    if system.obstacle():
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    logging.disable_progress_bar()
    for name in options.model or ["gpt2"]:
        print(f"\n### {name} (torch {torch.__version__}, {torch.get_num_threads()} threads)")
        model, peer = load(name), engine_speed.Peer(name)
        if options.only in (None, "engine"):
            engine_speed.report(name, model, peer)
        if options.only in (None, "writing"):
            engine_speed.report_writing(model, peer)
        if options.only in (None, "circuits"):
            engine_speed.report_circuits(model)
        if options.only in (None, "window"):
            window_speed.report(name, model, peer.floor)


if __name__ == "__main__":
    main()
