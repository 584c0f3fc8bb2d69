"""Whether the user has done what a stop asks, and which option of its guess the run bears out."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.document.example import JORDAN
from headscope.explorer.panels.words import bare
from headscope.models.masks import Mode

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

JOINING = 0, 7  # the head of GPT-2 that joins “Jordan” to “Michael”
NEARLY = 0.9  # a share from which something counts as all, or as right


def _words(frame: Frame) -> list[str]:
    return frame.state.text.lower().split()


def is_at_cat(frame: Frame, focus: Focus) -> bool:
    return bare(frame.tokens.labels[focus.position]) == "cat"


def has_big_cat(frame: Frame, focus: Focus) -> bool:
    return _words(frame)[:3] == ["big", "fat", "cat"] and is_at_cat(frame, focus)


def whether_it_looks_first(frame: Frame, focus: Focus) -> int:
    return int(focus.head.attention[focus.position].argmax() != frame.tokens.has_start)


def has_a_mat(frame: Frame, _: Focus) -> bool:
    return _words(frame)[-2:] == ["a", "mat"]


def has_solved_task(frame: Frame, focus: Focus) -> bool:
    from headscope.explorer.views.hand.compute import HandResult  # it needs torch

    tried = focus.view.tried if isinstance(focus.view, HandResult) else None
    return bool(tried and tried.others and not tried.misses)


def is_at_first_step(frame: Frame, _: Focus) -> bool:
    return frame.state.step == 0


def has_replaced_all(frame: Frame, _: Focus) -> bool:
    return frame.state.rule_heads == len(frame.safest) > 0 and frame.perplexity is not None


def how_rules_do(frame: Frame, _: Focus) -> int:
    assert frame.perplexity
    real, rules, means = frame.perplexity
    return 0 if NEARLY * rules <= real else 1 if rules < NEARLY * means else 2


def has_switched_off(frame: Frame, focus: Focus) -> bool:
    is_only = frame.masks.written() in ({JOINING: Mode.ZERO}, {JOINING: Mode.MEAN})
    return is_only and frame.state.text == JORDAN and focus.shift is not None


def how_much_is_kept(frame: Frame, focus: Focus) -> int:
    assert focus.shift
    _, before, after = focus.shift.tokens[0]
    return 0 if after >= NEARLY * before else 1 if after >= before / 2 else 2


def has_muted_name(frame: Frame, _: Focus) -> bool:
    labels = [*map(bare, frame.a.labels)]
    links = frame.masks.links_of(JOINING).items()
    return any((labels[a], labels[b], x) == ("Jordan", "Michael", Mode.MEAN) for (a, b), x in links)


def is_at_previous_head(frame: Frame, _: Focus) -> bool:
    verdict = frame.timeline.verdict if frame.timeline else None
    return bool(verdict and verdict.previous and verdict.previous.head == frame.state.head)


def has_trained_one_layer(frame: Frame, _: Focus) -> bool:
    timeline = frame.timeline
    recipe = timeline.recipe if timeline and timeline.verdict else None
    return bool(recipe and (recipe.task, recipe.layers) == ("copy", 1))


def whether_it_copies(frame: Frame, _: Focus) -> int:
    assert frame.timeline
    return int(frame.timeline.accuracy[-1] < NEARLY)


def is_at_4_11(frame: Frame, _: Focus) -> bool:
    return frame.state.head == (4, 11)


def is_at_a_box(frame: Frame, focus: Focus) -> bool:
    from headscope.explorer.views.circuit.compute import CircuitResult  # it needs torch

    outline = focus.view.outline if isinstance(focus.view, CircuitResult) else None
    nodes = [member.node for member in outline.members] if outline else []
    return frame.state.pinned is not None and (*frame.state.head, focus.position) in nodes
