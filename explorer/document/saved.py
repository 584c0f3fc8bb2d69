"""The .headscope file: a whole State as JSON. docs/format.md describes it.

Every later release must open what this one saves. A field that a file lacks takes its default,
so fields can be added freely; any other change needs a new VERSION and a migration.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, cast, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from headscope.explorer.document import paths
from headscope.explorer.document.disk import TextFile, read_text, write_whole
from headscope.explorer.document.fields import STRICT_CONFIG
from headscope.explorer.document.model_choice import ModelChoice, Weights
from headscope.explorer.document.state import State
from headscope.explorer.document.unseen import hidden_content_remark
from headscope.explorer.registry import View
from headscope.language import Message, join_sentences, join_with_and
from headscope.models.errors import HeadscopeError, brief, first_line, size_text
from headscope.models.heads import parse_head
from headscope.models.limits import MAX_BYTES, MAX_SAVED_BYTES, check_text
from headscope.models.tokenizers.answer_syntax import as_typed

SUFFIX = ".headscope"
VERSION = 6
FORMAT_MARKER = re.compile(
    r'"format"\s*:\s*"headscope"'
)  # a saved file may have been given any name


UNKNOWN_WEIGHTS = Weights()


@dataclass(frozen=True)
class Origin:
    """Which document a draft or the remembered State belongs to. A saved file has none."""

    draft: Annotated[str, Field(pattern=r"^[\w-]+$")] | None = None  # the name of its draft
    file: str | None = None  # the path that Save writes to
    digest: str | None = None  # of that file, as the document last saw it
    supplied: tuple[str, ...] = ()  # the names of the parts of the work that are not the user's
    save_would_lose: bool = False
    gone: str = ""  # the model's old path, if one found beside the file is used instead
    gone_tokenizer: str = ""  # the same for its tokenizer


class Saved(NamedTuple):
    """What a .headscope file holds."""

    state: State
    version: int = VERSION
    weights: Weights = UNKNOWN_WEIGHTS
    gone: str = ""  # the model's old path, if one found beside the file is used instead
    gone_tokenizer: str = ""  # the same for its tokenizer
    origin: Origin | None = None

    def is_other_model(self, fingerprint: str) -> bool:
        """Whether a fingerprint is known to differ from that of the file's model."""
        saved_fingerprint = self.weights.fingerprint
        return bool(saved_fingerprint and fingerprint) and fingerprint != saved_fingerprint

    def model_remark(self, fingerprint: str) -> str:
        """Returns a warning if the model that opened may not be the file's own, or else ""."""
        tokenizer_remark = ""
        if self.gone_tokenizer:
            tokenizer_remark = Message(
                "This file's tokenizer, {gone}, is gone, so {tokenizer} is used. If "
                "that is another, the numbers are wrong.",
                gone=self.gone_tokenizer,
                tokenizer=self.state.model.tokenizer,
            )
        return join_sentences(self._weights_remark(fingerprint), tokenizer_remark)

    def other_remark(self, state: State, weights: Weights) -> str:
        """Returns a warning if the file's own model B has other weights now, or else ""."""
        saved_fingerprint = self.weights.other_fingerprint
        fingerprint = weights.other_fingerprint
        differs = saved_fingerprint and fingerprint and saved_fingerprint != fingerprint
        if not differs or state.other_model != self.state.other_model:
            return ""
        return Message(
            "Model B's weights are not those that this file was saved with. Its numbers may differ."
        )

    def _weights_remark(self, fingerprint: str) -> str:
        source = self.state.model.source
        differs = self.is_other_model(fingerprint)
        if self.gone and differs:
            return Message(
                "This file's model, {gone}, is gone. {source} is a different model.",
                gone=self.gone,
                source=source,
            )
        if self.gone and not self.weights.fingerprint:
            return Message(
                "This file's model, {gone}, is gone, so {source} is opened in its place. The file "
                "cannot tell whether that is the same model.",
                gone=self.gone,
                source=source,
            )
        if not differs:
            return ""
        warning = Message(
            "This file was saved with a different model: the weights that are open now are "
            "not the same, so its numbers may differ."
        )
        advice = ""
        if revision := self.weights.revision:
            advice = Message(
                "It was saved at revision {revision}: see --revision.", revision=brief(revision, 60)
            )
        return join_sentences(warning, advice)


