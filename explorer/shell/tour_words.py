"""What the tour says at each stop. Every number in it comes from the run on screen."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.results import ResolvedQuestion
from headscope.explorer.document.example import JORDAN
from headscope.explorer.panels.words import head_words, percent, quoted
from headscope.explorer.shell import tour_checks as checks

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

ELSEWHERE = "This stop is about another view. Press Back, and then Next, to return to it."
TRAINING = "It is training now, which takes a few seconds."


def _strongest(frame: Frame, focus: Focus) -> str:
    weights, labels = focus.head.attention[focus.position], frame.tokens.labels
    key = int(weights.argmax())
    return (
        f"In {head_words(frame.state.head)}, {quoted(labels[focus.position])} gives "
        f"{weights[key]:.0%} to {quoted(labels[key])}."
    )


def _accuracy(frame: Frame) -> str:
    if not (timeline := frame.timeline) or not timeline.verdict:
        return TRAINING
    right = timeline.accuracy[timeline.steps.index(timeline.step)]
    return f"At step {timeline.step} it gets {right:.0%} right."


def looking(frame: Frame, focus: Focus) -> str:
    return (
        "This is GPT-2, a real language model. In each of its heads, a word shares its attention "
        f"among itself and earlier words. {_strongest(frame, focus)}"
    )


def query_and_key(frame: Frame, focus: Focus) -> str:
    is_still = checks.has_big_cat(frame, focus) and not checks.whether_it_looks_first(frame, focus)
    if is_still and frame.state.head == (3, 2):
        return (
            f"{_strongest(frame, focus)} So this head likes a place too, near the start of a "
            "phrase, and not only a kind of word."
        )
    return (
        "A word's query says what it looks for, and its key says what it is. Where a query "
        f"matches a key, the word looks there. {_strongest(frame, focus)}"
    )


def values(frame: Frame, focus: Focus) -> str:
    config = frame.opened.config
    return (
        f"In this toy model a key has only {config.key_width} numbers, because it is only for "
        f"matching. The content travels in the values, which have {config.value_width}. The "
        "weights mix them."
    )


def wiring(frame: Frame, focus: Focus) -> str:
    if checks.has_solved_task(frame, focus):
        return (
            "Now a noun's query asks for what an article's key offers, in other sentences too. "
            f"That is all there is to a head. {_strongest(frame, focus)}"
        )
    return (
        "Now make such a head yourself. W key makes the keys, and W query the queries. The nouns "
        f"do not ask for an article yet. {_strongest(frame, focus)}"
    )


def learning(frame: Frame, focus: Focus) -> str:
    return (
        "Nobody wires a real head. This tiny model starts from random numbers, and learns to say "
        f"“is” after “this” and “are” after “these”. {_accuracy(frame)}"
    )


def rules(frame: Frame, focus: Focus) -> str:
    if not (score := frame.perplexity):
        return (
            "If a head is dumb, a rule of one line, such as “look at the word before”, should do "
            "much of its work. We have fitted one to every head of GPT-2."
        )
    own = ", and your masks" * bool(frame.state.masks)
    return (
        f"The model is about as unsure as if it chose among {score.untouched:.0f} words. With "
        f"rules for {frame.state.rule_heads} heads{own}, that is {score.masked:.0f}. With those "
        f"heads switched off (their means), it is {score.means:.0f}."
    )


def masking(frame: Frame, focus: Focus) -> str:
    if not (guesses := focus.predictions):
        return ELSEWHERE
    best = int(guesses.beside.argmax())
    text = f"The model gives {quoted(guesses.labels[best])} {percent(guesses.beside[best])}"
    text += f", and with your masks {percent(guesses.shown[best])}." if frame.masks else "."
    if checks.has_switched_off(frame, focus):
        return f"{text} Most heads hardly matter to that. This one joins “Jordan” to “Michael”."
    return f"{text} Many heads share that work. The chosen one is {head_words(frame.state.head)}."


def link(frame: Frame, focus: Focus) -> str:
    if not isinstance(asked := focus.question, ResolvedQuestion):
        return ELSEWHERE
    chance = f"{quoted(asked.target_label)} has {percent(asked.chance)}"
    if checks.has_muted_name(frame, focus) and frame.state.text == JORDAN:
        return (
            f"With your masks, {chance}. One dumb head joins the name, and later heads read what "
            "it wrote. That is how layers make heads clever."
        )
    return (
        "Each arrow is one word looking at another, in one head. These are the few that the "
        f"answer needs, with the first layer at the bottom. Now {chance}."
    )


def two_layers(frame: Frame, focus: Focus) -> str:
    verdict = frame.timeline.verdict if frame.timeline else None
    if verdict and verdict.previous and checks.is_at_previous_head(frame, focus):
        return (
            "This head writes into each word which word came before it. The next layer can then "
            "ask “what came after me last time?”. Without it, the trained model gets "
            f"{verdict.previous.without:.0%} right."
        )
    return (
        "This tiny model has two layers, and learns to go on with a phrase that it has seen "
        f"before. {_accuracy(frame)}"
    )


def one_layer(frame: Frame, focus: Focus) -> str:
    if checks.has_trained_one_layer(frame, focus) and checks.whether_it_copies(frame, focus):
        return (
            f"{_accuracy(frame)} In a first layer, a key knows only its own word and place, and "
            "not the word before. You have now seen the whole idea."
        )
    count = frame.opened.config.layers
    return f"This model has {count} layer{'s' * (count > 1)}. {_accuracy(frame)}"


def writers(frame: Frame, focus: Focus) -> str:
    return (
        "GPT-2 copies in the same way. The right list shows which earlier heads wrote the key "
        "that this head found, the largest first. Others help, so masking one may do little."
    )


def circuit(frame: Frame, focus: Focus) -> str:
    return (
        "Texts A and B differ in one name, and get different answers. Each box is a head that "
        "passes that difference on, from left to right. The headline comes from a real run."
    )
