"""“Copy as Python”: a script on the public interface that gives the numbers on screen.

Whatever came from the user goes in through `repr`, so it stays data.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from headscope import models
from headscope.explorer.state import Method, Pattern, Stage, State, View
from headscope.models.errors import HeadscopeError

if TYPE_CHECKING:
    from headscope.explorer.frames.effects import Effects
    from headscope.explorer.frames.frame import Focus, Frame


def script(frame: Frame) -> str:
    state, tokens = frame.state, frame.tokens
    patching = state.view is View.EFFECTS and state.effects.method is Method.PATCH
    if tokens.fitting is None or (tokens.left_out and patching):
        raise HeadscopeError(
            f"The text is {tokens.left_out:,} tokens too long, and a script could not cut it where "
            "the window does. Shorten it."
        )
    heads = "" if state.model.n_heads is None else f", n_heads={state.model.n_heads}"
    lines = [f"model = load({state.model.source!r}{heads})"]
    if tokens.left_out:
        lines.append("# The text is cut to fit the model's context.")
    lines += [
        f"text = {tokens.fitting!r}",
        f"masks = { {head: mode.value for head, mode in state.masks}!r}",
    ]
    if state.rule_heads:
        safest = f"list(head_rules(model))[:{state.rule_heads}]"
        lines.append(f'masks = dict.fromkeys({safest}, "rule") | masks')
    lines.append(f"trace = {_run('text', state)}")
    if frame.focus:
        pinned = tokens.find(state.pinned)
        lines += [
            "",
            f"head, position = {state.head}, {-1 if pinned is None else pinned}",
            "weights = trace.attention(head)[position]",
            "logits = trace.logits(position)",
            *_grid(state),
            *_view(state, frame.focus),
            "for label, weight in zip(trace.labels, weights):",
            '    print(f"{weight:.3f}", label)',
        ]
    used = [name for name in models.__all__ if any(f"{name}(" in line for line in lines)]
    return "\n".join([f"from headscope.models import {', '.join(used)}", "", *lines, ""])


def _run(text: str, state: State, masks: str = "masks") -> str:
    start = "" if state.start_token else ", start_token=False"
    return f"model.run({text}{start}, masks={masks})"


def _grid(state: State) -> list[str]:
    if state.grid.stage is Stage.RAW:
        return ["grid = trace.scores(head)"]
    if state.grid.stage is not Stage.SOFTMAX:
        scaled = "grid = trace.scores(head) / trace.query(head).shape[1] ** 0.5"
        future = ["for n, row in enumerate(grid):", '    row[n + 1 :] = float("-inf")']
        return [scaled, *(future if state.grid.stage is Stage.CAUSAL else [])]
    patterns = {
        Pattern.USED: "trace.attention(head)",
        Pattern.RULE: _run("text", state, '{head: "rule"}') + ".attention(head)",
        Pattern.CHANGE: f"trace.attention(head) - {_run('text', state, 'None')}.attention(head)",
    }
    return [f"grid = {patterns[state.grid.pattern]}"]


def _view(state: State, focus: Focus) -> list[str]:
    choices = state.effects
    if state.view is View.LAYERS:
        return ["lens = logit_lens(trace, position)"]
    if state.view is not View.EFFECTS or cast("Effects", focus.view).problem:
        return []
    favourite = f"int({_run('text', state, 'None')}.logits(position).argmax())"
    donor = _run(repr(choices.donor), state)
    calls = {
        Method.DIRECT: "direct_effects(trace, target, against",
        Method.ZERO: "ablation_effects(trace, target, against",
        Method.MEAN: 'ablation_effects(trace, target, against, mode="mean"',
        Method.PATCH: "patching_effects(trace, donor, target, against",
    }
    return [
        f"target = {repr(choices.target) if choices.target else favourite}",
        *([f"donor = {donor}"] if choices.method is Method.PATCH else []),
        f"against = {choices.rival or None!r}",
        f"effects = {calls[choices.method]}, position=position)",
    ]
