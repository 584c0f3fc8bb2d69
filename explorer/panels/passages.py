"""How the window quotes a passage where a head matters, and opens it."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from headscope.explorer.document.state import Side
from headscope.explorer.panels.words import friendly_label, quoted
from headscope.explorer.registry import Pane, View
from headscope.explorer.session.store import Store
from headscope.language import Message, tr
from headscope.models.heads import Head
from headscope.models.tokenizers.base import Tokens
from headscope.widgets.base.scales import whole_percent
from headscope.widgets.charts.quotes import Quote

if TYPE_CHECKING:
    from headscope.models.analysis.passages.passage import Passage

TRY_IT = Message("Try it")
NONE_FOUND = Message("In the passages tried, it moves no word by 2 points.")


def link_quote(tokens: Tokens, query: int, key: int, target: str = "") -> Quote:
    """Returns a link's text, without the start token, and where its key and query are."""
    first = 1 if tokens.has_start else 0
    labels = list(tokens.labels[first:])
    for index, ((_, previous_end), (start, _)) in enumerate(pairwise(tokens.spans[first:]), 1):
        if start > previous_end and not labels[index].startswith("·"):  # a space in no token
            labels[index] = f"·{labels[index]}"
    return Quote(labels, key - first, query - first, target)


def passage_quote(passage: Passage) -> Quote:
    return link_quote(passage.tokens, passage.query, passage.key, target_word(passage))


def target_word(passage: Passage) -> str:
    """Returns the target as a newcomer would write it: up, or …ing for the rest of a word."""
    spans = passage.tokens.spans[1:]
    has_whole_words = any(start > end for (_, end), (start, _) in pairwise(spans))
    continues = passage.text[-1:].isalnum() and not has_whole_words
    return friendly_label(passage.target_label, continues=continues)


def chances(passage: Passage) -> str:
    return tr(
        "{chance}, and {without} without",
        chance=whole_percent(passage.chance),
        without=whole_percent(passage.without),
    )


def passage_hint(passage: Passage) -> str:
    return tr(
        "Switch the head off, and {word} goes from {chance} to {without}.",
        word=quoted(target_word(passage)),
        chance=whole_percent(passage.chance),
        without=whole_percent(passage.without),
    )


def try_link(store: Store, head: Head, tokens: Tokens, query: int, key: int) -> None:
    """Opens a text as a new document without masks, with a head and a link chosen."""
    state = store.state
    view = state.view if Pane.TOKENS in state.view.panes else View.STEPS
    trial = replace(
        state.as_new_document(tokens.text),
        head=head,
        view=view,
        pinned=tokens.anchor(query),
        second=tokens.anchor(key),
    )
    if tokens.has_start != _has_start_by_default(store):
        trial = replace(trial, start_token=tokens.has_start)
    else:
        trial = replace(trial, start_token=None)
    if view is View.EVIDENCE and view.choices:  # the list stays, for the next try
        trial = trial.choosing(state.of(view.choices))
    if state.shows_other_model:
        trial = replace(trial, other_model=state.other_model, side=Side.B)
    store.document.begin_trial(trial)


def try_passage(store: Store, head: Head, passage: Passage) -> None:
    try_link(store, head, passage.tokens, passage.query, passage.key)


def _has_start_by_default(store: Store) -> bool:
    model_info = store.model_info
    assert model_info
    return model_info.metadata.needs_start_token and model_info.config.start_id is not None
