"""The tour's narration, a function for each stop. Every number comes from the run on screen."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.results import ResolvedQuestion
from headscope.explorer.document.example import JORDAN
from headscope.explorer.panels.words import head_words, percent, quoted
from headscope.explorer.shell.tour import checks
from headscope.language import Message, join_sentences, tr
from headscope.models.core.sinks import strongest_word
from headscope.models.masks import memory_name

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

WRONG_VIEW = Message("This stop is about another view. Press Back, and then Next, to return to it.")
STILL_TRAINING = Message("It is training now, which takes a few seconds.")


def _describe_strongest_link(frame: Frame, focus: Focus) -> str:
    weights = focus.head.attention[focus.position]
    labels = frame.tokens.labels
    key = strongest_word(weights, frame.sinks, range(focus.position + 1))
    return tr(
        "In {head}, {query} gives {weight:.0%} to {key}.",
        head=head_words(frame.state.head),
        query=quoted(labels[focus.position]),
        weight=weights[key],
        key=quoted(labels[key]),
    )


def _describe_accuracy(frame: Frame) -> str:
    timeline = frame.timeline
    if not (timeline and timeline.task_heads):
        return STILL_TRAINING
    accuracy = timeline.accuracy[timeline.steps.index(timeline.step)]
    return tr("At step {step} it gets {right:.0%} right.", step=timeline.step, right=accuracy)


def attention(frame: Frame, focus: Focus) -> str:
    return tr(
        "This is GPT-2, a real language model. In each of its heads, a word shares its attention "
        "among itself and earlier words. {strongest}",
        strongest=_describe_strongest_link(frame, focus),
    )


def table(frame: Frame, focus: Focus) -> str:
    return tr(
        "A word's query says what it looks for, and a key what a word is. A value is what gets "
        "passed on. The table tries other words in the key's place. {strongest}",
        strongest=_describe_strongest_link(frame, focus),
    )


def hand_wiring(frame: Frame, focus: Focus) -> str:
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
        accuracy=_describe_accuracy(frame),
    )


def rules(frame: Frame, focus: Focus) -> str:
    perplexity = frame.perplexity
    if not perplexity:
        return tr(
            "If a head is dumb, a rule of one line, such as “look at the word before”, should do "
            "much of its work. We have fitted one to every head of GPT-2."
        )
    unmasked_text = tr(
        "The model is about as unsure as if it chose among {untouched:.0f} words.",
        untouched=perplexity.unmasked,
    )
    if frame.state.masks or frame.state.memory:
        rules_text = tr(
            "With rules for {count} heads, and your masks, that is {masked:.0f}.",
            count=frame.state.rule_heads,
            masked=perplexity.masked,
        )
    else:
        rules_text = tr(
            "With rules for {count} heads, that is {masked:.0f}.",
            count=frame.state.rule_heads,
            masked=perplexity.masked,
        )
    means_text = tr(
        "With them muted, so that each passes on only its average, it is {means:.0f}.",
        means=perplexity.means,
    )
    return join_sentences(unmasked_text, rules_text, means_text)


def ablation(frame: Frame, focus: Focus) -> str:
    predictions = focus.predictions
    if not predictions:
        return WRONG_VIEW
    top_index = int(predictions.baseline_probs.argmax())
    token = quoted(predictions.labels[top_index])
    unmasked_prob = percent(predictions.baseline_probs[top_index])
    if frame.masks:
        text = tr(
            "The model gives {word} {before}, and with your change {now}.",
            word=token,
            before=unmasked_prob,
            now=percent(predictions.probs[top_index]),
        )
    else:
        text = tr("The model gives {word} {before}.", word=token, before=unmasked_prob)
    if checks.has_ablated_head(frame, focus):
        return join_sentences(
            text,
            tr(
                "Any such change is called a mask. Most heads hardly matter to that word. A later "
                "step shows what this one does."
            ),
        )
    return join_sentences(
        text,
        tr(
            "Many heads share that work. The chosen one is {head}.",
            head=head_words(frame.state.head),
        ),
    )


def link(frame: Frame, focus: Focus) -> str:
    question = focus.question
    if not isinstance(question, ResolvedQuestion):
        return WRONG_VIEW
    target = quoted(question.target_label)
    prob = percent(question.target_prob)
    if checks.has_muted_name_link(frame, focus) and frame.state.text == JORDAN:
        return tr(
            "Without that link, {answer} has {chance}, and the picture shows what is left. One "
            "dumb head joins the name, and later heads read what it wrote. That is how layers "
            "make heads clever.",
            answer=target,
            chance=prob,
        )
    return tr(
        "Each arrow carries a word to a later one that looks at it, in one head. These are the "
        "few that the answer needs, with layer 0 at the bottom. Now {answer} has {chance}.",
        answer=target,
        chance=prob,
    )


def layers(frame: Frame, focus: Focus) -> str:
    return tr(
        "A word goes up through the layers. In each, heads bring in other words, and an MLP works "
        "on what they brought. Beside each layer is the best guess so far."
    )


def memory(frame: Frame, focus: Focus) -> str:
    perplexities = checks.read_perplexities(focus)
    if perplexities is None:
        return WRONG_VIEW
    whole, shortened = perplexities
    if not frame.masks.memory:
        return tr(
            "Every word keeps its key and value for all later words, so a long text costs much. "
            "With all of them, the model is about as unsure as if it chose among {whole:.0f} "
            "words.",
            whole=whole,
        )
    measured = tr(
        "With {memory}, it is as if it chose among {shortened:,.0f} words, and not {whole:.0f}.",
        memory=memory_name(frame.masks.memory),
        shortened=shortened,
        whole=whole,
    )
    invitation = "" if frame.masks.memory.first else tr("Now try “Keep the first token”.")
    return join_sentences(measured, invitation)


def summary(frame: Frame, focus: Focus) -> str:
    return tr(
        "1. A head matches queries with keys, and passes on values. 2. One head is dumb: you can "
        "wire it, and training finds it. 3. Heads in layers are clever, since each reads what "
        "others wrote. 4. They can look back at everything, and that has its price."
    )
