"""The command line's arguments. Imports neither torch nor Qt."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from importlib.metadata import version
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, NoReturn

from headscope.explorer.document import pairs, saved
from headscope.explorer.document.disk import TextFile
from headscope.explorer.document.mask_spelling import SpelledMask, parse_mask
from headscope.explorer.document.masks import with_entry
from headscope.explorer.document.other_model import other_model_named
from headscope.explorer.document.pair_columns import (
    HOW,
    Columns,
    UnclearError,
    find_columns,
    given_columns,
)
from headscope.explorer.document.pairs import PairSet
from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import Answer, ModelChoice, Side, State
from headscope.explorer.document.tables import Table
from headscope.explorer.registry import View
from headscope.language import LANGUAGES, Message, sentences
from headscope.models.assumptions import (
    Activation,
    Windows,
    parse_divisor,
    parse_rotary,
    parse_windows,
)
from headscope.models.designs.design import BY_HAND
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head, parse_head
from headscope.models.limits import check_text, plain_newlines
from headscope.models.loading.catalog import CATALOG, at_revision, full_name, local_path, title_of
from headscope.models.tokenizers.base import Tokenizer
from headscope.models.tokenizers.spacing import as_typed, members
from headscope.models.toy_words import TOY

if TYPE_CHECKING:
    from headscope.models.runs.model import Model

VIEW_EXPORTS = (".svg", ".pdf", ".png", ".csv")
EXPORTS = (*VIEW_EXPORTS, ".npz", ".html")


class _Parser(argparse.ArgumentParser):
    """An argument parser that raises HeadscopeError instead of exiting."""

    def error(self, message: str) -> NoReturn:
        raise HeadscopeError(f"{message}. See headscope --help.")


def _path(name: str) -> Path:
    """Returns a path with `~` expanded, which a shell does not do in `--open=~/a.txt`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's can raise)


def _is_saved_file(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == saved.SUFFIX


def _is_same_file(a: Path, b: Path) -> bool:
    try:
        return a.samefile(b)
    except (OSError, ValueError):  # one is not there yet
        return a.absolute() == b.absolute()


def _parser() -> _Parser:
    parser = _Parser(
        prog="headscope",
        description="Explore the attention heads of a small transformer, live as you type.",
        epilog="--save, --export, --export-view and --screenshot write a file, with no display.",
        allow_abbrev=False,
    )
    add, names = parser.add_argument, ", ".join([*CATALOG, TOY, BY_HAND])
    add("text", nargs="?", metavar="TEXT", help="the text to look at, or a .headscope file")
    add("--compare", metavar="TEXT", help="a second text, B")
    add(
        "--compare-model",
        metavar="SOURCE",
        help="a second model as B: a source as for --model, “untrained”, or a step as in step:100",
    )
    add("--target", metavar="T", help="the answer: a token with its space, a list or a range")
    add("--against", metavar="T", help="the token, list or range that the answer is set against")
    add("--pairs", type=_path, metavar="FILE", help="pairs of texts, in CSV, JSON or .xlsx")
    add(
        "--columns",
        metavar="PARTS",
        help="which columns of --pairs to read, by name or number, as in "
        "text=sentence,other=2,target=gold:ids,against=",
    )
    add("--model", metavar="SOURCE", help=f"{names}, a hub id, a folder or a checkpoint file")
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
        "(a link), 8-10.all@last/2-5 (a knockout) or 3.2:table=FILE; may be repeated",
    )
    add(
        "--start-token",
        action=argparse.BooleanOptionalAction,
        help="put the start token in front, or not (default: as the model's makers advise)",
    )
    add("--view", choices=[view.value for view in View], help="the view in the centre")
    add("--language", choices=LANGUAGES, help="of the window and figures (default: the system's)")
    add("--open", type=_path, metavar="FILE", help="a .headscope file or a text file")
    add("--save", type=_path, metavar="FILE", help="write a .headscope file")
    add("--export", type=_path, metavar="FILE", help=f"write the grid: {', '.join(EXPORTS)}")
    add(
        "--export-view",
        type=_path,
        metavar="FILE",
        help=f"write the view: {', '.join(VIEW_EXPORTS)}",
    )
    add("--lesson", action="store_true", help="with --export of .html: put a lesson in the page")
    add("--no-caption", action="store_true", help="write figures without their captions")
    add("--screenshot", type=_path, metavar="FILE.png", help="write a picture of the window")
    add("--version", action="version", version=f"headscope {version('headscope')}")
    return parser


