"""Exports the Write view as a script, a figure and a table."""

from __future__ import annotations

from itertools import zip_longest
from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.parts import Figure, headed, stacked
from headscope.explorer.exports.script import masks_name, start_option
from headscope.explorer.views.write import content
from headscope.explorer.views.write.choices import WriteChoices
from headscope.widgets.base.selection import Selection

if TYPE_CHECKING:
    from headscope.explorer.views.write.compute import WriteResult

COLUMN_NAMES = ("untouched", "masked")


def script(frame: Frame, result: WriteResult) -> list[str]:
    state = frame.state
    choices = state.of(WriteChoices)
    masks = masks_name(frame, in_b=state.shows_b)
    if result.is_chat:
        usable_masks = frame.masks.at_every_token()
        if frame.masks != usable_masks:
            masks = repr(usable_masks.written())
        prompt = f'model.chat_text([{{"role": "user", "content": {choices.question!r}}}])'
        options = ""
    else:
        prompt = "text_b" if state.shows_b else "text"
        options = start_option(state)
    if choices.sampled:
        options += f", temperature={state.temperature}, seed={choices.seed}"
    # The window generates past the length that was chosen, to finish a character.
    counts = [
        max(choices.count, len(continuation.tokens) - result.prompt)
        for continuation in result.texts
    ]
    unmasked_count = counts[0] if counts else choices.count
    masked_count = counts[-1] if counts else choices.count
    lines = [
        f"prompt = {prompt}",
        f"untouched = model.generate(prompt, {unmasked_count}{options})",
        f"masked = model.generate(prompt, {masked_count}, masks={masks}{options})",
        'print("Untouched:", untouched.text)',
    ]
    if frame.masks:
        lines.append('print("Masked:", masked.text)')
    return lines


def figure(frame: Frame, result: WriteResult, width: float) -> Figure:
    selection = Selection(outlined=content.first_difference(result))
    parts = [
        figures.prose_part(content.prose_data(result, continuation), selection, width)
        for continuation in result.texts
    ]
    titled = map(headed, content.titles(), parts)
    caption = figures.caption(frame, str(content.statement(frame, result)), texts=False)
    return Figure([stacked(*titled)], caption)


def table(frame: Frame, result: WriteResult) -> Rows:
    columns = [token_names(continuation.tokens)[result.prompt :] for continuation in result.texts]
    return [COLUMN_NAMES[: len(columns)], *zip_longest(*columns, fillvalue="")]
