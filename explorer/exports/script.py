"""“Copy as Python”: a script on the public interface that gives the numbers on screen.

Whatever came from the user goes in through `repr`, so it stays data.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from headscope import models
from headscope.explorer.compute.frame import Frame
from headscope.explorer.compute.results import NoResult, ResolvedQuestion, StudyResult
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.paths import portable
from headscope.explorer.document.state import Pattern, Show, State
from headscope.models.core.scoring import Stage
from headscope.models.designs.design import Design
from headscope.models.errors import HeadscopeError
from headscope.models.tokenizers.base import Tokens
from headscope.models.training.recipe import RANGES, Recipe

if TYPE_CHECKING:
    from headscope.explorer.compute.second_model import OtherInfo
    from headscope.explorer.compute.timeline_cursor import TimelineInfo


def script(frame: Frame) -> str:
    lines = traces(frame)
    if frame.focus:
        pinned = frame.tokens.find(frame.state.pinned)
        shown = subject(frame)
        lines += [
            "",
            f"head, position = {frame.state.head}, {-1 if pinned is None else pinned}",
            f"weights = {shown}.attention(head)[position]",
            f"logits = {shown}.logits(position)",
            *_grids(frame),
            *(_view(frame, frame.focus.view) or print_weights(shown)),
        ]
    return with_imports(lines)


def print_weights(trace: str) -> list[str]:
    return [
        f"for label, weight in zip({trace}.labels, weights):",
        '    print(f"{weight:.3f}", label)',
    ]


def print_strongest(table: str, name: str, mlps: int | None = None) -> list[str]:
    """Returns script lines that print the five cells of a table that are furthest from 0.

    `mlps` is the column that has the MLPs, if any.
    """
    named = f'f"{name} {{layer}}.{{column}}"'
    named += "" if mlps is None else f' if column < {mlps} else f"MLP {{layer}}"'
    return [
        f"table = {table}",
        'for cell in (-abs(table)).argsort(axis=None, kind="stable")[:5]:',
        "    layer, column = divmod(cell, table.shape[1])",
        f"    name = {named}",
        '    print(f"{name}: {table[layer, column]:+.2f}")',
    ]


def start_option(state: State) -> str:
    """Returns the script's `start_token` argument, or "" if the user has not chosen."""
    return "" if state.start_token is None else f", start_token={state.start_token}"


def traces(frame: Frame) -> list[str]:
    state = frame.state
    design = state.design_in_use
    if frame.other and frame.shows_other_model:
        lines = [f"model = {_other_model(frame.other, state)}"]
        lines.append(f"text = {list(frame.a.ids)}  # the ids, as model A splits the text")
    else:
        first = _model(state.model, frame.timeline, frame.opened.about.revision)
        lines = _by_hand(design) if design else [f"model = {first}"]
        lines += _text("text", frame.a)
    if frame.other and frame.b is not None:
        untrained = state.other_model and state.other_model.untrained
        second = "model.untrained()" if untrained else _other_model(frame.other, state)
        lines.append(f"other_model = {second}")
    lines += [] if frame.b is None or frame.other else _text("text_b", frame.b)
    placed = {masks_name(frame, in_b=bool(n)): x.masks for n, x in enumerate(frame.placed)}
    for name, masks in placed.items():
        lines.append(f"{name} = {masks.written()!r}")
        if state.rule_heads:
            safest = f"list(head_rules(model))[:{state.rule_heads}]"
            lines.append(f'{name} = dict.fromkeys({safest}, "rule") | {name}')
    lines.append(f"trace = {_run('text', state, 'masks')}")
    if frame.b is not None and frame.other:
        lines.append("other = other_model.run(trace.ids, masks=masks)")
        lines += _changes(frame)
    elif frame.b is not None:
        lines.append(f"other = {_run('text_b', state, masks_name(frame, in_b=True))}")
    return lines


def masks_name(frame: Frame, *, in_b: bool) -> str:
    """Returns the script's name for a text's masks. B has its own if they fall on other places."""
    return "masks_b" if in_b and frame.placed[-1].masks != frame.placed[0].masks else "masks"


def with_imports(lines: list[str]) -> str:
    code = "\n".join(lines)
    used = [name for name in models.__all__ if f"{name}(" in code or f"except {name} " in code]
    return "\n".join([f"from headscope.models import {', '.join(used)}", "", *lines, ""])


def subject(frame: Frame) -> str:
    """Returns the script's name for the trace on show."""
    return "other" if frame.state.shows_b else "trace"


def unmasked(frame: Frame) -> str:
    """Returns the script's expression for the text on show, run with no masks."""
    return _run("text_b" if frame.state.shows_b else "text", frame.state, "None")


def question_lines(asked: ResolvedQuestion) -> list[str]:
    target, rival = asked.spelled
    return [f"target, against, at = {target!r}, {rival!r}, {asked.position}"]


def table_code(rows: Iterable[Iterable[float]]) -> str:
    return repr([[int(x) if x.is_integer() else x for x in row] for row in rows])


