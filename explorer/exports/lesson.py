"""The lesson page: the notes, A and B, and each head's description and ablated prediction."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from headscope.explorer.exports.figures import caption
from headscope.explorer.panels.card_passages import N_SHOWN
from headscope.explorer.panels.card_words import describe
from headscope.explorer.panels.link_caption import AttentionRow, where_it_looks
from headscope.explorer.panels.passages import chances, passage_quote
from headscope.explorer.panels.words import head_words
from headscope.language import capitalised, join_sentences, join_with_and, labelled, tr, translated
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.limits import check_page
from headscope.models.work import finish, with_fixed_progress

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.models.analysis.passages.passage import Passage
    from headscope.models.runs.trace import Trace

QUOTE_WIDTH = 320  # pixels


def check_lesson(frame: Frame) -> None:
    """Raises to say why, if no lesson can be made of this Frame."""
    for tokens in filter(None, (frame.a, frame.b)):
        check_page(len(tokens))
    if not (frame.a and frame.model_info.config.causal):
        raise HeadscopeError("A lesson needs a text in A, and a model that hides the future.")
    if frame.model_info.metadata.trained and not frame.rules:
        raise HeadscopeError(
            "A lesson needs each head's sentence, and the rules are not fitted yet. Wait for "
            "them, or press Resume in the status bar."
        )


def contents(frame: Frame) -> str:
    """Returns a message that lists all that goes into the page."""
    items = []
    if frame.state.notes:
        items.append(tr("your notes"))
    items.append(tr("both your texts") if frame.b and not frame.other else tr("your text"))
    items += [tr("the model's name"), tr("your masks")]
    if frame.b and frame.other:
        items.append(tr("every head's attention in both models"))
    else:
        items.append(tr("every head's attention"))
    if frame.model_info.metadata.trained:
        items += [
            tr("its sentence and any passages"),
            tr("the next word with each head switched off"),
        ]
    return tr(
        "The page holds {names}. It holds no model, and uses no network.",
        names=join_with_and(items),
    )


def lesson(frame: Frame, traces: Sequence[Trace]) -> Iterator[bytes]:
    """Yields the HTML page for A's trace and, if there is one, B's.

    It yields empty chunks while it ablates the heads, so that the caller can stop it.
    """
    # These are imported late, since they need torch.
    from headscope.models.analysis.attribution.without_heads import (
        top_token_probs,
        without_each_head,
    )
    from headscope.models.runs.web import page

    state = frame.state
    page_texts = []
    position = frame.focus.position if frame.focus else -1
    shown_side = "B" if state.shows_b else "A"
    for side, trace in zip("AB", traces, strict=False):
        shares_position = side == shown_side or frame.other is not None
        page_text = trace.for_page(position if shares_position else -1)
        page_text["name"] = (
            tr("Model {side}", side=side) if frame.other else tr("Text {side}", side=side)
        )
        heads = trace.model.config.all_heads
        captions = page_text["captions"] = list[object]()
        for head in heads:
            captions.append(_captions(trace, head))
            yield b""
        page_text["passages"] = _passages(trace)
        if side == "A" or not frame.other:  # the rules are model A's
            page_text["sentences"] = [_head_sentence(frame, trace, head) for head in heads]
        if trace.model.metadata.trained:
            by_head = yield from with_fixed_progress(without_each_head(trace), b"")
            ablations = [ablation._asdict() for ablation in by_head]
            page_text["next"] = {"guesses": top_token_probs(trace), "without": ablations}
        page_texts.append(page_text)
    page_caption = caption(frame, tr("A head that is switched off adds nothing."), texts=False)
    html = page(frame.model_info.config, page_texts, page_caption, state.head, state.notes or "")
    yield html.encode()


def _head_sentence(frame: Frame, trace: Trace, head: Head) -> str:
    """Returns the head's name and what it does in this trace, or "" if it has no rule."""
    from headscope.models.analysis.one_head.patterns import rule_overlap  # it needs torch

    name = capitalised(head_words(head))
    if wiring := frame.model_info.metadata.wiring.get(head):
        return translated(labelled(name, wiring.does))
    rule = frame.rules.get(head)
    if not rule:
        return ""
    text_fit = rule_overlap(trace, head, rule)
    sentence, caveat, _ = describe(frame, head, rule, text_fit, trace.resting(head), trace.masks)
    return translated(labelled(name, join_sentences(sentence, caveat)))


def _captions(trace: Trace, head: Head) -> list[tuple[str, ...]]:
    """Returns the window's headline and its detail, for each token in one head."""
    layer, index = head
    is_sink = trace.sinks(layer)[index].cpu().numpy()
    rows = (
        AttentionRow(trace.tokens, trace.masks, head, query, weights, is_sink)
        for query, weights in enumerate(trace.attention(head))
    )
    return [tuple(map(translated, where_it_looks(row, ""))) for row in rows]


def _passages(trace: Trace) -> list[list[dict[str, object]]]:
    """Returns the passages on each head's card, if they are known without a search."""
    from headscope.models.analysis.passages.where_it_matters import stored_passages  # needs torch

    stored = finish(stored_passages(trace.model))
    return [
        [_passage_data(passage) for passage in (stored.of(head) or [])[:N_SHOWN]]
        for head in trace.model.config.all_heads
    ]


def _passage_data(passage: Passage) -> dict[str, object]:
    quote = passage_quote(passage)
    roles: dict[int | None, str] = {quote.key: "key", quote.query: "query"}
    shown = quote.positions_fitting(QUOTE_WIDTH)
    pieces = [(quote.piece(position)[0], roles.get(position, "")) for position in shown]
    return {"pieces": [*pieces, (quote.ending, "value")], "chances": translated(chances(passage))}