@cache
def _schema() -> TypeAdapter[dict[str, Any]]:
    """Returns the file's schema: the State's fields, then each view's choices under its name."""
    state_types = get_type_hints(State, include_extras=True)
    fields: dict[str, Any] = dict.fromkeys(Weights._fields, str)
    fields["origin"] = Origin
    fields |= {name: kind for name, kind in state_types.items() if name != "choices"}
    fields |= {view.value: view.choices for view in View if view.choices}
    layout = TypedDict("File", fields, total=False)  # type: ignore[misc]
    return TypeAdapter(with_config(STRICT_CONFIG)(cast("Any", layout)))


def encode(state: State, weights: Weights = UNKNOWN_WEIGHTS, origin: Origin | None = None) -> bytes:
    parts = weights._asdict()
    parts |= {name: value for name, value in vars(state).items() if name != "choices"}
    parts |= {view.value: state.of(view.choices) for view in View if view.choices}
    if origin:
        parts["origin"] = origin
    values = {"format": "headscope", "version": VERSION} | _schema().dump_python(parts)
    return (json.dumps(values, ensure_ascii=False, indent=2) + "\n").encode(errors="replace")


def decode(text: str, name: str) -> Saved:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise HeadscopeError(
            "{name} is damaged, or not a headscope file: {reason}.",
            name=name,
            reason=first_line(error),
        ) from error
    if not isinstance(values, dict) or values.pop("format", None) != "headscope":
        raise HeadscopeError(
            "{name} is not a headscope file. Open one that headscope saved.", name=name
        )
    version = values.pop("version", None)
    if type(version) is int and version > VERSION:
        raise HeadscopeError(
            "{name} is from a newer headscope (format {version}). Update to open it.",
            name=name,
            version=brief(version),
        )
    if type(version) is not int or version < 1 or "text" not in values:
        raise HeadscopeError(
            "{name} is damaged: it needs a text, and a whole number as its version.", name=name
        )
    try:
        if version == 1:
            values = _from_version_1(values)
        if version <= 3:
            values = _from_version_3(values)
        if version <= 4:
            values = _from_version_4(values)
        parts = _schema().validate_json(json.dumps(values))
    except ValidationError as error:
        raise _validation_error(name, error) from error
    except HeadscopeError as error:
        raise HeadscopeError("{name} is damaged. {reason}", name=name, reason=error) from error
    weights = Weights(*(parts.pop(field, "") for field in Weights._fields))
    choices = [parts.pop(view) for view in View if view in parts]
    origin = parts.pop("origin", None)
    state = State(**parts).choosing(*choices)
    if version <= 2:
        state = _from_version_2(state)
    if version <= 4:  # the shown pair was not a choice: it followed from the texts
        state = state.with_open_pair_chosen()
    return Saved(state, version, weights, origin=origin)


def save(state: State, path: Path, weights: Weights = UNKNOWN_WEIGHTS) -> None:
    data = encode(_with_paths(state, partial(paths.portable, folder=path.parent)), weights)
    if len(data) > MAX_SAVED_BYTES:
        raise HeadscopeError(
            "That file would be over {most}, too large to open. Remove some tables of weights.",
            most=size_text(MAX_SAVED_BYTES),
        )
    write_whole(path, data)


def unseen_in(state: State, path: Path) -> str:
    """Returns a sentence on what the file holds beyond what is on screen, or ""."""
    sources = [paths.portable(source, path.parent) for source in state.sources]
    full_paths = [source for source in sources if source.startswith("~") or Path(source).anchor]
    return hidden_content_remark(state, join_with_and(full_paths))


def is_saved_file(path: Path) -> bool:
    """Whether a file says that it is a headscope file, whatever its name."""
    try:
        return _has_format_marker(_read(path).text)
    except HeadscopeError:
        return False


def read_file(path: Path) -> Saved | TextFile:
    """Returns what a saved file holds, or the text of any other file."""
    text_file = _read(path)
    text = text_file.text
    if not (path.suffix.lower() in (SUFFIX, ".json") or _has_format_marker(text)):
        check_text(text)
        # Editors add a final newline, and the answer would be read after that.
        return text_file._replace(text=text.removesuffix("\n"))
    file = decode(text, path.name)
    folder = path.absolute().parent
    state = _with_paths(file.state, partial(paths.absolute, folder=folder))
    named = state.model
    found = _model_with_paths(named, partial(paths.find_moved_model, folder=folder))
    return file._replace(
        state=replace(state, model=found),
        gone="" if found.source == named.source else named.source,
        gone_tokenizer="" if found.tokenizer == named.tokenizer else (named.tokenizer or ""),
    )


