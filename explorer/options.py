"""What the command line's arguments ask for. Imports neither torch nor Qt."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, NamedTuple

from headscope.explorer.document import overwriting, saved
from headscope.explorer.document.disk import TextFile
from headscope.explorer.document.masks import with_entry
from headscope.explorer.document.model_choice import ModelChoice, other_model_named
from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import Answer, Side, State
from headscope.explorer.exports.figure_size import FigureSize
from headscope.explorer.flags import EXPORTS, VIEW_EXPORTS, expand_path, make_parser
from headscope.explorer.registry import View
from headscope.explorer.tables.columns import Columns, find_columns, given_columns
from headscope.explorer.tables.files import read_tables
from headscope.explorer.tables.mask_spelling import SpelledMask
from headscope.explorer.tables.pairs import PairSet, UnclearError, pairs_of
from headscope.explorer.tables.table import Table
from headscope.language import Message, join_sentences
from headscope.models.assumptions import (
    Activation,
    Windows,
)
from headscope.models.core.scoring import Memory
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.limits import check_text, plain_newlines
from headscope.models.loading.catalog import at_revision, full_name, local_path, title_of
from headscope.models.loading.scripts import Script, hand_over
from headscope.models.tokenizers.answer_syntax import as_typed, parse_answer_set
from headscope.models.tokenizers.base import Tokenizer

if TYPE_CHECKING:
    from headscope.models.runs.model import Model


def _has_saved_suffix(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == saved.SUFFIX


def _is_same_file(a: Path, b: Path) -> bool:
    try:
        return a.samefile(b)
    except (OSError, ValueError):  # one is not there yet
        return a.absolute() == b.absolute()


def _model_file(source: str) -> Path | None:
    script = Script.named(source)
    return script.path if script else local_path(source)


class PairFile(NamedTuple):
    """The tables in the file of --pairs, and which of their columns to read."""

    tables: list[Table]
    columns: Columns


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
    ignore: tuple[str, ...] | None
    no_memory_check: bool
    device: str
    head: Head | None
    token: int | None
    mask: list[SpelledMask | Memory]
    start_token: bool | None
    view: str | None
    language: str | None
    open: Path | None
    save: Path | None
    export: Path | None
    export_view: Path | None
    lesson: bool
    figure_size: FigureSize | None
    no_caption: bool
    screenshot: Path | None
    shortcut: bool

    def __post_init__(self) -> None:
        for text in (self.text, self.compare, self.target, self.against):
            check_text(text or "")
        if self.compare is not None and self.compare_model is not None:
            raise HeadscopeError("B is a text or a model. Give --compare or --compare-model.")
        if self.columns is not None and not self.pairs:
            raise HeadscopeError("--columns needs a file of pairs. Name one with --pairs.")
        if self.n_heads is not None and self.n_heads < 1:
            raise HeadscopeError(
                "--n-heads must be 1 or more, not {n_heads}.", n_heads=self.n_heads
            )
        if self.start_id is not None and not 0 <= self.start_id < 2**31:
            raise HeadscopeError(
                "--start-id must be a token's id, not {start_id}.", start_id=self.start_id
            )
        if self.export and self.export.suffix.lower() not in EXPORTS:
            raise HeadscopeError(
                "--export needs a file that ends in {names}.", names=", ".join(EXPORTS)
            )
        if self.lesson and not (self.export and self.export.suffix.lower() == ".html"):
            raise HeadscopeError("--lesson needs --export with a file that ends in .html.")
        if self.export_view and self.export_view.suffix.lower() not in VIEW_EXPORTS:
            raise HeadscopeError(
                "--export-view needs a file that ends in {names}.", names=", ".join(VIEW_EXPORTS)
            )
        if self.figure_size and not (self.export or self.export_view):
            raise HeadscopeError("--figure-size needs --export or --export-view.")
        if self.screenshot and self.screenshot.suffix.lower() != ".png":
            raise HeadscopeError("--screenshot needs a file that ends in .png.")
        if self.shortcut and self.writes:
            raise HeadscopeError("--shortcut only makes the shortcut. Write files in another run.")
        if self.save:
            overwriting.check_replaceable(self.save)
        self._check_outputs()

    def _check_outputs(self) -> None:
        """Raises if an output would replace an input or another output.

        The exception is that --save may replace the file of --open.
        """
        paths_by_flag = {
            "TEXT": self.file_named_as_text,
            "--open": self.open,
            "--pairs": self.pairs,
            "--model": _model_file(self.model or ""),
            "--compare-model": _model_file(self.compare_model or ""),
            "--tokenizer": local_path(self.tokenizer or ""),
            **{f"--mask {mask.typed}": mask.table for mask in self._sited_masks},
        }
        outputs = {
            "--save": self.save,
            "--export": self.export,
            "--export-view": self.export_view,
            "--screenshot": self.screenshot,
        }
        for flag, path in outputs.items():
            if path is None:
                continue
            for other_flag, other_path in paths_by_flag.items():
                is_opened = other_flag == "--open" or (
                    other_flag == "TEXT" and _has_saved_suffix(other_path)
                )
                may_replace = flag == "--save" and is_opened
                if other_path and _is_same_file(path, other_path) and not may_replace:
                    raise HeadscopeError(
                        "{flag} would replace {path}, which {other} names too. Give another name.",
                        flag=flag,
                        path=path,
                        other=other_flag,
                    )
            paths_by_flag[flag] = path

    @property
    def file_named_as_text(self) -> Path | None:
        """Returns the existing file that TEXT names, if any, since that may have been meant."""
        path = expand_path(self.text) if self.text and not self.open else None
        return path if path and os.path.isfile(path) else None  # noqa: PTH113 (pathlib's can raise)

    @property
    def _sited_masks(self) -> list[SpelledMask]:
        return [mask for mask in self.mask if isinstance(mask, SpelledMask)]

    @property
    def writes(self) -> bool:
        return bool(self.save or self.export or self.export_view or self.screenshot)

    @cached_property
    def pair_file(self) -> PairFile | None:
        if not self.pairs:
            return None
        tables = read_tables(self.pairs)
        columns = given_columns(tables, self.columns) if self.columns else find_columns(tables)
        return PairFile(tables, columns)

    @cached_property
    def pair_set(self) -> PairSet:
        """The pairs. It is empty if they need the model's tokenizer, or the user's choice."""
        if self.pair_file is None or self.pair_file.columns.are_ids:
            return PairSet((), [])
        try:
            return self.read_pairs(None)
        except UnclearError:
            if self.writes:
                raise
            return PairSet((), [])

    @property
    def are_pairs_pending(self) -> bool:
        """Whether there is a file of pairs that could not be read yet."""
        return self.pair_file is not None and not self.pair_set.pairs

    def read_pairs(self, tokenizer: Tokenizer | None) -> PairSet:
        """Returns the pairs, or raises with the `--columns` that would resolve an ambiguity."""
        assert self.pair_file
        columns = self.pair_file.columns
        try:
            return pairs_of(columns, tokenizer)
        except UnclearError as error:
            if columns.is_enough:
                advice = Message(
                    'To read it so, add --columns "{columns}", or change that.',
                    columns=columns.written(),
                )
            else:
                example = "text=The capital of {1} is,target=2"
                advice = Message('Name them, as in --columns "{columns}".', columns=example)
            raise UnclearError(join_sentences(str(error), advice)) from None

    @property
    def begins_a_document(self) -> bool:
        """Whether the arguments bring content of their own. If not, the last work resumes."""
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
            state = state.with_masks_moved(Splice.between(state.text, plain_newlines(self.text)))
            state = replace(state, kept=(), pinned=None, second=None, question=question)
            state = replace(state, text=plain_newlines(self.text), side=Side.A)
        if self.compare is not None:
            state = replace(state.with_other(plain_newlines(self.compare)), side=Side.DIFFERENCE)
            state = replace(state, other_model=None)
        if self.pair_set.pairs:
            state = state.with_pairs(self.pair_set.pairs)
        answers = {Answer.TARGET: self.target, Answer.RIVAL: self.against}
        typed_answers: dict[str, Any] = {
            field: text if parse_answer_set(text) != (text,) else as_typed(text)
            for field, text in answers.items()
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
        if self.mask:
            at_every_token = (mask.entry for mask in self._sited_masks if not mask.needs_tokens)
            memory = next((mask for mask in self.mask[::-1] if isinstance(mask, Memory)), None)
            state = replace(state, masks=reduce(with_entry, at_every_token, ()), memory=memory)
        return replace(
            state,
            head=self.head or state.head,
            start_token=state.start_token if self.start_token is None else self.start_token,
            question=replace(state.question, **typed_answers),
            view=View(self.view or state.view),
        )

    def remarks(self, content: saved.Saved | TextFile | None, pair_set: PairSet) -> list[str]:
        """Returns sentences on whatever in the named files is not used as it was given."""
        remarks = [*pair_set.remarks, *pair_set.skipped] if self.writes else [pair_set.warning]
        if isinstance(content, TextFile):
            remarks.append(content.remark)
        if self.pairs and (self.target or self.against or self.token is not None):
            remarks.append(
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
            file_model = content.state.model
            if file_model != ModelChoice(file_model.source):
                remarks.append(
                    Message(
                        "The file's settings, such as its tokenizer, are for {source}. They are "
                        "not used with another model.",
                        source=title_of(file_model.source),
                    )
                )
        return [remark for remark in remarks if remark]

    def _names_the_model_of(self, content: saved.Saved | TextFile | None) -> bool:
        """Whether --model is the opened file's own model, perhaps in a new place."""
        if not (isinstance(content, saved.Saved) and self.model):
            return False
        file_source = content.gone or content.state.model.source
        path = local_path(self.model)
        if path is None or not PureWindowsPath(file_source).root:
            return full_name(self.model) == full_name(file_source)
        return local_path(file_source) is None or PureWindowsPath(file_source).name == path.name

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
            self.ignore or model.ignore,
        )

    def checked_against(self, model: "Model", state: State) -> State:
        """Checks the arguments against the model, and adds those that name tokens to `state`."""
        from headscope.models.analysis.answer_tokens import answers_of
        from headscope.models.analysis.answers import split_answers

        if self.head:
            model.config.check_head(self.head)
        for mask in self._sited_masks:
            tokens_a = model.tokenize(state.text, state.start_token, state.kept)
            entry = mask.placed_on(tokens_a, model.config)
            if mask.needs_tokens:
                state = replace(state, masks=with_entry(state.masks, entry))
        for token in filter(None, [self.target, self.against]):
            if split_answers(model, token) == (token,):  # a set is checked once it is spelled
                answers_of(model, token)
        if self.token is None:
            return state
        tokens = model.tokenize(state.on_show.text, state.start_token, state.on_show.kept)
        pinned = tokens.anchor(tokens.position(self.token))
        if state.shows_b or state.shows_pairs:  # the question is about the user's own text A
            return replace(state, pinned=pinned)
        return replace(state, pinned=pinned, question=replace(state.question, position=pinned))

    def model_to_download(self, content: saved.Saved | TextFile | None) -> ModelChoice | None:
        """Returns the opened file's model if it needs a download, which the user must allow."""
        if not isinstance(content, saved.Saved) or self.model is not None:
            return None
        model = self._with_settings(content.state.model)
        return model if model.download else None


def parse(arguments: Sequence[str] | None) -> Options:
    options = Options(**vars(make_parser().parse_args(arguments)))
    for source in filter(None, (options.model, options.compare_model)):
        hand_over(source)
    path = options.file_named_as_text
    if _has_saved_suffix(path):
        return replace(options, text=None, open=path)
    return options
