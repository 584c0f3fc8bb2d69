"""What the tour says at each stop. Every number in it comes from the run on screen."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.document.example import JORDAN
from headscope.explorer.panels.words import head_words, percent, quoted
from headscope.models.masks import Mode

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

ELSEWHERE = "This stop is about the next token, which the Whole text room does not show."


def _strongest(frame: Frame, focus: Focus) -> str:
    weights, labels = focus.head.attention[focus.position], frame.tokens.labels
    key = int(weights.argmax())
    return (
        f"In {head_words(frame.state.head)}, {quoted(labels[focus.position])} gives "
        f"{weights[key]:.0%} to {quoted(labels[key])}."
    )


def picture(frame: Frame, focus: Focus) -> str:
    if not focus.head.attention[focus.position].argmax():
        return (
            "Only a noun looks for an article here, and only before it. Other words rest on the "
            f"start token, by a third number that is not drawn. {_strongest(frame, focus)}"
        )
    return (
        "Each dot is a word's key: what it is (right), and where it stands (up). The arrow is the "
        f"query: what one word looks for. The farthest along it wins. {_strongest(frame, focus)}"
    )


def embedding(frame: Frame, focus: Focus) -> str:
    return (
        f"Keys and queries are made from these {frame.opened.config.width} numbers. Some say what "
        f"{quoted(frame.tokens.labels[focus.position])} is, and some that it is at position "
        f"{focus.position}. This model is wired by hand, so each number has a name: hover to see."
    )


def values(frame: Frame, focus: Focus) -> str:
    config = frame.opened.config
    return (
        f"A key has only {config.key_width} numbers, because it is only for matching. The content "
        f"travels in the values, which have {config.value_width}. The weights mix them."
    )


def previous(frame: Frame, focus: Focus) -> str:
    behind = focus.head.attention.diagonal(-1)
    share = f" It gives {behind.mean():.0%} to the token before, on average." if behind.size else ""
    return f"This is GPT-2, a real model. Each row shows where one token looks.{share}"


def control(frame: Frame, focus: Focus) -> str:
    first = frame.tokens.text.lower().split()[:1]
    looks_at_first = focus.head.attention[focus.position].argmax() == frame.tokens.has_start
    if frame.state.head != (3, 2) or not looks_at_first:
        return _strongest(frame, focus)
    if first in (["the"], ["a"], ["an"]):
        return f"{_strongest(frame, focus)} Is this an article head, like ours? Test that."
    return (
        f"{_strongest(frame, focus)} This head looks near the start of a phrase, with an article "
        "or without. Real heads are less tidy than their stories."
    )


def rule(frame: Frame, focus: Focus) -> str:
    text = "A dumb head can be replaced by one sentence: its rule, on the left."
    if frame.masks and focus.predictions:
        modes = {value for _, value in frame.masks}
        cause = (
            "That moves" if modes == {Mode.RULE} else "Your masks, which are not all rules, move"
        )
        text += f" {cause} {percent(focus.predictions.moved)} of the next token's probability."
    return text


def induction(frame: Frame, focus: Focus) -> str:
    if frame.state.head != (5, 5):
        return _strongest(frame, focus)
    return (
        "This head looks for the word that followed this one before. To find it, each key must "
        f"say which word came before it. {_strongest(frame, focus)}"
    )


def writers(frame: Frame, focus: Focus) -> str:
    return (
        "Who told the key? Later heads read what earlier ones wrote. The right list shows who "
        "wrote the key, the largest part first. Others help, so masking one head may do little."
    )


def circuit(frame: Frame, focus: Focus) -> str:
    return (
        "Texts A and B differ in one name, and get different answers. These heads pass that "
        "difference along, each to the next. The line above them comes from a real run."
    )


def masking(frame: Frame, focus: Focus) -> str:
    if not (guesses := focus.predictions):
        return ELSEWHERE
    best = int(guesses.beside.argmax())
    text = f"The model gives {quoted(guesses.labels[best])} {percent(guesses.beside[best])}"
    text += f", and with your masks {percent(guesses.shown[best])}." if frame.masks else "."
    if frame.tokens.text == JORDAN:
        text += " Most heads hardly matter to that. Head 0.7 does: it joins “Jordan” to “Michael”."
    return text


def layers(frame: Frame, focus: Focus) -> str:
    count, width = len(frame.tokens), frame.opened.config.width
    if not focus.predictions:
        return ELSEWHERE
    return (
        f"Each layer adds to the one before, until the answer is "
        f"{quoted(focus.predictions.labels[0])}. A layer hands on {count} × {width} = "
        f"{count * width:,} numbers, so a longer text gets more room."
    )


def learning(frame: Frame, focus: Focus) -> str:
    now = ""
    if (timeline := frame.timeline) and timeline.accuracy:
        right = timeline.accuracy[timeline.steps.index(timeline.step)]
        now = f" At step {timeline.step} it gets {right:.0%} right."
    return f"This tiny model starts from random numbers, and is trained here to copy a phrase.{now}"
