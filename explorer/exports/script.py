"""“Copy as Python”: a script on the public interface that gives the numbers on screen.

Whatever came from the user goes in through `repr`, so it stays data.
"""

from headscope import models
from headscope.explorer.compute.frame import Frame
from headscope.explorer.document.state import Pattern, State
from headscope.models.core.scoring import Stage
from headscope.models.errors import HeadscopeError
from headscope.models.tokenizers.base import Tokens


def script(frame: Frame) -> str:
    state, tokens = frame.state, frame.tokens
    if tokens.fitting is None:
        raise too_long(tokens)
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
    lines.append(f"trace = {run_call('text', state)}")
    if frame.focus:
        pinned = tokens.find(state.pinned)
        lines += [
            "",
            f"head, position = {state.head}, {-1 if pinned is None else pinned}",
            "weights = trace.attention(head)[position]",
            "logits = trace.logits(position)",
            *_grid(state),
            *state.view.part("export").script(frame, frame.focus.view),
            "for label, weight in zip(trace.labels, weights):",
            '    print(f"{weight:.3f}", label)',
        ]
    used = [name for name in models.__all__ if any(f"{name}(" in line for line in lines)]
    return "\n".join([f"from headscope.models import {', '.join(used)}", "", *lines, ""])


def too_long(tokens: Tokens) -> HeadscopeError:
    return HeadscopeError(
        f"The text is {tokens.left_out:,} tokens too long, and a script could not cut it where "
        "the window does. Shorten it."
    )


def run_call(text: str, state: State, masks: str = "masks") -> str:
    start = "" if state.start_token else ", start_token=False"
    return f"model.run({text}{start}, masks={masks})"


def _grid(state: State) -> list[str]:
    if state.grid.stage is not Stage.SOFTMAX:
        return [f"grid = trace.scores(head, {state.grid.stage.value!r})"]
    unmasked = run_call("text", state, "None")
    patterns = {
        Pattern.USED: "trace.attention(head)",
        Pattern.RULE: run_call("text", state, '{head: "rule"}') + ".attention(head)",
        Pattern.CHANGE: f"trace.attention(head) - {unmasked}.attention(head)",
    }
    return [f"grid = {patterns[state.grid.pattern]}"]
