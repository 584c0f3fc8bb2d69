"""The tour's narration, a function for each stop. Every number comes from the run on screen."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.results import ResolvedQuestion
from headscope.explorer.document.example import JORDAN
from headscope.explorer.panels.words import head_words, percent, quoted
from headscope.explorer.shell.tour import checks
from headscope.language import Message, join_sentences, tr

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

WRONG_VIEW = Message("This stop is about another view. Press Back, and then Next, to return to it.")
STILL_TRAINING = Message("It is training now, which takes a few seconds.")


def _describe_strongest_link(frame: Frame, focus: Focus) -> str:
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


def query_and_key(frame: Frame, focus: Focus) -> str:
    attends_to_big = checks.has_big_cat(frame, focus) and checks.attends_to_first_word(frame, focus)
    if attends_to_big and frame.state.head == (3, 2):
        return tr(
            "{strongest} So this head likes a place too, near the start of a phrase, and not only "
            "a kind of word.",
            strongest=_describe_strongest_link(frame, focus),
        )
    return tr(
        "A word's query says what it looks for. Its key says what it is, and so who looks for it. "
        "Where a query matches a key, the word looks there. {strongest}",
        strongest=_describe_strongest_link(frame, focus),
    )


def values(frame: Frame, focus: Focus) -> str:
    config = frame.model_info.config
    return tr(
        "In this toy model a key has only {key_width} numbers, because it is only for matching. "
        "The content travels in the values, which have {value_width}. The weights mix them.",
        key_width=config.d_head,
        value_width=config.d_value,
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
        "With those heads switched off (their means), it is {means:.0f}.", means=perplexity.means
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
            text, tr("Most heads hardly matter to that. The next step shows what this one does.")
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
            "With your change, {answer} has {chance}. One dumb head joins the name, and later "
            "heads read what it wrote. That is how layers make heads clever.",
            answer=target,
            chance=prob,
        )
    return tr(
        "Each arrow carries a word to a later one that looks at it, in one head. These are the "
        "few that the answer needs, with layer 0 at the bottom. Now {answer} has {chance}.",
        answer=target,
        chance=prob,
    )


def two_layers(frame: Frame, focus: Focus) -> str:
    verdict = frame.timeline.task_heads if frame.timeline else None
    if verdict and verdict.previous_token_head and checks.is_at_previous_token_head(frame, focus):
        return tr(
            "This head writes into each word which word came before it. The next layer can then "
            "ask “what came after me last time?”. Without it, the trained model gets "
            "{without:.0%} right.",
            without=verdict.previous_token_head.without,
        )
    return tr(
        "This tiny model has two layers, and learns to go on with a phrase that it has seen "
        "before. {accuracy}",
        accuracy=_describe_accuracy(frame),
    )


def one_layer(frame: Frame, focus: Focus) -> str:
    if checks.has_trained_one_layer(frame, focus) and checks.fails_to_copy(frame):
        return tr(
            "{accuracy} In a first layer, a key knows only its own word and place, and not the "
            "word before. You have now seen the whole idea.",
            accuracy=_describe_accuracy(frame),
        )
    n_layers = frame.model_info.config.n_layers
    if n_layers > 1:
        layers_text = tr("This model has {count} layers.", count=n_layers)
    else:
        layers_text = tr("This model has 1 layer.")
    return join_sentences(layers_text, _describe_accuracy(frame))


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
