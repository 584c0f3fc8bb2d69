from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports.script import run_call, too_long
from headscope.explorer.views.effects.choices import EffectsChoices, Method

if TYPE_CHECKING:
    from headscope.explorer.views.effects.compute import Effects

CALLS = {
    Method.DIRECT: "direct_effects(trace, target, against",
    Method.ZERO: "ablation_effects(trace, target, against",
    Method.MEAN: 'ablation_effects(trace, target, against, mode="mean"',
    Method.PATCH: "patching_effects(trace, donor, target, against",
}


def script(frame: Frame, result: Effects) -> list[str]:
    state, choices = frame.state, frame.state.of(EffectsChoices)
    patching = choices.method is Method.PATCH
    if patching and frame.tokens.left_out:
        raise too_long(frame.tokens)
    if result.problem:
        return []
    favourite = f"int({run_call('text', state, 'None')}.logits(position).argmax())"
    return [
        f"target = {repr(choices.target) if choices.target else favourite}",
        *([f"donor = {run_call(repr(choices.donor), state)}"] if patching else []),
        f"against = {choices.rival or None!r}",
        f"effects = {CALLS[choices.method]}, position=position)",
    ]
