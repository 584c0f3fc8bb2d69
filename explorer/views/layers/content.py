"""The Layers view's statement, stack and tables, which the panel and the figure share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from headscope.explorer.panels.finding import Statement
from headscope.explorer.panels.words import (
    as_words,
    bare_label,
    disambiguate_labels,
    fine_percent,
    head_words,
    percent,
    quoted,
    quoted_apart,
    read_in_b,
    side_on_show,
    which_occurrence,
)
from headscope.explorer.views.layers import inside
from headscope.explorer.views.layers.way import Step, Stop, current_stop
from headscope.language import Message, join_sentences, labelled, tr, with_minus_sign
from headscope.widgets.base.scales import Array, Scale, format_signed, whole_percent
from headscope.widgets.charts.columns import Bars, Column, Numbers, Texts
from headscope.widgets.charts.stack_figure import Cell, GuessText, StackData

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.views.layers.compute import LayersResult
    from headscope.models.analysis.attribution.layers import LayerSummary

METHOD = Message(
    "A tint is what that part adds directly to the answer's logit, less its rival's or the "
    "average. Below the top, a guess is by the logit lens: the vector is read as if the model "
    "stopped there. One that is not among the finished model's first 20 is taken for noise, and "
    "so is white space that is not its first. A word's share is the length of what the heads "
    "write from it, resting aside."
)
N_SOURCES = 5  # words


def statement(frame: Frame, result: LayersResult) -> Statement:
    if stop := current_stop(frame.state, frame.model_info.config):
        return _stop_statement(frame, result, stop)
    position = result.own.position
    word = quoted(frame.tokens.labels[position])
    if result.in_b:
        headline = tr(
            "After {after}, {answer} ends with {chance} in A, and {in_b} in B.",
            after=word,
            answer=quoted(result.question.target_label),
            chance=percent(result.own.probs[-1]),
            in_b=percent(result.in_b.probs[-1]),
        )
        detail = tr("The tints and the shares are A less B. The guesses and the vectors are A's.")
        details = result.question.caveat, detail, read_in_b(frame, position)
        return Statement(headline, join_sentences(*details), METHOD)

    if side := side_on_show(frame):
        word = tr("{where}, in {side}", where=word, side=side)
    detail = tr(
        "This is the way of {word} up the model. Every layer adds to its vector.", word=word
    )
    return Statement(_headline(result), join_sentences(result.question.caveat, detail), METHOD)


def _headline(result: LayersResult) -> str:
    layers = result.own
    answer = result.question.target_label
    since = max((layer + 1 for layer, rank in enumerate(layers.ranks) if rank > 1), default=0)
    if since == len(layers.ranks):
        answer, winner = quoted_apart(answer, layers.guesses[-1].label)
        return tr(
            "{answer} ends in place {rank:,}, and {winner} is the best guess.",
            answer=answer,
            rank=layers.ranks[-1],
            winner=winner,
        )
    if since == 0 or layers.guesses[since - 1].is_noise:
        return tr(
            "{answer} is the best guess from layer {since} on.", answer=quoted(answer), since=since
        )
    answer, before = quoted_apart(answer, layers.guesses[since - 1].label)
    return tr(
        "{answer} takes over from {before} in layer {since}.",
        answer=answer,
        before=before,
        since=since,
    )


def _stop_statement(frame: Frame, result: LayersResult, stop: Stop) -> Statement:
    """Says what happens at the stop that Play is at."""
    config = frame.model_info.config
    if stop.step is Step.EMBEDDING:
        headline = tr(
            "{word} starts as {width:,} numbers: its embedding.",
            word=quoted(frame.tokens.labels[result.own.position]),
            width=config.d_model,
        )
        return Statement(headline, tr("So far it knows nothing of the other words."), METHOD)
    if stop.step is Step.TOP:
        headline = tr("At the top, the best guess is {word}.", word=quoted(result.top.labels[0]))
        return Statement(headline, top_sentence(frame), METHOD)
    card = inside.card(frame.model_info, result.inside, stop.step)
    return Statement(
        labelled(tr("Layer {layer}", layer=stop.layer), card.title), card.sentence, METHOD
    )


def top_sentence(frame: Frame) -> str:
    return tr(
        "The last vector gives a logit to each of {count:,} tokens. Softmax makes them chances.",
        count=frame.model_info.config.vocab_size,
    )


def handed_on(frame: Frame) -> str:
    n_tokens = len(frame.tokens)
    width = frame.model_info.config.d_model
    return tr(
        "Only heads carry anything between tokens. Every token has a way like this, so each layer "
        "hands on {size} numbers.",
        size=f"{n_tokens:,} × {width:,} = {n_tokens * width:,}",
    )


def effects(frame: Frame, result: LayersResult) -> Array:
    """Returns what each head and any MLP add to the answer, as A less B if that is shown."""
    values = result.own.effects - result.in_b.effects if result.in_b else result.own.effects
    return values if frame.model_info.config.d_mlp else values[:, :-1]


def stack_data(frame: Frame, result: LayersResult) -> StackData:
    layers = result.own
    info = frame.model_info
    n_heads = info.config.n_heads
    values = effects(frame, result)
    answer = quoted(result.question.target_label)
    meaning = tr("adds to {answer}", answer=answer)
    if result.question.rival:
        rival = quoted(result.question.rival_label)
        meaning = tr("adds to {answer} over {rival}", answer=answer, rival=rival)
    if result.in_b:
        meaning = tr("{meaning}, A less B", meaning=meaning)

    def describe(cell: Cell) -> str:
        layer, column = cell
        name = head_words(cell) if column < n_heads else tr("The MLP of layer {layer}", layer=layer)
        return f"{name}\n{labelled(meaning, format_signed(float(values[cell])))}"

    word = quoted(frame.tokens.labels[layers.position])
    if not info.config.rotary:
        word = tr("{word} + position {position}", word=word, position=layers.position)
    return StackData(
        values,
        n_heads,
        Scale.fitting(values[:, :n_heads]),  # an MLP's cell has its number
        titles=(tr("Heads"), "MLP", tr("Best guess so far")),
        guesses=[_guess_text(result, layer) for layer in range(len(values))],
        embedding_label=word,
        embedding=layers.embedding,
        legend=meaning,
        describe=describe,
    )


def _guess_text(result: LayersResult, layer: int) -> GuessText:
    guess = result.own.guesses[layer]
    answer = quoted(result.question.target_label)
    is_top = layer == len(result.own.guesses) - 1
    lines = [
        tr("The model's own") if is_top else tr("An estimate, by the logit lens"),
        tr("Best guess: {word}, {chance}", word=quoted(guess.label), chance=percent(guess.prob)),
        labelled(answer, _standing(result.own, layer)),
    ]
    if result.in_b:
        in_b = tr("{where}, in {side}", where=answer, side="B")
        lines.append(labelled(in_b, _standing(result.in_b, layer)))
    if guess.is_noise:
        return GuessText("–", "", False, "\n".join([*lines, tr("This is likely to be noise.")]))
    is_answer = (guess.token,) in result.question.target
    return GuessText(bare_label(guess.label), percent(guess.prob), is_answer, "\n".join(lines))


def _standing(layers: LayerSummary, layer: int) -> str:
    chance = percent(layers.probs[layer])
    return tr("{chance}, in place {rank:,}", chance=chance, rank=layers.ranks[layer])


def top_columns(result: LayersResult) -> list[Column]:
    labels, logits, probs = result.top
    words = disambiguate_labels(list(map(bare_label, labels)), labels)
    return [
        Texts(words, tips=labels, share=1),
        Numbers(
            logits,
            tr("logit"),
            lambda x: with_minus_sign(f"{x:.1f}"),  # large ones differ only in their last digits
            muted=True,
            title=tr("logit"),
            width=42,
        ),
        Numbers(probs, tr("chance"), fine_percent, title=tr("chance"), width=58),
        Bars(probs, tr("chance"), Scale(), width=40),
    ]


def token_shares(frame: Frame, result: LayersResult) -> Array:
    """Returns [n_layers, position + 1]: each token's share of each layer's head outputs.

    Under A − B these are differences, and a token that B lacks has its share in A.
    """
    shares = result.own.shares.copy()
    if result.in_b and frame.pairing:
        query_a = result.own.position
        query_b = result.in_b.position
        a_to_b = {
            position_a: position_b
            for position_a, position_b in frame.pairing.partners.items()
            if position_a < query_a and position_b < query_b
        }
        a_to_b[query_a] = query_b
        shares[:, list(a_to_b)] -= result.in_b.shares[:, list(a_to_b.values())]
    return shares


def sources_title(result: LayersResult) -> str:
    return tr("What layer {layer} takes from each word", layer=result.inside.layer)


def source_columns(frame: Frame, result: LayersResult) -> list[Column]:
    """Returns the table of the words that the open layer takes most from."""
    shares = token_shares(frame, result)[result.inside.layer]
    strongest = [n for n in np.argsort(-np.abs(shares), kind="stable").tolist() if shares[n]]
    positions = strongest[:N_SOURCES]
    words = as_words(frame.tokens)
    tips = [tr("Token {number}: {word}", number=n, word=frame.tokens.labels[n]) for n in positions]
    scale = Scale(max(float(np.abs(shares).max()), 0.01), signed=result.in_b is not None)
    return [
        Texts(
            [words[n] + which_occurrence(frame.tokens, n) for n in positions], tips=tips, share=1
        ),
        Numbers(
            shares[positions], tr("share"), lambda x: with_minus_sign(whole_percent(x)), width=46
        ),
        Bars(shares[positions], tr("share"), scale, ink="value", width=90),
    ]