@dataclass(frozen=True)
class Options:
    """The command line's arguments, parsed and checked."""

    text: str | None
    compare: str | None
    compare_model: str | None
    target: str | None
    against: str | None
    pairs: Path | None
    columns: str | None
    model: str | None
    n_heads: int | None
    tokenizer: str | None
    revision: str | None
    activation: Activation | None
    start_id: int | None
    window: Windows | None
    rotary: tuple[float, ...] | None
    divisor: float | None
    no_memory_check: bool
    device: str
    head: Head | None
    token: int | None
    mask: list[SpelledMask]
    start_token: bool | None
    view: str | None
    language: str | None
    open: Path | None
    save: Path | None
    export: Path | None
    export_view: Path | None
    lesson: bool
    no_caption: bool
    screenshot: Path | None

    def __post_init__(self) -> None:
        for text in (self.text, self.compare, self.target, self.against):
            check_text(text or "")
        if self.compare is not None and self.compare_model is not None:
            raise HeadscopeError(
                Message("B is a text or a model. Give --compare or --compare-model.")
            )
        if self.columns is not None and not self.pairs:
            raise HeadscopeError(Message("--columns needs a file of pairs. Name one with --pairs."))
        if self.n_heads is not None and self.n_heads < 1:
            raise HeadscopeError(
                Message("--n-heads must be 1 or more, not {n_heads}.", n_heads=self.n_heads)
            )
        if self.start_id is not None and not 0 <= self.start_id < 2**31:
            raise HeadscopeError(
                Message("--start-id must be a token's id, not {start_id}.", start_id=self.start_id)
            )
        if self.export and self.export.suffix.lower() not in EXPORTS:
            raise HeadscopeError(
                Message("--export needs a file that ends in {names}.", names=", ".join(EXPORTS))
            )
        if self.lesson and not (self.export and self.export.suffix.lower() == ".html"):
            raise HeadscopeError(Message("--lesson needs --export with a file that ends in .html."))
        if self.export_view and self.export_view.suffix.lower() not in VIEW_EXPORTS:
            raise HeadscopeError(
                Message(
                    "--export-view needs a file that ends in {names}.",
                    names=", ".join(VIEW_EXPORTS),
                )
            )
        if self.screenshot and self.screenshot.suffix.lower() != ".png":
            raise HeadscopeError(Message("--screenshot needs a file that ends in .png."))
        if self.save:
            saved.check_replaceable(self.save)
        self._check_outputs()

    def _check_outputs(self) -> None:
        """Raises if an output would replace an input or another output.

        The exception is that --save may replace the file of --open.
        """
        named = {
            "TEXT": self.file_named_as_text,
            "--open": self.open,
            "--pairs": self.pairs,
            "--model": local_path(self.model or ""),
            "--compare-model": local_path(self.compare_model or ""),
            "--tokenizer": local_path(self.tokenizer or ""),
            **{f"--mask {each.typed}": each.table for each in self.mask},
        }
        for flag in ("--save", "--export", "--export-view", "--screenshot"):
            if (path := getattr(self, flag[2:].replace("-", "_"))) is None:
                continue
            for other, its in named.items():
                is_opened = other == "--open" or (other == "TEXT" and _is_saved_file(its))
                if its and _is_same_file(path, its) and not (flag == "--save" and is_opened):
                    raise HeadscopeError(
                        Message(
                            "{flag} would replace {path}, which {other} names too. Give another "
                            "name.",
                            flag=flag,
                            path=path,
                            other=other,
                        )
                    )
            named[flag] = path

    @property
    def file_named_as_text(self) -> Path | None:
        """Returns the existing file that TEXT names, if any, since that may have been meant."""
        path = _path(self.text) if self.text and not self.open else None
        return path if path and os.path.isfile(path) else None  # noqa: PTH113 (pathlib's can raise)

    @property
    def writes(self) -> bool:
        return bool(self.save or self.export or self.export_view or self.screenshot)

    @cached_property
    def pair_table(self) -> tuple[Table, Columns] | None:
        if not self.pairs:
            return None
        table = pairs.read_file(self.pairs)
        return table, given_columns(table, self.columns) if self.columns else find_columns(table)

    @cached_property
    def pair_set(self) -> PairSet:
        """The pairs, or none while they wait for the model to spell their ids, or for the user."""
        if self.pair_table is None or self.pairs_wait:
            return PairSet((), [])
        return self.read_pairs(None)

    @property
    def pairs_wait(self) -> bool:
        columns = self.pair_table[1] if self.pair_table else None
        return bool(columns and (columns.are_ids or not (columns.is_enough or self.writes)))

    def read_pairs(self, tokenizer: Tokenizer | None) -> PairSet:
        assert self.pair_table
        try:
            return pairs.pairs_of(*self.pair_table, tokenizer)
        except UnclearError as error:
            raise HeadscopeError(sentences(str(error), HOW)) from None

    @property
    def begins_a_document(self) -> bool:
        """Whether the arguments bring content of their own. If not, the last work goes on."""
        return self.text is not None or bool(self.open or self.pairs)

    def read(self) -> saved.Saved | TextFile | None:
        """Reads every file that was named, so that a bad one is refused before anything starts."""
        _ = self.pair_set
        return saved.read_file(self.open) if self.open else None

    def applied_to(self, state: State, content: saved.Saved | TextFile | None) -> State:
        """Returns `state` overridden by the opened file's content, and then by the arguments."""
        if self.begins_a_document:
            state = saved.state_of(TextFile(State.text) if content is None else content, state)
        if self.text is not None:
            question = replace(state.question, position=None)
            state = state.with_masks_carried(Splice.between(state.text, plain_newlines(self.text)))
            state = replace(state, kept=(), pinned=None, second=None, question=question)
            state = replace(state, text=plain_newlines(self.text), side=Side.A)
        if self.compare is not None:
            state = replace(state.with_other(plain_newlines(self.compare)), side=Side.DIFFERENCE)
            state = replace(state, other_model=None)
        if self.pair_set.pairs:
            state = state.with_pairs(self.pair_set.pairs)
        answers = {Answer.TARGET: self.target, Answer.RIVAL: self.against}
        given: dict[str, Any] = {
            x: text if members(text) != (text,) else as_typed(text)
            for x, text in answers.items()
            if text is not None
        }
        if self._names_the_model_of(content):
            assert self.model
            state = replace(state, model=replace(state.model, source=full_name(self.model)))
        elif self.model is not None:
            state = state.with_model(ModelChoice(full_name(self.model)))
        state = state.with_model(self._with_settings(state.model))
        if self.compare_model is not None:
            state = state.with_other_model(other_model_named(self.compare_model, state.model))
        at_every_token = (each.entry for each in self.mask if not each.needs_tokens)
        return replace(
            state,
            head=self.head or state.head,
            masks=reduce(with_entry, at_every_token, ()) if self.mask else state.masks,
            start_token=state.start_token if self.start_token is None else self.start_token,
            question=replace(state.question, **given),
            view=View(self.view or state.view),
        )

    def remarks(self, content: saved.Saved | TextFile | None, read: PairSet) -> list[str]:
        """Returns sentences on whatever in the named files is not used as it was given."""
        found = [*read.remarks, *read.skipped] if self.writes else [read.warning]
        if isinstance(content, TextFile):
            found.append(content.remark)
        if self.pairs and (self.target or self.against or self.token is not None):
            found.append(
                Message(
                    "Each pair has its own answers, read at its end. --target, --against and "
                    "--token hold only for texts A and B."
                )
            )
        if (
            isinstance(content, saved.Saved)
            and self.model
            and not self._names_the_model_of(content)
        ):
            own = content.state.model
            if own != ModelChoice(own.source):
                found.append(
                    Message(
                        "The file's settings, such as its tokenizer, are for {source}. They are "
                        "not used with another model.",
                        source=title_of(own.source),
                    )
                )
        return [each for each in found if each]

    def _names_the_model_of(self, content: saved.Saved | TextFile | None) -> bool:
        """Whether --model is the opened file's own model, perhaps in a new place."""
        if not (isinstance(content, saved.Saved) and self.model):
            return False
        own, path = content.gone or content.state.model.source, local_path(self.model)
        if path is None or not PureWindowsPath(own).root:
            return full_name(self.model) == full_name(own)
        return local_path(own) is None or PureWindowsPath(own).name == path.name

    def _with_settings(self, model: ModelChoice) -> ModelChoice:
        return ModelChoice(
            model.source if self.revision is None else at_revision(model.source, self.revision),
            self.n_heads or model.n_heads,
            full_name(self.tokenizer) if self.tokenizer else model.tokenizer,
            self.activation or model.activation,
            model.start_id if self.start_id is None else self.start_id,
            model.check_memory and not self.no_memory_check,
            self.window or model.window,
            self.rotary or model.rotary,
            self.divisor or model.divisor,
        )

    def checked_against(self, model: "Model", state: State) -> State:
        """Checks the arguments against the model, and adds those that name tokens to `state`."""
        from headscope.models.analysis.answers import typed_members
        from headscope.models.analysis.metric import token_id

        if self.head:
            model.config.check_head(self.head)
        for mask in self.mask:
            a = model.tokenize(state.text, state.start_token, state.kept)
            entry = mask.placed_on(a, model.config)
            if mask.needs_tokens:
                state = replace(state, masks=with_entry(state.masks, entry))
        for token in filter(None, [self.target, self.against]):
            if typed_members(model, token) == (token,):  # a set is checked once it is spelled
                token_id(model, token)
        if self.token is None:
            return state
        tokens = model.tokenize(state.on_show.text, state.start_token, state.on_show.kept)
        pinned = tokens.anchor(tokens.position(self.token))
        question = state.question if state.shows_b else replace(state.question, position=pinned)
        return replace(state, pinned=pinned, question=question)

    def model_to_ask_about(self, content: saved.Saved | TextFile | None) -> ModelChoice | None:
        """Returns the opened file's model if it needs a download, which the user must allow."""
        if not isinstance(content, saved.Saved) or self.model is not None:
            return None
        model = self._with_settings(content.state.model)
        return model if model.download else None


def parse(arguments: Sequence[str] | None) -> Options:
    options = Options(**vars(_parser().parse_args(arguments)))
    path = options.file_named_as_text
    if _is_saved_file(path):
        return replace(options, text=None, open=path)
    return options
