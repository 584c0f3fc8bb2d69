"""The page with a lesson: the notes, A and B, each head in words, and the next word without it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from headscope.explorer.exports.figures import caption
from headscope.explorer.panels.card_words import ON_YOUR_TEXT, by_rule
from headscope.explorer.panels.words import head_words
from headscope.language import capitalised, labelled, listed, sentences, tr, translated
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
            "A lesson needs each head's sentence, and the rules are not fitted yet. Wait for "
            "them, or press Resume in the status bar."
        )


def contents(frame: Frame) -> str:
    """Returns a sentence on all that goes into the page."""
    texts = tr("your text") if not frame.b or frame.other else tr("both your texts")
    parts = [
        *[tr("your notes")] * bool(frame.state.notes),
        texts,
        tr("the model's name"),
        tr("your masks"),
    ]
    parts.append(
        tr("every head's attention in both models")
        if frame.b and frame.other
        else tr("every head's attention")
    )
    if frame.opened.about.trained:
        parts += [tr("its sentence"), tr("the next word with each head switched off")]
    return tr(
        "The page holds {names}. It holds no model, and uses no network.", names=listed(parts)
    )


def lesson(frame: Frame, traces: Sequence[Trace]) -> Iterator[bytes]:
    """Yields the page of A's trace and any of B. Empty parts come first, so it can be stopped."""
    from headscope.models.analysis.attribution.without_heads import likeliest, without_each_head
    from headscope.models.runs.web import page  # these need torch

    texts = []
    chosen = frame.focus.position if frame.focus else -1
    for number, trace in enumerate(traces):
        is_shown = number == frame.state.shows_b or frame.other
        text = trace.for_page(chosen if is_shown else -1)
        side = "AB"[number]
        text["name"] = (
            tr("Model {side}", side=side) if frame.other else tr("Text {side}", side=side)
        )
        if not (number and frame.other):  # the rules are model A's
            text["sentences"] = [_sentence(frame, trace, x) for x in trace.model.config.all_heads]
        if trace.model.about.trained:
            without = []
            for each in without_each_head(trace):
                without.append(each._asdict())
                yield b""
            text["next"] = {"guesses": likeliest(trace), "without": without}
        texts.append(text)
    words = caption(frame, tr("Switching a head off sets its output to zero."), texts=False)
    yield page(
        frame.opened.config, texts, words, frame.state.head, frame.state.notes or ""
    ).encode()


def _sentence(frame: Frame, trace: Trace, head: Head) -> str:
    from headscope.models.analysis.one_head.patterns import rule_overlap  # it needs torch

    name = capitalised(head_words(head))
    if wired := frame.opened.about.wiring.get(head):
        return translated(labelled(name, wired.does))
    if not (rule := frame.rules.get(head)):
        return ""
    fit = rule_overlap(trace, head, rule)
    on_first = trace.attention(head)[:, 0]
    said = by_rule(rule, fit, on_first, trace.masks.links_of(head), trace.tokens.has_start)
    verdict = "" if said.verdict == ON_YOUR_TEXT else said.verdict
    return translated(labelled(name, sentences(said.sentence, verdict)))
