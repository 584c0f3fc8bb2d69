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
    from headscope.explorer.compute.second_model import ModelBInfo
    from headscope.explorer.compute.timeline_cursor import TimelineInfo

PRINT_ANY_TOKEN = (
    'if hasattr(sys.stdout, "reconfigure"):  # on Windows, a file would not take every token',
    '    sys.stdout.reconfigure(encoding="utf-8")',
)


def script(frame: Frame) -> str:
    """Returns the whole script for a Frame: the runs, the chosen head's grid, and the view."""
    lines = setup_lines(frame)
    if frame.focus:
        pinned_position = frame.tokens.find(frame.state.pinned)
        position = -1 if pinned_position is None else pinned_position
        trace_name = shown_trace_name(frame)
        is_at_chosen = frame.focus.predicted_after == frame.focus.position
        lines += [
            "",
            f"head, position = {frame.state.head}, {position}",
            f"weights = {trace_name}.attention(head)[position]",
            f"logits = {trace_name}.logits({'position' if is_at_chosen else -1})",
            *_grid_lines(frame),
        ]
        lines += _view_lines(frame, frame.focus.view) or print_weights(trace_name)
    return with_imports(lines)


def print_weights(trace_name: str) -> list[str]:
    """Returns script lines that print each token's attention weight."""
    return [
        f"for label, weight in zip({trace_name}.labels, weights):",
        '    print(f"{weight:.3f}", label)',
    ]


def print_strongest(table: str, name: str, mlp_column: int | None = None) -> list[str]:
    """Returns script lines that print the five cells of a table that are furthest from 0.

    `table` is the script's expression for it, and `name` is printed before a cell's indices.
    """
    name_code = f'f"{name} {{layer}}.{{column}}"'
    if mlp_column is not None:
        name_code += f' if column < {mlp_column} else f"MLP {{layer}}"'
    return [
        f"table = {table}",
        'for cell in (-abs(table)).argsort(axis=None, kind="stable")[:5]:',
        "    layer, column = divmod(cell, table.shape[1])",
        f"    name = {name_code}",
        '    print(f"{name}: {table[layer, column]:+.2f}")',
    ]


def start_option(state: State) -> str:
    """Returns the script's `start_token` argument, or "" if the user has not chosen."""
    return "" if state.start_token is None else f", start_token={state.start_token}"


def setup_lines(frame: Frame) -> list[str]:
    """Returns script lines that load the models, define the texts and masks, and run them."""
    state = frame.state
    if frame.other and frame.shows_other_model:
        lines = [
            f"model = {_other_model_code(frame.other, state)}",
            f"text = {list(frame.a.ids)}  # the ids, as model A splits the text",
        ]
    else:
        design = state.design_in_use
        model_code = _model_code(state.model, frame.timeline, frame.model_info.metadata.revision)
        lines = _design_lines(design) if design else [f"model = {model_code}"]
        lines += _text_lines("text", frame.a)
    if frame.b is not None:
        if not frame.other:
            lines += _text_lines("text_b", frame.b)
        elif state.other_model and state.other_model.untrained:
            lines.append("other_model = model.untrained()")
        else:
            lines.append(f"other_model = {_other_model_code(frame.other, state)}")
    masks_by_name = {
        masks_name(frame, in_b=index > 0): placed.masks for index, placed in enumerate(frame.placed)
    }
    for name, masks in masks_by_name.items():
        lines.append(f"{name} = {masks.written()!r}")
        if state.rule_heads:
            safest_heads = f"list(head_rules(model))[:{state.rule_heads}]"
            lines.append(f'{name} = dict.fromkeys({safest_heads}, "rule") | {name}')
    lines.append(f"trace = {_run_code('text', state, 'masks')}")
    if frame.b is not None and frame.other:
        lines.append("other = other_model.run(trace.ids, masks=masks)")
        lines += _compare_models_lines(frame)
    elif frame.b is not None:
        lines.append(f"other = {_run_code('text_b', state, masks_name(frame, in_b=True))}")
    return lines


def masks_name(frame: Frame, *, in_b: bool) -> str:
    """Returns the script's name for a text's masks. B has its own if they differ from A's."""
    return "masks_b" if in_b and frame.placed[-1].masks != frame.placed[0].masks else "masks"


def with_imports(lines: list[str]) -> str:
    """Joins the lines into a script that first imports the public names that they use."""
    code = "\n".join(lines)
    names = [name for name in models.__all__ if f"{name}(" in code or f"except {name} " in code]
    imports = [f"from headscope.models import {', '.join(names)}", ""]
    if "np.exp(" in code:
        imports.insert(0, "import numpy as np")
    if "print(" in code:
        imports = ["import sys", "", *imports, *PRINT_ANY_TOKEN, ""]
    return "\n".join([*imports, *lines, ""])


def shown_trace_name(frame: Frame) -> str:
    """Returns the script's name for the trace that the window shows."""
    return "other" if frame.state.shows_b else "trace"


def unmasked_run_code(frame: Frame) -> str:
    """Returns the script's expression that runs the shown text with no masks."""
    return _run_code("text_b" if frame.state.shows_b else "text", frame.state, "None")


def question_lines(question: ResolvedQuestion) -> list[str]:
    target, rival = question.spelled
    return [f"target, against, at = {target!r}, {rival!r}, {question.position}"]


def table_code(rows: Iterable[Iterable[float]]) -> str:
    """Returns a table as a Python list of lists, with whole numbers written as integers."""
    return repr([_whole_numbers_as_ints(row) for row in rows])


def _whole_numbers_as_ints(row: Iterable[float]) -> list[float]:
    return [int(value) if value.is_integer() else value for value in row]