def _by_hand(design: Design) -> list[str]:
    pairs = zip(design.words, design.embeddings, strict=True)
    positions = design.positions and table_code(design.positions)
    options = f"positions=positions, causal={design.causal}, scaled={design.scaled}"
    return [
        "words = {",
        *(f"    {word!r}: {table_code([row])[1:-1]}," for word, row in pairs),
        "}",
        f"positions = {positions}",
        *(f"W_{name} = {table_code(getattr(design, name))}" for name in ("query", "key", "value")),
        f"model = by_hand(words, W_query, W_key, W_value, {options})",
    ]


def _changes(frame: Frame) -> list[str]:
    """Returns the line that compares two models as the wall does, if it does."""
    state = frame.state
    masks = "masks"
    if not (frame.wall and frame.wall.values is not None):
        return []
    if frame.wall.show is Show.CHANGE_IN_SET:
        texts = repr([pair.text for pair in state.pairs]) + start_option(state)
        masks = repr(frame.masks.at_every_token().written())
    elif frame.wall.show is Show.CHANGE and frame.subtracts:
        texts = "[trace.ids]"
    else:
        return []
    return [f"changes = compare_models(model, other_model, {texts}, masks={masks})"]


def _other_model(other: OtherInfo, state: State) -> str:
    if state.other_model and state.other_model.untrained:
        return f"{_model(other.choice, other.timeline, other.first.revision)}.untrained()"
    return _model(other.choice, other.timeline, other.about.revision if other.about else "")


def _model(choice: ModelChoice, timeline: TimelineInfo | None, revision: str) -> str:
    if timeline and timeline.recipe:
        return f"{training(timeline.recipe)}.model({timeline.step})"
    if timeline and timeline.source:
        choice = ModelChoice(timeline.source, **asdict(timeline.given))
    tokenizer = choice.tokenizer and portable(choice.tokenizer)
    choice = replace(choice, source=portable(choice.source), tokenizer=tokenizer)
    usual, given = (json.loads(json.dumps(asdict(x))) for x in (ModelChoice(), choice))  # as lists
    options = "".join(f", {k}={v!r}" for k, v in given.items() if k != "source" and v != usual[k])
    options += f", revision={revision!r}" * bool(revision)
    return f"load({choice.source!r}{options})"


def training(recipe: Recipe) -> str:
    options = "".join(f", {name}={getattr(recipe, name)}" for name in RANGES)
    return f"train_tiny({recipe.task.value!r}{options})"


def _view(frame: Frame, result: object) -> list[str]:
    if isinstance(result, NoResult) or (isinstance(result, StudyResult) and not result.usable):
        return []
    if isinstance(result, StudyResult) and not result.rows:
        raise HeadscopeError("The answers' spellings are not chosen yet. Start the study first.")
    lines: list[str] = frame.state.view.part("export").script(frame, result)
    return lines


def _text(name: str, tokens: Tokens) -> list[str]:
    if tokens.fitting is None:
        return [f"{name} = {list(tokens.ids)}  # ids, since no text splits into exactly these"]
    note = ["# The text is cut to fit the model's context."] if tokens.left_out else []
    return [*note, f"{name} = {tokens.fitting!r}"]


def _run(text: str, state: State, masks: str, model: str = "model") -> str:
    return f"{model}.run({text}{start_option(state)}, masks={masks})"


def _grids(frame: Frame) -> list[str]:
    if frame.focus and frame.focus.grid.pattern is Pattern.MATTERS:
        return _estimates(frame)
    in_a = _grid(frame.state, "trace", "text")
    in_b = _grid(frame.state, "other", "text_b")
    if frame.other:  # a rule is A's in both, as on screen
        model = "other_model" if frame.state.grid.pattern is Pattern.CHANGE else "model"
        in_b = _grid(frame.state, "other", "trace.ids", model)
    if not (frame.subtracts and frame.pairing):
        return [f"grid = {in_b if frame.state.shows_b else in_a}"]
    lines = [f"grid_a = {in_a}", f"grid_b = {in_b}"]
    if len(frame.pairing.a) == len(frame.pairing.b):
        return [*lines, "grid = grid_a - grid_b"]
    own, theirs = frame.pairing.indices()
    paired = f"a, b = {own}, {theirs}  # the tokens that are paired"
    return [*lines, paired, "grid = grid_a[a][:, a] - grid_b[b][:, b]"]


def _estimates(frame: Frame) -> list[str]:
    if not (frame.matters and frame.matters.asked):
        return []
    target, rival = frame.matters.asked.spelled
    found = f"find_links({subject(frame)}, {target!r}, {rival!r}, {frame.matters.position})"
    return [f"grid = {found}.effects[head]  # estimates"]


def _grid(state: State, trace: str, text: str, model: str = "model") -> str:
    if state.grid.stage is not Stage.SOFTMAX:
        return f"{trace}.scores(head, {state.grid.stage.value!r})"
    plain = _run(text, state, "None", model)
    return {
        Pattern.RULE: _run(text, state, '{head: "rule"}') + ".attention(head)",
        Pattern.CHANGE: f"{trace}.attention(head) - {plain}.attention(head)",
    }.get(state.grid.pattern, f"{trace}.attention(head)")
