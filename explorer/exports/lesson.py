"""The page with a lesson: the notes, A and B, each head in words, and the next word without it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from headscope.explorer.exports.figures import caption
from headscope.explorer.panels.card_words import ON_YOUR_TEXT, by_rule
from headscope.explorer.panels.words import head_words, listed
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.limits import check_page

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.models.runs.trace import Trace


def check_lesson(frame: Frame) -> None:
    for tokens in filter(None, (frame.a, frame.b)):
        check_page(len(tokens))
    if not (frame.a and frame.opened.config.causal):
        raise HeadscopeError("A lesson needs a text in A, and a model that hides the future.")
    if frame.opened.about.trained and not frame.rules:
        raise HeadscopeError(
            "A lesson needs each head's sentence, and the rules are not fitted yet. Wait for them, "
            "or press Resume in the status bar."
        )


def contents(frame: Frame) -> str:
    """Returns a sentence on all that goes into the page."""
    texts = "your text" if not frame.b or frame.other else "both your texts"
    parts = [*["your notes"] * bool(frame.state.notes), texts, "the model's name", "your masks"]
    parts.append("every head's attention" + " in both models" * bool(frame.b and frame.other))
    if frame.opened.about.trained:
        parts += ["its sentence", "the next word with each head switched off"]
    return f"The page holds {listed(parts)}. It holds no model, and uses no network."


def lesson(frame: Frame, traces: Sequence[Trace]) -> Iterator[bytes]:
    """Yields the page of A's trace and any of B. Empty parts come first, so it can be stopped."""
    from headscope.models.analysis.attribution.without_heads import likeliest, without_each_head
    from headscope.models.runs.web import page  # these need torch

    texts, chosen = [], frame.focus.position if frame.focus else -1
    for number, trace in enumerate(traces):
        is_shown = number == frame.state.shows_b or frame.other
        text = trace.for_page(chosen if is_shown else -1)
        text["name"] = f"{'Model' if frame.other else 'Text'} {'AB'[number]}"
        if not (number and frame.other):  # the rules are model A's
            text["sentences"] = [_sentence(frame, trace, x) for x in trace.model.config.every_head]
        if trace.model.about.trained:
            without = []
            for each in without_each_head(trace):
                without.append(each._asdict())
                yield b""
            text["next"] = {"guesses": likeliest(trace), "without": without}
        texts.append(text)
    words = caption(frame, "Switching a head off sets its output to zero.", texts=False)
    yield page(
        frame.opened.config, texts, words, frame.state.head, frame.state.notes or ""
    ).encode()


def _sentence(frame: Frame, trace: Trace, head: Head) -> str:
    from headscope.models.analysis.one_head.patterns import rule_overlap  # it needs torch

    name = head_words(head).capitalize()
    if wired := frame.opened.about.wiring.get(head):
        return f"{name}: {wired.does}"
    if not (rule := frame.rules.get(head)):
        return ""
    fit, on_first = rule_overlap(trace, head, rule), trace.attention(head)[:, 0]
    said = by_rule(rule, fit, on_first, trace.masks.links_of(head), trace.tokens.has_start)
    return f"{name}: {said.sentence} {said.verdict * (said.verdict != ON_YOUR_TEXT)}".strip()
