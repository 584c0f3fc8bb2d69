"""Checks whether the user has done what a stop asks, and which option of its guess is right.

The functions named `…_outcome` return the index of the right option.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.document.example import JORDAN
from headscope.explorer.panels.words import bare_label
from headscope.models.masks import Mode

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

NAME_JOINING_HEAD = (0, 7)  # the head of GPT-2 that joins “Jordan” to “Michael”
NEARLY_ALL = 0.9  # a ratio or an accuracy of at least this counts as 100%
YES = 0  # the options of a guess that has two
NO = 1


def _lowercase_words(frame: Frame) -> list[str]:
    return frame.state.text.lower().split()


def is_at_cat(frame: Frame, focus: Focus) -> bool:
    return bare_label(frame.tokens.labels[focus.position]) == "cat"


def has_big_cat(frame: Frame, focus: Focus) -> bool:
    return _lowercase_words(frame)[:3] == ["big", "fat", "cat"] and is_at_cat(frame, focus)


def attends_to_first_word(frame: Frame, focus: Focus) -> bool:
    first_word_position = 1 if frame.tokens.has_start else 0
    return int(focus.head.attention[focus.position].argmax()) == first_word_position


def first_word_outcome(frame: Frame, focus: Focus) -> int:
    return YES if attends_to_first_word(frame, focus) else NO


def ends_with_a_mat(frame: Frame, _: Focus) -> bool:
    return _lowercase_words(frame)[-2:] == ["a", "mat"]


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
    return 2  # As with heads off


def has_ablated_head(frame: Frame, focus: Focus) -> bool:
    ablations = ({NAME_JOINING_HEAD: Mode.ZERO}, {NAME_JOINING_HEAD: Mode.MEAN})
    is_only_mask = frame.masks.written() in ablations
    return is_only_mask and frame.state.text == JORDAN and focus.shift is not None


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
    return any(
        (labels[query], labels[key], mode) == ("Jordan", "Michael", Mode.MEAN)
        for (query, key), mode in frame.masks.links_of(NAME_JOINING_HEAD).items()
    )


def is_at_previous_token_head(frame: Frame, _: Focus) -> bool:
    verdict = frame.timeline.task_heads if frame.timeline else None
    return bool(
        verdict
        and verdict.previous_token_head
        and verdict.previous_token_head.head == frame.state.head
    )


def has_trained_one_layer(frame: Frame, _: Focus) -> bool:
    timeline = frame.timeline
    recipe = timeline.recipe if timeline and timeline.task_heads else None
    return bool(recipe and recipe.task == "copy" and recipe.layers == 1)


def fails_to_copy(frame: Frame) -> bool:
    assert frame.timeline
    return frame.timeline.accuracy[-1] < NEARLY_ALL


def copying_outcome(frame: Frame, _: Focus) -> int:
    return NO if fails_to_copy(frame) else YES


def is_at_head_4_11(frame: Frame, _: Focus) -> bool:
    return frame.state.head == (4, 11)


def is_at_circuit_node(frame: Frame, focus: Focus) -> bool:
    from headscope.explorer.views.circuit.compute import CircuitResult  # it needs torch

    outline = focus.view.outline if isinstance(focus.view, CircuitResult) else None
    nodes = [member.node for member in outline.members] if outline else []
    return frame.state.pinned is not None and (*frame.state.head, focus.position) in nodes