def state_of(content: Saved | TextFile, before: State) -> State:
    """Returns the State that a file opens as.

    A text file takes only the model and the display settings from `before`.
    """
    return before.as_new_document(content.text) if isinstance(content, TextFile) else content.state


def _read(path: Path) -> TextFile:
    """Reads a file's text. One that begins as a saved file does may be larger than a text."""
    try:
        with path.open("rb") as file:
            beginning = file.read(200).decode("ascii", "ignore").replace("\0", "")
    except (OSError, ValueError):
        beginning = ""  # `read_text` says why
    return read_text(path, MAX_SAVED_BYTES if _has_format_marker(beginning) else MAX_BYTES)


def _validation_error(name: str, error: ValidationError) -> HeadscopeError:
    first_error = error.errors()[0]
    where = ".".join(map(str, first_error["loc"]))[:80] or Message("the file")
    is_choice = first_error["type"] == "enum" and isinstance(first_error["input"], str)
    if is_choice or first_error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        what = brief(first_error["input"]) if is_choice else Message("that field")
        return HeadscopeError(
            "{name} cannot be opened: in {where}, {what} is not known. A newer headscope may "
            "have written it: update to open it.",
            name=name,
            where=where,
            what=what,
        )
    reason = first_error["msg"].rstrip(".").lower()
    return HeadscopeError(
        "{name} is damaged: in {where}, {reason}.", name=name, where=where, reason=reason
    )


def _with_paths(state: State, change: Callable[[str], str]) -> State:
    other = state.other_model
    if other and other.model:
        other = replace(other, model=_model_with_paths(other.model, change))
    return replace(state, model=_model_with_paths(state.model, change), other_model=other)


def _model_with_paths(model: ModelChoice, change: Callable[[str], str]) -> ModelChoice:
    tokenizer = change(model.tokenizer) if model.tokenizer else model.tokenizer
    return replace(model, source=change(model.source), tokenizer=tokenizer)


def _from_version_4(values: dict[str, Any]) -> dict[str, Any]:
    """Migrates a file's values from format 4 or earlier, which may name displays that are gone."""
    for part, name, gone, nearest in (
        ("wall", "show", ("whole pattern", "kind"), "pattern"),
        ("evidence", "listing", ("favoured", "wrongest"), "strongest"),
    ):
        choices = values.get(part)
        if isinstance(choices, dict) and choices.get(name) in gone:
            values = values | {part: choices | {name: nearest}}
    return values


def _from_version_3(values: dict[str, Any]) -> dict[str, Any]:
    """Migrates a file's values from format 3 or earlier, where masks went from heads to modes."""
    masks = values.get("masks")
    if not isinstance(masks, dict):
        return values  # if it is anything else, validation refuses it later
    by_head = {parse_head(name): mode for name, mode in masks.items()}
    entries = [
        {"layers": [layer, layer], "part": head, "value": mode}
        for (layer, head), mode in by_head.items()
    ]
    return values | {"masks": entries}


def _from_version_2(state: State) -> State:
    """Migrates a State from format 2.

    There, an answer was one exact spelling, and the start token was on unless switched off.
    """
    target = as_typed(state.question.target)
    rival = as_typed(state.question.rival)
    pairs = (
        replace(pair, target=as_typed(pair.target), against=as_typed(pair.against))
        for pair in state.pairs
    )
    return replace(
        state,
        question=replace(state.question, target=target, rival=rival),
        pairs=tuple(pairs),
        start_token=state.start_token is not False,
    )


def _from_version_1(values: dict[str, Any]) -> dict[str, Any]:
    """Migrates a file's values from format 1.

    There, “Which heads matter” held the question and text B, and read at the pinned token.
    """
    effects = values.get("effects", {})
    if not isinstance(effects, dict):
        return values  # validation refuses it later
    other = effects.pop("donor", "")
    question = {name: effects.pop(name) for name in ("target", "rival") if name in effects}
    question["average"] = other != "" and not question.get("rival")
    question["position"] = values.get("pinned")
    return values | {
        "effects": effects,
        "question": question,
        "other": None if other == "" else other,
    }


def _has_format_marker(text: str) -> bool:
    return text.lstrip().startswith("{") and bool(FORMAT_MARKER.search(text))
