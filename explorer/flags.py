"""The flags of the command line, with their help. Imports neither torch nor Qt."""

import argparse
import os
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from headscope.explorer.exports.figure_size import FigureSize
from headscope.explorer.registry import View
from headscope.explorer.tables.mask_spelling import parse_mask
from headscope.language import LANGUAGES
from headscope.models.assumptions import (
    Activation,
    parse_divisor,
    parse_names,
    parse_rotary,
    parse_windows,
)
from headscope.models.designs.design import BY_HAND
from headscope.models.errors import HeadscopeError
from headscope.models.heads import parse_head
from headscope.models.loading.catalog import CATALOG
from headscope.models.toy_words import TOY

VIEW_EXPORTS = (".svg", ".pdf", ".png", ".csv")
EXPORTS = (*VIEW_EXPORTS, ".npz", ".html")


class _Parser(argparse.ArgumentParser):
    """An argument parser that raises HeadscopeError instead of exiting."""

    def error(self, message: str) -> NoReturn:
        raise HeadscopeError(f"{message}. See headscope --help.")


def expand_path(name: str) -> Path:
    """Returns a path with `~` expanded, which a shell does not do in `--open=~/a.txt`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's can raise)


def make_parser() -> _Parser:
    parser = _Parser(
        prog="headscope",
        description="Explore the attention heads of a small transformer, live as you type.",
        epilog="--save, --export, --export-view and --screenshot write a file, with no display.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    names = ", ".join([*CATALOG, TOY, BY_HAND])
    add("text", nargs="?", metavar="TEXT", help="the text to look at, or a .headscope file")
    add("--compare", metavar="TEXT", help="a second text, B")
    add(
        "--compare-model",
        metavar="SOURCE",
        help="a second model as B: a source as for --model, “untrained”, or a step as in step:100",
    )
    add("--target", metavar="T", help="the answer: a text with its space, a list or a range")
    add("--against", metavar="T", help="the text, list or range that the answer is set against")
    add("--pairs", type=expand_path, metavar="FILE", help="pairs of texts, in CSV, JSON or .xlsx")
    add(
        "--columns",
        metavar="PARTS",
        help="which columns of --pairs to read, by name or number, as in "
        "text=prompt{subject},other=2,target=answers[0],against=",
    )
    add(
        "--model",
        metavar="SOURCE",
        help=f"{names}, a hub id, a folder, a checkpoint, or file.py:name",
    )
    add("--n-heads", type=int, metavar="N", help="the head count, for a file that lacks it")
    add("--tokenizer", metavar="SOURCE", help="a hub id, a folder, or a tokenizer's file")
    add("--revision", metavar="R", help="a branch, a tag or a commit of a hub model")
    add("--activation", type=Activation, choices=Activation, help="for a file that does not tell")
    add("--start-id", type=int, metavar="N", help="the id of the start token")
    add(
        "--window",
        type=parse_windows,
        metavar="N",
        help="a checkpoint's sliding window, or 0 for none; list the layers' if they differ",
    )
    add(
        "--rotary",
        type=parse_rotary,
        metavar="BASE",
        help="a checkpoint's rope_theta; for Llama 3's scaling add its factor, as in 500000,32",
    )
    add("--divisor", type=parse_divisor, metavar="X", help="of the scores, in the lecture's model")
    add("--ignore", type=parse_names, metavar="NAMES", help="recorded settings that change nothing")
    add("--no-memory-check", action="store_true", help="open a model though memory seems short")
    add("--device", default="cpu", metavar="D", help="a torch device (default: cpu)")
    add("--head", type=parse_head, metavar="L.H", help="the head to inspect, such as 3.2")
    add("--token", type=int, metavar="N", help="pin this token, from 0; the start token counts")
    add(
        "--mask",
        type=parse_mask,
        action="append",
        default=[],
        metavar="MASK",
        help="such as 3.2, 3.2:mean, 10.9:-1 (a strength), 3.mlp, 0.7@2 (at token 2), 0.7@2/1:mute "
        "(a link), 8-10.all@last/2-5 (a knockout), 3.2:table=FILE, or memory=1+63 (see only the "
        "first token and the last 63); may be repeated",
    )
    add(
        "--start-token",
        action=argparse.BooleanOptionalAction,
        help="put the start token in front, or not (default: as the model's makers advise)",
    )
    add("--view", choices=[view.value for view in View], help="the view in the centre")
    add("--language", choices=LANGUAGES, help="of the window and figures (default: the system's)")
    add("--open", type=expand_path, metavar="FILE", help="a .headscope file or a text file")
    add("--save", type=expand_path, metavar="FILE", help="write a .headscope file")
    add("--export", type=expand_path, metavar="FILE", help=f"write the grid: {', '.join(EXPORTS)}")
    add(
        "--export-view",
        type=expand_path,
        metavar="FILE",
        help=f"write the view: {', '.join(VIEW_EXPORTS)}",
    )
    add("--lesson", action="store_true", help="with --export of .html: put a lesson in the page")
    add(
        "--figure-size",
        type=FigureSize,
        choices=FigureSize,
        help="lay figures out for a 16:9 slide, or a paper's column of 5.5 inches "
        "(default: as large as they need)",
    )
    add("--no-caption", action="store_true", help="write figures without their captions")
    add("--screenshot", type=expand_path, metavar="FILE.png", help="write a picture of the window")
    add(
        "--shortcut", action="store_true", help="put headscope in the system's menu of applications"
    )
    add("--version", action="version", version=f"headscope {version('headscope')}")
    return parser
