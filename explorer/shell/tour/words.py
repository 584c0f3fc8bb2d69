"""What the tour says at each stop. Every number in it comes from the run on screen."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.results import ResolvedQuestion
from headscope.explorer.document.example import JORDAN
from headscope.explorer.panels.words import head_words, percent, quoted
from headscope.explorer.shell.tour import checks
from headscope.language import Message, sentences, tr

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

ELSEWHERE = Message("This stop is about another view. Press Back, and then Next, to return to it.")
TRAINING = Message("It is training now, which takes a few seconds.")


def _strongest(frame: Frame, focus: Focus) -> str:
    weights = focus.head.attention[focus.position]
    labels = frame.tokens.labels
    key = int(weights.argmax())
    return tr(
        "In {head}, {query} gives {weight:.0%} to {key}.",
        head=head_words(frame.state.head),
        query=quoted(labels[focus.position]),
        weight=weights[key],
        key=quoted(labels[key]),
    )


def _accuracy(frame: Frame) -> str:
    if not (timeline := frame.timeline) or not timeline.verdict:
        return TRAINING
    right = timeline.accuracy[timeline.steps.index(timeline.step)]
    return tr("At step {step} it gets {right:.0%} right.", step=timeline.step, right=right)


def looking(frame: Frame, focus: Focus) -> str:
    return tr(
        "This is GPT-2, a real language model. In each of its heads, a word shares its attention "
        "among itself and earlier words. {strongest}",
        strongest=_strongest(frame, focus),
    )


def query_and_key(frame: Frame, focus: Focus) -> str:
    is_still = checks.has_big_cat(frame, focus) and not checks.whether_it_looks_first(frame, focus)
    if is_still and frame.state.head == (3, 2):
        return tr(
            "{strongest} So this head likes a place too, near the start of a phrase, and not only "
            "a kind of word.",
            strongest=_strongest(frame, focus),
        )
    return tr(
        "A word's query says what it looks for. Its key says what it is, and so who looks for it. "
        "Where a query matches a key, the word looks there. {strongest}",
        strongest=_strongest(frame, focus),
    )


def values(frame: Frame, focus: Focus) -> str:
    config = frame.opened.config
    return tr(
        "In this toy model a key has only {key_width} numbers, because it is only for matching. "
        "The content travels in the values, which have {value_width}. The weights mix them.",
        key_width=config.d_head,
        value_width=config.d_value,
    )


def wiring(frame: Frame, focus: Focus) -> str:
    if checks.has_solved_task(frame, focus):
        return tr(
            "Now a noun's query asks for what an article's key offers, in other sentences too. "
            "That is all there is to a head."
        )
    return tr(
        "Now make such a head yourself. W key makes the keys, and W query the queries. The nouns "
        "do not ask for an article yet."
    )


def learning(frame: Frame, focus: Focus) -> str:
    return tr(
        "Nobody wires a real head. This tiny model starts from random numbers, and learns to say "
        "“is” after “this” and “are” after “these”. {accuracy}",
        accuracy=_accuracy(frame),
    )


def rules(frame: Frame, focus: Focus) -> str:
    if not (score := frame.perplexity):
        return tr(
            "If a head is dumb, a rule of one line, such as “look at the word before”, should do "
            "much of its work. We have fitted one to every head of GPT-2."
        )
    untouched = tr(
        "The model is about as unsure as if it chose among {untouched:.0f} words.",
        untouched=score.untouched,
    )
    count = frame.state.rule_heads
    ruled = tr(
        "With rules for {count} heads, that is {masked:.0f}.", count=count, masked=score.masked
    )
    if frame.state.masks:
        ruled = tr(
            "With rules for {count} heads, and your masks, that is {masked:.0f}.",
            count=count,
            masked=score.masked,
        )
    off = tr("With those heads switched off (their means), it is {means:.0f}.", means=score.means)
    return sentences(untouched, ruled, off)


def masking(frame: Frame, focus: Focus) -> str:
    if not (guesses := focus.predictions):
        return ELSEWHERE
    best = int(guesses.beside.argmax())
    word = quoted(guesses.labels[best])
    before = percent(guesses.beside[best])
    now = percent(guesses.shown[best])
    text = (
        tr(
            "The model gives {word} {before}, and with your change {now}.",
            word=word,
            before=before,
            now=now,
        )
        if frame.masks
        else tr("The model gives {word} {before}.", word=word, before=before)
    )
    if checks.has_switched_off(frame, focus):
        return sentences(
            text, tr("Most heads hardly matter to that. The next step shows what this one does.")
        )
    return sentences(
        text,
        tr(
            "Many heads share that work. The chosen one is {head}.",
            head=head_words(frame.state.head),
        ),
    )


def link(frame: Frame, focus: Focus) -> str:
    if not isinstance(asked := focus.question, ResolvedQuestion):
        return ELSEWHERE
    target = quoted(asked.target_label)
    chance = percent(asked.chance)
    if checks.has_muted_name(frame, focus) and frame.state.text == JORDAN:
        return tr(
            "With your change, {answer} has {chance}. One dumb head joins the name, and later "
            "heads read what it wrote. That is how layers make heads clever.",
            answer=target,
            chance=chance,
        )
    return tr(
        "Each arrow carries a word to a later one that looks at it, in one head. These are the "
        "few that the answer needs, with layer 0 at the bottom. Now {answer} has {chance}.",
        answer=target,
        chance=chance,
    )


def two_layers(frame: Frame, focus: Focus) -> str:
    verdict = frame.timeline.verdict if frame.timeline else None
    if verdict and verdict.previous and checks.is_at_previous_head(frame, focus):
        return tr(
            "This head writes into each word which word came before it. The next layer can then "
            "ask “what came after me last time?”. Without it, the trained model gets "
            "{without:.0%} right.",
            without=verdict.previous.without,
        )
    return tr(
        "This tiny model has two layers, and learns to go on with a phrase that it has seen "
        "before. {accuracy}",
        accuracy=_accuracy(frame),
    )


def one_layer(frame: Frame, focus: Focus) -> str:
    if checks.has_trained_one_layer(frame, focus) and checks.whether_it_copies(frame, focus):
        return tr(
            "{accuracy} In a first layer, a key knows only its own word and place, and not the "
            "word before. You have now seen the whole idea.",
            accuracy=_accuracy(frame),
        )
    count = frame.opened.config.n_layers
    size = (
        tr("This model has {count} layers.", count=count)
        if count > 1
        else tr("This model has 1 layer.")
    )
    return sentences(size, _accuracy(frame))


def writers(frame: Frame, focus: Focus) -> str:
    return tr(
        "GPT-2 copies in the same way. The right list shows who wrote the key that the chosen "
        "head found, the largest part first. Others help, so switching one off may do little."
    )


def circuit(frame: Frame, focus: Focus) -> str:
    return tr(
        "Texts A and B differ in one name, and get different answers. Each box is a head that "
        "passes that difference on, from left to right. The headline comes from a real run."
    )
