"""Exports “Step by step” as a script, a figure and a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.frame import Frame
from headscope.explorer.exports import figures
from headscope.explorer.exports.numbers import Rows, token_names
from headscope.explorer.exports.script import print_weights, shown_trace_name
from headscope.explorer.panels.kinds import kind_columns
from headscope.explorer.panels.words import head_words, quoted
from headscope.explorer.views.steps import content
from headscope.explorer.views.steps.keys import key_columns, key_order, keys_and_scores
from headscope.language import join_sentences, tr

if TYPE_CHECKING:
    from headscope.explorer.views.steps.compute import StepsResult

MAX_FIGURE_KEYS = 64


def script(frame: Frame, result: StepsResult) -> list[str]:
    key_probe, _ = content.link_probes(result)
    if not (result.link and key_probe):  # a probe that still waits for Start would make it slow
        return []
    link = f"link = describe_link({shown_trace_name(frame)}, head, position, {result.link.key})"
    return [link, *print_weights(shown_trace_name(frame))]


def figure(frame: Frame, result: StepsResult) -> figures.Figure:
    focus = frame.focus
    assert focus
    token = quoted(frame.tokens.labels[focus.position])
    head = head_words(frame.state.head)
    text = tr("In {head}, the query of {token} against each key.", head=head, token=token)
    if focus.position >= MAX_FIGURE_KEYS:
        text = join_sentences(text, tr("The strongest {count} are shown.", count=MAX_FIGURE_KEYS))
    parts = [
        figures.table_part(key_columns(frame, focus, key_order(frame, focus, MAX_FIGURE_KEYS)), 620)
    ]
    if result.link:
        text = join_sentences(
            text, tr("Each kind's bar is the median weight of its words, in real runs.")
        )
        titles = content.evidence_titles(frame, result).charts
        parts += [
            figures.table_part(
                kind_columns(probe.preference, [*probe.preference.ranked], ink, title), 300
            )
            for probe, ink, title in zip(
                content.link_probes(result), content.QUERY_KEY_INKS, titles, strict=True
            )
            if probe and title
        ]
    return figures.beside(figures.caption(frame, text), *parts)


def table(frame: Frame, result: StepsResult) -> Rows:
    focus = frame.focus
    assert focus
    _, scores = keys_and_scores(frame, focus)
    weights = focus.head.attention[focus.position]
    rows = zip(token_names(frame.tokens), scores, weights, strict=False)
    return [["key", "scaled score", "weight"], *rows]
