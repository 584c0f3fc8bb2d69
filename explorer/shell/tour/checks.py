"""Checks whether the user has done what a stop asks, and which option of its guess is right.

The functions named `…_outcome` return the index of the right option.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.document.example import CAT, JORDAN, MADRID
from headscope.explorer.panels.words import bare_label
from headscope.explorer.views.layers.choices import LayersChoices
from headscope.models.masks import Mode

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

NAME_JOINING_HEAD = (0, 7)  # the head of GPT-2 that joins “Jordan” to “Michael”
NEARLY_ALL = 0.9  # a ratio or an accuracy of at least this counts as 100%
SHORT_MEMORY = 16
YES = 0  # the options of a guess that has two
NO = 1


def is_at_cat(frame: Frame, focus: Focus) -> bool:
    return bare_label(frame.tokens.labels[focus.position]) == "cat"


def _is_at_end(frame: Frame, focus: Focus) -> bool:
    """Whether the prediction on screen is the one after the whole text, which a guess is about."""
    return focus.predicted_after == len(frame.tokens) - 1


def has_another_word(frame: Frame, focus: Focus) -> bool:
    text = frame.state.text
    is_changed = text != MADRID and text.endswith(MADRID[MADRID.index(",") :])
    return is_changed and _is_at_end(frame, focus)


def language_outcome(frame: Frame, focus: Focus) -> int:
    """Tells whether the likeliest next word is still the language of the first text."""
    assert focus.predictions
    top = bare_label(focus.predictions.labels[int(focus.predictions.probs.argmax())])
    return YES if top == "Spanish" else NO


def has_solved_task(frame: Frame, focus: Focus) -> bool:
    from headscope.explorer.views.hand.compute import HandResult  # it needs torch

    task_result = focus.view.task_result if isinstance(focus.view, HandResult) else None
    return bool(task_result and task_result.others and not task_result.misses)


def is_at_first_step(frame: Frame, _: Focus) -> bool:
    return frame.state.step == 0


def has_replaced_all_heads(frame: Frame, _: Focus) -> bool:
    return frame.state.rule_heads == len(frame.rule_order) > 0 and frame.perplexity is not None


def rules_outcome(frame: Frame, _: Focus) -> int:
    """Compares the perplexity under the rules with that of the unmasked model and of means."""
    perplexity = frame.perplexity
    assert perplexity
    if NEARLY_ALL * perplexity.masked <= perplexity.unmasked:
        return 0  # As before
    if perplexity.masked < NEARLY_ALL * perplexity.means:
        return 1  # In between
    return 2  # Hardly at all


def has_ablated_head(frame: Frame, focus: Focus) -> bool:
    ablations = ({NAME_JOINING_HEAD: Mode.ZERO}, {NAME_JOINING_HEAD: Mode.MEAN})
    is_only_mask = frame.masks.written() in ablations
    is_at_answer = frame.state.text == JORDAN and _is_at_end(frame, focus)
    return is_only_mask and is_at_answer and focus.shift is not None


def ablation_outcome(frame: Frame, focus: Focus) -> int:
    """Tells how much of its probability the answer keeps when the head is ablated."""
    assert focus.shift
    _, prob_before, prob_after = focus.shift.tokens[0]
    if prob_after >= NEARLY_ALL * prob_before:
        return 0  # Nearly all
    if prob_after >= prob_before / 2:
        return 1  # Over half
    return 2  # Under half


def has_muted_name_link(frame: Frame, _: Focus) -> bool:
    labels = [bare_label(label) for label in frame.a.labels]
    return len(frame.masks) == 1 and any(
        (labels[query], labels[key], mode) == ("Jordan", "Michael", Mode.MEAN)
        for (query, key), mode in frame.masks.links_of(NAME_JOINING_HEAD).items()
    )


def has_followed_token(frame: Frame, _: Focus) -> bool:
    return bool(frame.state.of(LayersChoices).stop)


def read_perplexities(focus: Focus) -> tuple[float, float] | None:
    """Returns Read's perplexities without the masks and with them, if Read is the view."""
    from headscope.explorer.views.read.compute import ReadResult  # it needs torch

    if not isinstance(focus.view, ReadResult):
        return None
    return focus.view.unmasked.perplexity, focus.view.masked.perplexity


def has_short_memory(frame: Frame, focus: Focus) -> bool:
    memory = frame.masks.memory
    return bool(memory and memory.last <= SHORT_MEMORY and read_perplexities(focus))


def has_own_text(frame: Frame, _: Focus) -> bool:
    return frame.state.text != CAT