def _design_lines(design: Design) -> list[str]:
    """Returns script lines that build the model of a hand-made head."""
    embeddings = zip(design.words, design.embeddings, strict=True)
    positions = table_code(design.positions) if design.positions else "None"
    options = f"positions=positions, causal={design.causal}, scaled={design.scaled}"
    return [
        "words = {",
        *(f"    {word!r}: {_whole_numbers_as_ints(row)!r}," for word, row in embeddings),
        "}",
        f"positions = {positions}",
        *(f"W_{name} = {table_code(getattr(design, name))}" for name in ("query", "key", "value")),
        f"model = by_hand(words, W_query, W_key, W_value, {options})",
    ]


def _compare_models_lines(frame: Frame) -> list[str]:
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
    options = f"masks={masks}, ignore_resting=True"
    return [f"changes = compare_models(model, other_model, {texts}, {options})"]


def _other_model_code(other: ModelBInfo, state: State) -> str:
    if state.other_model and state.other_model.untrained:
        return f"{_model_code(other.choice, other.timeline, other.first.revision)}.untrained()"
    return _model_code(
        other.choice, other.timeline, other.metadata.revision if other.metadata else ""
    )


def _model_code(choice: ModelChoice, timeline: TimelineInfo | None, revision: str) -> str:
    """Returns the script's expression that loads or trains a model."""
    if timeline and timeline.recipe:
        return f"{training_code(timeline.recipe)}.model({timeline.step})"
    if timeline and timeline.source:
        choice = ModelChoice(timeline.source, **asdict(timeline.given))
    choice = replace(choice, source=portable(choice.source))
    if choice.tokenizer:
        choice = replace(choice, tokenizer=portable(choice.tokenizer))
    defaults = _plain_fields(ModelChoice())
    options = "".join(
        f", {name}={value!r}"
        for name, value in _plain_fields(choice).items()
        if name != "source" and value != defaults[name]
    )
    if revision:
        options += f", revision={revision!r}"
    return f"load({choice.source!r}{options})"


def _plain_fields(choice: ModelChoice) -> dict[str, object]:
    """Returns a choice's fields after a round trip through JSON, which makes lists of tuples."""
    fields: dict[str, object] = json.loads(json.dumps(asdict(choice)))
    return fields


def training_code(recipe: Recipe) -> str:
    """Returns the script's expression that trains a tiny model by a recipe."""
    options = "".join(f", {name}={getattr(recipe, name)}" for name in RANGES)
    return f"train_tiny({recipe.task.value!r}{options})"


def _view_lines(frame: Frame, result: object) -> list[str]:
    if isinstance(result, NoResult) or (isinstance(result, StudyResult) and not result.usable):
        return []
    if isinstance(result, StudyResult) and not result.rows:
        raise HeadscopeError("The answers' spellings are not chosen yet. Start the study first.")
    lines: list[str] = frame.state.view.part("export").script(frame, result)
    return lines


def _text_lines(name: str, tokens: Tokens) -> list[str]:
    if tokens.fitting is None:
        return [f"{name} = {list(tokens.ids)}  # ids, since no text splits into exactly these"]
    note = ["# The text is cut to fit the model's context."] if tokens.n_truncated else []
    return [*note, f"{name} = {tokens.fitting!r}"]


def _run_code(text_name: str, state: State, masks_code: str, model_name: str = "model") -> str:
    return f"{model_name}.run({text_name}{start_option(state)}, masks={masks_code})"


def _grid_lines(frame: Frame) -> list[str]:
    """Returns script lines that set `grid` to the attention grid on screen."""
    if frame.focus and frame.focus.grid.pattern is Pattern.MATTERS:
        return _link_estimate_lines(frame)
    grid_a = _grid_code(frame.state, "trace", "text")
    if frame.other:  # both grids use model A's rule, as on screen
        model_name = "other_model" if frame.state.grid.pattern is Pattern.CHANGE else "model"
        grid_b = _grid_code(frame.state, "other", "trace.ids", model_name)
    else:
        grid_b = _grid_code(frame.state, "other", "text_b")
    if not (frame.subtracts and frame.pairing):
        return [f"grid = {grid_b if frame.state.shows_b else grid_a}"]
    lines = [f"grid_a = {grid_a}", f"grid_b = {grid_b}"]
    if len(frame.pairing.a) == len(frame.pairing.b):
        return [*lines, "grid = grid_a - grid_b"]
    positions_a, positions_b = frame.pairing.indices()
    return [
        *lines,
        f"a, b = {positions_a}, {positions_b}  # the tokens that are paired",
        "grid = grid_a[a][:, a] - grid_b[b][:, b]",
    ]


def _link_estimate_lines(frame: Frame) -> list[str]:
    if not (frame.link_effects and frame.link_effects.question):
        return []
    target, rival = frame.link_effects.question.spelled
    position = frame.link_effects.position
    call = f"find_links({shown_trace_name(frame)}, {target!r}, {rival!r}, {position})"
    return [f"grid = {call}.effects[head]  # estimates"]


def _grid_code(state: State, trace_name: str, text_name: str, model_name: str = "model") -> str:
    """Returns the script's expression for one trace's grid, at the chosen stage and pattern."""
    if state.grid.stage is not Stage.SOFTMAX:
        return f"{trace_name}.scores(head, {state.grid.stage.value!r})"
    if state.grid.pattern is Pattern.RULE:
        rule_run = _run_code(text_name, state, '{head: "rule"}')
        return f"{rule_run}.attention(head)"
    if state.grid.pattern is Pattern.CHANGE:
        unmasked_run = _run_code(text_name, state, "None", model_name)
        return f"{trace_name}.attention(head) - {unmasked_run}.attention(head)"
    return f"{trace_name}.attention(head)"
